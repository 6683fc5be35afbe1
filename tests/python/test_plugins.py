import json
import os
import subprocess
import sys
import threading
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
import pytest

import strata

SCRIPT = """
import numpy as np
import strata
from helper import scale

POINTS = np.linspace(0, 1, 50)[:, None]

@strata.stage(layers={"wave": (50, 2)})
def waves(k: float):
    with open("calls", "a") as log:
        print("waves", file=log)
    return {"wave": np.hstack([np.sin(k * POINTS), scale() * POINTS])}

@strata.measure(symmetric=True, is_distance=True, range=(0, np.inf))
def gap(a, b, power=1):
    return abs(a.std() - b.std()) ** power
"""
STUDY = """
plugins = ["mine.py"]
axes.k = [1, 2]
[stage]
waves = { use = "python.waves", k = "$k" }
gap = { use = "similarity.gap", of = "@waves", over = "k" }
"""


@pytest.fixture
def project():
    Path("mine.py").write_text(SCRIPT)
    Path("helper.py").write_text("def scale():\n    return 1\n")
    Path("study.toml").write_text(STUDY)


def edit(file, old, new):
    assert old in Path(file).read_text()
    Path(file).write_text(Path(file).read_text().replace(old, new))


def computed(result):
    stages = json.loads((result.folder / "run.json").read_text())["stages"]
    return {name for name, tasks in stages.items() if not tasks[0]["cached"]}


def test_a_measure_gets_its_own_arrays_on_the_callers_thread(network):
    threads = set()

    @strata.measure
    def corner(a, b, row: int = 0):
        threads.add(threading.current_thread())
        found = a[row, 1] * b[row, 2]
        a[:] = 0
        return found

    a, b = network(1), network(2)
    for measure in (corner, "corner"):
        for pair in strata.compare(a, b, measure, row=5).df.itertuples():
            assert pair.value == a[pair.layer_a][5, 1] * b[pair.layer_b][5, 2]
    assert threads == {threading.current_thread()}
    assert strata.compare(a, b, corner, resamples=30).df["value_low"].notna().all()
    with pytest.raises(strata.Error, match="whole number"):
        strata.compare(a, b, corner, row=0.5)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (lambda a: 1 // 0, r"(?s)Traceback.*test_plugins.py.*ZeroDivisionError"),
        (lambda a: sys.exit(3), "SystemExit"),
        (lambda a: a, "one number"),
        (lambda a: None, "one number"),
        (lambda a: np.nan, "gave nan"),
    ],
)
def test_a_faulty_measure_fails_its_task(network, body, words):
    with pytest.raises(strata.Error, match=words):
        strata.compare(network(1), network(2), strata.measure(name="bad")(lambda a, b: body(a)))


def test_functions_of_one_name_each_run_as_themselves(network):
    def measure(number):
        return strata.measure(name="same")(lambda a, b: number)

    def stage(number):
        return strata.stage(name="same")(lambda: {"number": number})

    a = network(1)["first"]
    found = strata.compare(a, a, [measure(1), measure(2)]).df
    assert list(found["value"]) == [1, 2] and found["method"].nunique() == 2
    stages = {"a": {"use": stage(1)}, "b": {"use": stage(2)}, "c": {"use": "python.same"}}
    assert [each.df["number"][0] for each in strata.run({"stage": stages}).values()] == [1, 2, 2]


def test_a_table_comes_back_with_its_types_and_labels():
    made = pd.DataFrame({"id": ["01", "2"], "real": [2.0, 3.0], "whole": [2, 3]}, index=["x", "y"])
    result = strata.run({"stage": {"s": {"use": strata.stage(name="typed")(lambda: made)}}})
    pd.testing.assert_frame_equal(result["s"].df, made.reset_index())


def test_a_measures_label_has_the_values_given_and_the_latest_function_has_the_name():
    layers = np.arange(40.0).reshape(20, 2) ** 2

    def define(offset):
        return strata.measure(name="gap")(lambda a, b, power=1.0: offset + power)

    old, new = define(10), define(20)
    found = strata.compare(layers, layers, [old, new], power=2).df
    assert dict(zip(found["method"], found["value"])) == {
        "gap_2 (power=2.0, over inputs)": 12,
        "gap (power=2.0, over inputs)": 22,
    }


