"""What a run found: from a results folder, or from memory."""

import base64
import csv
import html
import io
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from . import _native
from ._engine import PathLike
from ._errors import Error
from ._models import Model

if TYPE_CHECKING:
    from pandas import DataFrame

_FORMAT = 2  # The latest of run.json.
_ROWS_SHOWN = 24
_FEW_MODELS = 4

RawTable = tuple[str, list[str], list[list[Any]]]


class UnknownName(KeyError):
    """Unlike a plain KeyError, it shows its message without quotes."""

    def __str__(self) -> str:
        return str(self.args[0])


def _require(name: str, known: Mapping[str, Any], what: str) -> None:
    if name not in known:
        raise UnknownName(f"There is no {what} {name!r}. {_native.suggest(str(name), list(known))}")


def to_frame(*parts: RawTable) -> "DataFrame":
    import pandas

    frames = [pandas.DataFrame(rows, columns=columns) for _, columns, rows in parts]
    frame = frames[0] if len(frames) == 1 else pandas.concat(frames, ignore_index=True)
    empty = [name for name in frame.columns if frame[name].isna().all()]
    return frame.astype(dict.fromkeys(empty, float)) if empty else frame


def _parse_csv(data: bytes, types: dict[str, str] | None, text_axes: set[str]) -> "DataFrame":
    """`types` has the columns of "text" and of "real" numbers. Version 0.1.0 did not record it."""
    import pandas

    header = next(csv.reader(io.StringIO(data.partition(b"\n")[0].decode())))
    layers = []
    if types is None:
        # Names such as "0.1" and "0.10" are two layers, and "007" is no number.
        layers = [name for name in header if name in ("layer", "layer_a", "layer_b")]
        axes = [name for name in header if re.sub("_[ab]$", "", name) in text_axes]
        types = dict.fromkeys(layers + axes, "text")
    frame = pandas.read_csv(
        io.BytesIO(data),
        dtype={name: str for name, kind in types.items() if kind == "text"},
        keep_default_na=False,
        na_values=[""],
        float_precision="round_trip",
        skip_blank_lines=False,
    )
    for name in frame.select_dtypes(include="integer"):
        if types.get(str(name)) == "real":
            frame[name] = frame[name].astype(float)
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        column = frame[name]
        if name in layers and column.str.fullmatch("0|[1-9][0-9]{0,8}", na=False).all():
            frame[name] = column.astype(int)
        else:  # The file has an apostrophe before text that a spreadsheet would run.
            frame[name] = column.replace(r"^'([=+\-@\t\r])", r"\1", regex=True)
    return frame


@dataclass(frozen=True)
class Figure:
    """One figure, as SVG text."""

    name: str
    title: str
    caption: str
    svg: str

    def save(self, path: PathLike) -> None:
        if Path(path).suffix != ".svg":
            raise Error("A figure is saved as .svg. For your own plot, take the stage's `df`.")
        Path(path).write_text(self.svg, encoding="utf-8")

    def __repr__(self) -> str:
        return f"<Figure: {self.title}>"

    def _repr_html_(self) -> str:
        image = base64.b64encode(self.svg.encode()).decode()
        title = html.escape(self.title)
        return (
            f'<figure><img alt="{title}" src="data:image/svg+xml;base64,{image}">'
            f"<figcaption><b>{title}.</b> {html.escape(self.caption)}</figcaption></figure>"
        )


def _paragraphs(sentences: Sequence[str]) -> str:
    return "".join(f"<p>{html.escape(sentence)}</p>" for sentence in sentences)


