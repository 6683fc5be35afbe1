import json
from pathlib import Path

import numpy as np
import pytest

import strata

HEAT = {"use": "pde.heat"}
STEPS = {
    "use": "pde.expression",
    "domain": {"x": [0, 1], "t": [0, 1]},
    "equations": "u_t = u_xx",
    "constrain": "((x > 0.2) + (t > 0.4)) * u - max(x, 0.5) + where(x < t, 2, tan(t)) ^ 2",
}
GATED = {"use": "network.mlp", "block": "gated", "activation": "silu"}
ADAM = {"use": "train.adam", "problem": "@problem", "network": "@network", "steps": 50}
AUTO = {"use": "train.auto", "problem": "@problem"}
POOLED = {
    "problem": HEAT,
    "network": {"use": "network.mlp", "width": 6},
    "donor": ADAM | {"seed": "$seed"},
    "pool": {"use": "network.pool", "of": "@donor", "over": "seed"},
    "model": {"use": "train.least_squares", "problem": "@problem", "network": "@pool"},
}
JUMP = {
    "use": "pde.expression",
    "domain": {"x": [0, 1]},
    "equations": "u_xx = where(x < 0.3, 1, -40) * sin(30 * x)",
    "conditions": [{"on": "edge", "hold": "u = 0"}],
}


FITTED = {
    "use": "pde.expression",
    "domain": {"x": [-1, 2], "y": [0, 1]},
    "equations": "u_xx + u_yy = a * f + g",
    "conditions": [{"on": "x.min", "hold": "u = 0"}],
    "periodic": ["y"],
    "fit": {
        "a": {"guess": 0.5, "low": 0, "high": 2},
        "f": {"guess": 1, "of": ["y", "x"]},
        "g": {"guess": 2, "of": ["x"], "low": 0},
    },
    "exact": "(x + 1) * sin(2 * pi * y)",
    "simulate": {"points": 100},
    "noise": 0.01,
}
EIGENVALUE = {
    "use": "pde.expression",
    "domain": {"x": [0, 1]},
    "equations": "u_xx + lambda * u = 0",
    "conditions": [{"on": "edge", "hold": "u = 0"}, {"integral": "u^2", "equals": 1}],
    "fit": {"lambda": 7},
}


def test_a_fitted_constant_is_in_the_tables_the_verdict_and_the_model():
    values = {"use": "sample.predict", "model": "@model"}
    result = strata.run({"stage": {"problem": EIGENVALUE, "model": AUTO, "values": values}})
    (constant,) = result["model"]["constants"].itertuples()
    assert constant.name == "lambda" and constant.value == pytest.approx(np.pi**2, rel=1e-4)
    assert "lambda" in " ".join(result.verdicts) and "lambda" in repr(result)
    assert "<td>lambda</td>" in result._repr_html_() and "value_low" in repr(result["model"])
    model = result["model"].model()
    assert model.outputs == ["u", "lambda"]
    assert model.predict([0.5])[0, 1] == pytest.approx(constant.value)


@pytest.mark.parametrize(
    ("stages", "tolerance"),
    [
        ({"problem": HEAT, "network": GATED, "model": ADAM}, 1e-12),
        ({"problem": STEPS, "network": GATED, "model": ADAM}, 1e-12),
        ({"problem": FITTED, "network": GATED, "model": ADAM | {"verify": False}}, 1e-12),
        # The weights of these nearly cancel.
        (POOLED, 1e-6),
        ({"problem": HEAT, "model": AUTO}, 1e-6),
        ({"problem": JUMP, "model": AUTO}, 1e-6),
        ({"problem": EIGENVALUE, "model": AUTO}, 1e-6),
    ],
)
def test_a_saved_model_gives_the_pipelines_outputs(stages, tolerance):
    values = {"use": "sample.predict", "model": "@model", "grid": 17}
    axes = {"seed": [1, 2]} if stages is POOLED else None
    result = strata.run({"axes": axes, "stage": stages | {"values": values}})
    table = result["values"].df
    model = strata.load_model(result["model"].model().path)
    points, wanted = table[model.coordinates].to_numpy(float), table[model.outputs].to_numpy()
    np.testing.assert_allclose(model.predict(points), wanted, rtol=0, atol=tolerance)
    with pytest.raises(strata.Error, match="The model takes points ×"):
        model.predict(np.ones((4, 5)))

    torch = pytest.importorskip("torch")
    inputs = torch.tensor(points, requires_grad=True)
    outputs = model.to_torch()(inputs)
    np.testing.assert_allclose(outputs.detach(), wanted, rtol=0, atol=tolerance)
    assert torch.autograd.grad(outputs.sum(), inputs)[0].abs().max() > 0


