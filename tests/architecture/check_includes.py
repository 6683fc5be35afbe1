"""Fails if the #include directives form a cycle between directories, or between libraries."""

import graphlib
import re
import sys
from pathlib import Path

SOURCE_DIRECTORIES = ["framework", "plugins", "tests"]
INCLUDE_DIRECTORIES = ["framework/include", "framework/src", "tests"]
PUBLIC_HEADERS = Path("framework/include/strata")
# The headers that plugins start from lie above the directories of their libraries.
TOP_LEVEL_HEADERS = {
    "measure.hpp": "similarity",
    "network.hpp": "networks",
    "pde.hpp": "pde",
    "reporter.hpp": "reports",
    "stage.hpp": "core",
    "trainer.hpp": "trainer",
}


def collect_includes(root):
    """Returns each pair of a file and a project header that it includes, relative to `root`."""
    includes = []
    for directory in SOURCE_DIRECTORIES:
        for path in sorted((root / directory).rglob("*.[ch]pp")):
            search_path = [path.parent, *(root / name for name in INCLUDE_DIRECTORIES)]
            for name in re.findall(r'^#include [<"](.+)[>"]', path.read_text(), re.MULTILINE):
                headers = [base / name for base in search_path if (base / name).is_file()]
                if headers:
                    includes.append(
                        (path.relative_to(root), headers[0].resolve().relative_to(root))
                    )
    return includes


def get_directory(path):
    if path.parent == PUBLIC_HEADERS:
        return PUBLIC_HEADERS / TOP_LEVEL_HEADERS[path.name]
    return path.parent


def get_library(path):
    """Returns one name for a library's public headers, its sources and their subdirectories."""
    directory = get_directory(path).as_posix()
    match = re.match(r"framework/(?:include/strata|src/sdk|src)/((?:solvers/)?\w+)", directory)
    return match[1] if match else directory


def find_cycle(includes, get_node):
    """Returns a line for each edge of a cycle between the files' nodes, or [] if there is none."""
    edges = {(get_node(source), get_node(header)): (source, header) for source, header in includes}
    sorter = graphlib.TopologicalSorter()
    for source_node, header_node in edges:
        if source_node != header_node:
            sorter.add(header_node, source_node)
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        nodes = error.args[1]
        return [
            "{} includes {}".format(*edges[edge]) for edge in zip(nodes, nodes[1:], strict=False)
        ]
    return []


def main():
    includes = collect_includes(Path(sys.argv[1]).resolve())
    # The check must see this upward include, so it cannot pass by finding no files.
    upward = (Path("framework/src/sdk/core/error.cpp"), PUBLIC_HEADERS / "pde.hpp")
    assert find_cycle([*includes, upward], get_library)
    cycle = find_cycle(includes, get_directory) or find_cycle(includes, get_library)
    if cycle:
        sys.exit("The includes form a cycle:\n  " + "\n  ".join(cycle))


if __name__ == "__main__":
    main()
