"""Loads the plugins of a Python file that a pipeline names."""

import ast
import hashlib
import importlib
import linecache
import sys
import threading
import types
from pathlib import Path

from ._dependencies import SharedState
from ._errors import Error
from ._fingerprint import is_users
from ._plugins import Plugin, collecting, importing_from

# The user's modules that scripts have imported. They are read anew for each run, as a script is.
_imported: set[str] = set()
# Loading modifies `sys.modules` and redirects the registration of plugins.
_load_lock = threading.RLock()


def _statements(tree: ast.Module) -> str:
    """What the script does besides defining things, such as setting a default type."""
    definitions = (ast.FunctionDef, ast.ClassDef, ast.Import, ast.ImportFrom)

    def counts(node: ast.stmt) -> bool:
        if isinstance(node, ast.Assign | ast.AnnAssign):  # A name counts where it is used.
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            return not all(isinstance(target, ast.Name) for target in targets)
        if isinstance(node, ast.If):
            return ast.unparse(node.test) != "__name__ == '__main__'"
        is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        return not is_text and not isinstance(node, definitions)

    return "\n".join(ast.unparse(node) for node in tree.body if counts(node))


def load(path: str) -> list[Plugin]:
    with _load_lock:
        return _load_script(path)


def _load_script(path: str) -> list[Plugin]:
    try:
        source = Path(path).read_bytes()
    except OSError as error:
        raise Error(f"{path} cannot be read: {error.strerror}.") from error
    for name in _imported:
        sys.modules.pop(name, None)
    _imported.clear()
    importlib.invalidate_caches()
    linecache.checkcache()

    code = compile(source, path, "exec", dont_inherit=True)
    # Its name is its own, so that it stands in for no other module, and pickle can find it.
    module = types.ModuleType("strata_script_" + hashlib.sha256(path.encode()).hexdigest()[:16])
    module.__file__ = path
    before = set(sys.modules)
    sys.modules[module.__name__] = module
    try:
        with importing_from(str(Path(path).parent)), collecting() as found:
            exec(code, vars(module))
            for value in list(vars(module).values()):
                if isinstance(value, types.FunctionType) and hasattr(value, "strata_plugin"):
                    found.setdefault(value.strata_plugin.name, value.strata_plugin)
            context = _statements(ast.parse(source))
            shared_state = SharedState()
            plugins = [plugin.described(shared_state, path, context) for plugin in found.values()]
    finally:
        new = set(sys.modules) - before - {module.__name__}
        _imported.update(name for name in new if _lies_beside(sys.modules[name], Path(path)))
    if not plugins:
        raise Error(f"{path} has no plugin. Put @strata.measure or @strata.stage on a function.")
    return plugins


def _lies_beside(module: types.ModuleType, script: Path) -> bool:
    file = getattr(module, "__file__", None) or ""
    return file.endswith(".py") and Path(file).is_relative_to(script.parent) and is_users(module)
