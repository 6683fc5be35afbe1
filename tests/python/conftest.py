"""These tests run against the installed wheel, each in an empty folder with its own cache."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STRATA_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def root():
    return Path(__file__).parents[2]


def execute(*words, status=0, **options):
    done = subprocess.run(words, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def command():
    """The `strata` that pip installed."""
    program = Path(sys.executable).with_name("strata")
    return lambda *words, **options: execute(program, *words, **options)


@pytest.fixture
def python():
    return lambda *words, **options: execute(sys.executable, *words, **options)


@pytest.fixture
def network():
    """Makes the layers of a random network, always at the same inputs."""

    def make(seed, points=300, widths=(7, 12)):
        layer, random = (
            np.random.default_rng(0).normal(size=(points, 5)),
            np.random.default_rng(seed),
        )
        layers = {}
        for name, width in zip(("first", "second"), widths):
            layer = layers[name] = np.tanh(layer @ random.normal(size=(layer.shape[1], width)) / 2)
        return layers

    return make
