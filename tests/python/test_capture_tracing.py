"""Default layers, layouts and masks, each against the model's own tensors and NumPy."""

import json
import pickle

import numpy as np
import pytest
from test_compare import cka

import strata

torch = pytest.importorskip("torch")
nn, F, data = torch.nn, torch.nn.functional, torch.utils.data

TOKENS = ["points", "tokens", "neurons"]
SIGNALS = ["points", "channels", "tokens"]
CHANNELS_LAST = ["points", "height", "width", "channels"]


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


def make_module(forward, **children):
    module = type("Model", (nn.Module,), {"forward": forward})()
    for name, child in children.items():
        module.add_module(name, child)
    return module.eval().requires_grad_(False)


def make_mask(input_count, token_count):
    lengths = torch.randint(2, token_count + 1, (input_count, 1))
    lengths[0] = token_count
    return torch.arange(token_count) < lengths


def pool_tokens(tokens, mask):
    return ((tokens * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)).double().numpy()


def assert_map_equals_numpy(layers, pooled):
    values = strata.compare(layers, layers).map()
    for name_a, a in pooled.items():
        for name_b, b in pooled.items():
            expected = cka(np.asarray(a, float), np.asarray(b, float))
            assert values.loc[name_a, name_b] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    "activate",
    [torch.tanh, torch.relu_, F.gelu, lambda x: torch.sin(30 * x), lambda x: x * x.sigmoid()],
)
def test_default_layers_follow_functional_activations(activate):
    def forward(self, x):
        for linear in self.linears[:-1]:
            x = activate(linear(x))
        return self.linears[-1](x)

    linears = nn.ModuleList([nn.Linear(2, 6), nn.Linear(6, 6), nn.Linear(6, 1)])
    model, x = make_module(forward, linears=linears), torch.randn(30, 2)
    layers = strata.capture(model, x)
    assert list(layers) == ["linears.1:input", "linears.2:input", "linears.2"]
    torch.testing.assert_close(layers["linears.1:input"], activate(linears[0](x)))
    assert list(strata.capture(model, x, "*")) == ["linears.0", "linears.1", "linears.2"]


def test_default_layers_include_residual_sums_and_an_activated_output():
    def forward(self, x):
        x = self.stem(x)
        for block in self.blocks:  # The container itself is never called.
            x = x + block(x)
        return self.head(x).sigmoid()

    blocks = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4))
    model = make_module(forward, stem=nn.Linear(3, 4), blocks=blocks, head=nn.Linear(4, 2))
    x = torch.randn(9, 3)
    layers = strata.capture(model, x)
    expected = "stem blocks.0 blocks.1:input blocks.1 head:input head model:output"
    assert list(layers) == expected.split()
    torch.testing.assert_close(layers["blocks.1:input"], layers["stem"] + layers["blocks.0"])
    torch.testing.assert_close(layers["model:output"], model(x))


def test_a_modules_input_is_copied_before_it_is_overwritten():
    model, x = nn.Sequential(nn.Conv1d(3, 4, 2), nn.ReLU(inplace=True)), torch.randn(7, 3, 5)
    layers = strata.capture(model, x, ["*:input", "1"])
    assert list(layers) == ["0:input", "1:input", "1"]
    torch.testing.assert_close(layers["1:input"], model[0](x))
    assert layers.layouts == dict.fromkeys(layers, SIGNALS)


@pytest.mark.parametrize("seed", range(12))
def test_features_are_found_after_random_permutations_of_equal_dimensions(seed):
    random = np.random.default_rng(seed)
    rank = int(random.integers(3, 6))
    order = [int(axis) for axis in random.permutation(rank)]
    convolution = [nn.Conv1d, nn.Conv2d, nn.Conv3d][rank - 3](2, 4, 3, padding=1)

    def forward(self, x):
        x = self.convolution(x)
        x = x.flatten(2).roll(1, 2).reshape(x.shape)
        return self.observed(x.permute(order).contiguous() * 2)

    model = make_module(forward, convolution=convolution, observed=nn.Tanh())
    layers = strata.capture(model, torch.randn(12, 2, *[4] * (rank - 2)), "*", batch_size=4)
    hidden = layers["convolution"].flatten(2)
    pooled = {"convolution": hidden.mean(2), "observed": (2 * hidden).tanh().mean(2)}
    assert_map_equals_numpy(layers, pooled)


