"""Reports what running Python code accesses: files, environment variables, globals and packages.

Audit events (PEP 578) report most accesses. The few functions that raise none are wrapped while a
plugin runs. Files that a library opens in native code are inferred from its call's first argument.
"""

import builtins
import functools
import glob
import importlib.util
import json
import os
import sys
import threading
import types
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ._dependencies import SESSION_VARIABLES
from ._fingerprint import PACKAGE_DIRECTORY, STANDARD_LIBRARY, is_users_file, list_global_names

Access = tuple[str, str]  # A kind and a name.
Stack = list[types.CodeType]  # Innermost first, up to the call of the plugin.
Decoder = Callable[..., Iterable[Access]]

# Accesses within these are the interpreter's or strata's bookkeeping, and not a plugin's input.
_IGNORED_CALLERS = (
    "<frozen importlib",
    "<frozen zipimport",
    f"{PACKAGE_DIRECTORY}_run.py",
    *(
        STANDARD_LIBRARY + name
        for name in ("linecache.py", "inspect.py", "tempfile.py", "importlib/metadata")
    ),
)
WRITE_KINDS = ("overwrite", "append", "temporary_directory", "assignment", "fork")
_PANDAS_VARIABLE_PREFIX = "__pd_eval_local_"  # What `DataFrame.query` substitutes for "@".
_MAX_EXPRESSION_LENGTH = 10_000
_FREE_MONITORING_IDS = (3, 4)
# The classes of some extension modules claim to be in `builtins`.
_STANDARD_MODULES = sys.stdlib_module_names - {"builtins"}


@dataclass(eq=False)
class _Subscription:
    listener: Callable[[str, str], None]
    thread_id: int


class _ThreadState(threading.local):
    is_suspended = False


_subscriptions: list[_Subscription] = []
_patches: list[tuple[Any, str, Any]] = []  # The owner, the attribute's name and the original.
_lock = threading.Lock()
_thread_state = _ThreadState()


def _is_path(value: Any) -> bool:
    return isinstance(value, str | bytes | os.PathLike)


def _is_called_by_user(stack: Stack) -> bool:
    """Whether the innermost caller outside the standard library is the user's code."""
    for code in stack:
        if "-packages" in code.co_filename or is_users_file(code.co_filename):
            return is_users_file(code.co_filename)
    return False


def _decode_open(stack: Stack, path: Any, mode: Any, flags: int) -> Iterator[Access]:
    if not _is_path(path):
        return
    if flags & (os.O_TRUNC | os.O_EXCL):
        yield "overwrite", os.fsdecode(path)
        return
    if flags & os.O_ACCMODE != os.O_WRONLY:
        yield "file_content", os.fsdecode(path)
    if flags & os.O_ACCMODE != os.O_RDONLY:
        yield "append", os.fsdecode(path)


def _create_path_decoder(kind: str, index: int = 0) -> Decoder:
    """Reports the positional argument at `index`, unless it is a file descriptor."""

    def decode_path(stack: Stack, *arguments: Any) -> Iterator[Access]:
        if len(arguments) > index and _is_path(arguments[index]):
            yield kind, os.fsdecode(arguments[index])

    return decode_path


def _decode_listing(stack: Stack, path: Any) -> Iterator[Access]:
    # A pattern's matches count, and not the other entries of the directories that it searches.
    is_glob = any(
        code.co_filename == glob.__file__ or "WildcardSelector" in code.co_qualname
        for code in stack
    )
    if not is_glob and not isinstance(path, int):
        yield "directory", os.fsdecode(path or ".")


def _decode_glob(stack: Stack, pattern: Any, is_recursive: Any, root: Any, *_: Any) -> list[Access]:
    root = None if root is None else os.fsdecode(root)
    return [("glob", json.dumps([os.fsdecode(pattern), bool(is_recursive), root]))]


def _decode_variable(stack: Stack, environment: Any, key: Any) -> Iterator[Access]:
    if _is_path(key):
        name = os.fsdecode(key)
        # Copying the environment reads every variable through the methods of Mapping.
        is_copied = stack and stack[0].co_name in ("__iter__", "copy")
        if not SESSION_VARIABLES.fullmatch(name):
            yield "variable", name
        elif not is_copied and _is_called_by_user(stack):
            yield "session_variable", name


