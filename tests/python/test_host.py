"""strata beside what its host has loaded."""

import json
import subprocess
from pathlib import Path

import pytest

import strata

UNCHANGED = """
import ctypes, os, sys
import numpy as np, pandas
{imports}

def state():
    status = dict(line.split(":", 1) for line in open("/proc/self/status"))
    libraries = {{line.split()[-1] for line in open("/proc/self/maps") if "libopenblas" in line}}
    threads = [ctypes.CDLL(path).openblas_get_num_threads() for path in sorted(libraries)]
    threads += [sys.modules["torch"].get_num_threads()] if "torch" in sys.modules else []
    c = ctypes.CDLL(None)
    c.getenv.restype = ctypes.c_char_p
    variables = c.getenv(b"OPENBLAS_CORETYPE"), c.getenv(b"OPENBLAS_NUM_THREADS")
    # Signals 32 and 33 are the C library's own, for any program with threads.
    signals = [int(status[key], 16) & ~(3 << 31) for key in ("SigCgt", "SigIgn", "SigBlk")]
    return signals, status["Threads"], threads, variables

a, b = np.random.default_rng(0).normal(size=(2, 2000, 150))
print("started", flush=True)
before = state()
import strata
assert state() == before
print(strata.compare(a, b, ["svcca", "procrustes"]).df["value"].tolist())
assert state() == before, (state(), before)
"""


def test_importing_and_using_it_changes_nothing_and_gives_the_same_numbers(python, monkeypatch):
    monkeypatch.delenv("OPENBLAS_CORETYPE", raising=False)
    alone = python("-c", UNCHANGED.format(imports=""))
    assert alone.count("started") == 1
    pytest.importorskip("torch")
    assert python("-c", UNCHANGED.format(imports="import torch")) == alone


def test_its_own_blas_knows_the_processor(command, monkeypatch):
    def kernel():
        command("run", "p.toml")
        return json.loads(Path("results/p/run.json").read_text())["processor"]

    Path("p.toml").write_text('stage.problem.use = "pde.heat"')
    monkeypatch.delenv("OPENBLAS_CORETYPE", raising=False)
    if not kernel()["simd"].startswith("AVX"):
        pytest.skip("The processor has no AVX.")
    assert kernel()["blas"] != "Prescott"
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Nehalem")
    assert kernel()["blas"] == "Nehalem"


def test_the_command_needs_neither_numpy_nor_torch(python):
    python("-c", "import sys, strata.__main__; assert not {'numpy', 'torch'} & set(sys.modules)")


def test_help_works_with_or_without_torch(python):
    assert "generality" in python("-c", "from strata import *; import strata; help(strata)")


def test_the_wheel_carries_its_libraries():
    package = Path(strata.__file__).parent
    everywhere = ("libc.", "libm.", "libdl.", "libpthread.", "librt.", "libgcc_s.")
    module = next(package.glob("_native*.so"))
    for file, hosts in ((package / "bin/strata", everywhere), (module, (*everywhere, "libstdc++"))):
        for line in subprocess.check_output(["ldd", file], text=True).splitlines():
            assert "=>" not in line or str(package) in line or line.strip().startswith(hosts)


def test_a_cpp_plugin_builds_against_the_wheel_and_runs_in_python(command, network, monkeypatch):
    pytest.importorskip("torch")  # Once is enough, and its BLAS must not be taken for strata's.
    command("new", "metric", "mine")
    subprocess.run("cmake -B build && cmake --build build", shell=True, cwd="mine", check=True)
    assert "and 0 do not" in command("test", "mine/build")
    monkeypatch.setenv("STRATA_PLUGIN_PATH", "mine/build")
    layer = network(1)["first"]
    assert strata.compare(layer, layer, "mine").df["value"][0] == pytest.approx(1)
