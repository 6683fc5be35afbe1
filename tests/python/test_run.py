import json
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import strata

STUDY = """
title = "A <small> study"
axes = { k = [0.05, 0.1], seed = [1, 2] }
[stage]
problem = { use = "pde.heat", diffusivity = "$k" }
network = { use = "network.mlp", width = 8, depth = 2 }
trained = {use = "train.adam", problem = "@problem", network = "@network", seed = "$seed", steps=30}
values = { use = "sample.predict", model = "@trained", grid = 5 }
activations = { use = "sample.activations", model = "@trained", grid = 12 }
cka = { use = "similarity.cka", of = "@activations", over = ["k", "seed"] }
report = { use = "report.html", show = ["@cka"] }
"""
SOLVED = {
    "stage": {
        "problem": {"use": "pde.heat"},
        "solved": {"use": "train.auto", "problem": "@problem"},
    }
}


@pytest.fixture
def study():
    Path("study.toml").write_text(STUDY)
    return "study.toml"


def test_a_run_gives_the_command_lines_tables(study, command):
    result = strata.run(study, set={"stage.network.width": np.int64(6)})
    said = command(
        "run", study, "--set", "stage.network.width=6", "--out", "other", "--cache", "own", "--json"
    )
    printed = json.JSONDecoder().raw_decode(said)[0]["stages"]
    for stage, table in (("cka", "pairs"), ("values", "predictions")):
        wanted = pd.DataFrame(printed[stage]["tables"][table])
        pd.testing.assert_frame_equal(
            result[stage][table], wanted, check_dtype=False, check_exact=True
        )
        assert result[stage].doubts == printed[stage]["doubts"] != []
        assert strata.load_results("other")[stage][table].equals(result[stage][table])
    assert result.reports == [Path("results/study/report.html").absolute()]


def test_a_result_outlives_the_next_run_in_its_folder(study):
    first = strata.run(study)
    second = strata.run(study, set={"stage.trained.steps": 5})
    shutil.rmtree("results")
    for result in (first, second):
        table = result["values"].df.query("k == 0.1 and seed == 2")
        outputs = result["trained"].model(k=0.1, seed=2).predict(table)
        np.testing.assert_array_equal(outputs[:, 0], table["u"])
    assert not first["values"].df.equals(second["values"].df)


def test_a_dict_runs_and_its_verdicts_are_in_its_folder():
    result = strata.run(SOLVED)
    assert result["solved"]["summary"]["status"][0] == "solved"
    assert result.verdicts and strata.load_results(result.folder).verdicts == result.verdicts
    assert result["solved"].model().status == "solved"


def create_slope_pipeline(slope, stage_name="solved"):
    """Its model is u(x) = slope * x."""
    problem = {
        "use": "pde.expression",
        "domain": {"x": [0, 1]},
        "equations": [f"u_x = {slope}"],
        "conditions": [{"at": [0], "hold": "u = 0"}],
    }
    return {"stage": {"problem": problem, stage_name: {"use": "train.auto", "problem": "@problem"}}}


def predict_slope(result):
    return round(result["solved"].model().predict([1.0])[0, 0], 3)


def test_each_dict_has_its_own_default_directory_and_reuses_it():
    def run_constant(value):
        return strata.run({"stage": {"s": {"use": strata.stage(name="c")(lambda: {"x": value})}}})

    results = [strata.run(create_slope_pipeline(slope)) for slope in (1, 2, 1)]
    results.append(
        strata.run(create_slope_pipeline(1), set={"stage.problem.equations": ["u_x = 3"]})
    )
    assert [predict_slope(strata.load_results(each.folder)) for each in results] == [1, 2, 1, 3]
    directories = [run_constant(value).folder for value in (1, 2)]
    assert [strata.load_results(each)["s"].df["x"][0] for each in directories] == [1, 2]
    assert len(list(Path("results").iterdir())) == 5


@pytest.mark.parametrize("out", [None, "shared"])
def test_concurrent_calls_return_their_own_models(out):
    def run_slope(slope):
        return strata.run(create_slope_pipeline(slope), out=out, jobs=1, progress=False)

    slopes = [1, 2, 3, 4] * 5
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(run_slope, slopes))
    assert [predict_slope(result) for result in results] == slopes
    assert not list(Path().glob("**/earlier.*"))


