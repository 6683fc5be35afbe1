"""The similarity measures straight from their definitions, and files to try them on."""

import itertools
import json
import struct

import numpy as np

rng = np.random.default_rng(0)
a = np.tanh(rng.normal(size=(300, 6)) @ rng.normal(size=(6, 6)))
b = np.tanh(a @ rng.normal(size=(6, 9)) + rng.normal(size=(300, 9)))


def centred(x):
    x = x - x[0]
    return x - x.mean(0)


def basis(x):
    norms = np.linalg.norm(x, axis=0)
    u, s, _ = np.linalg.svd(centred(x) / np.where(norms > 0, norms, 1), full_matrices=False)
    return u[:, s > 1e-12]


def cca(x, y):
    return np.linalg.svd(basis(x).T @ basis(y), compute_uv=False).mean()


def svcca(x, y):
    def leading(z):
        u, s, _ = np.linalg.svd(centred(z), full_matrices=False)
        return u[:, : (np.cumsum(s**2) < 0.9 * (s**2).sum()).sum() + 1]

    return np.linalg.svd(leading(x).T @ leading(y), compute_uv=False).mean()


def pwcca(x, y):
    u, s, _ = np.linalg.svd(basis(x).T @ basis(y), full_matrices=False)
    weights = np.abs((basis(x) @ u).T @ centred(x)).sum(1)
    return weights @ s / weights.sum()


def procrustes(x, y):
    x, y = centred(x), centred(y)
    return np.linalg.norm(x.T @ y, "nuc") / np.linalg.norm(x) / np.linalg.norm(y)


def squares(x):
    return ((x[:, None] - x[None]) ** 2).sum(2)


def linear(x):
    return centred(x) @ centred(x).T


def gaussian(x):
    return np.exp(-squares(x) / 2 / np.median(squares(x)))


def cka(x, y, kernel=linear, debiased=True):
    def hsic(k, m):
        n = len(k)
        if not debiased:
            h = np.eye(n) - 1 / n
            return np.trace(k @ h @ m @ h)
        k, m = k - np.diag(np.diag(k)), m - np.diag(np.diag(m))
        return (k * m).sum() + k.sum() * m.sum() / (n - 1) / (n - 2) - 2 * (k @ m).sum() / (n - 2)

    k, m = kernel(x), kernel(y)
    return hsic(k, m) / np.sqrt(hsic(k, k)) / np.sqrt(hsic(m, m))


def rsa(x, y):
    def ranks(z):
        distances = squares(z)[np.triu_indices(len(z), 1)]
        ordered = np.sort(distances)
        return sum(np.searchsorted(ordered, distances, side) for side in ("left", "right"))

    return np.corrcoef(ranks(x), ranks(y))[0, 1]


def cosine_distances(x):
    # The chord between unit vectors keeps the digits that their cosine loses.
    return squares(x / np.linalg.norm(x, axis=1, keepdims=True)) / 2


def nearest(x):
    return np.argsort(cosine_distances(x) + 9 * np.eye(len(x)), axis=1, kind="stable")[:, :10]


def mutual_knn(x, y):
    return np.mean([len(set(p) & set(q)) / 10 for p, q in zip(nearest(x), nearest(y))])


def jaccard(x, y):
    return np.mean([len({*p} & {*q}) / len({*p, *q}) for p, q in zip(nearest(x), nearest(y))])


def rank_similarity(x, y):
    def score(p, q):
        ranks = [(p.index(i) + 1, q.index(i) + 1) for i in set(p) & set(q)]
        most = sum(1 / m for m in range(1, len(ranks) + 1))
        return sum(2 / (1 + abs(r - s)) / (r + s) / most for r, s in ranks)

    return np.mean([score(p, q) for p, q in zip(nearest(x).tolist(), nearest(y).tolist())])


def cosines(x, y):
    return (x * y).sum(-1) / np.linalg.norm(x, axis=-1) / np.linalg.norm(y, axis=-1)


def second_order_cosine(x, y):
    unions = map(np.union1d, nearest(x), nearest(y))
    rows = zip(cosine_distances(x), cosine_distances(y), unions)
    return np.mean([cosines(p[union], q[union]) for p, q, union in rows])


def distance_correlation(x, y, debiased=True):
    square = cka(x, y, lambda z: np.sqrt(squares(z)), debiased)
    return np.sign(square) * np.sqrt(abs(square))


def aligned_cosine(x, y):
    width = max(x.shape[1], y.shape[1])
    x, y = (np.pad(z, ((0, 0), (0, width - z.shape[1]))) for z in (x, y))
    u, _, v = np.linalg.svd(x.T @ y)
    return cosines(x @ u @ v, y).mean()


def neuron_match(x, y):
    x, y = (centred(z[:, np.ptp(z, axis=0) > 0]) for z in (x, y))
    gains = (x / np.linalg.norm(x, axis=0)).T @ (y / np.linalg.norm(y, axis=0))
    gains = gains if len(gains) <= len(gains.T) else gains.T
    best = {frozenset(): 0}  # By the set of partners that the neurons so far have taken.
    for row in gains:
        before, best = best, {}
        for (taken, total), j in itertools.product(before.items(), range(len(row))):
            if j not in taken:
                best[taken | {j}] = max(best.get(taken | {j}, -np.inf), total + row[j])
    return max(best.values()) / len(gains)