class Stage(Mapping[str, "DataFrame"]):
    """One stage's tables by name, with its axes in front, and all else that it made.

    `doubts` says why any verdict is withheld, and `controls` which tasks are controls.
    """

    def __init__(
        self,
        name: str,
        tables: dict[str, Callable[[], "DataFrame"]],
        conclusions: Mapping[str, Any],
        figures: Callable[[], Sequence[_native.Figures | None]],
        models: Sequence[Model] = (),
    ) -> None:
        self.name = name
        self.verdicts: list[str] = conclusions.get("verdicts", [])
        self.doubts: list[str] = conclusions.get("doubts", [])
        self.controls: list[str] = conclusions.get("controls", [])
        self.models = list(models)
        self._is_final: bool = conclusions.get("is_final", False)
        self._readers = tables
        self._frames: dict[str, DataFrame] = {}
        self._figures = figures

    # Mapping's would compare DataFrames, which gives no truth value.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __getitem__(self, table: str) -> "DataFrame":
        _require(table, self._readers, "table")
        if table not in self._frames:
            self._frames[table] = self._readers[table]()
        return self._frames[table]

    def __iter__(self) -> Iterator[str]:
        return iter(self._readers)

    def __len__(self) -> int:
        return len(self._readers)

    @property
    def df(self) -> "DataFrame":
        """The first table, which is the main one."""
        if not self._readers:
            raise Error(f"The stage '{self.name}' has no table.")
        return self[next(iter(self))]

    def model(self, **axes: Any) -> Model:
        """The one model at these values of the axes, as in `model(x=0.6, seed=1)`."""
        found = [model for model in self.models if axes.items() <= model.axes.items()]
        if len(found) != 1:
            values = {
                axis: list(dict.fromkeys(model.axes.get(axis) for model in self.models))
                for axis in (self.models[0].axes if self.models else ())
            }
            known = f" Its axes are {values}." if values else ""
            raise Error(f"The stage '{self.name}' has {len(found)} models at {axes}.{known}")
        return found[0]

    @cached_property
    def figures(self) -> list[Figure]:
        """Drawn by gnuplot on first use, and chosen as in a report."""
        drawn = []
        for figures in self._figures():
            if figures is None:
                raise Error(f"The figures of '{self.name}' are not in the cache. Run it again.")
            drawn += [Figure(*parts) for parts in figures.draw()]
        return drawn

    def _shown(self) -> dict[str, "DataFrame"]:
        """The main table, and any fitted constants."""
        return {name: self[name] for i, name in enumerate(self) if i == 0 or name == "constants"}

    def __repr__(self) -> str:
        tables = [table.to_string(max_rows=_ROWS_SHOWN) for table in self._shown().values()]
        return "\n".join(
            [f"{self.name} (tables: {', '.join(self) or 'none'})", *tables, *self._sentences()]
        )

    def _sentences(self) -> list[str]:
        return self.doubts + self.verdicts + self.controls

    def _repr_html_(self) -> str:
        try:
            figures = "".join(figure._repr_html_() for figure in self.figures)
        except Error as error:
            figures = _paragraphs([str(error)])
        tables = [
            each.to_html(max_rows=_ROWS_SHOWN, index=False) for each in self._shown().values()
        ]
        return _paragraphs(self._sentences()) + figures + "".join(tables)


AnyStage = TypeVar("AnyStage", bound=Stage)


def stages_in_memory(kind: type[AnyStage], name: str, found: list[dict[str, Any]]) -> AnyStage:
    """The engine's stages as one, with their tables joined by name."""
    parts: dict[str, list[RawTable]] = {}
    for stage in found:
        for table in stage["tables"]:
            parts.setdefault(table[0], []).append(table)
    conclusions = {
        key: [sentence for stage in found for sentence in stage[key]]
        for key in ("verdicts", "doubts", "controls")
    }
    figures = [stage["figures"] for stage in found]
    readers: dict[str, Callable[[], DataFrame]] = {
        table: partial(to_frame, *each) for table, each in parts.items()
    }
    return kind(name, readers, conclusions, figures.copy)


class Result(Mapping[str, Stage]):
    """A results folder's stages by name. It holds their data, so a later run changes nothing."""

    def __init__(
        self, title: str, folder: Path, stages: dict[str, Stage], reports: list[Path]
    ) -> None:
        self.title = title
        self.folder = folder
        self.reports = reports
        self._stages = stages
        pages = [report for report in reports if report.suffix == ".html" and report.exists()]
        self._page = pages[0].read_bytes() if pages else None

    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __getitem__(self, stage: str) -> Stage:
        _require(stage, self._stages, "stage")
        return self._stages[stage]

    def __iter__(self) -> Iterator[str]:
        return iter(self._stages)

    def __len__(self) -> int:
        return len(self._stages)

    def _final(self) -> list[Stage]:
        """Those that no other uses, and those with a verdict on a few models, such as a fit."""
        return [
            stage
            for stage in self.values()
            if stage._is_final or (stage.verdicts and 0 < len(stage.models) <= _FEW_MODELS)
        ]

    @property
    def verdicts(self) -> list[str]:
        """Those that the command line prints."""
        return [verdict for stage in self._final() for verdict in stage.verdicts]

    def __repr__(self) -> str:
        sentences = [sentence for stage in self._final() for sentence in stage._sentences()]
        return "\n".join([self.title, f"Stages: {', '.join(self)}", *sentences])

    def _repr_html_(self) -> str:
        head = f"<h3>{html.escape(self.title)}</h3>" + _paragraphs([f"Stages: {', '.join(self)}"])
        final = self._final()
        if self._page and (not final or any(None in stage._figures() for stage in final)):
            page = html.escape(self._page.decode())
            frame = 'sandbox="allow-scripts allow-downloads" width="100%" height="700"'
            return f'{head}<iframe {frame} srcdoc="{page}"></iframe>'
        return head + "".join(
            f"<h4>{html.escape(stage.name)}</h4>{stage._repr_html_()}" for stage in final
        )