def test_a_dict_with_other_stages_deletes_nothing_in_a_shared_directory():
    expected = (
        strata.run(create_slope_pipeline(1), out="shared")["solved"].model().path.read_bytes()
    )
    assert list(strata.run(create_slope_pipeline(2, "other"), out="shared")) == ["problem", "other"]
    assert Path("shared/earlier.1/solved/model.safetensors").read_bytes() == expected


def test_a_file_that_was_missing_is_not_read_from_a_later_run():
    strata.run(create_slope_pipeline(1), out="shared")["solved"].model().path.unlink()
    result = strata.load_results("shared")
    strata.run(create_slope_pipeline(2), out="shared")
    with pytest.raises(strata.Error, match="cannot be read"):
        predict_slope(result)


def test_a_result_omits_the_stages_that_other_overrides_produced(study):
    strata.run(study, "network", set={"stage.network.width": 6})
    assert list(strata.run(study, "problem")) == ["problem"]
    assert set(strata.load_results("results/study")) == {"network", "problem"}


def test_a_shipped_pipeline_runs_by_its_name():
    result = strata.run("quickstart", "problem")
    assert list(result) == ["problem"] and result.folder == Path("results/quickstart").absolute()


def test_figures_come_from_the_cache_or_else_the_report(study):
    result = strata.run(study)
    assert "<svg" in result["cka"].figures[0].svg
    page = result._repr_html_()
    assert (
        "data:image/svg+xml" in page and "A &lt;small&gt; study" in page and "<iframe" not in page
    )
    shutil.rmtree("cache")
    assert "<iframe" in strata.load_results(result.folder)._repr_html_()


def test_a_folder_of_an_earlier_version_opens(study):
    folder = strata.run(study).folder
    record = json.loads((folder / "run.json").read_text())
    for key in ("conclusions", "author", "checksums"):
        del record[key]
    (folder / "run.json").write_text(json.dumps(record | {"strata_results": 1}))
    result = strata.load_results(folder)
    assert len(result["cka"]["pairs"]) == 32 and len(result["trained"].models) == 4


@pytest.mark.parametrize("text", ["", "[]", '{"strata_results": 2}', '{"strata_results": 9}'])
def test_a_damaged_record_is_refused(text):
    Path("run.json").write_text(text)
    with pytest.raises(strata.Error, match="run.json is"):
        strata.load_results(".")


def test_names_in_tables_stay_as_they_were(network):
    layers = network(1)
    np.savez("a.npz", **{"0.1": layers["first"], "0.10": layers["second"]})
    stages = {
        "a": {"use": "data.arrays", "path": "a.npz", "shuffle": "$case.mixed"},
        "cka": {"use": "similarity.cka", "of": "@a"},
    }
    cases = {"name": ["=007", "NA"], "mixed": [False, True]}
    pairs = strata.run({"axes": {"case": cases}, "stage": stages})["cka"]["pairs"]
    assert set(pairs["layer_a"]) == {"0.1", "0.10"} and set(pairs["case.name"]) == {"=007", "NA"}


def test_faults_have_the_command_lines_words(study, command):
    with pytest.raises(strata.PipelineError) as fault:
        strata.run(study, set={"stage.network.widht": 3})
    assert str(fault.value) == command("run", study, "--set", "stage.network.widht=3", status=2)
    with pytest.raises(KeyError, match="Did you mean 'solved'"):
        strata.run(SOLVED)["solve"]
    for options in ({"jobs": 0}, {"memory": "much"}, {"set": {"title": object()}}, {"stages": "x"}):
        with pytest.raises(strata.Error):
            strata.run(study, **options)


def test_ctrl_c_stops_a_run_and_leaves_python_working(study):
    script = """
import signal, strata
try:
    strata.run("study.toml", set={"stage.trained.steps": 10**8})
except KeyboardInterrupt:
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    print(len(strata.run("study.toml")["cka"].df))
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as child:
        try:
            assert "computed" in child.stderr.readline()
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=120)[0] == "32\n"
        finally:
            child.kill()


def test_a_notebook_shows_progress_and_figures(study):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    cells = [
        "import strata\n@strata.measure\ndef gap(a, b): return abs(a.std() - b.std())",
        "strata.run('study.toml', set={'stage.cka.use': 'similarity.gap'})",
    ]
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    nbclient.NotebookClient(notebook, timeout=300).execute()
    progress, result = notebook.cells[1].outputs
    assert "trained: 4 computed" in progress.data["text/plain"]
    assert "data:image/svg+xml" in result.data["text/html"]
