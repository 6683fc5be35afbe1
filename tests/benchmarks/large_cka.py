"""Times CKA where it is costly, beside the quickest peer that was found.

usage: large_cka.py STRATA draws|wide

draws: 12 × 12 layers of 2,000 × 384, with 200 resamples and 200 permutations. NumPy recomputes
       each in float32; it is timed on a twentieth of them.
wide:  two models of 32 layers × 4,096 neurons at 4,096 points, in bfloat16 files. PyTorch makes
       each layer's Gram matrix once, in float32. It needs 7 GB of memory, and 2 GB of disk.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

rng = np.random.default_rng(0)


def model(inputs, layers, neurons):
    for _ in range(layers):
        weights = rng.standard_normal((inputs.shape[1], neurons), "f4")
        yield np.tanh(inputs @ weights / inputs.shape[1] ** 0.5)


def alignments(kernels_a, kernels_b):
    """Debiased CKA of two stacks of Gram matrices, which it spoils. For NumPy and PyTorch."""
    n = kernels_a.shape[1]
    for kernel in (*kernels_a, *kernels_b):
        diagonal = kernel.reshape(-1)[:: n + 1]
        diagonal[:] = 0
        sums = kernel.sum(0)
        means = sums / (n - 2) - sums.sum() / (2 * (n - 1) * (n - 2))
        kernel -= means
        kernel -= means[:, None]
        diagonal[:] = 0
        kernel /= kernel.reshape(-1).dot(kernel.reshape(-1)) ** 0.5
    return kernels_a.reshape(len(kernels_a), -1) @ kernels_b.reshape(len(kernels_b), -1).T


def time_strata(strata, folder, *arguments):
    """Its seconds, its most memory in GB, and its values."""
    start = time.perf_counter()
    command = ["time", "-f", "%M", strata, "compare", *arguments, "--cache", "cache"]
    done = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    subprocess.run([*command, "--out", "out"], cwd=folder, check=True, capture_output=True)
    with open(folder / "out/cka/pairs.csv") as file:
        values = np.array([float(row["value"]) for row in csv.DictReader(file)])
    return seconds, int(done.stderr.split()[-1]) * 1024 / 1e9, values


def draws(strata, folder):
    points, count, timed = 2000, 200, 10
    inputs = rng.standard_normal((points, 64), "f4")
    a, b = (np.stack(list(model(inputs, 12, 384))) for _ in "ab")
    np.savez(folder / "a", *a)
    np.savez(folder / "b", *b)
    keys = f"--resamples={count}", f"--permutations={count}"
    ours = time_strata(strata, folder, "a.npz", "b.npz", *keys)

    def grams(layers):
        found = np.empty((len(layers), layers.shape[1], layers.shape[1]), "f4")
        for layer, gram in zip(layers, found):
            np.matmul(layer, layer.T, out=gram)
        return found

    start = time.perf_counter()
    for _ in range(timed):
        half = rng.permutation(points)[: points // 2]
        alignments(grams(a[:, half]), grams(b[:, half]))
        alignments(grams(a), grams(b[:, rng.permutation(points)]))
    seconds = (time.perf_counter() - start) * count / timed
    return ours, seconds, alignments(grams(a), grams(b))


def wide(strata, folder):
    import torch

    layers, size = 32, 4096
    inputs = rng.standard_normal((size, 64), "f4")
    length = 2 * size * size
    entry = {"dtype": "BF16", "shape": [size, size]}
    places = {f"h{n}": [n * length, (n + 1) * length] for n in range(layers)}
    header = json.dumps({name: entry | {"data_offsets": at} for name, at in places.items()})
    header = header.encode().ljust(4088)
    for name in "ab":
        with open(folder / f"{name}.safetensors", "wb") as file:
            file.write(len(header).to_bytes(8, "little") + header)
            for layer in model(inputs, layers, size):
                torch.from_numpy(layer).bfloat16().view(torch.int16).numpy().tofile(file)
    ours = time_strata(strata, folder, "a.safetensors", "b.safetensors")

    def grams(name):
        stored = np.memmap(folder / name, "i2", "c", 8 + len(header), (layers, size, size))
        found = torch.empty(layers, size, size)
        for layer, gram in zip(torch.from_numpy(stored).view(torch.bfloat16), found):
            layer = layer.float()
            torch.mm(layer, layer.T, out=gram)
        return found

    start = time.perf_counter()
    values = alignments(grams("a.safetensors"), grams("b.safetensors")).numpy()
    return ours, time.perf_counter() - start, values


def main():
    strata, case = sys.argv[1:]
    with tempfile.TemporaryDirectory() as work:
        run = {"draws": draws, "wide": wide}[case]
        (seconds, memory, values), theirs, wanted = run(os.path.abspath(strata), Path(work))
    print(
        f"strata {seconds:.1f} s in {memory:.2f} GB, peer {theirs:.1f} s, "
        f"ratio {theirs / seconds:.1f}; values differ by {abs(values - wanted.ravel()).max():.0e}"
    )


if __name__ == "__main__":
    main()
