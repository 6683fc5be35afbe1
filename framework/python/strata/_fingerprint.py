"""What stands for a Python plugin in the cache's keys.

It hashes the code that will run, and not a file, which may have changed since it was read. That is
the function, and all that it names: the user's other functions, classes and modules, and the values
of global variables. An installed package counts by its name and version. What a call then accesses
is recorded by _recorder.py.
"""

import copyreg
import dis
import functools
import hashlib
import importlib
import importlib.util
import logging
import os
import random
import re
import sys
import sysconfig
import types
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ._errors import Error

STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
PACKAGE_DIRECTORY = os.path.dirname(__file__) + os.sep
# Of a class: Python's own bookkeeping, and caches that fill as it is used.
_BOOKKEEPING = {
    "__dict__", "__weakref__", "__module__", "__doc__", "__firstlineno__", "__slotnames__",
    "__annotations__", "__annotate_func__", "__annotations_cache__", "__dataclass_fields__",
    "_abc_impl",
}  # fmt: skip
# The interpreter's and IPython's variables in a module, which change with every cell.
_SESSION_GLOBALS = re.compile(r"__\w+__|_{1,3}|_i{0,3}\d*|_[iod]h|In|Out|exit|quit|get_ipython")


def is_users_file(file: str) -> bool:
    is_installed = "site-packages" in file or "dist-packages" in file
    return not is_installed and not file.startswith(
        (STANDARD_LIBRARY, PACKAGE_DIRECTORY, "<frozen")
    )


