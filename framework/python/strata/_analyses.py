"""`compare`, `generality` and `probe`: pipelines whose files are arrays in memory."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from . import _native
from ._arrays import LAYOUTS_ARRAY, TOKENS, Layers, named_arrays, numbered, to_buffer
from ._display import choose_display
from ._engine import PathLike, Request, make_failure_error, whole_number
from ._errors import Error, PipelineError, replace_in_error, warn
from ._plugins import Chosen, Plugin, defined
from ._results import Stage, stages_in_memory
from ._settings import pipeline_text, plain

Measure = str | Callable[..., Any]
Layout = Sequence[str] | Sequence[Sequence[str]]

_MOST_DRAWS = 1_000_000
_LAYOUT_HINT = (
    "In Python, give the arrays as strata.Layers(arrays, mask=mask), or `layout=` and `mask=`. "
    "What `capture` returns has both, which a plain dict of its layers loses."
)
_DRAWS_FOR = {"p": "permutations", "value_low": "resamples", "value_high": "resamples"}
# The keys that every measure has.
_COMMON_KEYS = {"layers", "positions", "resamples", "permutations", "chance", "untrained"}
_NETWORK = "task=${task}, seed=${seed}"


class Comparison(Stage):
    """What `compare` found. `df` has a row for each measure and pair of layers."""

    def map(self, column: str = "value") -> Any:
        """A DataFrame with a row for each layer of a, and a column for each of b."""
        pairs = self.df
        if column in _DRAWS_FOR and column not in pairs:
            raise Error(f"For the column '{column}', give `compare` some `{_DRAWS_FOR[column]}`.")
        if column not in pairs:
            raise Error(
                f"There is no column '{column}'. {_native.suggest(column, list(pairs.columns))}"
            )
        rows = ["layer_a"] if pairs["method"].nunique() == 1 else ["method", "layer_a"]
        return pairs.pivot_table(column, rows, "layer_b", sort=False, dropna=False)


def _is_file(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


class _ArrayFiles:
    """Gives arrays the paths by which a pipeline reads them."""

    def __init__(self) -> None:
        self.native = _native.InMemoryFileSet()

    def path(self, name: str, given: Any, extras: Mapping[str, Any] | None = None) -> str:
        """`extras` are further arrays in the same file."""
        if _is_file(given):
            if extras:
                raise Error(f"{given} is a file, so give its mask as a file or an array's name.")
            return str(os.path.abspath(given))
        arrays = {**named_arrays(given), **(extras or {})}
        if list(arrays) == ["1"]:
            arrays = {name: arrays["1"]}  # For messages. Its layer is 1 all the same.
        return self.native.add_file(
            name, {key: to_buffer(key, each) for key, each in arrays.items()}
        )

    def side(
        self, name: str, given: Any, mask: Any, layout: Layout | None, score: Any = None
    ) -> dict[str, Any]:
        """The keys of `data.arrays`."""
        if isinstance(mask, Mapping) or isinstance(layout, Mapping):
            raise Error(
                "A `mask` or a `layout` by pattern belongs to one network. Give its layers as "
                "strata.Layers(layers, mask=..., layout=...)."
            )
        if isinstance(given, Mapping) and LAYOUTS_ARRAY in given:
            given = Layers(given)
        if isinstance(given, Layers) and given.has_own_annotations:
            given = given.to_arrays()
        elif isinstance(given, Layers):
            mask = given.mask if mask is None else mask
            layout = (given.layout or None) if layout is None else layout
        elif mask is not None and layout is None:
            layout = TOKENS
        keys: dict[str, Any] = {"layout": layout}
        extras = {}
        for key, value in (("mask", mask), ("score", score)):
            if _is_file(value):
                keys[key] = os.path.abspath(value) if os.path.isfile(value) else value
            elif value is not None:
                keys[key], extras[f"<{key}>"] = f"<{key}>", value
        return dict(plain(keys | {"path": self.path(name, given, extras)}))


def _add_layout_hint(error: PipelineError) -> None:
    """If an array lacks a layout, makes the message of `error` say how to give one in Python."""
    for diagnostic in error.diagnostics:
        if diagnostic.code == "layout_required":
            error.args = (f"{_LAYOUT_HINT}\n{diagnostic.message}",)
            error.code, error.fields = diagnostic.code, diagnostic.fields
            return


@contextmanager
def _register_arrays() -> Iterator[_ArrayFiles]:
    files = _ArrayFiles()
    try:
        yield files
    except Error as error:
        replace_in_error(error, files.native.directory, "")
        if isinstance(error, PipelineError):
            _add_layout_hint(error)
        raise
    finally:
        files.native.clear()


def _plugin_name(measure: Measure, own: Chosen) -> str:
    """A function that is the measure goes into `own`."""
    if isinstance(measure, str):
        name = measure if "." in measure else f"similarity.{measure}"
        return own.name_of(defined[name]) if name in defined else name
    plugin: Plugin | None = getattr(measure, "strata_plugin", None)
    if plugin is None:
        raise Error(
            f"A measure is a name, or a function under @strata.measure, not {measure!r}.",
            code="type_mismatch",
        )
    return own.name_of(plugin)


def _request(own: Chosen, out: PathLike | None, jobs: int | None, progress: bool) -> Request:
    return Request(
        display=choose_display(progress),
        plugins=own.described(with_code=False),
        out=None if out is None else os.fspath(out),
        jobs=jobs,
        is_in_memory=True,
    )


def _found(outcome: dict[str, Any], files: _ArrayFiles) -> dict[str, Any]:
    for note in outcome["notes"]:
        warn(note.replace(files.native.directory, ""))
    for failure in outcome["failures"]:
        # `compare` generates these stages, so the user knows them only by their plugin.
        if failure["stage"].endswith("_measured"):
            failure["task"] = failure["plugin"]
    if outcome["failures"]:
        raise make_failure_error(outcome["failures"])
    return dict(outcome["stages"])


def _literal(value: Any) -> Any:
    """So that a pipeline reads no axis in it."""
    if isinstance(value, dict):
        return {key: _literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_literal(item) for item in value]
    return value.replace("$", "$$") if isinstance(value, str) else value


def _run_template(
    name: str, changes: dict[str, Any], request: Request, files: _ArrayFiles
) -> Stage:
    """Returns the stage that is called as the template is."""
    template = Path(_native.prefix(), "share/strata/templates", f"{name}.toml")
    text = pipeline_text({"extends": template, **changes})
    outcome = _native.run_text(request, name, text, [] if request.out else [name], [])
    return stages_in_memory(Stage, name, [_found(outcome, files)[name]])


def compare(
    a: Any,
    b: Any,
    measure: Measure | Sequence[Measure] | Mapping[Measure, Mapping[str, Any]] = "cka",
    *,
    mask: Any = None,
    layout: Layout | None = None,
    positions: str | None = None,
    resamples: int | None = None,
    permutations: int | None = None,
    out: PathLike | None = None,
    jobs: int | None = None,
    progress: bool = True,
    **parameters: Any,
) -> Comparison:
    """Compares every layer of `a` with every layer of `b`, beside chance.

    Each is an array, a dict or a list of arrays, what `capture` returns, or a file. Further
    keywords are the measure's parameters, as in `keep=0.99`. Several measures are a list, or a dict
    with each one's parameters; a keyword goes to all of them. `resamples` adds intervals, and
    `permutations` p-values. `layers="same"` compares only layers of one name.
    """
    if isinstance(measure, str) or not isinstance(measure, Sequence | Mapping):
        measure = [measure]
    if not isinstance(measure, Mapping):
        measure = {each: {} for each in measure}
    own = Chosen({})
    measures = [
        (_plugin_name(each, own), plain({**parameters, **keys})) for each, keys in measure.items()
    ]
    if not isinstance(positions, str | None):
        raise Error(
            f'`positions` is a word such as "points" or "mean", not {positions!r}.',
            code="type_mismatch",
        )
    common: dict[str, Any] = {"positions": positions}
    for name, count in (("resamples", resamples), ("permutations", permutations)):
        common[name] = None if count is None else whole_number(name, count, 0, _MOST_DRAWS)
    with _register_arrays() as files:
        sides = files.side("a", a, mask, layout), files.side("b", b, mask, layout)
        request = _request(own, out, jobs, progress)
        found = _found(_native.compare(request, "a against b", *sides, measures, common), files)
    final = [stage for stage in found.values() if stage["is_final"]]
    return stages_in_memory(Comparison, "compare", final)


def _by_task_and_seed(name: str, given: Any) -> dict[tuple[Any, Any], Any]:
    if not isinstance(given, Mapping) or not given:
        raise Error(
            f"`{name}` is a dict: by (task, seed), or by task with a list of the seeds'.",
            code="type_mismatch",
        )
    flat = {}
    for key, value in given.items():
        if isinstance(key, tuple) and len(key) == 2:
            flat[plain(key[0]), plain(key[1])] = value
        elif isinstance(value, list | tuple):
            flat.update({(plain(key), seed): each for seed, each in enumerate(value, 1)})
        else:
            raise Error(
                f"`{name}` needs a list for the task {key!r}, with an entry for each seed.",
                code="type_mismatch",
            )
    return flat


def _require_all(name: str, given: Mapping[Any, Any], tasks: list[Any], seeds: list[Any]) -> None:
    for task in tasks:
        for seed in seeds:
            if (task, seed) not in given:
                raise Error(
                    f"`{name}` has nothing for the task {task!r} with the seed {seed!r}.",
                    code="missing_value",
                )


def generality(
    networks: Mapping[Any, Any],
    measure: Measure = "svcca",
    *,
    scores: Mapping[Any, Any] | None = None,
    solved_over: float | None = None,
    solved_under: float | None = None,
    untrained: Mapping[Any, Any] | None = None,
    general_under: float | None = None,
    specific_over: float | None = None,
    positions: str | None = None,
    mask: Any = None,
    layout: Layout | None = None,
    out: PathLike | None = None,
    jobs: int | None = None,
    progress: bool = True,
    **parameters: Any,
) -> Stage:
    """How general each layer is, from networks of several tasks and seeds at the same inputs.

    `networks` has each one's layers by `(task, seed)`, or by task as a list over the seeds. So do
    the controls: `scores`, with a limit for being solved, and the `untrained` layers. Further
    keywords are the measure's parameters, such as `keep`.
    """
    given = {"networks": networks, "scores": scores, "untrained": untrained}
    flat = {name: _by_task_and_seed(name, each) for name, each in given.items() if each is not None}
    tasks, seeds = (list(dict.fromkeys(axis)) for axis in zip(*flat["networks"]))
    for name, each in flat.items():
        _require_all(name, each, tasks, seeds)
    own = Chosen({})
    use = _plugin_name(measure, own)
    needs_example = use not in defined and parameters.keys() <= _COMMON_KEYS
    example = _native.example_keys(use) if needs_example else {}
    measured = {"use": use, "positions": positions, **_literal(plain(example | parameters))}
    with _register_arrays() as files:
        sides = []
        for (task, seed), layers in flat["networks"].items():
            if _is_file(layers):
                raise Error(
                    "`generality` takes arrays. For files, use `data.arrays` in a pipeline."
                )
            name = _NETWORK.replace("$", "").format(
                task=_native.to_text(task), seed=_native.to_text(seed)
            )
            score = None if scores is None else flat["scores"][task, seed]
            sides.append(files.side(name, layers, mask, layout, score) | {"path": None})
            if untrained is not None:
                files.path(f"untrained {name}", flat["untrained"][task, seed])
        if any(side != sides[0] for side in sides):
            raise Error("Only some of the networks have a mask, a layout or a score.")
        keys = {
            "path": files.native.directory + _NETWORK,
            "untrained": untrained and f"{files.native.directory}untrained {_NETWORK}",
            "solved_over": solved_over,
            "solved_under": solved_under,
        }
        stages = {
            "activations": _literal(sides[0]) | keys,
            "measured": measured,
            "generality": {"general_under": general_under, "specific_over": specific_over},
        }
        changes = {"axes": {"task": tasks, "seed": seeds}, "stage": stages}
        return _run_template("generality", changes, _request(own, out, jobs, progress), files)


def probe(
    layers: Any,
    targets: Any,
    domain: str | None = None,
    *,
    mask: Any = None,
    layout: Layout | None = None,
    groups: Any = None,
    points: Any = None,
    untrained: Any = None,
    out: PathLike | None = None,
    jobs: int | None = None,
    progress: bool = True,
    **parameters: Any,
) -> Stage:
    """How well a linear probe reads the targets from each layer, on held-out inputs.

    `targets` has a row for each input, and `domain` says what its columns lie on, or is "classes".
    Inputs that share a number or a name in `groups` stay on one side of the split. `points` has the
    coordinates of a domain of points. `untrained` is the same layers before training, as a control.
    Further keywords are those of `probe.field`.
    """
    with _register_arrays() as files:
        targets = numbered(targets) if domain == "classes" else targets
        field = {"path": files.path("targets", targets), "domain": domain}
        if points is not None:
            field["points"] = files.path("points", points)
        if "edges" in parameters:
            field["edges"] = parameters.pop("edges")
        if groups is not None:
            parameters["groups"] = files.path("groups", numbered(groups))
        activations = files.side("layers", layers, mask, layout)
        if untrained is not None:
            activations["untrained"] = files.path("untrained", untrained)
        stages = _literal(plain({"activations": activations, "field": field, "probe": parameters}))
        return _run_template(
            "probe", {"stage": stages}, _request(Chosen({}), out, jobs, progress), files
        )
