"""Times `strata.compare` on arrays in memory, beside the command line on files and beside NumPy.

usage: package.py [--torch] [POINTS]...   with the Python that has the wheel
"""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

if "--torch" in sys.argv:
    import torch

    torch.ones(500, 500) @ torch.ones(500, 500)

import strata

LAYERS, WIDTH = 12, 384
MOST_POINTS_FOR_KERNELS = 5000


def seconds(work, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def centred(layers):
    return [layer - layer.mean(0) for layer in layers.values()]


def cka_by_features(a, b):
    """The values and their chance levels, in float32. Each layer is prepared once."""
    x, y = (
        np.hstack([x / np.sqrt(np.linalg.norm(x.T @ x)) for x in centred(side)]) for side in (a, b)
    )
    return [
        np.square(x.T @ each).reshape(LAYERS, WIDTH, LAYERS, WIDTH).sum((1, 3))
        for each in (y, np.random.default_rng(0).permutation(y))
    ]


def cka_by_kernels(a, b):
    """The same from Gram matrices, which is quicker for few points."""

    def kernels(layers):
        grams = np.empty((LAYERS, len(layers[0]), len(layers[0])), np.float32)
        for x, gram in zip(layers, grams):
            np.matmul(x, x.T, out=gram)
        return grams.reshape(LAYERS, -1)

    x, y = kernels(centred(a)), kernels(centred(b))
    lengths = np.outer(*([np.linalg.norm(gram) for gram in side] for side in (x, y)))
    order = np.random.default_rng(0).permutation(len(a["layer0"]))
    shuffled = kernels([layer[order] for layer in centred(b)])
    return [x @ each.T / lengths for each in (y, shuffled)]


def command_line(folder):
    with tempfile.TemporaryDirectory() as cache:
        program = Path(strata.__file__).with_name("bin") / "strata"
        words = [program, "compare", "a.npz", "b.npz", "--cache", cache]
        subprocess.run(words, cwd=folder, check=True, capture_output=True)


def in_memory(a, b):
    return strata.compare(a, b, progress=False).df


random = np.random.default_rng(0)
tiny = random.normal(size=(20, 3))
print(f"A call: {1000 * seconds(partial(strata.compare, tiny, tiny), 200):.2f} ms")
print(f"With its DataFrame: {1000 * seconds(partial(in_memory, tiny, tiny), 200):.2f} ms")
for points in [int(word) for word in sys.argv[1:] if word.isdigit()]:
    a, b = (
        {f"layer{i}": random.standard_normal((points, WIDTH), np.float32) for i in range(LAYERS)}
        for _ in "ab"
    )
    repeats = 3 if points < 10_000 else 1
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/a.npz", **a)
        np.savez(f"{folder}/b.npz", **b)
        works = {
            "in memory": partial(in_memory, a, b),
            "command line": partial(command_line, folder),
            "NumPy, by features": partial(cka_by_features, a, b),
        }
        if points <= MOST_POINTS_FOR_KERNELS:
            works["NumPy, by kernels"] = partial(cka_by_kernels, a, b)
        for name, work in works.items():
            print(f"{points} points, {name}: {seconds(work, repeats):.2f} s", flush=True)
