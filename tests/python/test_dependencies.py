"""The cache of a Python plugin follows what the plugin accesses as it runs."""

import contextlib
import importlib
import json
import os
import sqlite3
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import strata

HEADER = """
import functools, glob, importlib, multiprocessing, os, random, sqlite3, subprocess, sys, tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
import numpy as np
import pandas as pd
import strata
"""


def define_stage(body, preamble=""):
    """Defines `python.source` as a notebook would, and returns the notebook's globals."""
    session = {"__name__": "__main__"}
    *statements, expression = body.split("\n")
    lines = textwrap.indent(
        "\n".join([*statements, f"return {{'value': float({expression})}}"]), " "
    )
    exec(f"{HEADER}{preamble}\n@strata.stage\ndef source(n: int = 0):\n{lines}", session)
    return session


def count_computed_tasks(directory):
    stages = json.loads(Path(directory, "run.json").read_text())["stages"]
    return sum(not task["cached"] for tasks in stages.values() for task in tasks)


def run_sweep():
    """Runs two tasks of `python.source`. Returns their values, and how many were computed."""
    pipeline = {"axes": {"n": [1, 2]}, "stage": {"s": {"use": "python.source", "n": "$n"}}}
    result = strata.run(pipeline, progress=False)
    return list(result["s"].df["value"]), count_computed_tasks(result.folder)


def assert_cache_follows(set_value):
    for value in (1, 5):
        set_value(value)
        assert run_sweep() == ([value, value], 2)
        assert run_sweep() == ([value, value], 0)


def write_value(value):
    Path("value.txt").write_text(str(value))


@pytest.mark.parametrize(
    "body",
    [
        "open('value' + os.extsep + 'txt').read()",
        "np.loadtxt(f'value.{\"TXT\".lower()}')",
        "pd.read_csv(Path('value').with_suffix('.txt'), header=None)[0][0]",
        "ThreadPoolExecutor().submit(Path('value').with_suffix('.txt').read_text).result()",
        "subprocess.check_output(['cat', 'value' + os.extsep + 'txt'])",
        "open(next(iter(glob.glob('v*.txt')))).read()",
        "next(Path().glob('v*.txt')).read_text()",
    ],
)
def test_a_file_that_is_read_is_a_dependency(body):
    define_stage(body)
    assert_cache_follows(write_value)


def test_a_database_s_write_ahead_log_is_a_dependency():
    define_stage("sqlite3.connect('v.db').execute('select max(v) from t').fetchone()[0]")
    with contextlib.closing(sqlite3.connect("v.db", isolation_level=None)) as writer:
        writer.executescript("pragma journal_mode = wal; create table t (v)")
        assert_cache_follows(lambda value: writer.execute("insert into t values (?)", [value]))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_file_that_a_forked_worker_reads_is_a_dependency():
    define_stage(
        "with multiprocessing.get_context('fork').Pool(1) as pool:\n"
        " text = pool.apply(Path.read_text, [Path('value').with_suffix('.txt')])\ntext"
    )
    assert_cache_follows(write_value)


@pytest.mark.skipif(sys.version_info < (3, 12), reason="It needs sys.monitoring.")
def test_a_file_that_native_code_reads_is_a_dependency():
    pytest.importorskip("torch")
    define_stage("torch.from_file('value' + os.extsep + 'bin', size=1)", "import torch")
    assert_cache_follows(lambda value: np.float32([value]).tofile("value.bin"))


@pytest.mark.parametrize("expression", ["len(os.listdir('data'))", "len(glob.glob('data/*.csv'))"])
def test_a_directory_listing_is_a_dependency(expression):
    Path("data").mkdir()
    define_stage(expression)
    assert_cache_follows(lambda count: [Path(f"data/{i}.csv").touch() for i in range(count)])


def test_an_absent_file_is_a_dependency():
    define_stage("5 if Path('override').exists() else 1")
    assert_cache_follows(lambda value: value == 5 and Path("override").touch())