def test_token_mixing_and_windows_keep_their_features():
    def forward(self, x):
        image = self.embed(x).permute(0, 2, 3, 1)
        windows = image.reshape(-1, 2, 2, 2, 2, 16).transpose(2, 3).reshape(-1, 4, 16)
        tokens = self.windows(windows).reshape(-1, 16, 16)
        return self.channels(self.tokens(tokens.mT).mT)

    linears = {name: nn.Linear(16, 16) for name in ("windows", "tokens", "channels")}
    model = make_module(forward, embed=nn.Conv2d(3, 16, 2, 2), **linears)
    x = torch.randn(16, 3, 8, 8)
    layers = strata.capture(model, x)
    assert layers["windows"].shape == (16, 4, 4, 16) and layers.layouts["windows"] == CHANNELS_LAST
    assert layers.layouts["tokens"] == SIGNALS and layers.layouts["channels"] == TOKENS
    torch.testing.assert_close(layers["channels"], model(x))


def test_a_vector_that_is_reshaped_into_an_image_takes_its_consumers_layout():
    model = nn.Sequential(nn.LazyLinear(27), nn.Unflatten(1, (3, 3, 3)), nn.Conv2d(3, 2, 2))
    layouts = strata.capture(model, torch.randn(9, 4)).layouts
    assert layouts == dict.fromkeys("12", ["points", "channels", "height", "width"])


def test_a_layout_without_evidence_is_refused_until_it_is_given():
    model, x = nn.Sequential(nn.Tanh(), nn.Flatten()), torch.randn(20, 3, 5)
    with pytest.raises(strata.Error, match=r'layout=\{"0"'):
        strata.capture(model, x)
    layers = strata.capture(model, x, layout={"0": "points,channels,tokens"})
    assert_map_equals_numpy(layers, {"0": x.tanh().mean(2), "1": x.tanh().flatten(1)})
    for layout in ({"2": TOKENS}, {"0": CHANNELS_LAST}, {"0": "tokens,neurons,width"}):
        with pytest.raises(strata.Error, match="`layout`"):
            strata.capture(model, x, layout=layout)


def test_complex_layers_have_real_and_imaginary_features():
    model = nn.Sequential(nn.Linear(3, 4, dtype=torch.cfloat), nn.Tanh()).requires_grad_(False)
    x = torch.randn(30, 5, 3, dtype=torch.cfloat)
    outputs = {"0": model[0](x).mean(1), "1": model(x).mean(1)}
    pooled = {name: torch.cat([z.real, z.imag], 1) for name, z in outputs.items()}
    assert_map_equals_numpy(strata.capture(model, x), pooled)


@pytest.mark.parametrize("to", [None, "a.npz", "a.safetensors"])
def test_an_encoder_and_a_decoder_keep_their_own_masks(to, command):
    model = nn.Transformer(8, 2, 1, 1, 16, batch_first=True)
    source_mask, target_mask = make_mask(30, 6), make_mask(30, 6)
    inputs = {"tgt": torch.randn(30, 6, 8), "src": torch.randn(30, 6, 8)}
    inputs["src_key_padding_mask"] = inputs["memory_key_padding_mask"] = ~source_mask
    assert strata.capture(model, inputs).masks["decoder"] is None
    layers = strata.capture(model, inputs | {"tgt_key_padding_mask": ~target_mask}, to=to)
    pooled = {
        "encoder": pool_tokens(layers["encoder"], source_mask),
        "decoder": pool_tokens(layers["decoder"], target_mask),
    }
    assert_map_equals_numpy(pickle.loads(pickle.dumps(layers)), pooled)
    assert torch.equal(layers[["decoder"]].mask, target_mask)
    with pytest.raises(strata.Error, match=r"\.masks"):
        _ = layers.mask
    path = to or "saved.npz"
    if to is None:
        np.savez(path, **layers.to_arrays())
    if path.endswith("npz"):
        assert_map_equals_numpy(strata.Layers(np.load(path)), pooled)
    pairs = json.loads(command("compare", path, path, "--json"))["stages"]["cka"]["tables"]["pairs"]
    expected = [cka(a, b) for a in pooled.values() for b in pooled.values()]
    assert [pair["value"] for pair in pairs] == pytest.approx(expected, abs=1e-4)
    assert "different masks" in command("compare", path, path, "--mask", "mask", status=2)


