"""Turns the accesses of a Python plugin's calls into the trace of its task."""

import json
import os
import sys
import tempfile
from functools import partial
from typing import IO, Any

from ._accesses import WRITE_KINDS, Access, call_with_listener, monitor_calls, suspend_reporting
from ._dependencies import ABSENT, Dependency, FileStamp, StateReader, get_file_stamp
from ._fingerprint import STANDARD_LIBRARY, is_users, is_users_file

_SYSTEM_DIRECTORIES = ("/proc/", "/sys/", "/dev/", STANDARD_LIBRARY)
_MULTIPROCESSING_DIRECTORY = "/pymp-"  # Temporary, but it outlives the task that creates it.
_FILE_KINDS = ("file_content", "file_status", "source_file", "named_file", "directory")


class Recorder:
    """Records the dependencies of one task.

    A file that the task wrote before it read it is no dependency. One that it created because it
    was absent, such as a download, counts with its final content, which the next run would read.
    """

    def __init__(self, reader: StateReader, text_arguments: list[str]) -> None:
        self._reader = reader
        self._texts = {*text_arguments, *reader.fingerprint.text_constants}  # They may name files.
        self._working_directory = os.getcwd()
        self._process_id = os.getpid()
        self._accesses: set[Access] = set()
        self._dependencies: set[Dependency] = set()
        self._packages = set(reader.fingerprint.packages)
        self._named_files: set[str] = set()
        self._read_stamps: dict[str, FileStamp | str] = {}  # By path, as the task gave it.
        self._statuses: dict[str, Dependency] = {}  # Likewise.
        self._overwritten: set[str] = set()  # This and the next two have absolute paths.
        self._appended: set[str] = set()
        self._temporary_directories: tuple[str, ...] = ()
        self._journal: IO[bytes] | None = None  # Forked processes append their accesses to it.
        self._declared_paths = {os.path.abspath(path) for path in reader.declared_paths}
        monitor_calls(reader.fingerprint.codes)
        for function in reader.fingerprint.memoised_functions:
            # Its entries from before this run came from accesses that were not recorded.
            if function not in reader.shared.cleared_functions:
                reader.shared.cleared_functions.add(function)
                function.cache_clear()

    def call(self, function: partial[Any]) -> Any:
        try:
            return call_with_listener(self._add_access, function)
        finally:
            with suspend_reporting():
                self._replay_journal()
                self._retain_stored_dependencies(id(function.func))

    def get_trace(self) -> str:
        with suspend_reporting():
            dependencies = self._collect_dependencies() | self._reader.shared.retained
            if self._declared_paths and any(kind in _FILE_KINDS for kind, _, _ in dependencies):
                # A path may be derived from an argument, of which the key has only the content.
                dependencies.add(self._reader.read_dependency("declared_paths", ""))
            installed = [name for name in self._packages if not is_users(sys.modules.get(name))]
            dependencies |= self._reader.read_package_dependencies(installed)
        return json.dumps(sorted(dependencies))

    def _get_absolute_path(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._working_directory, path))

    def _add_access(self, kind: str, name: str) -> None:
        if kind in (*_FILE_KINDS, "overwrite", "append") and os.getcwd() != self._working_directory:
            name = os.path.abspath(name)
            self._add_dependency("working_directory", "")
        if kind == "named_file" and not os.path.isfile(name):
            return
        if kind not in WRITE_KINDS:
            if (kind, name) in self._accesses:
                return
            self._accesses.add((kind, name))
        if os.getpid() != self._process_id:
            if self._journal is not None and kind not in ("assignment", "fork"):
                self._journal.write(json.dumps([kind, name]).encode() + b"\n")
        elif kind in WRITE_KINDS:
            self._add_write(kind, name)
        elif kind in _FILE_KINDS:
            self._add_file_access(kind, name)
        elif kind == "import":
            self._packages.add(name.partition(".")[0])
        elif kind != "global" or any(name in each for each in self._reader.fingerprint.namespaces):
            self._add_dependency(kind.removeprefix("session_"), name)

    def _add_dependency(self, kind: str, name: str) -> None:
        self._dependencies.add(self._reader.read_dependency(kind, name))

    def _add_write(self, kind: str, name: str) -> None:
        match kind:
            case "overwrite":
                self._overwritten.add(self._get_absolute_path(name))
            case "append":
                self._appended.add(self._get_absolute_path(name))
            case "temporary_directory":
                self._temporary_directories += (self._get_absolute_path(name) + os.sep,)
            case "assignment":
                self._reader.record_assignment(*json.loads(name))
            case "fork" if self._journal is None:
                self._journal = tempfile.TemporaryFile("a+b", buffering=0)

    def _is_input(self, path: str) -> bool:
        """Whether `path` is neither the task's own output nor covered by its key or a version."""
        absolute = self._get_absolute_path(path)
        return (
            absolute not in self._overwritten
            and absolute not in self._declared_paths
            and not (absolute + os.sep).startswith(
                _SYSTEM_DIRECTORIES + self._temporary_directories
            )
            and _MULTIPROCESSING_DIRECTORY not in absolute
            and is_users_file(absolute)
        )

    def _add_file_access(self, kind: str, path: str) -> None:
        if not self._is_input(path):
            return
        stamp = get_file_stamp(path)
        if kind == "named_file":
            self._named_files.add(path)
        elif kind == "directory":
            self._add_dependency(kind, path)
        elif kind == "file_status" or stamp == ABSENT:
            self._statuses.setdefault(path, self._reader.read_dependency("file_status", path))
        else:
            self._read_stamps[path] = stamp
            self._add_dependency("file_content", path)

    def _replay_journal(self) -> None:
        journal, self._journal = self._journal, None
        if journal is not None:
            with journal:
                journal.seek(0)
                for line in journal.read().split(b"\n")[:-1]:
                    self._add_access(*json.loads(line))

    def _collect_dependencies(self) -> set[Dependency]:
        """All but the packages."""
        read_dependency = self._reader.read_dependency
        dependencies = set(self._dependencies)
        written = self._overwritten | self._appended
        for path, stamp in self._read_stamps.items():
            if self._get_absolute_path(path) not in written and get_file_stamp(path) != stamp:
                dependencies.add(read_dependency("unrepeatable", path))
        covered = written | {self._get_absolute_path(path) for path in self._read_stamps}
        examined = self._named_files | {text for text in self._texts if os.path.isfile(text)}
        for path, dependency in self._statuses.items():
            absolute = self._get_absolute_path(path)
            if dependency[2] != ABSENT:
                examined.add(path)
            elif absolute in self._overwritten:
                dependencies.add(read_dependency("file_content", path))
            elif absolute not in written:
                dependencies.add(dependency)
        # The status is read after the call, since native code may have written the file.
        for path in examined:
            if self._is_input(path) and self._get_absolute_path(path) not in covered:
                dependencies.add(read_dependency("file_status", path))
        for kind, name in list(self._accesses):
            if kind == "import" and is_users(sys.modules.get(name)):
                dependencies.add(read_dependency("module", name))
        return dependencies

    def _retain_stored_dependencies(self, function_id: int) -> None:
        """If a call stored what it read, later tasks depend on that without reading it again."""
        shared = self._reader.shared
        # A function stores a dependency when it first reads it, so repeated reads need no check.
        known_accesses = shared.known_accesses.setdefault(function_id, set())
        if not self._accesses <= known_accesses:
            known_accesses |= self._accesses
            if self._reader.fingerprint.has_changed():
                shared.retained |= self._collect_dependencies()