def test_rewriting_the_same_bytes_or_restoring_earlier_ones_is_a_hit():
    define_stage("Path('value.txt').read_text()")
    assert_cache_follows(write_value)
    for value in (5, 1):
        write_value(value)
        assert run_sweep() == ([value, value], 0)


@pytest.mark.parametrize(
    "body",
    [
        "np.save('scratch.npy', n)\nnp.load('scratch.npy')",
        "open('log.txt', 'a').write('line')\nn",
        "with tempfile.TemporaryDirectory() as directory:\n"
        " np.save(f'{directory}/a.npy', n); value = np.load(f'{directory}/a.npy')\nvalue",
        "os.makedirs('models', exist_ok=True)\nnp.savetxt(f'models/{n}.txt', [n])\nn",
        "os.environ.setdefault('STAGE_DEFAULT', '1')\nn",
    ],
)
def test_the_outputs_of_a_stage_are_no_dependencies(body, monkeypatch):
    define_stage(body)
    assert run_sweep() == ([1, 2], 2)
    os.environ.pop("STAGE_DEFAULT", None)
    assert run_sweep() == ([1, 2], 0)


def test_a_file_that_a_stage_creates_if_absent_is_a_dependency():
    define_stage(
        "path = Path('value').with_suffix('.txt')\n"
        "if not path.exists(): path.write_text('1')\npath.read_text()"
    )
    assert_cache_follows(lambda value: value == 5 and write_value(5))


def test_each_task_depends_only_on_its_own_file():
    define_stage("np.load(f'{n}.npy')")
    np.save("1.npy", 1)
    np.save("2.npy", 2)
    run_sweep()
    np.save("1.npy", 7)
    assert run_sweep() == ([7, 2], 1)


@pytest.mark.parametrize(
    "preamble",
    [
        "@functools.cache\ndef load(): return np.loadtxt('value' + os.extsep + 'txt')",
        "memo = {}\ndef load():\n"
        " if not memo: memo[0] = float(np.loadtxt('value' + os.extsep + 'txt'))\n return memo[0]",
    ],
)
def test_a_memoised_file_is_a_dependency_of_every_task(preamble):
    for value in (1, 5):
        write_value(value)
        for computed_count in (2, 0):
            define_stage("load()", preamble)
            assert run_sweep() == ([value, value], computed_count)


def test_a_file_that_changes_during_a_task_is_not_cached_under_either_content():
    write_value(1)
    define_stage(
        "file = open('value.txt')\nThreadPoolExecutor().submit(Path('value.txt').write_text, '5')"
        ".result()\nfile.read()"
    )
    run_sweep()
    write_value(1)
    assert run_sweep()[1] > 0


@pytest.mark.parametrize(
    "expression",
    ["os.getenv('RATE')", "os.path.expandvars('$RATE')", "dict(os.environ)['RATE']"],
)
def test_an_environment_variable_is_a_dependency(expression, monkeypatch):
    define_stage(expression)
    assert_cache_follows(lambda value: monkeypatch.setenv("RATE", str(value)))


def test_an_unread_variable_is_no_dependency_and_no_value_is_stored(monkeypatch):
    monkeypatch.setenv("TOKEN", "confidential")
    define_stage("len(os.environ['TOKEN'])")
    run_sweep()
    monkeypatch.setenv("UNRELATED", "1")
    assert run_sweep() == ([12, 12], 0)
    assert not any(b"confidential" in path.read_bytes() for path in Path("cache").rglob("*.entry"))


@pytest.mark.parametrize(
    "expression",
    [
        "len(pd.DataFrame({'x': range(9)}).query('x < @' + 'limit'.lower()))",
        "eval('limit')",
        "globals()['LIMIT'.lower()]",
    ],
)
def test_a_global_that_a_string_names_is_a_dependency(expression):
    session = define_stage(expression)
    assert_cache_follows(lambda value: session.update(limit=value))


def test_a_string_that_is_not_evaluated_names_no_global():
    session = define_stage("len('loss')", "loss = 1")
    run_sweep()
    session["loss"] = 2
    assert run_sweep() == ([4, 4], 0)


