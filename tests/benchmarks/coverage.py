"""How often intervals cover the mean value at their size, and how often p finds what is not there.

usage: coverage.py STRATA [MEASURE[:KEY=VALUE]]...

Each data set is two networks of four layers on the same inputs: 120 independent ones, or 40
sequences of 6 to 12 correlated tokens. For false finds, network b sees other inputs than a does.
"""

import csv
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

SETS = int(os.environ.get("SETS", "200"))
SETS_FOR_MEAN = 5 * SETS
FEATURES, TOKENS = 6, 12
rng = np.random.default_rng(int(os.environ.get("SEED", "0")))


def network(widths):
    sizes = [FEATURES, *widths]
    weights = [1.5 * rng.normal(size=(m, n)) / m**0.5 for m, n in zip(sizes, sizes[1:])]

    def layers(x):
        found = {}
        for depth, weight in enumerate(weights):
            x = np.tanh(x @ weight) + 0.2 * rng.normal(size=(*x.shape[:-1], weight.shape[1]))
            found[f"h{depth + 1}"] = x
        return found

    return layers


def inputs(has_tokens):
    if not has_tokens:
        return rng.normal(size=(120, FEATURES))
    # Tokens share their sequence's topic, and follow the token before them.
    x = rng.normal(size=(40, TOKENS, FEATURES))
    for token in range(1, TOKENS):
        x[:, token] = 0.7 * x[:, token - 1] + 0.51**0.5 * x[:, token]
    return 0.7 * (x + rng.normal(size=(40, 1, FEATURES)))


def write_sets(folder, has_tokens):
    a, b = network([8, 12, 10, 8]), network([10, 8, 14, 6])
    for n in range(1, SETS + SETS_FOR_MEAN + 1):
        x = inputs(has_tokens)
        lengths = rng.integers(6, TOKENS + 1, (40, 1))
        mask = {"mask": np.arange(TOKENS) < lengths} if has_tokens else {}
        np.savez(folder / f"a{n}", **a(x), **mask)
        np.savez(folder / f"b{n}", **b(x), **mask)
        if n <= SETS:
            np.savez(folder / f"c{n}", **b(inputs(has_tokens)), **mask)


def simulate(strata, folder, has_tokens, measure):
    name, *keys = measure.split(":")
    read = ", mask = 'mask', layout = ['points', 'tokens', 'neurons']" * has_tokens
    use = ", ".join([f"use = 'similarity.{name}', layers = 'all', positions = 'points'", *keys])
    compared = "pair = ['h1', 'h1'], minus_pair = ['h1', 'h2']"
    text = f"axes.n = {{ from = 1, to = {SETS} }}\n"
    text += f"axes.m = {{ from = {SETS + 1}, to = {SETS + SETS_FOR_MEAN} }}\n[stage]\n"
    for side, axis in "an", "bn", "cn", "am", "bm":
        text += f"{side}{axis} = {{ use = 'data.arrays', path = '{side}${{{axis}}}.npz'{read} }}\n"
    text += f"""tried = {{ {use}, of = '@an', against = '@bn', resamples = 200 }}
null = {{ {use}, of = '@an', against = '@cn', permutations = 199 }}
mean = {{ {use}, of = '@am', against = '@bm' }}
gap = {{ use = 'analysis.difference', of = '@tried', {compared} }}
"""
    (folder / "p.toml").write_text(text)
    command = [strata, "run", "p.toml", "--cache", "cache"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)

    def column(table, name):
        with open(folder / f"results/p/{table}.csv") as file:
            return np.array([float(row[name]) for row in csv.DictReader(file)])

    def grid(table, name):
        return column(table + "/pairs", name).reshape(-1, 16)

    mean = grid("mean", "value").mean(0)
    low, high = grid("tried", "value_low"), grid("tried", "value_high")
    covered = (low <= mean) & (mean <= high)
    width = np.mean((high - low).mean(0) / (2 * 1.96 * grid("mean", "value").std(0)))
    gap = mean[0] - mean[1]
    gaps = (column("gap/differences", "difference_low") <= gap) & (
        gap <= column("gap/differences", "difference_high")
    )
    false_finds = np.mean(grid("null", "p").min(1) <= 0.05)
    return covered.mean(), covered.mean(0).min(), width, gaps.mean(), false_finds


def main():
    strata, *measures = sys.argv[1:]
    print("| Measure | Points | Covered | Worst pair | Width | Differences covered | False finds |")
    for has_tokens in False, True:
        with tempfile.TemporaryDirectory() as work:
            write_sets(Path(work), has_tokens)
            for measure in measures or ["cka", "svcca:keep=0.99", "mutual_knn"]:
                row = simulate(os.path.abspath(strata), Path(work), has_tokens, measure)
                cells = "{:.1%} | {:.1%} | {:.2f} | {:.1%} | {:.1%}".format(*row)
                points = "tokens" if has_tokens else "inputs"
                print(f"| {measure} | {points} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