@pytest.mark.parametrize(
    "network",
    [
        {"use": "network.mlp"},
        {"use": "network.conv", "layers": [3, "pool", 4]},
        {"use": "network.conv", "layers": [2, 2], "dense": [5], "kernel": 5, "residual": True},
        {"use": "network.conv", "layers": ["pool", 2], "padding": "circular"},
    ],
)
def test_a_classifier_predicts_on_images(network):
    images = np.random.default_rng(0).normal(size=(40, 8, 8)).astype(np.float32)
    np.save("x.npy", images)
    np.save("y.npy", np.arange(40) % 3)
    files = {"images": "x.npy", "labels": "y.npy", "test_images": "x.npy", "test_labels": "y.npy"}
    stages = {
        "problem": {"use": "data.images", **files},
        "network": network,
        "model": ADAM | {"steps": 5},
        "logits": {
            "use": "sample.activations",
            "model": "@model",
            "layers": "output",
            "save": True,
        },
    }
    result = strata.run({"stage": stages})
    wanted = np.load(next(result.folder.glob("logits/*.npz")))["output"]
    model = strata.load_model(result["model"].model().path)
    np.testing.assert_allclose(model.predict(images), wanted, atol=1e-10)
    torch = pytest.importorskip("torch")
    np.testing.assert_allclose(model.to_torch()(torch.tensor(images)).detach(), wanted, atol=1e-10)


@pytest.mark.parametrize(
    ("node", "words"),
    [
        ({"type": "formula", "formulas": ["open('written', 'w')"]}, "no formula"),
        ({"type": "formula", "formulas": ["v0 +"]}, "damaged"),
        ({"type": "gain"}, "op 'gain'.*`predict`"),
    ],
)
def test_nothing_in_a_file_is_run_as_code(node, words):
    pytest.importorskip("torch")
    network = {"nodes": [{"size": 1}, node | {"inputs": [0]}]}
    header = json.dumps({"__metadata__": {"strata_network": json.dumps(network)}}).encode()
    Path("odd.safetensors").write_bytes(len(header).to_bytes(8, "little") + header)
    with pytest.raises(strata.Error, match=words):
        strata.load_model("odd.safetensors").to_torch()
    assert not Path("written").exists()


def read_tensors(path):
    data = Path(path).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    del header["__metadata__"]
    return {
        name: np.frombuffer(data[start:][slice(*entry["data_offsets"])], "<f4").reshape(
            entry["shape"]
        )
        for name, entry in header.items()
    }


def test_a_tables_model_takes_raw_features_by_name():
    rng = np.random.default_rng(0)
    # Float32 cannot resolve the first feature. The last is constant over the training rows.
    raw = rng.normal([1.7e9, -5, 0], [10, 0.01, 1], (80, 3))
    raw[:60, 2] = 7
    lines = [
        f"{time},{mass},{dose},{'ab'[int(time > 1.7e9)]},{'train' if i < 60 else 'test'}"
        for i, (time, mass, dose) in enumerate(raw.tolist())
    ]
    Path("d.csv").write_text("\n".join(["time,mass,dose,label,split", *lines]))
    stages = {
        "problem": {"use": "data.table", "path": "d.csv"},
        "network": {"use": "network.mlp", "depth": 1},
        "model": ADAM,
        "values": {"use": "sample.predict", "model": "@model", "points": "d.csv"},
    }
    result = strata.run({"stage": stages})
    model = strata.load_model(result["model"].model().path)
    assert (model.features, model.outputs) == (["time", "mass", "dose"], ["class_a", "class_b"])

    tensors = read_tensors(model.path)
    inputs = (raw - raw[:60].mean(0))[:, :2] / raw[:60, :2].std(0)
    hidden = np.tanh(inputs @ tensors["layer1.weight"][:, :2].T + tensors["layer1.bias"])
    expected = hidden @ tensors["output.weight"].T + tensors["output.bias"]
    columns = {"dose": raw[:, 2], "label": "a", "mass": raw[:, 1], "time": raw[:, 0]}
    for actual in (model.predict(raw), model(columns), result["values"].df[model.outputs]):
        np.testing.assert_allclose(np.asarray(actual, float), expected, atol=1e-6)
    with pytest.raises(strata.Error, match=r"lack \['mass', 'dose'\]"):
        model.predict({"time": 0})
    torch = pytest.importorskip("torch")
    np.testing.assert_allclose(model.to_torch()(torch.tensor(raw)).detach(), expected, atol=1e-6)