def _read(folder: Path, name: str) -> bytes:
    if os.path.isabs(name) or ".." in Path(name).parts:
        raise Error(
            f"{folder / 'run.json'} lists {name}, which is outside its folder.", code="corrupt_file"
        )
    try:
        return (folder / name).read_bytes()
    except OSError as error:
        raise Error(
            f"{folder / name} cannot be read: {error.strerror}.",
            code="unreadable_file",
            fields={"file": str(folder / name)},
        ) from error


def _read_later(folder: Path, name: str, parse: Callable[[bytes], Any]) -> Callable[[], Any]:
    """Takes the bytes now. A file that is gone is no fault until it is asked for."""
    try:
        return partial(parse, _read(folder, name))
    except Error as error:
        message, code, fields = str(error), error.code, error.fields

    def raise_error() -> None:
        # A file that appears later belongs to another run.
        raise Error(message, code=code, fields=fields)

    return raise_error


def _load_stage(folder: Path, name: str, record: dict[str, Any], cache: str) -> Stage:
    tasks = [task for task in record["stages"][name] if "missing" not in task]
    conclusions = record.get("conclusions", {}).get(name, {})
    files = record["files"].get(name, [])
    text_axes = {
        axis
        for each in record["stages"].values()
        for task in each[:1] + each[-1:]
        for axis, value in task["axes"].items()
        if isinstance(value, str)
    }
    found = [Path(file).stem for file in files if re.fullmatch(r"[^/]+/[^/]+\.csv", file)]
    tables = {}
    for table in conclusions.get("tables", found):
        types = conclusions.get("types", {}).get(table)
        parse = partial(_parse_csv, types=types, text_axes=text_axes)
        tables[table] = _read_later(folder, f"{name}/{table}.csv", parse)
    models = [
        Model(_read_later(folder, file, bytes), folder / file, task["axes"])
        for task, file in _model_files(name, tasks, files)
    ]
    return Stage(name, tables, conclusions, lambda: [_native.cached_figures(cache, tasks)], models)


def _model_files(
    stage: str, tasks: list[dict[str, Any]], files: list[str]
) -> Iterator[tuple[dict[str, Any], str]]:
    known = set(files)
    for task in tasks:
        file = f"{stage}/{_native.task_name(task['axes']) or 'model'}.safetensors"
        if file in known:
            yield task, file


def load_results(folder: PathLike, *, cache: PathLike | None = None) -> Result:
    """Opens a results folder, whether Python or the command line wrote it."""
    return _native.call_with_results_lock(os.fspath(folder), partial(read_results, folder, cache))


def read_results(
    folder: PathLike, cache: PathLike | None, excluded_stages: Sequence[str] = ()
) -> Result:
    """As `load_results`, for a caller that holds the directory's lock."""
    folder = Path(folder).absolute()
    cache = os.path.abspath(cache) if cache else ""
    if not (folder / "run.json").is_file():
        raise Error(f"{folder} is no results folder: it has no run.json.", code="unreadable_file")
    try:
        record = json.loads(_read(folder, "run.json"))
        if record["strata_results"] > _FORMAT:
            raise Error(f"{folder / 'run.json'} is from a newer strata.", code="unsupported_format")
        stages, reports = {}, []
        for name, tasks in record["stages"].items():
            if name in excluded_stages:
                continue
            if tasks[0]["plugin"].startswith("report."):
                reports += [folder / file for file in record["files"].get(name, [])]
            else:
                stages[name] = _load_stage(folder, name, record, cache)
        return Result(record.get("title", ""), folder, stages, reports)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise Error(
            f"{folder / 'run.json'} is not a record of strata's: {error!r}", code="corrupt_file"
        ) from error
