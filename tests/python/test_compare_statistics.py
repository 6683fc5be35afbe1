"""Repeated inputs, sequence lengths, square masks and constant layers in `compare`."""

import warnings

import numpy as np
import pytest
from test_compare import cka

import strata

TOKENS = ["points", "tokens", "neurons"]


def compare_pair(a, b, *measure, **options):
    return strata.compare(a, b, *measure, jobs=1, **options).df.iloc[0]


def make_repeated_layers(random):
    """Independent layers in float32, whose repeats are scattered and differ by rounding."""
    indices = random.permutation(np.repeat(np.arange(40), random.integers(2, 6, 40)))
    layers = random.normal(size=(2, 40, 12))[:, indices]
    return (layers * (1 + 1e-7 * random.normal(size=layers.shape))).astype(np.float32)


def make_sequences_sharing_length(random):
    mask = np.arange(12) < random.integers(2, 13, (80, 1))
    layers = random.normal(size=(2, 1, 12, 6)) + random.normal(0, 0.3, (2, 80, 12, 6))
    return [strata.Layers(layer, mask=mask) for layer in layers]


@pytest.mark.parametrize("make_layers", [make_repeated_layers, make_sequences_sharing_length])
def test_independent_layers_are_significant_at_the_nominal_rate(make_layers):
    random = np.random.default_rng(0)
    rows = [compare_pair(*make_layers(random), permutations=39) for _ in range(30)]
    assert sum(row.p <= 0.05 for row in rows) <= 5  # Three standard deviations over 1.5.
    mean_value, mean_chance = np.mean([(row.value, row.chance) for row in rows], axis=0)
    assert mean_value > 0.15 and mean_chance == pytest.approx(mean_value, rel=0.15)


@pytest.mark.parametrize("make_layers", [make_repeated_layers, make_sequences_sharing_length])
def test_dependent_layers_stay_significant(make_layers):
    a, _ = make_layers(np.random.default_rng(1))
    assert compare_pair(a, a, permutations=99).p == pytest.approx(0.01)


def test_repeating_every_input_changes_neither_the_interval_nor_the_p_value():
    random = np.random.default_rng(2)
    a = random.normal(size=(50, 4))
    b = a + 3 * random.normal(size=(50, 4))
    options = {"debiased": False, "resamples": 50, "permutations": 50}
    expected = compare_pair(a, b, **options)
    actual = compare_pair(np.tile(a, (4, 1)), np.tile(b, (4, 1)), **options)
    for column in ("value", "value_low", "value_high", "p"):
        assert actual[column] == pytest.approx(expected[column], abs=1e-5)
    with pytest.raises(strata.Error, match="Only 5 of the 50 inputs are distinct"):
        compare_pair(np.tile(a[:5], (10, 1)), np.tile(b[:5], (10, 1)), resamples=50)


def test_a_probe_keeps_repeats_that_differ_by_rounding_on_one_side():
    random = np.random.default_rng(3)
    layer = np.repeat(random.normal(size=(60, 80)), 5, axis=0)
    layer = (layer * (1 + 1e-7 * random.normal(size=layer.shape))).astype(np.float32)
    targets = np.repeat(random.normal(size=(60, 1)), 5, axis=0)
    assert strata.probe(layer, targets).df["r2"][0] < 0.3
    assert strata.probe(layer, targets, split_repeats=True).df["r2"][0] > 0.5


@pytest.mark.parametrize("is_padded_on_the_left", [False, True])
def test_a_square_mask_is_read_in_either_orientation(is_padded_on_the_left):
    random = np.random.default_rng(4)
    a, b = random.normal(size=(2, 24, 24, 3))
    lengths = np.append(24, random.integers(3, 25, 23))

    def make_mask(lengths):
        return (np.arange(24) < lengths[:, None])[:, :: -1 if is_padded_on_the_left else 1]

    mask = make_mask(lengths)
    for given in (mask, mask.T):
        actual = compare_pair(a, b, mask=given, positions="points").value
        assert actual == pytest.approx(cka(a[mask], b[mask]), abs=1e-6)
    mask = make_mask(np.sort(lengths))
    with pytest.raises(strata.Error, match="could be inputs × tokens or tokens × inputs"):
        compare_pair(a, b, mask=mask)
    actual = compare_pair(a, b, mask=mask[:, :, None], positions="points").value
    assert actual == pytest.approx(cka(a[mask], b[mask]), abs=1e-6)


@pytest.mark.parametrize("threshold", [-0.5, 0, 0.5, 1.5, 2.5])
def test_padding_is_reported_and_inactive_tokens_are_not(threshold):
    random = np.random.default_rng(5)
    tokens = np.maximum(random.normal(size=(100, 30, 4)) - threshold, 0)
    with warnings.catch_warnings(action="error"):
        compare_pair(tokens, tokens, layout=TOKENS)
    tokens[np.arange(30) >= random.integers(4, 20, (100, 1))] = -1
    with pytest.warns(UserWarning, match="likely padding"):
        compare_pair(tokens, tokens, layout=TOKENS)


@pytest.mark.parametrize("measure", ["cka", "svcca", "mutual_knn"])
def test_a_constant_layer_has_empty_cells_and_changes_no_other(measure, network):
    a, b = network(1, 80), network(2, 80)
    options = {"resamples": 20, "permutations": 20}
    expected = strata.compare(a, b, measure, **options).df
    constant = {"constant": np.full((80, 3), 0.1)}
    result = strata.compare(constant | a, b | constant, measure, **options, out="out")
    has_constant = (result.df[["layer_a", "layer_b"]] == "constant").any(axis=1)
    columns = ["value", "chance", "value_low", "value_high", "p"]
    assert has_constant.sum() == 5 and result.df[has_constant][columns].isna().all(axis=None)
    np.testing.assert_allclose(result.df[~has_constant][columns], expected[columns], atol=1e-6)
    assert result.map().shape == (3, 3) and "5 of the 9 pairs" in result.verdicts[-1]


def test_the_command_prints_a_map_with_a_constant_layer(network, command):
    layers = network(1) | {"constant": np.zeros((300, 2)), "last": network(2)["first"]}
    np.savez("a.npz", **layers)
    lines = [line.split() for line in command("compare", "a.npz", "a.npz").splitlines()]
    assert ["constant"] in lines and any(line[:2] == ["first", "1.000"] for line in lines)


def test_generality_refuses_a_constant_layer(network):
    def make_layers(task, seed):
        return network(10 * task + seed, 60) | {"constant": np.ones((60, 2))}

    networks = {task: [make_layers(task, seed) for seed in range(7)] for task in (1, 2)}
    with pytest.raises(strata.Error, match="Layer constant is constant"):
        strata.generality(networks, layers="same")


def test_a_keyword_of_all_measures_keeps_the_measures_defaults(network):
    a, b = network(1), network(2)
    expected = np.diag(strata.compare(a, b, "svcca").map())
    np.testing.assert_allclose(strata.compare(a, b, "svcca", layers="same").df["value"], expected)
