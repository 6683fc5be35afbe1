"""Times each measure over all pairs of 12 layers, beside NumPy that prepares each layer once.

usage: measures.py STRATA POINTS NEURONS [MEASURE]...

Both read float32 files, on the cores that this process may use. Neither's start is timed: from
strata's command is taken the time of the same once it is cached. NumPy works in float64, and
needs SciPy for `neuron_match`.
"""

import csv
import itertools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

LAYERS, K, SAMPLE = 12, 10, 2000


def centred(x):
    return x - x.mean(0)


def unit(x, axis=None):
    return x / np.linalg.norm(x, axis=axis, keepdims=True)


def whitened(x, keep=None):
    x = centred(x)
    values, vectors = np.linalg.eigh(x.T @ x)
    values, vectors = values[::-1], vectors[:, ::-1]
    count = (np.cumsum(values) < keep * values.sum()).sum() + 1 if keep else len(values)
    roots, vectors = np.sqrt(values[:count]), vectors[:, :count]
    return x @ (vectors / roots), roots, roots[:, None] * vectors.T


def canonical(a, b):
    return np.linalg.svd(a[0].T @ b[0], compute_uv=False).mean()


def pwcca(a, b):
    left, values, right = np.linalg.svd(a[0].T @ b[0], full_matrices=False)
    weights = [np.abs(turn @ side[2]).sum(1) for turn, side in ((left.T, a), (right, b))]
    return [each @ values / each.sum() for each in weights][0]


def regression(a, b):
    squares = (a[0].T @ b[0]) ** 2
    return [squares.sum(1 - i) @ s[1] ** 2 / (s[1] ** 2).sum() for i, s in enumerate((a, b))][0]


def features(x):
    x = unit(centred(x))
    side = x, (x * x).sum(1)
    return *side, hsic(side, side)


def hsic(a, b):
    n = len(a[0])
    return ((a[0].T @ b[0]) ** 2).sum() - n / (n - 2) * a[1] @ b[1] + 1 / (n - 1) / (n - 2)


def squares(x):
    x = centred(x[:SAMPLE])
    own = (x * x).sum(1)
    found = x @ x.T
    found *= -2
    found += own
    found += own[:, None]
    np.fill_diagonal(found, 0)
    return np.maximum(found, 0, out=found)


def u_centred(kernel):
    np.fill_diagonal(kernel, 0)
    n, sums = len(kernel), kernel.sum(0)
    means = sums / (n - 2) - sums.sum() / (2 * (n - 1) * (n - 2))
    kernel -= means
    kernel -= means[:, None]
    np.fill_diagonal(kernel, 0)
    return unit(kernel.ravel())


def gaussian(x):
    found = squares(x)
    return u_centred(np.exp(found / (-2 * np.median(found))))


def ranks(x):
    found = squares(x)
    found = found[np.tri(len(found), k=-1, dtype=bool)]
    found[found.argsort()] = np.arange(len(found))
    return unit(centred(found))


def nearest(x):
    x = unit(x, 1)
    cosines = x @ x.T
    np.fill_diagonal(cosines, -2)
    found = np.argpartition(cosines, -K)[:, -K:]
    order = np.argsort(-np.take_along_axis(cosines, found, 1))
    return np.take_along_axis(found, order, 1), x


def shared(a, b):
    return a[0][:, :, None] == b[0][:, None]


def jaccard(a, b):
    count = shared(a, b).sum((1, 2))
    return np.mean(count / (2 * K - count))


def rank_similarity(a, b):
    r = np.arange(1.0, K + 1)
    weights = 2 / ((1 + abs(r - r[:, None])) * (r + r[:, None]))
    same = shared(a, b).reshape(-1, K * K)
    return np.mean(same @ weights.ravel() / np.r_[1, np.cumsum(1 / r)][same.sum(1)])


def with_distances(x):
    found, x = nearest(x)
    return found, x, distances(x, found)


def distances(x, found):
    return 1 - np.concatenate(
        [x[found[i : i + 64]] @ x[i : i + 64, :, None] for i in range(0, len(x), 64)]
    ).reshape(found.shape)


