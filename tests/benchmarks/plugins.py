"""Times every plugin through the command line, on one core, at a usual size and at ten times it.

usage: plugins.py STRATA [PLUGIN]...

A case is a pipeline whose stage `timed` uses the plugin, with its other stages cached beforehand. A
PDE or a network is timed by training it.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path

FILES = """
import sys
import numpy as np
n = int(sys.argv[1]); rng = np.random.default_rng(n)
x = rng.normal(size=(3000 * n, 24)).astype("f4")
layer = lambda: np.tanh(x @ rng.normal(size=(24, 96)).astype("f4") / 5)
for name in "ab": np.savez(name, first=layer(), second=layer(), third=layer())
np.savetxt("a.csv", layer()[:, :32], "%.6g", ",")
np.save("field.npy", np.cos(x[:, :1] + np.linspace(0, 6, 50)))
np.save("wide.npy", np.cos(x[:200, :1] + np.linspace(0, 6, 500 * n))); np.save("few.npy", x[:200])
np.save("places.npy", rng.random((500 * n, 2)))
for name in "ab": np.save("maps_" + name, rng.normal(size=(400 * n, 6, 12, 12)).astype("f4"))
np.save("images.npy", rng.integers(0, 256, (2000 * n, 20, 20), "u1"))
np.save("classes.npy", rng.integers(0, 7, 2000 * n))
rows = rng.normal(size=(20000 * n, 13)); rows[:, 12] = rows[:, 0] > 0
np.savetxt("table.csv", rows, "%.6g", ",", header=",".join("abcdefghijkl") + ",label", comments="")
np.savetxt("points.csv", rng.random((30000 * n, 2)), "%.6g", ",", header="x,y", comments="")
ends = np.repeat(np.arange(10000 * n), 4)
np.savetxt("edges.csv", np.c_[ends, rng.integers(0, 10000 * n, len(ends))], "v%d", ",")
np.savetxt("labels.csv", np.c_[ends[::4], ends[::4] % 3], "v%d,%d")
"""


def cases(n):
    """Each plugin's case: what grows, and the stages."""
    mlp = "net = { use = 'network.mlp', width = 28, depth = 3 }\n"
    poisson = mlp + "p = { use = 'pde.poisson' }\n"

    def train(name, more, use="train.adam"):
        return f"{name} = {{ use = '{use}', problem = '@p', network = '@net', {more} }}\n"

    def timed(use, more):
        return f"timed = {{ use = '{use}', {more} }}\n"

    def arrays(a, b, more=""):
        return "".join(
            f"{side} = {{ use = 'data.arrays', path = '{path}'{more} }}\n"
            for side, path in (("a", a), ("b", b))
        )

    points = f"interior_points = {200 * n}, boundary_points = {20 * n}"
    model = poisson + train("m", "steps = 50")
    graph = "net = { use = 'network.gcn', width = 24, depth = 2, head = true }\n"
    rockstars = (
        graph + f"p = {{ use = 'data.graph', rule = 'two_steps', vertices = {10000 * n} }}\n"
    )
    fitted = rockstars + train("m", "steps = 60, learning_rate = 0.02")
    axes = f"[axes]\nx = [0.0, 0.6]\nseed = {{ from = 1, to = {4 * n} }}\n"
    family = (
        mlp
        + "p = { use = 'pde.poisson', source_x = '$x' }\n"
        + train("m", "steps = 5, seed = '$seed'")
    )
    paired = family + (
        "s = { use = 'sample.activations', model = '@m', grid = 12 }\n"
        "c = { use = 'similarity.cka', of = '@s', over = ['x', 'seed'] }\n"
    )
    grafts = (
        "g = { use = 'network.graft', donor = '@m', layers = 2 }\n"
        "r = { use = 'train.adam', problem = '@p[x=0.6]', network = '@g', steps = 5 }\n"
    )
    found = {}
    for name in ("burgers", "heat", "helmholtz", "kovasznay", "poisson", "wave"):
        problem = f"p = {{ use = 'pde.{name}' }}\n"
        found["pde." + name] = "points", mlp + problem + train("timed", "steps = 300, " + points)
    found["pde.expression"] = (
        "points",
        mlp
        + "p = { use = 'pde.expression', domain = { x = [0, 1], t = [0, 1] }, equations = "
        + "'u_t = 0.01 * u_xx + u - u^3', conditions = [{ on = 't.min', hold = 'u = x^2' }, "
        + "{ on = ['x.min', 'x.max'], hold = 'u = x' }] }\n"
        + train("timed", "steps = 300, verify = false, " + points),
    )
    for name, steps in (
        ("adam", 300),
        ("soap", 300),
        ("lbfgs", 100),
        ("gauss_newton", "2, warmup = 0"),
    ):
        more = (
            f"steps = {steps}, {points}"
            if name != "gauss_newton"
            else f"steps = {steps}, interior_points = {2000 * n}"
        )
        found["train." + name] = "points", poisson + train("timed", more, "train." + name)
    found["train.auto"] = (
        "time of a wave",
        f"p = {{ use = 'pde.expression', domain = {{ x = [0, 1], t = [0, {4 * n}] }}, "
        + "equations = 'u_tt = u_xx', conditions = [{ on = ['x.min', 'x.max'], hold = 'u = 0' }, "
        + "{ on = 't.min', hold = ['u = sin(3 * pi * x)', 'u_t = 0'] }] }\n"
        + timed("train.auto", "problem = '@p'"),
    )
    found["train.auto, fitting"] = (
        "measurements",
        "p = { use = 'pde.expression', domain = { x = [0, 1], t = [0, 1] }, fit = { k = 0.5 }, "
        + "equations = 'u_t = k * u_xx', exact = 'exp(-t) * sin(pi * x)', "
        + "conditions = [{ on = ['x.min', 'x.max'], hold = 'u = 0' }], "
        + f"noise = 0.01, simulate = {{ points = {10000 * n} }} }}\n"
        + timed("train.auto", "problem = '@p'"),
    )
    found["network.mlp"] = (
        "layers",
        poisson.replace("depth = 3", f"depth = {3 * n}") + train("timed", "steps = 200"),
    )
    found["network.conv, data.images"] = (
        "images",
        "p = { use = 'data.images', images = 'images.npy', labels = 'classes.npy', "
        "test_images = 'images.npy', test_labels = 'classes.npy' }\n"
        "net = { use = 'network.conv', layers = [12, 'pool', 24, 'pool'] }\n"
        + train("timed", f"steps = {30 * n}"),
    )
    found["network.gcn"] = "vertices", rockstars + train("timed", "steps = 20")
    found["data.graph"] = "edges", timed("data.graph", "edges = 'edges.csv', labels = 'labels.csv'")
    found["data.table"] = "rows", timed("data.table", "path = 'table.csv'")
    found["data.arrays"] = "rows of CSV", timed("data.arrays", "path = 'a.csv'")
    found["data.field_task"] = (
        "steps",
        mlp + "p = { use = 'data.field_task' }\n" + train("timed", f"steps = {1000 * n}"),
    )
    found["data.field"] = (
        "points of the domain",
        "a = { use = 'data.arrays', path = 'few.npy' }\n"
        "f = { use = 'data.field', path = 'wide.npy', domain = 'points', points = 'places.npy' }\n"
        + timed("probe.field", "of = '@a', field = '@f'"),
    )
    found["probe.field"] = (
        "inputs",
        "a = { use = 'data.arrays', path = 'a.npz' }\n"
        "f = { use = 'data.field', path = 'field.npy' }\n"
        + timed("probe.field", "of = '@a', field = '@f'"),
    )
    found["sample.predict"] = (
        "points",
        model + timed("sample.predict", "model = '@m', points = 'points.csv'"),
    )
    found["sample.activations"] = (
        "points",
        model + timed("sample.activations", "model = '@m', points = 'points.csv', save = true"),
    )
    measures = "cca svcca pwcca cka procrustes rsa mutual_knn distance_correlation aligned_cosine "
    measures += "jaccard second_order_cosine rank_similarity neuron_match linear_regression gulp"
    for name in measures.split():
        more = "of = '@a', against = '@b', layers = 'all'" + ", keep = 0.99" * (name == "svcca")
        use = "similarity." + name
        found[use] = "points", arrays("a.npz", "b.npz") + timed(use, more)
    found["similarity.dft_cca"] = (
        "images",
        arrays("maps_a.npy", "maps_b.npy", ", layout = ['points', 'channels', 'height', 'width']")
        + timed("similarity.dft_cca", "of = '@a', against = '@b'"),
    )
    transfer = "of = '@r', over = ['x', 'seed']"
    found["similarity.transfer, network.graft"] = (
        "networks",
        family + grafts + timed("similarity.transfer", transfer) + axes,
    )
    found["similarity.stitching"] = (
        "networks",
        family + timed("similarity.stitching", "of = '@m', over = ['x', 'seed']") + axes,
    )
    found["analysis.projection"] = (
        "layers",
        model.replace("depth = 3", f"depth = {n}") + timed("analysis.projection", "model = '@m'"),
    )
    pooled = (
        mlp
        + "p = { use = 'pde.helmholtz', angle = '$angle' }\n"
        + train("m", "steps = 300", "train.soap")
        + "pool = { use = 'network.pool', of = '@m', over = 'angle' }\n"
        + "q = { use = 'pde.helmholtz', angle = '$new' }\n"
    )
    found["train.least_squares, network.pool"] = (
        "members",
        pooled
        + timed("train.least_squares", "problem = '@q', network = '@pool', over = 'new'")
        + f"[axes]\nangle = [0, 15, 30, 45]\nnew = {{ from = 0, to = 40, step = {0.1 / n} }}\n",
    )
    found["analysis.payoff"] = (
        "networks",
        family + timed("analysis.payoff", "of = '@m', over = ['x', 'seed']") + axes,
    )
    found["analysis.generality"] = (
        "networks",
        paired + timed("analysis.generality", "of = '@c', task = 'x'") + axes,
    )
    found["analysis.agreement"] = (
        "networks",
        paired
        + grafts
        + "one = { use = 'analysis.generality', of = '@c', task = 'x' }\n"
        + f"two = {{ use = 'similarity.transfer', {transfer} }}\n"
        + timed("analysis.agreement", "of = ['@one', '@two']")
        + axes,
    )
    found["analysis.plot"] = (
        "networks",
        family
        + timed("analysis.plot", "of = '@m', over = ['x', 'seed'], x = 'x', y = 'error'")
        + axes,
    )
    found["analysis.evaluate"] = (
        "vertices",
        fitted + timed("analysis.evaluate", "model = '@m', problem = '@p'"),
    )
    found["analysis.components"] = (
        "points",
        model
        + f"s = {{ use = 'sample.activations', model = '@m', grid = {round(100 * n**0.5)} }}\n"
        + timed("analysis.components", "of = '@s'"),
    )
    found["analysis.chance"] = (
        "points",
        arrays("a.npz", "b.npz")
        + "c = { use = 'similarity.cka', of = '@a', against = '@b' }\n"
        + timed("analysis.chance", "of = '@c', shuffled = '@c'"),
    )
    found["analysis.difference"] = (
        "resamples",
        arrays("few.npy", "few.npy")
        + f"c = {{ use = 'similarity.cka', of = '@a', against = '@b', resamples = {2000 * n} }}\n"
        + timed("analysis.difference", "of = '@c', minus = '@c'"),
    )
    found["analysis.mean_map"] = (
        "networks",
        paired + timed("analysis.mean_map", "of = '@c'") + axes,
    )
    found["analysis.dynamics"] = (
        "checkpoints",
        poisson
        + train("m", "steps = 200, checkpoints = 100")
        + "s = { use = 'sample.activations', model = '@m', grid = 12, at = '$at' }\n"
        + "c = { use = 'similarity.cka', of = '@s', against = '@s[at=1]', over = 'at' }\n"
        + timed("analysis.dynamics", "of = '@c'")
        + f"[axes]\nat = {{ from = 0, to = 1, step = {0.1 / n} }}\n",
    )
    found["analysis.sensitivity"] = (
        "classes",
        model.replace("28", "40")
        + "s = { use = 'sample.activations', model = '@m', grid = 12 }\n"
        + "l = { use = 'sample.activations', model = '@m', grid = 12, layers = 3, "
        + "neurons = '$k.n' }\n"
        + "c = { use = 'similarity.cka', of = '@s', against = '@l', over = 'k', layers = 'all' }\n"
        + timed("analysis.sensitivity", "of = '@c', name = 'k.n', group = 'k.group'")
        + f"[axes.k]\nn = {{ from = 1, to = {4 * n} }}\ngroup = {['a', 'b'] * 2 * n}\n",
    )
    for name in ("ablate", "attribute", "counterfactual"):
        more = f"model = '@m', count = {10 * n}"
        found["explain." + name] = "vertices, cases", fitted + timed("explain." + name, more)
    found["explain.visualize"] = (
        "restarts",
        fitted + timed("explain.visualize", f"model = '@m', restarts = {100 * n}"),
    )
    found["data.model"] = (
        "layers",
        poisson.replace("depth = 3", f"depth = {3 * n}")
        + train("m", "steps = 1")
        + "# then: timed = { use = 'data.model', path = 'results/p/m/model.safetensors' }\n",
    )
    for name in ("html", "markdown", "figures"):
        found["report." + name] = (
            "networks",
            paired + timed("report." + name, "show = ['@c', '@m']") + axes,
        )
    found["the runner"] = (
        "tasks",
        timed("network.mlp", "width = '$w', depth = '$d'")
        + f"[axes]\nw = {{ from = 1, to = {400 * n} }}\nd = {{ from = 1, to = 25 }}\n",
    )
    return found