@pytest.fixture
def install_package(monkeypatch):
    """Installs `outer`, which requires `inner`, as a new process would find them."""
    directory = Path("site-packages").absolute()
    directory.mkdir()
    monkeypatch.syspath_prepend(directory)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def unload_packages():
        for name in ("outer", "inner"):
            sys.modules.pop(name, None)

    def install(inner_version):
        for name, version, source, metadata in (
            ("outer", 1, "from inner import value", "Requires-Dist: inner>=1\n"),
            ("inner", inner_version, f"value = {inner_version}", ""),
        ):
            (directory / f"{name}.py").write_text(source)
            (directory / f"{name}.dist-info").mkdir(exist_ok=True)
            (directory / f"{name}.dist-info/METADATA").write_text(
                f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{metadata}"
            )
        unload_packages()
        importlib.invalidate_caches()

    yield install
    unload_packages()


@pytest.mark.parametrize(
    "body", ["import outer\nouter.value", "importlib.import_module('outer').value"]
)
def test_the_version_of_an_imported_package_s_requirement_is_a_dependency(body, install_package):
    define_stage(body)
    assert_cache_follows(install_package)
    install_package(5)
    assert run_sweep() == ([5, 5], 0)
    assert "outer" not in sys.modules


def test_the_state_of_a_library_s_generator_is_no_dependency():
    torch = pytest.importorskip("torch")
    session = define_stage(
        "seed(n); numpy_seed(n); manual_seed(n); torch.manual_seed(n)\n0.5",
        "import torch\nfrom random import seed\nfrom numpy.random import seed as numpy_seed\n"
        "from torch import manual_seed",
    )
    assert run_sweep() == ([0.5, 0.5], 2)
    for set_seed in (session["seed"], np.random.seed, torch.manual_seed):
        set_seed(123)
    assert run_sweep() == ([0.5, 0.5], 0)


def test_a_checkpoint_that_each_task_overwrites_is_no_dependency():
    pytest.importorskip("torch")
    define_stage("torch.save(torch.tensor(n), 'best.pt')\ntorch.load('best.pt')", "import torch")
    assert run_sweep() == ([1, 2], 2)
    assert run_sweep() == ([1, 2], 0)


def test_the_wrapped_functions_are_restored():
    def list_functions():
        return os.stat, os.getcwd, type(os.environ).__getitem__

    expected = list_functions()
    define_stage("1 / (n - 2)")
    with pytest.raises(strata.Error, match="ZeroDivisionError"):
        run_sweep()
    assert list_functions() == expected


SCRIPT = """
import os
import numpy as np
import strata

@strata.stage(layers={"x": (4, 1)})
def load():
    return {"x": np.arange(1.0, 5)[:, None] * float(open("value.txt").read())}

@strata.measure
def product(a, b):
    return a[0, 0] * float(os.environ["SCALE"])
"""
PIPELINE = """
plugins = ["mine.py"]
[stage]
load = { use = "python.load" }
product = { use = "similarity.product", of = "@load" }
report = { use = "report.markdown", show = "@product" }
"""


def test_downstream_stages_and_measures_follow_on_the_command_line(python, monkeypatch):
    def run_command(value, scale, *stages):
        write_value(value)
        monkeypatch.setenv("SCALE", str(scale))
        python("-m", "strata", "run", "p.toml", *stages)
        return strata.load_results("results/p")

    Path("mine.py").write_text(SCRIPT)
    Path("p.toml").write_text(PIPELINE)
    for value, scale, computed_count in ((2, 3, 3), (2, 3, 0), (5, 3, 3), (5, 7, 2)):
        assert run_command(value, scale)["product"].df["value"][0] == value * scale
        assert count_computed_tasks("results/p") == computed_count
    assert list(run_command(5, 7, "load")) == ["load", "product"]
    assert list(run_command(6, 7, "load")) == ["load"]
    assert not Path("results/p/report.md").exists()
