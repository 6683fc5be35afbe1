import json
import mmap
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import strata


def hsic(a, b):
    """Song's unbiased estimate, up to a factor, from the Gram matrices' sums."""
    n, diagonals = len(a), [np.square(x).sum(1) for x in (a, b)]
    k, m = (x @ x.sum(0) - diagonal for x, diagonal in zip((a, b), diagonals))
    trace = np.square(a.T @ b).sum() - diagonals[0] @ diagonals[1]
    return trace + k.sum() * m.sum() / (n - 1) / (n - 2) - 2 * k @ m / (n - 2)


def cka(a, b):
    return hsic(a, b) / np.sqrt(hsic(a, a) * hsic(b, b))


def value(a, b, *measure, **options):
    return strata.compare(a, b, *measure, **options).df["value"].item()


def test_it_agrees_with_numpy_and_the_command_line_and_stores_nothing(network, command):
    a, b = network(1), network(2)
    measures = {"cka": {}, "svcca": {"keep": 0.9}}
    found = strata.compare(a, b, measures, resamples=40, permutations=40)
    assert not list(Path().iterdir())
    for row in found.df[:4].itertuples():
        assert row.value == pytest.approx(cka(a[row.layer_a], b[row.layer_b]), abs=1e-6)
    np.savez("a.npz", **a)
    np.savez("b.npz", **b)
    options = "--measure svcca:keep=0.9 --resamples 40 --permutations 40 --json".split()
    said = command("compare", "a.npz", "b.npz", *options)
    printed = pd.DataFrame(json.loads(said)["stages"]["svcca"]["tables"]["pairs"])
    for column in ("value", "chance", "value_low", "value_high", "p"):
        assert list(found.df[column][4:]) == list(printed[column])
    assert strata.compare("a.npz", b).map().equals(strata.compare(a, b).map())
    assert len(found.figures) >= 2 and found.verdicts


def test_intervals_and_p_values_repeat_at_any_number_of_cores(network):
    one, two = (
        strata.compare(network(1), network(2), resamples=40, permutations=40, jobs=jobs).df
        for jobs in (1, 2)
    )
    assert one.equals(two)
    assert (one["value_low"] < one["value"]).all() and (one["value"] < one["value_high"]).all()
    assert (one["p"] < 0.05).all() and (one["chance"] < 0.2).all()


def test_a_mask_leaves_out_padding():
    random = np.random.default_rng(0)
    a = random.normal(size=(60, 9, 6))
    b = a @ random.normal(size=(6, 8)) + random.normal(size=(60, 9, 8))
    mask = np.arange(9) < random.integers(2, 10, (60, 1))
    a[~mask] = 50
    wanted = pytest.approx(cka(a[mask], b[mask]), abs=1e-6)
    assert value(a, b, mask=mask, positions="points") == wanted
    masked = strata.Layers({"x": a}, mask=mask), strata.Layers((b,), mask=mask)
    assert value(*masked, positions="points") == wanted
    for same in (strata.Layers(masked[0]), masked[0].copy(), masked[0] | {}, masked[0][["x"]]):
        assert value(same, masked[1], positions="points") == wanted
    with pytest.raises(strata.Error, match="mask"):
        strata.compare(a, b, mask=mask[:, :4])


@pytest.mark.parametrize("kind", ["<f2", ">f4", ">f8", "i1", "u8", "?", "g"])
@pytest.mark.parametrize("view", [np.asarray, np.asfortranarray, lambda x: x[::-1, ::2][::-1]])
def test_any_real_type_in_any_order(network, kind, view):
    a, b = view(np.floor(9 * abs(network(1)["second"])).astype(kind)), network(2)["first"]
    assert value(a, b) == pytest.approx(cka(a.astype(float), b), abs=1e-5)


@pytest.mark.parametrize("library", ["torch", "jax.numpy"])
@pytest.mark.parametrize("kind", ["float32", "bfloat16"])
def test_tensors(network, library, kind):
    module = pytest.importorskip(library)
    a, b = np.round(network(1)["first"] * 64) / 64, network(2)["first"]  # Exact in bfloat16.
    tensor = module.asarray(a, dtype=getattr(module, kind))
    if library == "torch":
        tensor = tensor.T.contiguous().requires_grad_().T
    assert value(tensor, b) == pytest.approx(cka(a, b), abs=1e-5)