def is_users(module: types.ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return module is not None
    package = vars(sys.modules.get(module.__name__.partition(".")[0], module))
    place = package.get("__file__") or next(iter(package.get("__path__", [])), None)
    return place is not None and is_users_file(place)


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _nested(constant)


def list_global_names(code: types.CodeType) -> Iterator[str]:
    for each in _nested(code):
        for step in dis.get_instructions(each):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                yield step.argval


def get_module_version(name: str) -> str:
    """The `__version__` of a loaded module, or "". A lazy module does not have it in `vars`."""
    return str(getattr(sys.modules.get(name), "__version__", ""))


def _is_global_generator(value: Any) -> bool:
    """Whether `value` is the random generator that a library's `seed` function sets."""
    return (
        value is vars(random)["_inst"]
        or value is getattr(sys.modules.get("numpy.random.mtrand"), "_rand", None)
        or value is getattr(sys.modules.get("torch"), "default_generator", None)
    )


def _imports(code: types.CodeType, package: str | None) -> Iterator[types.ModuleType | str]:
    """What a function imports as it runs: the user's modules, and the names of the others."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for level, members, step in zip(steps, steps[1:], steps[2:]):
        if step.opname != "IMPORT_NAME":
            continue
        try:
            name = importlib.util.resolve_name("." * level.argval + step.argval, package)
            spec = importlib.util.find_spec(name.partition(".")[0])
            place = spec and (spec.origin or next(iter(spec.submodule_search_locations or []), ""))
            if place and os.path.exists(place) and is_users_file(place):
                yield __import__(name, fromlist=members.argval or ["__name__"])
            else:
                yield name
        except (ImportError, ValueError):
            continue  # The function will fail or do without, when it runs.


def _is_array(value: Any) -> bool:
    if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
        return True
    return type(value) in (np.ndarray, np.memmap) and not value.dtype.hasobject


def _bytes_of(array: Any) -> Any:
    if isinstance(array, np.ndarray):
        return array.ravel().view(np.uint8)
    dense = array.detach().cpu().to_dense().contiguous().reshape(-1)
    return dense.view(sys.modules["torch"].uint8).numpy()


@dataclass(frozen=True)
class WatchedArray:
    """One whose numbers are in a key, and so must stay as they are while that key's tasks run."""

    array: Any
    checksum: int
    variable: str  # The global one through which it was reached, if any.

    def require_unchanged(self) -> None:
        if zlib.crc32(_bytes_of(self.array)) != self.checksum:
            place = f" in `{self.variable}`" if self.variable else ""
            raise Error(
                f"An array{place}, of the shape {tuple(self.array.shape)}, changed during the run, "
                "so what was made of it cannot be cached. Let the function work on a copy, or make "
                "its own."
            )


@dataclass
class Fingerprint:
    """The hash of `values`, and what was reached from them."""

    values: tuple[Any, ...]
    digest: str = ""
    error: Exception | None = None  # If set, `values` could not be hashed and `digest` is random.
    arrays: list[WatchedArray] = field(default_factory=list)
    packages: set[str] = field(default_factory=set)  # Top-level names.
    # The rest are of the user's functions.
    codes: list[types.CodeType] = field(default_factory=list)
    namespaces: list[dict[str, Any]] = field(default_factory=list)
    text_constants: set[str] = field(default_factory=set)
    memoised_functions: list[Any] = field(default_factory=list)

    def has_changed(self) -> bool:
        """Whether a call has since stored data in a variable or in a memoised function."""
        is_memoised = any(each.cache_info().currsize for each in self.memoised_functions)
        return is_memoised or compute_fingerprint(*self.values).digest != self.digest


class _Hasher:
    def __init__(self, result: Fingerprint) -> None:
        self.result = result
        self.variable = ""
        self.hash = hashlib.sha256()
        self.seen: dict[int, tuple[int, Any]] = {}  # It keeps each object, so no id is used again.

    def text(self, text: object) -> None:
        data = str(text).encode(errors="backslashreplace")
        self.hash.update(b"%d:%b" % (len(data), data))

    def add(self, value: Any) -> None:
        if value is None or type(value) in (bool, int, float, complex, str):
            return self.text(hex(value) if type(value) is int else repr(value))
        if type(value) in (bytes, bytearray):
            return self.text(hashlib.sha256(value).hexdigest())
        if type(value) is not tuple:
            if id(value) in self.seen:
                return self.text(f"again {self.seen[id(value)][0]}")
            self.seen[id(value)] = len(self.seen), value
        self.text(type(value).__qualname__)
        self.add_parts(value)

    def add_parts(self, value: Any) -> None:
        if type(value) in (list, tuple):
            self.text(len(value))
            for item in value:
                self.add(item)
        elif type(value) in (dict, types.MappingProxyType):
            self.add(tuple(value.items()))
        elif isinstance(value, set | frozenset):
            self.add(tuple(sorted(value, key=repr)))
        elif isinstance(value, types.CodeType):
            self.add((value.co_code, value.co_consts, value.co_names, value.co_varnames))
            self.add(value.co_exceptiontable)
        elif isinstance(value, types.FunctionType):
            self.add_function(value)
        elif isinstance(value, types.ModuleType):
            self.add_module(value)
        elif isinstance(value, type):
            self.add_class(value)
        else:
            self.add_object(value)

    def add_installed(self, module: str | None, name: str = "") -> None:
        package = (module or "").partition(".")[0]
        self.result.packages.add(package)
        self.text(f"{module} {name} {get_module_version(package)}")

    def add_module(self, module: types.ModuleType) -> None:
        if not is_users(module):
            return self.add_installed(module.__name__)
        for name, member in sorted(vars(module).items()):
            if not name.startswith("__"):
                self.text(name)
                self.add(member)

    def add_function(self, function: types.FunctionType) -> None:
        code = function.__code__
        cells = []
        for cell in function.__closure__ or ():
            try:
                cells.append(cell.cell_contents)
            except ValueError:
                cells.append(None)
        if not is_users_file(code.co_filename):
            self.add_installed(function.__module__, function.__qualname__)
            # A library's decorator holds the user's function, or with singledispatch a registry.
            self.add(vars(function).get("registry"))
            return self.add(tuple(cell for cell in cells if isinstance(cell, types.FunctionType)))
        self.add((code, function.__defaults__, function.__kwdefaults__, tuple(cells)))
        self.add({name: value for name, value in vars(function).items() if name != "strata_plugin"})
        self.add_globals(code, function.__globals__)
        for each in _nested(code):
            self.result.codes.append(each)
            self.result.text_constants.update(c for c in each.co_consts if isinstance(c, str))
            for module in _imports(each, function.__globals__.get("__package__")):
                if isinstance(module, str):
                    self.result.packages.add(module.partition(".")[0])
                else:
                    self.add(module)

    def add_globals(self, code: types.CodeType, namespace: dict[str, Any]) -> None:
        if not any(namespace is each for each in self.result.namespaces):
            self.result.namespaces.append(namespace)
        names = list(list_global_names(code))
        uses_modules = any("modules" in each.co_names for each in _nested(code))
        if "globals" in names or (uses_modules and "__name__" in names):
            # `globals()` and `sys.modules[__name__]` give access to any variable of the module.
            all_names = sorted(
                name
                for name, value in list(namespace.items())
                if not _SESSION_GLOBALS.fullmatch(name)
                and type(value).__module__ != "strata._results"
            )
            self.text(all_names)
            names += all_names
        for name in names:
            if name in namespace and name != "__name__":
                outer, self.variable = self.variable, name
                self.add(namespace[name])
                self.variable = outer

    def add_class(self, kind: type) -> None:
        if not is_users(sys.modules.get(kind.__module__)):
            return self.add_installed(kind.__module__, kind.__qualname__)
        members = tuple(item for item in vars(kind).items() if item[0] not in _BOOKKEEPING)
        self.add((kind.__qualname__, kind.__bases__, members))

    def add_object(self, value: Any) -> None:
        if _is_array(value):  # Pickled, a tensor would hold its address.
            self.text((value.dtype, value.shape, getattr(value, "requires_grad", False)))
            data = _bytes_of(value)
            self.result.arrays.append(WatchedArray(value, zlib.crc32(data), self.variable))
            self.hash.update(data)
            if getattr(value, "is_leaf", False):
                self.add(value.grad)
        elif isinstance(value, property):
            self.add((value.fget, value.fset))
        elif isinstance(value, functools.cached_property):
            self.add(value.func)
        elif isinstance(value, types.MethodType):
            self.add((value.__func__, value.__self__))
        elif callable(value) and hasattr(value, "__wrapped__") or isinstance(value, classmethod):
            self.add(value.__wrapped__)
            if hasattr(value, "cache_info") and is_users(sys.modules.get(value.__module__)):
                self.result.memoised_functions.append(value)
        elif value is os.environ or _is_global_generator(value):
            self.add(type(value))
        elif not isinstance(value, logging.Logger):
            self.add_state(value)

    def add_state(self, value: Any) -> None:
        """As pickle would see it. Of what it refuses, such as a lock, the attributes count."""
        self.add(type(value))
        reduce = copyreg.dispatch_table.get(type(value))
        try:
            parts = reduce(value) if reduce else value.__reduce_ex__(4)
        except Exception:
            return self.add(getattr(value, "__dict__", None))
        if isinstance(parts, str):  # The name of a global object, such as a native function.
            self.add_installed(getattr(value, "__module__", None))
        else:
            parts = tuple(tuple(part) if isinstance(part, Iterator) else part for part in parts)
        self.add(parts)


def compute_fingerprint(*values: Any) -> Fingerprint:
    hasher = _Hasher(Fingerprint(values))
    try:
        hasher.add(values)
    except Exception as error:
        return Fingerprint(values, digest=os.urandom(16).hex(), error=error)
    hasher.result.digest = hasher.hash.hexdigest()
    return hasher.result