def _decode_assignment(stack: Stack, key: bytes, value: bytes | None = None) -> list[Access]:
    text = None if value is None else os.fsdecode(value)
    return [("assignment", json.dumps([os.fsdecode(key), text, not _is_called_by_user(stack)]))]


def _decode_source(stack: Stack, source: Any, filename: Any) -> Iterator[Access]:
    """The global names in text that is evaluated, such as a query or a formula."""
    if not isinstance(source, str | bytes) or len(source) > _MAX_EXPRESSION_LENGTH:
        return
    is_direct = stack and is_users_file(stack[0].co_filename)
    try:
        code = compile(source.strip(), "<expression>", "exec" if is_direct else "eval")
    except (SyntaxError, ValueError):
        return
    for name in list_global_names(code):
        yield "global", name.removeprefix(_PANDAS_VARIABLE_PREFIX)


def _decode_execution(stack: Stack, code: Any) -> Iterator[Access]:
    # A source file that is loaded by its path has importlib's frames, unlike other accesses.
    is_in_import = any(each.co_name == "_find_and_load" for each in stack)
    if isinstance(code, types.CodeType) and not is_in_import:
        if os.path.isfile(code.co_filename):
            yield "source_file", code.co_filename
        elif stack and is_users_file(stack[0].co_filename):
            yield from (("global", name) for name in list_global_names(code))


def _decode_subprocess(stack: Stack, program: Any, arguments: Any, *_: Any) -> Iterator[Access]:
    """The accesses of another program are unknown, so all that it is given counts."""
    if _is_called_by_user(stack):
        yield "variable_prefix", ""
        for argument in [arguments] if _is_path(arguments) else arguments:
            text = os.fsdecode(argument)
            yield from (("named_file", word) for word in {text, *text.replace("=", " ").split()})


def _decode_database(stack: Stack, path: Any) -> Iterator[Access]:
    """SQLite may keep the latest changes in a write-ahead log beside the database."""
    if _is_path(path):
        yield "named_file", os.fsdecode(path)
        yield "database_log", f"{os.fsdecode(path)}-wal"


def _decode_import(stack: Stack, name: str, package: Any = None, level: Any = 0) -> list[Access]:
    return [("import", importlib.util.resolve_name("." * level + name, package))]


_AUDIT_DECODERS: dict[str, Decoder] = {
    "open": _decode_open,
    "os.listdir": _decode_listing,
    "os.scandir": _decode_listing,
    "glob.glob/2": _decode_glob,
    "pathlib.Path.glob": lambda stack, root, pattern: _decode_glob(stack, pattern, True, root),
    "pathlib.Path.rglob": lambda stack, root, pattern: _decode_glob(
        stack, f"**/{pattern}", True, root
    ),
    "os.mkdir": _create_path_decoder("overwrite"),
    "os.rename": _create_path_decoder("overwrite", 1),
    "tempfile.mkdtemp": _create_path_decoder("temporary_directory"),
    "sqlite3.connect": _decode_database,
    "os.putenv": _decode_assignment,
    "os.unsetenv": _decode_assignment,
    "compile": _decode_source,
    "exec": _decode_execution,
    "import": lambda stack, name, *_: [("import", name)],
    "subprocess.Popen": _decode_subprocess,
    "os.system": lambda stack, command: _decode_subprocess(stack, None, command),
    "os.fork": lambda stack: [("fork", "")],
}
# By module, class and function.
_WRAPPER_DECODERS: dict[tuple[str, str, str], Decoder] = {
    ("os", "", "stat"): _create_path_decoder("file_status"),
    ("os", "", "access"): _create_path_decoder("file_status"),
    ("os", "", "getcwd"): lambda stack: [("working_directory", "")],
    ("os", "_Environ", "__getitem__"): _decode_variable,
    ("os", "_Environ", "__iter__"): lambda stack, environment: [("variable_prefix", "")],
    ("importlib._bootstrap", "", "_gcd_import"): _decode_import,
    # It writes in native code, and a training often reads its own checkpoint back.
    ("torch", "", "save"): _create_path_decoder("overwrite", 1),
}


def _get_stack() -> Stack:
    stack = []
    frame: types.FrameType | None = sys._getframe()
    while frame and frame.f_code is not call_with_listener.__code__:
        if frame.f_code.co_filename != __file__:
            stack.append(frame.f_code)
        frame = frame.f_back
    return stack