def test_a_value_outside_the_declared_range_keeps_both_sides_of_its_interval():
    layers = np.random.default_rng(0).normal(5, 1, (200, 2))
    mean = strata.measure(name="mean", range=(0, 1))(lambda a, b: a.mean())
    found = strata.compare(layers, layers, mean, resamples=20).df.iloc[0]
    assert found["value_low"] < found["value"] < found["value_high"]


def test_a_compiled_function_is_a_measure(network):
    jax = pytest.importorskip("jax")
    jitted = strata.measure(name="jitted")(jax.jit(lambda a, b: a[0, 0] * b[0, 0]))
    a = network(1)["first"]
    assert strata.compare(a, a, jitted).df["value"][0] == pytest.approx(a[0, 0] ** 2)


def test_ctrl_c_in_a_plugin_stops_the_run():
    calls = []

    @strata.stage
    def halted(n: int):
        calls.append(n)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        strata.run({"axes": {"n": [1, 2, 3]}, "stage": {"s": {"use": halted, "n": "$n"}}})
    assert len(calls) == 1


def test_the_cache_follows_a_scripts_code(project, command):
    def run():
        return strata.run("study.toml")

    first = run()
    assert computed(first) == {"waves", "gap"}
    assert "0 tasks computed" in command("run", "study.toml")
    edit("mine.py", "import strata\n", "import strata  # A comment.\n\n\n")
    assert computed(run()) == set()
    edit("mine.py", "** power", "** power * 2")
    doubled = run()
    assert computed(doubled) == {"gap"}
    assert list(doubled["gap"].df["value"]) == list(2 * first["gap"].df["value"])
    for change in (
        ("helper.py", "1", "2"),
        ("mine.py", "(0, 1, 50)", "(0, 2, 50)"),
        ("mine.py", "POINTS = ", "np.seterr(all='warn')\nPOINTS = "),
    ):
        edit(*change)
        assert computed(run()) == {"waves", "gap"}, change


def test_the_cache_follows_a_notebooks_functions_classes_and_variables():
    session = {"__name__": "__main__", "strata": strata, "np": np}
    cells = [
        "class Maker:\n    def make(self): return data.sum() + extra()",
        "data = np.ones(3)\nextra = lambda: 0",
        "@strata.stage\ndef total(): return {'total': Maker().make()}",
    ]

    def run(cell):
        exec(cell, session)
        result = strata.run({"stage": {"s": {"use": "python.total"}}})
        return result["s"].df["total"][0], bool(computed(result))

    assert run("\n".join(cells)) == (3, True)
    assert run(cells[2]) == (3, False)
    assert run("data[0] = 2") == (4, True)
    assert run("def extra(n=1): return n") == (5, True)
    assert run("Maker.make = lambda self: 7") == (7, True)
    assert run("extra.n = 8\nMaker.make = lambda self: extra.n") == (8, True)
    assert run("extra.n = 9") == (9, True)


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_an_array_that_changes_during_a_run_leaves_nothing_in_the_cache(library):
    data = pytest.importorskip(library).ones(3)
    session = {"__name__": "__main__", "strata": strata, "data": data, "Path": Path}
    cell = """
@strata.stage
def total():
    if Path("meddle").exists():
        data[0] = 5
    return {"total": float(data.sum())}
"""
    exec(cell, session)
    study = {"stage": {"s": {"use": "python.total"}}}
    Path("meddle").touch()
    with pytest.raises(strata.Error, match=r"array in `data`, of the shape \(3,\), changed"):
        strata.run(study)
    Path("meddle").unlink()
    data[0] = 1
    assert strata.run(study)["s"].df["total"][0] == 3


def test_layers_must_have_the_mask_that_was_declared():
    tokens, mask = np.ones((8, 4, 3)), np.arange(4) < np.full((8, 1), 3)

    @strata.stage(layers=strata.Layers({"x": tokens}, mask=mask))
    def flipped():
        return strata.Layers({"x": tokens}, mask=mask[:, ::-1])

    with pytest.raises(strata.Error, match="not the declared one"):
        strata.run({"stage": {"s": {"use": flipped}}})