@pytest.mark.parametrize("order", "CF")
def test_an_array_in_one_piece_is_not_copied(order):
    a = np.asarray(np.random.default_rng(0).normal(size=(50_000, 20)), order=order)
    strata.compare(a, a)
    tracemalloc.start()
    strata.compare(a, a)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < a.nbytes / 20


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (np.zeros((0, 3)), "empty"),
        (np.ones((299, 3)), "299"),
        (np.full((300, 3), np.nan), "nan|NaN"),
        (np.ones((300, 3), complex), "real numbers"),
        (np.ones((300, 2, 3)), "strata.Layers"),
        (np.ma.masked_all((300, 3)), "masked"),
        ([[1, 2], [3]], "cannot be read"),
        ({"x": "text"}, "real numbers"),
        ({}, "no array"),
        (None, "NoneType"),
        (3.0, "one number"),
        ("absent.npz", "absent.npz"),
    ],
)
def test_a_bad_array_is_refused(network, bad, words):
    with pytest.raises(strata.Error, match=words) as fault:
        strata.compare(bad, network(1))
    assert "<memory" not in str(fault.value) + repr(vars(fault.value))


def test_an_array_that_changes_leaves_no_trace(network):
    a, b = network(1, 20_000)["second"], network(2, 20_000)["second"]
    kept, done = a.copy(), threading.Event()

    def scribble():
        while not done.is_set():
            a[:] = np.roll(a, 1, 0)

    writer = threading.Thread(target=scribble)
    writer.start()
    try:
        strata.compare(a, b, ["cka", "svcca"])
    finally:
        done.set()
        writer.join()
    a[:] = kept
    assert value(a, b) == pytest.approx(cka(a, b), abs=1e-6)


def test_memory_that_is_gone_is_an_error_and_no_crash(network):
    with open("a.bin", "w+b") as file:
        file.truncate(300 * 64 * 8)
        a = np.frombuffer(mmap.mmap(file.fileno(), 0)).reshape(300, 64)
        file.truncate(0)
    with pytest.raises(strata.Error, match="freed"):
        strata.compare(a, network(1))


def families(network):
    """The first layer ignores the task, and the second follows it."""

    def layers(task, seed):
        noise = np.random.default_rng([task, seed]).normal(size=(300, 12)) / 20
        return {
            "first": network(0)["first"] + noise[:, :7],
            "second": network(task)["second"] + noise,
        }

    return {task: [layers(task, seed) for seed in range(4)] for task in (1, 2, 3)}


def test_generality_and_its_controls(network):
    networks = families(network)
    limits = {"general_under": 0.01, "specific_over": 0.05}
    found = strata.generality(networks, "cka", **limits, out="out")
    assert list(found["layers"]["verdict"]) == ["general", "specific"]
    assert "not checked" in found.verdicts[0] and Path("out/report.html").exists()

    by_pair = {(f"t${t}", s): each for t in networks for s, each in enumerate(networks[t])}
    scores = dict.fromkeys(by_pair, 0.99)
    qualifier = "on networks whose training was not checked, "
    opening, finding = strata.generality(by_pair).verdicts[0].split(qualifier)
    checked = strata.generality(by_pair, scores=scores, solved_over=0.9)
    assert checked.verdicts[0] == opening + finding
    doubted = strata.generality(by_pair, scores=scores | {("t$2", 1): 0.2}, solved_over=0.9)
    assert not doubted.verdicts and "task=t$2, seed=1" in " ".join(doubted.doubts)

    unchanged = strata.generality(networks, untrained=networks)["layers"]
    assert (unchanged["untrained_likeness"] >= 1).all()
    with pytest.raises(strata.Error, match="task 3 with the seed 4"):
        strata.generality(networks | {3: networks[3][:3]})


def test_a_probe_reads_labels_of_masked_tokens():
    tokens = np.random.default_rng(0).normal(size=(80, 6, 4))
    mask = np.arange(6) < np.arange(80)[:, None] % 5 + 2
    labels = np.where(mask, tokens[..., 0] > 0, tokens[..., 0] < 0)
    assert strata.probe(tokens, labels, "classes", mask=mask).df["accuracy"][0] > 0.9


def test_a_probe_and_its_controls(network):
    layers = network(1, 600)
    found = strata.probe(
        layers,
        layers["first"][:, :2] @ [[1.0], [2.0]],
        groups=[f"image {i // 3}" for i in range(600)],
        untrained={name: layer[::-1] for name, layer in layers.items()},
    )
    summary = found["summary"].set_index("layer")
    assert summary["r2"]["first"] > 0.999 and summary["r2_shuffled"]["first"] < 0.1
    assert summary["r2_untrained"]["first"] < 0.1
    classes = strata.probe(layers["first"], layers["first"][:, 0] > 0, "classes")
    assert classes["summary"]["accuracy"][0] > 0.9
    names = pd.Series(np.where(layers["first"][:, 0] > 0, "dog", "cat"))
    assert strata.probe(layers["first"], names, "classes").df.equals(classes.df)
