import copy
import json

import numpy as np
import pytest

import strata

torch = pytest.importorskip("torch")
nn = torch.nn


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


class Awkward(nn.Module):
    """It declares its modules in another order than they run in."""

    def __init__(self):
        super().__init__()
        self.rnn = nn.GRU(4, 4, batch_first=True)
        self.blocks = nn.ModuleList([nn.Linear(4, 4), nn.Linear(4, 4)])
        self.act = nn.ReLU(inplace=True)
        self.unused = nn.Linear(1, 1)
        self.norm = nn.Sequential(nn.BatchNorm1d(5), nn.Dropout())

    def forward(self, x):
        x = self.norm(x.mul_(2))
        for block in self.blocks:
            x = self.act(block(x))
        return self.rnn(x)[0]


def encoder(batch_first=True):
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=batch_first)
    return nn.TransformerEncoder(layer, 2, enable_nested_tensor=batch_first).eval()


def padding(inputs, tokens):
    return torch.arange(tokens) >= torch.randint(1, tokens, (inputs, 1))


def test_layers_come_in_the_order_of_running_and_the_model_stays_as_it_was():
    model, x = Awkward(), torch.randn(23, 5, 4)
    model.rnn.eval()
    before, kept = copy.deepcopy(model), x.clone()
    layers = strata.capture(model, x, batch_size=10)
    assert list(layers) == ["norm", "blocks.0", "act", "blocks.1", "act#2", "rnn"]
    assert torch.equal(x, kept)
    for module, old in zip(model.modules(), before.modules()):
        assert module.training == old.training and not module._forward_hooks
    torch.testing.assert_close(model.state_dict(), before.state_dict(), rtol=0, atol=0)
    before.eval()
    torch.testing.assert_close(layers["blocks.0"], before.blocks[0](before.norm(2 * x)))
    torch.testing.assert_close(layers["rnn"], before(x))
    assert layers["blocks.0"].min() < 0 and not layers["rnn"].requires_grad


def test_a_model_that_fails_is_left_as_it_was_too():
    model = Awkward()
    with pytest.raises(RuntimeError):
        strata.capture(model, torch.randn(3, 5, 9))
    assert all(module.training and not module._forward_hooks for module in model.modules())


def test_patterns():
    model, x = nn.ModuleDict({"encoder": encoder()}), torch.randn(4, 3, 8)
    model.forward = lambda x: model["encoder"](x)
    blocks = ["encoder.layers.0", "encoder.layers.1"]
    assert list(strata.capture(model, x, "encoder.layers.*")) == blocks
    assert list(strata.capture(model, x, "encoder.layers")) == blocks
    assert list(strata.capture(model, x, "**.linear2")) == [f"{name}.linear2" for name in blocks]
    with pytest.raises(strata.Error, match=r"encoder.layers.1 \(TransformerEncoderLayer\)"):
        strata.capture(model, x, "encoder.layer.*")
    with pytest.raises(strata.Error, match="takes names or patterns"):
        strata.capture(model, x, model["encoder"])


def test_a_module_under_several_names_gives_each_its_turn():
    shared = nn.Linear(3, 3)
    layers = strata.capture(nn.Sequential(shared, nn.Tanh(), shared), torch.randn(5, 3))
    assert list(layers) == ["0", "1", "2"]
    torch.testing.assert_close(layers["2"], shared(layers["1"]))


@pytest.mark.parametrize("batch_first", [True, False])
def test_an_encoders_fast_path_and_padding(batch_first):
    model, x, pad = encoder(batch_first), torch.randn(12, 6, 8), padding(12, 6)
    turn = (lambda t: t) if batch_first else (lambda t: t.transpose(0, 1))
    inputs = {"src": turn(x), "src_key_padding_mask": pad}
    # As many inputs in a batch as tokens, so that sizes do not tell them apart.
    layers = strata.capture(
        model, inputs, ["layers.*", "**.linear1"], batch_size=6, batch_first=batch_first
    )
    assert torch.equal(layers.mask, ~pad) and layers["layers.0.linear1"].shape == (12, 6, 16)
    torch.testing.assert_close(layers["layers.1"][~pad], turn(model(**inputs))[~pad])


@pytest.mark.parametrize("to", [None, "a.safetensors", "a.npz"])
def test_batches_of_unequal_lengths_in_bfloat16(to, command):
    model = nn.Sequential()
    model.add_module("z", nn.Embedding(50, 6))
    model.add_module("a", nn.Linear(6, 4))
    model.bfloat16()
    batches = [torch.randint(50, (30, length)) for length in (3, 7, 5)]
    layers = strata.capture(model, iter(batches), to=to)
    assert layers["a"].dtype == (torch.float32 if to == "a.npz" else torch.bfloat16)
    wanted = torch.cat([model(batch).flatten(0, 1) for batch in batches])
    assert torch.equal(layers["a"][layers.mask].bfloat16(), wanted)
    found = strata.compare(layers, layers, positions="points").df
    if to:
        options = "--layout points,tokens,neurons --mask mask --positions points --json".split()
        pairs = json.loads(command("compare", to, to, *options))["stages"]["cka"]["tables"]["pairs"]
        assert [(pair["layer_a"], pair["value"]) for pair in pairs] == list(
            zip(found["layer_a"], found["value"])
        )


def test_a_data_loader_and_convolutions():
    model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(16, 5))
    data = torch.utils.data.TensorDataset(torch.randn(300, 1, 4, 4), torch.zeros(300))
    layers = strata.capture(model, torch.utils.data.DataLoader(data, 64))
    torch.testing.assert_close(layers["3"], model(data.tensors[0]))
    np.testing.assert_allclose(np.diag(strata.compare(layers, layers).map()), 1, atol=1e-5)
    with pytest.raises(strata.Error, match="shuffle=False"):
        strata.capture(model, torch.utils.data.DataLoader(data, 64, shuffle=True))


@pytest.mark.parametrize(("inputs", "batch_size"), [(6, 256), (12, 6), (16, 10), (7, 2)])
def test_as_many_inputs_as_tokens_are_told_apart(inputs, batch_size):
    class Turning(nn.Module):
        def __init__(self):
            super().__init__()
            self.places, self.bare = nn.Embedding(6, 3), nn.Embedding(6, 3)
            self.inner = nn.Linear(3, 4)

        def forward(self, x):
            x = x + self.places(torch.arange(6)[None]) + self.bare(torch.arange(6))
            return self.inner(x.transpose(0, 1)).transpose(0, 1)

    model, x = Turning(), torch.randn(inputs, 6, 3)
    layers = strata.capture(model, x, ["places", "inner"], batch_size=batch_size)
    torch.testing.assert_close(layers["inner"], model(x))
    torch.testing.assert_close(layers["places"], model.places.weight.expand(inputs, 6, 3))
    with pytest.raises(strata.Error, match="no row for each input"):
        strata.capture(model, x, "bare", batch_size=batch_size)


def test_numpys_floats_get_the_models_type():
    model, x = nn.Sequential(nn.Linear(3, 2)), np.random.default_rng(0).normal(size=(5, 3))[::-1]
    torch.testing.assert_close(strata.capture(model, x)["0"], model(torch.tensor(x.copy()).float()))


def test_inputs_go_to_the_models_device():
    class Elsewhere(nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = nn.Parameter(torch.empty(1, device="meta"))
            self.seen = nn.Identity()

        def forward(self, x):
            return self.seen(torch.full(x.shape, float(x.is_meta)))

    assert strata.capture(Elsewhere(), np.zeros((4, 2)))["seen"].all()