def test_a_stored_layout_is_not_replaced_by_one_for_its_rank(command):
    model = nn.Sequential(nn.Conv1d(2, 4, 1), nn.Tanh())
    layers = strata.capture(model, torch.randn(20, 2, 4), to="a.npz")
    with pytest.warns(UserWarning, match="stored layout"):
        values = strata.compare("a.npz", "a.npz", layout=TOKENS).map()
    assert values.equals(strata.compare(layers, layers).map())


def make_downsampling_model(passes_mask):
    def forward(self, x, attention_mask):
        x = self.convolution(x).mT
        padding = attention_mask[:, ::2] == 0 if passes_mask else None
        return self.block(x, src_key_padding_mask=padding)

    block = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
    return make_module(forward, convolution=nn.Conv1d(3, 8, 2, 2), block=block)


def test_a_downsampled_sequence_gets_the_mask_that_the_model_derives():
    mask = make_mask(30, 16)
    layers = strata.capture(make_downsampling_model(True), (torch.randn(30, 3, 16), mask))
    pooled = {
        "convolution": pool_tokens(layers["convolution"].mT, mask[:, ::2]),
        "block": pool_tokens(layers["block"], mask[:, ::2]),
    }
    assert_map_equals_numpy(layers, pooled)


def test_a_mask_without_evidence_is_refused_until_it_is_given():
    model, mask = make_downsampling_model(False), make_mask(30, 16)
    inputs = (torch.randn(30, 3, 16), mask)
    with pytest.raises(strata.Error, match=r'mask=\{"convolution"'):
        strata.capture(model, inputs)
    layers = strata.capture(model, inputs, mask={"block": None, "*": mask[:, ::2]}, batch_size=7)
    assert layers.masks["block"] is None
    assert torch.equal(layers.masks["convolution"], mask[:, ::2])
    assert torch.equal(strata.capture(model, inputs, mask=mask[:, ::2]).mask, mask[:, ::2])
    with pytest.raises(strata.Error, match="`mask` of the layer"):
        strata.capture(model, inputs, mask={"*": mask})


@pytest.mark.parametrize("recurrent", [nn.GRU, nn.LSTM])
@pytest.mark.parametrize("is_true_at_padding", [False, True])
def test_a_recurrent_layer_with_a_state_and_a_mask(recurrent, is_true_at_padding):
    model = make_module(lambda self, x, state, mask: self.rnn(x, state), rnn=recurrent(3, 4, 2))
    x, state, mask = torch.randn(5, 20, 3), torch.randn(2, 20, 4), make_mask(20, 5)
    inputs = (x, (state, -state) if recurrent is nn.LSTM else state, mask ^ is_true_at_padding)
    layers = strata.capture(model, inputs, batch_size=8, batch_first=False)
    torch.testing.assert_close(layers["rnn"], model(*inputs)[0].transpose(0, 1))
    assert torch.equal(layers.mask, mask) and layers.layouts["rnn"] == TOKENS


def test_a_mask_of_unknown_convention_is_refused():
    model = make_module(lambda self, x, mask: self.linear(x), linear=nn.Linear(3, 4))
    mask = torch.arange(6) < torch.randint(1, 6, (20, 1))
    inputs = (torch.randn(20, 6, 3), mask)
    with pytest.raises(strata.Error, match="true at tokens or at padding"):
        strata.capture(model, inputs)
    assert torch.equal(strata.capture(model, inputs, mask=mask).mask, mask)


def test_one_argument_that_is_a_tuple():
    def forward(self, pair):
        return self.branch(pair[0]) @ self.trunk(pair[1]).T

    model = make_module(forward, branch=nn.Linear(3, 4), trunk=nn.Linear(2, 4))
    pair = (torch.randn(20, 3), torch.randn(7, 2))
    for inputs in (pair, (pair,)):
        with pytest.warns(UserWarning, match="'trunk' is left out"):
            layers = strata.capture(model, inputs, batch_size=8)
        torch.testing.assert_close(dict(layers), {"branch": model.branch(pair[0])})