@contextmanager
def suspend_reporting() -> Iterator[None]:
    was_suspended, _thread_state.is_suspended = _thread_state.is_suspended, True
    try:
        yield
    finally:
        _thread_state.is_suspended = was_suspended


def _report(decode: Decoder, arguments: tuple[Any, ...]) -> None:
    if not _subscriptions or _thread_state.is_suspended:
        return
    own = [each for each in _subscriptions if each.thread_id == threading.get_ident()]
    if not own and threading.get_ident() == threading.main_thread().ident:
        return
    with suspend_reporting():
        stack = _get_stack()
        is_ignored = any(code.co_filename.startswith(_IGNORED_CALLERS) for code in stack)
        for kind, name in decode(stack, *arguments):
            if kind in WRITE_KINDS:
                subscriptions = own
            elif is_ignored and kind != "source_file":
                continue
            else:  # Any other thread may be a worker of any running plugin.
                subscriptions = own or list(_subscriptions)
            for subscription in subscriptions:
                subscription.listener(kind, name)


def _handle_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if _subscriptions and event in _AUDIT_DECODERS:
        _report(_AUDIT_DECODERS[event], arguments)


def _handle_call(code: types.CodeType, offset: int, function: Any, argument: Any) -> Any:
    """A callback of `sys.monitoring`, which disables the call sites that pass no library a path."""
    module = str(getattr(function, "__module__", None)) if _is_path(argument) else "sys"
    if (
        module.partition(".")[0] in _STANDARD_MODULES
        or isinstance(function, types.MethodDescriptorType | types.WrapperDescriptorType)
        or function is vars(builtins).get(getattr(function, "__name__", ""))
        or (
            isinstance(function, types.FunctionType)
            and is_users_file(function.__code__.co_filename)
        )
    ):
        return sys.monitoring.DISABLE
    _report(_create_path_decoder("named_file"), (argument,))
    return None


@functools.cache
def _install_hooks() -> int | None:
    """Adds the audit hook, which is permanent. Returns strata's tool id in `sys.monitoring`."""
    sys.addaudithook(_handle_audit_event)
    for tool_id in _FREE_MONITORING_IDS if sys.version_info >= (3, 12) else ():
        if sys.monitoring.get_tool(tool_id) is None:
            sys.monitoring.use_tool_id(tool_id, "strata")
            sys.monitoring.register_callback(tool_id, sys.monitoring.events.CALL, _handle_call)
            return tool_id
    return None


def monitor_calls(codes: Iterable[types.CodeType]) -> None:
    """Reports the paths that `codes` pass to libraries, as "named_file" accesses."""
    with _lock:
        tool_id = _install_hooks()
    for code in codes if tool_id is not None else ():
        sys.monitoring.set_local_events(tool_id or 0, code, sys.monitoring.events.CALL)


@functools.cache
def _wrap_function(function: Callable[..., Any], decode: Decoder) -> Callable[..., Any]:
    def report_call(*arguments: Any) -> None:
        _report(decode, arguments)

    # As `torch.compiler.assume_constant_result`: torch.compile calls it instead of tracing it.
    vars(report_call)["_dynamo_marked_constant"] = True

    @functools.wraps(function)
    def report_and_call(*arguments: Any, **keywords: Any) -> Any:
        report_call(*arguments)
        return function(*arguments, **keywords)

    for supported in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        if function in supported:
            supported.add(report_and_call)
    return report_and_call


def _apply_patches() -> None:
    for (module_name, class_name, name), decode in _WRAPPER_DECODERS.items():
        module = sys.modules.get(module_name)
        owner = getattr(module, class_name) if class_name else module
        if original := getattr(owner, name, None):
            _patches.append((owner, name, original))
            setattr(owner, name, _wrap_function(original, decode))


def call_with_listener(listener: Callable[[str, str], None], function: Callable[[], Any]) -> Any:
    """Calls `function`, and passes the kind and the name of each of its accesses to `listener`."""
    subscription = _Subscription(listener, threading.get_ident())
    with _lock:
        _install_hooks()
        if not _subscriptions:
            _apply_patches()
        _subscriptions.append(subscription)
    try:
        return function()
    finally:
        with _lock:
            _subscriptions.remove(subscription)
            while _patches and not _subscriptions:
                setattr(*_patches.pop())
