"""`strata.run`."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from . import _native
from ._dependencies import hash_value
from ._display import choose_display
from ._engine import PathLike, Request, format_failure, make_failure_error
from ._errors import Error, warn
from ._plugins import Chosen, Plugin, defined
from ._results import Result, read_results
from ._settings import assignments, pipeline_text, plain


def _file_of(pipeline: PathLike) -> Path:
    """A bare name that is no file is that of a shipped pipeline."""
    shipped = Path(_native.prefix(), "share/strata/pipelines", f"{pipeline}.toml")
    return shipped if not Path(pipeline).is_file() and shipped.is_file() else Path(pipeline)


def _get_default_directory(text: str, overrides: list[str], plugins: list[Plugin]) -> Path:
    """A dict has no name, so its directory is named by its content and its functions' code."""
    words = set(re.findall(r"\w+", " ".join([text, *overrides])))
    codes = sorted(each.code for each in plugins if each.name.partition(".")[2] in words)
    return Path("results", f"pipeline-{hash_value([text, overrides, codes])[:12]}")


def run(
    pipeline: PathLike | Mapping[str, Any],
    stages: str | Sequence[str] = (),
    *,
    set: Mapping[str, Any] | None = None,
    out: PathLike | None = None,
    cache: PathLike | None = None,
    jobs: int | None = None,
    memory: str | None = None,
    keep_going: bool = False,
    executor: Literal["local", "slurm"] = "local",
    progress: bool = True,
) -> Result:
    """Runs what is not cached, writes the results folder, and returns what it holds.

    `pipeline` is a file, the name of a shipped pipeline, or a dict of the same shape as a file.
    `set` changes its keys, as in `{"stage.network.width": 48}`. The rest are the options of
    `strata run`. A task that fails raises Error, or with `keep_going` warns.
    """
    if executor not in ("local", "slurm"):
        raise Error(f'`executor` is "local" or "slurm", not {executor!r}.', code="out_of_range")
    if not isinstance(set, Mapping | None):
        raise Error('`set` is a dict, such as {"stage.network.width": 48}.', code="type_mismatch")
    file = Path("pipeline") if isinstance(pipeline, Mapping) else _file_of(pipeline)
    chosen = Chosen(defined)
    overrides = assignments(chosen.with_names(set or {}))
    text = pipeline_text(chosen.with_names(pipeline)) if isinstance(pipeline, Mapping) else None
    plugins = chosen.described()
    if out is None and text is not None:
        out = _get_default_directory(text, overrides, plugins)
    directory = Path("results", file.stem) if out is None else Path(out)
    results: list[Result] = []

    def store_result(overridden_stages: list[str]) -> None:
        results.append(read_results(directory, cache, excluded_stages=overridden_stages))

    request = Request(
        display=choose_display(progress),
        plugins=plugins,
        out=os.fspath(directory),
        jobs=jobs,
        cache=os.fspath(cache or ""),
        memory=None if memory is None else str(memory),
        keep_going=bool(keep_going),
        slurm=plain({"cores": jobs, "memory": memory}) if executor == "slurm" else None,
        on_committed=store_result,
    )
    wanted = [stages] if isinstance(stages, str) else list(stages)
    if text is not None:
        outcome = _native.run_text(request, file.name, text, wanted, overrides)
    else:
        outcome = _native.run_file(request, os.fspath(file), wanted, overrides)
    for note in outcome["notes"]:
        warn(note)
    if outcome["failures"] and not keep_going:
        raise make_failure_error(outcome["failures"])
    for failure in outcome["failures"]:
        warn(format_failure(failure))
    for line in outcome["changes"].splitlines():
        request.display.print(line.encode())
    return results[0]