def measure(strata, folder, stages):
    """Returns the seconds and the megabytes of the run that computes `timed`."""
    shutil.rmtree(folder / "results", ignore_errors=True)  # Its record would be read.
    with tempfile.TemporaryDirectory() as cache:

        def run(text, names):
            (folder / "p.toml").write_text(text)
            command = [strata, "run", "p.toml", *names, "-j", "1", "--cache", cache]
            with tempfile.TemporaryFile("w+") as log:
                start = time.perf_counter()
                child = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
                _, status, usage = os.wait4(child.pid, 0)
                seconds = time.perf_counter() - start
                log.seek(0)
                if status != 0:
                    sys.exit(text + log.read())
                return seconds, usage.ru_maxrss / 1024

        text = "[stage]\n" + stages
        if before := [name for name in tomllib.loads(text)["stage"] if name != "timed"]:
            run(text, before)
        return run(text.replace("# then: ", ""), ["timed"])


def main():
    strata, *wanted = sys.argv[1:]
    with tempfile.TemporaryDirectory() as work:
        folders = {n: Path(work, str(n)) for n in (1, 10)}
        for n, folder in folders.items():
            folder.mkdir()
            # In another process, since a child's peak memory starts from its parent's.
            subprocess.run([sys.executable, "-c", FILES, str(n)], cwd=folder, check=True)
        print(
            "| Plugin | Ten times the | s | s at 10× | MB | MB at 10× |\n|---|---|---|---|---|---|"
        )
        for name, (grows, _) in sorted(cases(1).items()):
            if not wanted or any(word in name for word in wanted):
                (s, mb), (s10, mb10) = (
                    measure(strata, folder, cases(n)[name][1]) for n, folder in folders.items()
                )
                print(
                    f"| {name} | {grows} | {s:.2f} | {s10:.2f} | {mb:.0f} | {mb10:.0f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