@pytest.mark.parametrize("form", ["edge list", "dense", "sparse", "attribute", "container"])
def test_a_graph_is_not_split(form):
    x, edges = torch.randn(40, 3), torch.randint(40, (2, 90))
    matrix = torch.zeros(40, 40).index_put_((edges[1], edges[0]), torch.ones(90), accumulate=True)

    class Graph(dict):
        num_nodes = 40
        clone = to = lambda self, *_: self

    aggregate, inputs = {
        "edge list": (lambda x, e: (0 * x).index_add(0, e[1], x[e[0]]), (x, edges)),
        "dense": (lambda x, a: a @ x, (x, matrix)),
        "sparse": (lambda x, a: a @ x, (x, matrix.to_sparse())),
        "attribute": (lambda x: matrix @ x, x),
        "container": (lambda graph: matrix @ graph["x"], Graph(x=x)),
    }[form]
    model = make_module(lambda self, *args: self.linear(aggregate(*args)), linear=nn.Linear(3, 4))
    layers = strata.capture(model, inputs, batch_size=16)
    torch.testing.assert_close(layers["linear"], model.linear(matrix @ x))


def test_compiled_and_data_parallel_models():
    model, x = nn.Sequential(nn.Linear(3, 4), nn.Sequential(nn.Tanh())), torch.randn(9, 3)
    expected = dict(strata.capture(model, x, ["0", "1.0"]))
    compiled = torch.compile(model, backend="eager")
    with torch.no_grad():
        compiled(x)
    partly_wrapped = nn.Sequential(nn.DataParallel(model[0]), torch.compile(model[1]))
    for wrapped in (compiled, nn.DataParallel(compiled), partly_wrapped):
        torch.testing.assert_close(dict(strata.capture(wrapped, x, ["0", "1.0"])), expected)
        assert list(strata.capture(wrapped, x)) == ["0", "1"]
    assert list(strata.capture(nn.DataParallel(model), x, "module.0")) == ["module.0"]


def test_a_loader_is_refused_unless_its_order_repeats():
    model, x = nn.Sequential(nn.Linear(3, 4)), torch.randn(40, 3)
    dataset = data.TensorDataset(x, torch.zeros(40))

    class ShuffledStream(data.IterableDataset):
        def __iter__(self):
            return iter(x[torch.randperm(40)])

    class ShuffledTail(data.Sampler):
        def __iter__(self):
            return iter([*range(8), *(8 + torch.randperm(32)).tolist()])

    batch_sampler = data.BatchSampler(data.RandomSampler(dataset), 8, False)
    for loader in (
        data.DataLoader(dataset, 8, sampler=data.SubsetRandomSampler(range(40))),
        data.DataLoader(dataset, 8, sampler=ShuffledTail()),
        data.DataLoader(dataset, batch_sampler=batch_sampler),
        data.DataLoader(ShuffledStream(), 8),
    ):
        with pytest.raises(strata.Error, match="differs between passes"):
            strata.capture(model, loader)
    order = torch.randperm(40).tolist()
    layers = strata.capture(model, data.DataLoader(dataset, 8, sampler=order))
    torch.testing.assert_close(layers["0"], model(x[order]))


def test_a_loaders_mask_item_is_passed_and_other_items_are_refused():
    def forward(self, input_ids, cache=None, attention_mask=None):
        return self.norm(self.embed(input_ids) * attention_mask[..., None])

    model = make_module(forward, embed=nn.Embedding(9, 4), norm=nn.LayerNorm(4))
    ids, mask, labels = torch.randint(9, (20, 6)), make_mask(20, 6).long(), torch.zeros(20)
    for tensors in ((ids, mask, labels), (ids, mask)):
        layers = strata.capture(model, data.DataLoader(data.TensorDataset(*tensors), 8))
        assert torch.equal(layers.mask, mask.bool())
    with pytest.raises(strata.Error, match="list of 3 values"):
        strata.capture(model, data.DataLoader(data.TensorDataset(ids, ids, labels), 8))
