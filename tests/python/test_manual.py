"""The manual's Python, as its pages print it, and the example."""

import re

import pytest

import strata

torch = pytest.importorskip("torch")


def blocks(root, page, language="python"):
    return re.findall(f"```{language}\n(.*?)```", (root / f"docs/{page}.md").read_text(), re.S)


class Encoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        layer = torch.nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        self.encoder = torch.nn.TransformerEncoder(layer, 2)

    def forward(self, x):
        return self.encoder(x)


def test_the_python_page(root):
    torch.manual_seed(0)
    names = {"__name__": "__main__", "model_a": Encoder(), "model_b": Encoder()}
    names["inputs"] = torch.randn(100, 5, 8)
    first, *others = blocks(root, "python")
    assert len(first.splitlines()) <= 5
    for block in (first, *others):
        exec(block, names)
    assert (names["found"].df["value_low"] < names["found"].df["value_high"]).all()


def test_the_capture_page(root):
    torch.manual_seed(0)
    names = {}
    for block in blocks(root, "capture"):
        exec(block, names)
    assert torch.equal(names["layers"].mask, names["inputs"][1])


def test_the_other_pages(root, command):
    model = torch.nn.Sequential(
        torch.nn.Conv2d(1, 4, 3), torch.nn.Flatten(), torch.nn.Linear(16, 5)
    )
    names = {"strata": strata, "model": model, "inputs": torch.randn(300, 1, 4, 4)}
    exec(blocks(root, "comparing")[0], names)
    assert "2" in command("compare", "a.npz", "a.npz", "--layout", "points,channels,height,width")

    stages = {
        "problem": {"use": "pde.heat"},
        "trained": {"use": "train.auto", "problem": "@problem"},
    }
    strata.run({"stage": stages}, out="results/study")
    names = {}
    exec(blocks(root, "models")[0], names)
    assert names["module"](torch.tensor([[0.5, 0.1]])).item() == pytest.approx(names["u"].item())


def test_the_example_finds_the_embedding_general_by_both_methods(root, python):
    said = python(root / "framework/python/examples/general_layers.py")
    layers = strata.load_results("results/both")["agreement"]["layers"].set_index("layer")
    for column in ("drop_a", "specificity_b"):
        assert layers[column]["embed"] < layers[column]["blocks.1"], said
    verdicts = strata.load_results("results/both")["agreement"].verdicts
    for method in ("By SVCCA", "By transfer"):
        (verdict,) = (each for each in verdicts if each.startswith(method))
        assert re.search(r"embed( and blocks.0)? (is|are) general", verdict), verdict
    results = strata.load_results("results/both")
    assert [doubt for name in results for doubt in results[name].doubts] == []
