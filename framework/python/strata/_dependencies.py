"""The dependencies that a Python plugin has at run time, and their states.

A dependency is a kind, a name and a state. A trace is a JSON list of them, and is current while
each still has its recorded state. States are hashes, so that the cache stores no secret.
"""

import functools
import glob
import hashlib
import importlib
import importlib.metadata
import json
import os
import re
import stat
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ._fingerprint import Fingerprint, compute_fingerprint, get_module_version

Dependency = tuple[str, str, str]
FileStamp = tuple[int, int, int, int]

ABSENT = "absent"
# A larger file is identified by its size and timestamps, since a plugin may read only a part.
_MAX_HASHED_BYTES = 64 << 20
# Within the coarsest resolution of timestamps, a second write may leave a stamp unchanged.
_TIMESTAMP_RESOLUTION_NS = 2 * 10**9
# These identify the terminal, the host or the job, and differ between the processes of one study.
SESSION_VARIABLES = re.compile(
    r"_|SHLVL|(OLD)?PWD|PATH|HOSTNAME|TMPDIR|TE?MP|COLUMNS|LINES|DISPLAY|STY|ENVIRONMENT"
    r"|\w+_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|\w+_NUM_THREADS"
    r"|(SLURM|PMI|SSH_|TERM|TMUX|WINDOW|XDG_(SESSION|RUNTIME)|DBUS_|JPY_|VSCODE_|PYTEST_)\w*"
)


@dataclass(frozen=True)
class Assignment:
    """A change that a plugin made to an environment variable."""

    old_value: str | None
    new_value: str | None
    owner: str | None  # The plugin's name, or None if a library made the change.


@dataclass
class SharedState:
    """What the plugins of one call or one script share, since they may share global variables."""

    versions: dict[str, str] = field(default_factory=dict)  # By distribution.
    package_dependencies: dict[str, set[Dependency]] = field(default_factory=dict)
    # The dependencies of calls that left data in a global variable or a memoised function.
    retained: set[Dependency] = field(default_factory=set)
    known_accesses: dict[int, set[tuple[str, str]]] = field(default_factory=dict)  # By function.
    cleared_functions: set[Any] = field(default_factory=set)


_assignments: dict[str, Assignment] = {}


def hash_value(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]


def get_file_stamp(path: str) -> FileStamp | str:
    """The inode, size and timestamps of a regular file, or else the type of `path`."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return ABSENT
    if not stat.S_ISREG(status.st_mode):
        return "directory" if stat.S_ISDIR(status.st_mode) else "special"
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _get_status_state(path: str) -> str:
    stamp = get_file_stamp(path)
    return stamp if isinstance(stamp, str) else hash_value(stamp[1:])


@functools.lru_cache(maxsize=1 << 16)
def _hash_file(path: str, stamp: FileStamp) -> str:
    """`stamp` is only the key of the memoisation."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _get_content_state(path: str) -> str:
    stamp = get_file_stamp(path)
    if isinstance(stamp, str) or stamp[1] > _MAX_HASHED_BYTES:
        return _get_status_state(path)
    is_recent = time.time_ns() - stamp[3] < _TIMESTAMP_RESOLUTION_NS
    return (_hash_file.__wrapped__ if is_recent else _hash_file)(path, stamp)


def _get_glob_state(name: str) -> str:
    pattern, is_recursive, root = json.loads(name)
    paths = glob.glob(pattern, root_dir=root, recursive=is_recursive, include_hidden=True)
    return hash_value(sorted(paths))


def _get_release(version: str) -> list[int]:
    """The major, minor and patch numbers: "2.5+cpu" gives [2, 5, 0]."""
    match = re.match(r"\d+(\.\d+)*", version)
    return [*map(int, match[0].split(".") if match else []), 0, 0, 0][:3]


@functools.cache
def _get_distributions_by_package() -> dict[str, list[str]]:
    return dict(importlib.metadata.packages_distributions())