def second_order(a, b):
    is_new = ~shared(a, b).any(1)
    first = np.c_[a[2], distances(a[1], b[0]) * is_new]
    second = np.c_[distances(b[1], a[0]), b[2] * is_new]
    return np.mean((unit(first, 1) * unit(second, 1)).sum(1))


def aligned_cosine(a, b):
    left, _, right = np.linalg.svd(a[0].T @ b[0], full_matrices=False)
    return np.vdot(left @ right, a[1].T @ b[1]) / len(a[0])


def neuron_match(a, b):
    correlations = a.T @ b
    return correlations[linear_sum_assignment(correlations, maximize=True)].mean()


PEERS = {
    "cca": (whitened, canonical),
    "svcca:keep=0.99": (lambda x: whitened(x, 0.99), canonical),
    "pwcca": (whitened, pwcca),
    "cka": (features, lambda a, b: hsic(a, b) / np.sqrt(a[2] * b[2])),
    "cka:kernel='rbf'": (gaussian, np.dot),
    "procrustes": (lambda x: unit(centred(x)), lambda a, b: np.linalg.norm(a.T @ b, "nuc")),
    "rsa": (ranks, np.dot),
    "mutual_knn": (nearest, lambda a, b: shared(a, b).sum() / a[0].size),
    "distance_correlation": (lambda x: u_centred(np.sqrt(squares(x))), lambda a, b: (a @ b) ** 0.5),
    "aligned_cosine": (lambda x: (x, unit(x, 1)), aligned_cosine),
    "jaccard": (nearest, jaccard),
    "second_order_cosine": (with_distances, second_order),
    "rank_similarity": (nearest, rank_similarity),
    "neuron_match": (lambda x: unit(centred(x), 0), neuron_match),
    "linear_regression": (whitened, regression),
    "gulp": (whitened, lambda a, b: len(a[1]) + len(b[1]) - 2 * ((a[0].T @ b[0]) ** 2).sum()),
}


def write_layers(folder, points, neurons):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(points, neurons)) / np.arange(1, neurons + 1) ** 0.5
    for n in range(1, LAYERS + 1):
        mixed = x @ rng.normal(size=(neurons, neurons))
        np.save(folder / str(n), np.tanh(mixed / mixed.std()).astype("f4"))


def time_numpy(folder, measure):
    prepare, compare = PEERS[measure]
    start = time.perf_counter()
    layers = [prepare(np.load(folder / f"{n}.npy").astype("f8")) for n in range(1, LAYERS + 1)]
    values = [compare(a, b) for a, b in itertools.combinations(layers, 2)]
    return time.perf_counter() - start, values[0]


def time_strata(strata, folder, measure):
    name, *keys = measure.split(":")
    use = ", ".join([f"use = 'similarity.{name}', of = '@a', over = 'n'", *keys])
    (folder / "p.toml").write_text(
        f"axes.n = {{ from = 1, to = {LAYERS} }}\n"
        f"stage.a = {{ use = 'data.arrays', path = '${{n}}.npy' }}\nstage.m = {{ {use} }}\n"
    )
    with tempfile.TemporaryDirectory() as cache:
        command = [strata, "run", "p.toml", "--cache", cache, "--out", cache + "/out"]
        seconds = []
        for _ in range(2):
            start = time.perf_counter()
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            seconds.append(time.perf_counter() - start)
        with open(cache + "/out/m/pairs.csv") as file:
            return *seconds, float(list(csv.DictReader(file))[1]["value"])


def main():
    strata, points, neurons, *wanted = sys.argv[1:]
    repeats = int(os.environ.get("REPEATS", "3"))
    print("| Measure | strata, s | NumPy, s | Ratio | Values differ by |")
    with tempfile.TemporaryDirectory() as work:
        folder = Path(work)
        write_layers(folder, int(points), int(neurons))
        for measure in wanted or PEERS:
            runs = [time_strata(os.path.abspath(strata), folder, measure) for _ in range(repeats)]
            whole, cached, value = np.min(runs, axis=0)
            ours = whole - cached, value
            theirs = min(time_numpy(folder, measure) for _ in range(repeats))
            print(
                f"| {measure} | {ours[0]:.3f} | {theirs[0]:.3f} | {theirs[0] / ours[0]:.1f} "
                f"| {abs(ours[1] - theirs[1]):.0e} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