@pytest.mark.parametrize(
    "network", [{"use": "network.mlp"}, {"use": "network.conv", "layers": [2]}]
)
def test_an_image_model_takes_raw_bytes_in_the_training_layout(network):
    images = np.random.default_rng(0).integers(0, 256, (20, 5, 6, 3), np.uint8)
    np.save("x.npy", images)
    np.save("y.npy", np.arange(20) % 2)
    np.save("floats.npy", images / 255)
    files = {"images": "x.npy", "labels": "y.npy", "test_images": "x.npy", "test_labels": "y.npy"}
    stages = {
        "problem": {"use": "data.images", **files},
        "network": network,
        "model": ADAM | {"steps": 5},
        "values": {"use": "sample.predict", "model": "@model"},
    }
    result = strata.run({"stage": stages})
    model = result["model"].model()
    expected = result["values"].df[model.outputs].to_numpy(float)
    for inputs in (images, images.astype(float), images.transpose(0, 3, 1, 2)):
        np.testing.assert_allclose(model.predict(inputs), expected, atol=1e-6)
    with pytest.raises(strata.Error, match="raw pixels"):
        model.predict(images / 255)
    for inputs in (images.reshape(20, -1), images.transpose(0, 2, 1, 3)):
        with pytest.raises(strata.Error, match="height × width × channels"):
            model.predict(inputs)
    floats = stages["problem"] | {"images": "floats.npy", "test_images": "floats.npy"}
    score = {"use": "analysis.evaluate", "model": "@model", "problem": "@floats"}
    with pytest.raises(strata.Error, match="same type"):
        strata.run({"stage": stages | {"floats": floats, "score": score}})
    torch = pytest.importorskip("torch")
    np.testing.assert_allclose(model.to_torch()(torch.tensor(images)).detach(), expected, atol=1e-6)


def test_a_model_is_nan_outside_its_domain_and_wraps_a_periodic_coordinate():
    problem = {
        "use": "pde.expression",
        "domain": {"x": [-1, 1], "y": [-1, 1], "z": [2, 5]},
        "periodic": "z",
        "within": {"centre": [0, 0], "radius": 1.2},
        "remove": [{"name": "hole", "vertices": [[0, 0], [0.8, 0], [0, 0.8]]}],
        "equations": "u_xx + u_yy + u_zz = 1",
        "constrain": "u + z",
        "conditions": [{"on": ["edge", "hole"], "hold": "u = 0"}],
    }
    stages = {"problem": problem, "network": {"use": "network.mlp"}, "model": ADAM | {"steps": 0}}
    model = strata.run({"stage": stages})["model"].model()
    points = np.random.default_rng(0).uniform([-1.2, -1.2, 2], [1.2, 1.2, 5], (500, 3))
    x, y, _ = points.T
    is_in_hole = (x > 0) & (y > 0) & (x + y < 0.8)
    is_outside = (np.maximum(abs(x), abs(y)) > 1) | (np.hypot(x, y) > 1.2) | is_in_hole
    boundary = np.float32([[0.1, 0.7, 5], [1, -0.3, 2], [1.2 * np.cos(0.8), 1.2 * np.sin(0.8), 3]])
    points = np.vstack([points, boundary, points + np.array([0, 0, -6])])
    values = model.predict(points)[:, 0]
    np.testing.assert_array_equal(np.isnan(values), [*is_outside, 0, 0, 0, *is_outside])
    np.testing.assert_allclose(values[-500:], values[:500], atol=1e-12)
    torch = pytest.importorskip("torch")
    actual = model.to_torch()(torch.tensor(points)).detach()[:, 0]
    np.testing.assert_allclose(actual, values, atol=1e-12)


def test_frozen_layers_require_no_gradient_in_pytorch():
    pytest.importorskip("torch")
    stages = {
        "problem": HEAT,
        "network": {"use": "network.mlp", "depth": 2},
        "donor": ADAM | {"steps": 0},
        "graft": {"use": "network.graft", "donor": "@donor", "layers": 1},
        "model": ADAM | {"network": "@graft", "steps": 0},
    }
    module = strata.run({"stage": stages})["model"].model().to_torch()
    frozen = [name for name, tensor in module.named_parameters() if not tensor.requires_grad]
    assert frozen == ["layer1.weight", "layer1.bias"]


def test_a_classifier_of_format_2_takes_standardised_features():
    directory = Path(__file__).parents[1] / "plugins"
    table = np.loadtxt(directory / "format_2/table.csv", delimiter=",", skiprows=1, usecols=(0, 1))
    training, test = table[:16], table[16:]
    expected = np.loadtxt(directory / "format_2/logits.csv", delimiter=",", skiprows=1)
    old, new = (strata.load_model(directory / f"format_{n}/classifier.safetensors") for n in (2, 3))
    standardised = (test - training.mean(0)) / training.std(0)
    np.testing.assert_allclose(old.predict(standardised), expected, atol=1e-6)
    np.testing.assert_allclose(new.predict(test), expected, atol=1e-6)