@dataclass
class StateReader:
    """Reads the current states of the dependencies of one task."""

    fingerprint: Fingerprint
    shared: SharedState
    owner: str  # As in Assignment.
    declared_paths: list[str]  # The task's `Path` arguments.

    def read_dependency(self, kind: str, name: str) -> Dependency:
        try:
            return kind, name, self._read_state(kind, name)
        except (OSError, ImportError) as error:
            return kind, name, type(error).__name__

    def is_trace_current(self, trace: str) -> bool:
        return all(
            self.read_dependency(kind, name)[2] == state for kind, name, state in json.loads(trace)
        )

    def _read_state(self, kind: str, name: str) -> str:
        match kind:
            case "file_content" | "database_log":  # Opening a database may change its log's status.
                return _get_content_state(name)
            case "file_status":
                return _get_status_state(name)
            case "directory":
                return hash_value(sorted(os.listdir(name)))
            case "glob":
                return _get_glob_state(name)
            case "working_directory":
                return hash_value(os.getcwd())
            case "declared_paths":
                return hash_value(self.declared_paths)
            case "variable":
                return hash_value(self._get_variable(name))
            case "variable_prefix":
                return self._hash_variables(name)
            case "global":
                scopes = self.fingerprint.namespaces
                return compute_fingerprint([each[name] for each in scopes if name in each]).digest
            case "module":
                return compute_fingerprint(importlib.import_module(name)).digest
            case "distribution":
                return self._get_distribution_version(name)
            case "loaded_version":
                return self._get_conflicting_version(*name.split())
            case _:  # Also "unrepeatable", which is never current.
                return os.urandom(16).hex()

    def _get_variable(self, name: str) -> str | None:
        """The value before this plugin or a library assigned it, which a new process would have."""
        value, assignment = os.environ.get(name), _assignments.get(name)
        if assignment and assignment.new_value == value and assignment.owner in (None, self.owner):
            return assignment.old_value
        return value

    def record_assignment(self, name: str, value: str | None, is_by_library: bool) -> None:
        """Call it before the environment variable `name` changes."""
        owner = None if is_by_library else self.owner
        _assignments[name] = Assignment(self._get_variable(name), value, owner)

    def _hash_variables(self, prefix: str) -> str:
        names = [name for name in {*os.environ, *_assignments} if name.startswith(prefix)]
        values = {n: self._get_variable(n) for n in names if not SESSION_VARIABLES.fullmatch(n)}
        return hash_value(sorted(item for item in values.items() if item[1] is not None))

    def _get_distribution_version(self, name: str) -> str:
        if name not in self.shared.versions:
            try:
                self.shared.versions[name] = importlib.metadata.version(name)
            except importlib.metadata.PackageNotFoundError:
                self.shared.versions[name] = ABSENT
        return self.shared.versions[name]

    def _get_conflicting_version(self, package: str, distribution: str) -> str:
        """The loaded package's version if it is not the installed one, as after an upgrade."""
        loaded, installed = (
            get_module_version(package),
            self._get_distribution_version(distribution),
        )
        return loaded if loaded and _get_release(loaded) != _get_release(installed) else ""

    def read_package_dependencies(self, packages: Iterable[str]) -> set[Dependency]:
        """The versions of top-level `packages` and their requirements, and their variables."""
        dependencies: set[Dependency] = set()
        cache = self.shared.package_dependencies
        for package in set(packages) - {"", "strata", "__main__", *sys.stdlib_module_names}:
            if package not in cache:
                cache[package] = {
                    self.read_dependency(*each) for each in self._list_package_accesses(package)
                }
            dependencies |= cache[package]
        return dependencies

    def _list_package_accesses(self, package: str) -> Iterator[tuple[str, str]]:
        # Libraries read variables such as JAX_ENABLE_X64 once, as they are imported.
        yield "variable_prefix", f"{package.upper()}_"
        distributions = [package]
        if package in sys.modules and self._get_distribution_version(package) == ABSENT:
            distributions = _get_distributions_by_package().get(package, [])
        for distribution in distributions:
            yield "loaded_version", f"{package} {distribution}"
        yield from (("distribution", name) for name in _find_requirements(distributions))
        if not distributions:
            for name, module in list(sys.modules.items()):
                if name.partition(".")[0] == package and getattr(module, "__file__", None):
                    yield "file_content", str(module.__file__)


def _find_requirements(distributions: list[str]) -> set[str]:
    """`distributions` and all that they require. An optional requirement counts if it is loaded."""
    names, pending = set(distributions), list(distributions)
    while pending:
        try:
            requirements = importlib.metadata.requires(pending.pop()) or []
        except importlib.metadata.PackageNotFoundError:
            continue
        for requirement in requirements:
            name = re.split(r"[^\w.-]", requirement)[0].lower().replace("-", "_")
            is_optional = "extra" in requirement.partition(";")[2]
            if name not in names and (not is_optional or name in sys.modules):
                names.add(name)
                pending.append(name)
    return names