def linear_regression(x, y):
    left = centred(x) - basis(y) @ (basis(y).T @ centred(x))
    return 1 - (left**2).sum() / (centred(x) ** 2).sum()


def gulp(x, y, ridge=0):
    def hat(z):
        if ridge == 0:
            return basis(z) @ basis(z).T
        z = centred(z) / np.linalg.norm(centred(z))
        return z @ np.linalg.solve(z.T @ z + ridge * np.eye(z.shape[1]), z.T)

    return ((hat(x) - hat(y)) ** 2).sum()


def write_awkward_cases():
    cases = [
        (a, b),
        (b, a),
        (np.c_[a, 0 * a[:, 0], 0 * a[:, 0] + 3, a[:, :2]], b),
        (a + 1e4, b),
        (a * 1e20, b * 1e-20),
        (a * np.array([1e-20, 1e-10, 1, 1e19, 2e19, 1e20]), b),
        (np.c_[a, a[:, 0] + 1e-8 * b[:, 0] ** 2], b),
        (np.r_[a[:280], a[:20]], b),
    ]
    for n, (x, y) in enumerate(cases):
        np.save(f"a{n}", x)
        np.save(f"b{n}", y)
    for n, (keys, measure) in enumerate(
        [
            ("cca'", cca),
            ("dft_cca'", cca),
            ("svcca', keep = 0.9", svcca),
            ("pwcca'", pwcca),
            ("procrustes'", procrustes),
            ("cka'", cka),
            ("cka', debiased = false", lambda x, y: cka(x, y, debiased=False)),
            ("cka', kernel = 'rbf'", lambda x, y: cka(x, y, gaussian)),
            ("rsa'", rsa),
            ("mutual_knn'", mutual_knn),
            ("jaccard'", jaccard),
            ("rank_similarity'", rank_similarity),
            ("second_order_cosine'", second_order_cosine),
            ("distance_correlation'", distance_correlation),
            (
                "distance_correlation', debiased = false",
                lambda x, y: distance_correlation(x, y, False),
            ),
            ("aligned_cosine'", aligned_cosine),
            ("neuron_match'", neuron_match),
            ("linear_regression'", linear_regression),
            ("gulp'", gulp),
            ("gulp', ridge = 0.01", lambda x, y: gulp(x, y, 0.01)),
        ]
    ):
        name = keys.split("'")[0]
        print(f"{name}{n} use = 'similarity.{keys} |", *(measure(x, y) for x, y in cases))


def write_sequences(count=60):
    """Two networks' layers, padded with junk, and b2 which is b with more noise."""
    mask = np.arange(8) < rng.integers(3, 9, (count, 1))
    mask[::2] = mask[::2, ::-1]  # Some are padded on the left.
    x = rng.normal(size=(count, 8, 5)) + rng.normal(size=(count, 1, 5))
    y = np.tanh(x @ rng.normal(size=(5, 7)))
    z = y + rng.normal(size=y.shape)
    real = mask[..., None]
    np.savez("a", h=np.where(real, x, np.nan), mask=mask)
    np.savez("b", near=np.where(real, y, 50), far=np.where(real, z, 50), mask=mask)
    np.save("mask", mask.astype("i8"))
    return x, y, mask


def write_safetensors(name, kind, shape, data):
    header = json.dumps({"x": {"dtype": kind, "shape": shape, "data_offsets": [0, len(data)]}})
    with open(name, "wb") as file:
        file.write(struct.pack("<Q", len(header)) + header.encode() + data)


def write_every_format():
    whole = np.round(50 * a) + 50  # Every type holds these exactly.
    np.save("a", whole)
    np.save("b", b)
    for n, kind in enumerate(["<f2", ">f2", "<f4", ">f4", ">f8", "i1", "u1", ">i2", "<u4", "<i8"]):
        np.save(f"c{n}", whole.astype(kind))
        np.save(f"f{n}", np.asfortranarray(whole.astype(kind)))
        print(f"c{n}.npy f{n}.npy")
    np.savez("stored", layer=whole)
    np.savez_compressed("packed", layer=whole)
    halves = (whole.astype("<f4").view("<u4") >> 16).astype("<u2")
    write_safetensors("half.safetensors", "BF16", whole.shape, halves.tobytes())
    np.savetxt("plain.txt", whole)
    np.savetxt(
        "frame.csv", np.c_[np.arange(300), whole], "%.1f", ",", header=",0,1,2,3,4,5", comments=""
    )
    print("stored.npz packed.npz half.safetensors plain.txt frame.csv")


def write_shift_closed(height, width):
    images = rng.normal(size=(40, 2, height, width))
    images = np.concatenate([np.roll(images, shift, (2, 3)) for shift in np.ndindex(height, width)])
    for name, channels in ("a", 3), ("b", 2):
        taps = [np.roll(images, shift, (2, 3)) for shift in np.ndindex(2, 2)]
        np.save(
            name,
            np.maximum(np.einsum("tnchw,tco->nohw", taps, rng.normal(size=(4, 2, channels))), 0),
        )
