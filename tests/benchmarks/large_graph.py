"""Times five steps of a GCN and its scoring on a large random graph, beside PyTorch Geometric.

usage: large_graph.py STRATA [VERTICES]

Both start from the same files: ten edges a vertex, 16 features and 4 classes. The network has two
hidden layers of 32. The peer's time leaves out its imports, and it is given its fastest form, a
cached sparse matrix.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from torch_geometric.nn import GCNConv
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_torch_csr_tensor, to_undirected

STEPS, WIDTH, FEATURES, CLASSES = 5, 32, 16, 4
PIPELINE = f"""
[stage]
graph = {{ use = "data.graph", edges = "edges.npy", features = "features.npy", labels = "labels.npy" }}
network = {{ use = "network.gcn", width = {WIDTH}, depth = 2 }}
trained = {{ use = "train.adam", problem = "@graph", network = "@network", steps = {STEPS} }}
"""


def write_graph(folder, vertices):
    random = np.random.default_rng(1)
    features = random.standard_normal((vertices, FEATURES), np.float32)
    np.save(folder / "edges.npy", random.integers(vertices, size=(10 * vertices, 2)))
    np.save(folder / "features.npy", features)
    np.save(folder / "labels.npy", features[:, :CLASSES].argmax(1))
    (folder / "graph.toml").write_text(PIPELINE)


def run_strata(folder):
    environment = os.environ | {"STRATA_CACHE": str(folder / "cache")}
    command = [Path(sys.argv[1]).resolve(), "run", "graph.toml"]
    subprocess.run(command, cwd=folder, env=environment, check=True, capture_output=True)


def run_peer(folder):
    edges, features, labels = (
        torch.from_numpy(np.load(folder / f"{name}.npy")) for name in ("edges", "features", "labels")
    )
    vertices = len(labels)
    edges, weights = gcn_norm(to_undirected(edges.T, num_nodes=vertices), num_nodes=vertices)
    matrix = to_torch_csr_tensor(edges, weights, size=vertices)
    sizes = [(FEATURES, WIDTH), (WIDTH, WIDTH), (WIDTH, CLASSES)]
    layers = torch.nn.ModuleList(GCNConv(*size, normalize=False) for size in sizes)
    held_out = torch.rand(vertices) < 0.2

    def logits():
        values = features
        for layer in layers[:-1]:
            values = layer(values, matrix).relu()
        return layers[-1](values, matrix)

    adam = torch.optim.Adam(layers.parameters(), 2e-3)
    for _ in range(STEPS):
        adam.zero_grad()
        torch.nn.functional.cross_entropy(logits()[~held_out], labels[~held_out]).backward()
        adam.step()
    with torch.no_grad():
        return (logits().argmax(1) == labels)[held_out].float().mean()


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_graph(folder, int(sys.argv[2]) if len(sys.argv) > 2 else 1_000_000)
        for who, run in ("strata", run_strata), ("pyg", run_peer):
            start = time.perf_counter()
            run(folder)
            print(json.dumps({who: round(time.perf_counter() - start, 2)}), flush=True)


if __name__ == "__main__":
    main()