def test_stages_pass_layers_tables_and_files():
    mask = np.arange(4) < np.arange(40)[:, None] % 4 + 1
    tokens = np.random.default_rng(0).normal(size=(40, 4, 3))

    @strata.stage(layers=lambda: strata.Layers({"x": tokens}, mask=mask), solved_under=1.5)
    def make(n: int, kind: Literal["a", "b"] = "a", data: Path | None = None):
        files = {"note.txt": data.read_bytes()}
        return strata.Output({"x": n * tokens}, {"t": {"n2": n * n}}, files, score=n)

    @strata.stage(tables={"rows": ["m", "square"]})
    def gather(of: list[strata.Output]):
        for each in of:
            np.testing.assert_array_equal(each.layers.mask, mask)
            np.testing.assert_array_equal(each.layers["x"][mask], each.axes["n"] * tokens[mask])
            assert each.files["note.txt"] == b"hello"
        return pd.DataFrame({"m": [1, 2], "square": [each.tables["t"]["n2"][0] for each in of]})

    Path("data.txt").write_text("hello")
    stages = {
        "made": {"use": make, "n": "$n", "data": "data.txt"},
        "all": {"use": gather, "of": "@made", "over": "n"},
        "plot": {"use": "analysis.plot", "of": "@all", "x": "m", "y": "square"},
    }
    study = {"axes": {"n": [1, 2]}, "stage": stages}
    result = strata.run(study)
    assert list(result["all"]["rows"]["square"]) == [1, 4] and result["plot"].figures
    assert list(result["made"]["summary"]["status"]) == ["solved", "unsolved"]
    assert "its score is 2" in " ".join(result["plot"].doubts)
    assert (result.folder / "made/n=2/note.txt").read_text() == "hello"
    with pytest.raises(strata.PipelineError, match='one of "a", "b"'):
        strata.run(study, set={"stage.made.kind": "c"})


def test_a_failed_task_spares_the_others_and_undeclared_layers_are_named():
    @strata.stage
    def some(n: int):
        return {"x": np.ones((5, 2))} if n == 2 else {"inverse": 1 / n}

    study = {"axes": {"n": [0, 1, 2]}, "stage": {"s": {"use": some, "n": "$n"}}}
    with pytest.warns(UserWarning) as told:
        result = strata.run(study, keep_going=True)
    assert list(result["s"].df["n"]) == [1]
    assert "at n=0 failed" in str(told[0].message) and "1 / n" in str(told[0].message)
    assert "@strata.stage(layers={'x': (5, 2)})" in str(told[1].message)


def test_a_faulty_script_is_shown_at_its_place(project, command):
    edit("mine.py", "import strata", "import strata(")
    said = command("check", "study.toml", status=2)
    assert "SyntaxError" in said and "study.toml:2" in said


@pytest.mark.parametrize("kind", ["metric", "stage"])
def test_a_new_plugin_passes_its_checks_and_runs(command, kind):
    command("new", kind, "mine", "--python")
    assert "and 0 do not.\n" in command("test", "mine.py", cwd="mine")
    command("run" if kind == "stage" else "check", "pipeline.toml", cwd="mine")


def test_the_command_line_compares_by_a_script(project, command):
    np.save("a.npy", np.tile([[1.0], [-1.0]], (20, 2)))
    np.save("b.npy", 4 * np.load("a.npy"))
    said = command("compare", "a.npy", "b.npy", "--measure", "mine.py:power=2", "--json")
    assert json.loads(said)["stages"]["gap"]["tables"]["pairs"][0]["value"] == 9


def test_a_broken_promise_is_found(project, command):
    edit("mine.py", "symmetric=True", "ignores_scale=True")
    assert "FAILED  it ignores a layer's scale" in command("test", "mine.py", status=1)


def test_the_plain_program_hands_over_to_python(project):
    program = Path(strata.__file__).with_name("bin") / "strata"
    for interpreter, status in ((sys.executable, 0), ("false", 2)):
        environment = os.environ | {"STRATA_PYTHON": interpreter}
        done = subprocess.run([program, "run", "study.toml"], env=environment, capture_output=True)
        assert done.returncode == status
    assert b"needs strata's Python package" in done.stderr and Path("results/study/gap").exists()


def test_on_slurm_each_task_runs_once_in_a_job(project, root):
    edit("mine.py", 'print("waves",', 'print(__import__("os").environ["SLURM_JOB_ID"],')
    script = "import strata; print(len(strata.run('study.toml', executor='slurm')['gap'].df))"
    cluster = ["bash", root / "tests/slurm/cluster.sh"]
    done = subprocess.run([*cluster, sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "4\n", done.stderr
    assert len(Path("calls").read_text().split()) == 2


def test_slurm_refuses_a_function_that_its_jobs_cannot_see():
    strata.stage(name="here")(lambda: {"x": 1})
    Path("p.toml").write_text('stage.s.use = "python.here"')
    with pytest.raises(strata.Error, match="Put it in a file"):
        strata.run("p.toml", executor="slurm")
