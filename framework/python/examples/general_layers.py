"""Trains small transformers on three tasks, and finds their general layers by two methods.

Those are SVCCA and transfer. Run it with `python general_layers.py`. A second run is quick.
"""

import io
from typing import Literal

import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor, nn

import strata

Task = Literal["reverse", "rotate", "running_max"]

DIGITS, LENGTH, WIDTH = 10, 6, 24
LAYERS = ["embed", "blocks.0", "blocks.1"]
TARGET: Task = "running_max"
TESTS = torch.randint(DIGITS, (300, LENGTH), generator=torch.Generator().manual_seed(0))


def answers(task: Task, digits: Tensor) -> Tensor:
    if task == "running_max":
        return digits.cummax(1).values
    return digits.flip(1) if task == "reverse" else digits.roll(1, 1)


class Embed(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.digit = nn.Embedding(DIGITS, WIDTH)
        self.place = nn.Parameter(torch.randn(LENGTH, WIDTH))

    def forward(self, digits: Tensor) -> Tensor:
        return torch.add(self.digit(digits), self.place)


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = Embed()
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(WIDTH, 2, 2 * WIDTH, dropout=0, batch_first=True)
            for _ in LAYERS[1:]
        )
        self.head = nn.Linear(WIDTH, DIGITS)

    def forward(self, digits: Tensor) -> Tensor:
        x: Tensor = self.embed(digits)
        for layer in (*self.blocks, self.head):
            x = layer(x)
        return x


def loss_of(logits: Tensor, wanted: Tensor) -> Tensor:
    """Smoothing gives it a floor. A ratio of losses that tend to 0 would be mostly noise."""
    return F.cross_entropy(logits.mT, wanted, label_smoothing=0.01)


def fit(model: Transformer, task: Task, steps: int) -> tuple[float, float]:
    """Returns the loss and the accuracy on the tests."""
    optimiser = torch.optim.Adam([p for p in model.parameters() if p.requires_grad], 1e-2)
    for _ in range(steps):
        digits = torch.randint(DIGITS, (64, LENGTH))
        optimiser.zero_grad()
        torch.autograd.backward(loss_of(model(digits), answers(task, digits)))
        optimiser.step()
    with torch.no_grad():
        logits, wanted = model(TESTS), answers(task, TESTS)
    accuracy = (logits.argmax(2) == wanted).float().mean()
    return loss_of(logits, wanted).item(), accuracy.item()


@strata.stage(layers=dict.fromkeys(LAYERS, (*TESTS.shape, WIDTH)), solved_over=0.9, seconds=1)
def train(task: Task, seed: int, steps: int = 200) -> strata.Output:
    torch.manual_seed(seed)
    model = Transformer()
    _, accuracy = fit(model, task, steps)
    weights = io.BytesIO()
    torch.save(model.state_dict(), weights)
    layers = strata.capture(model, TESTS, LAYERS)
    return strata.Output(layers, files={"weights.pt": weights.getvalue()}, score=accuracy)


@strata.stage(seconds=1)
def retrain(donor: strata.Output, copied: int, seed: int, steps: int = 200) -> dict[str, float]:
    """Freezes a donor's first layers, and trains the rest anew on the target task."""
    torch.manual_seed(1000 + seed)
    trained, model = Transformer(), Transformer()
    trained.load_state_dict(torch.load(io.BytesIO(donor.files["weights.pt"]), weights_only=True))
    for name in LAYERS[:copied]:
        model.get_submodule(name).load_state_dict(trained.get_submodule(name).state_dict())
        model.get_submodule(name).requires_grad_(False)
    return {"loss": fit(model, TARGET, steps)[0]}


@strata.stage(seconds=0)
def losses(of: list[strata.Output]) -> pd.DataFrame:
    """A selffer's donor had the target task, and a transfer's another."""
    runs = pd.DataFrame([{**each.axes, "loss": each.tables["table"]["loss"][0]} for each in of])
    runs["layer"] = [LAYERS[copied - 1] for copied in runs["copied"]]
    runs["kind"] = ["selffer_loss" if task == TARGET else "transfer_loss" for task in runs["task"]]
    return runs.pivot_table("loss", ["layer", "seed"], "kind", sort=False)


STUDY = {
    "title": "Which layers of a small transformer are general?",
    "axes": {"task": ["reverse", "rotate", TARGET], "seed": [1, 2, 3, 4], "copied": [1, 2, 3]},
    "stage": {
        "trained": {"use": train, "task": "$task", "seed": "$seed"},
        "svcca": {
            "use": "similarity.svcca",
            "of": "@trained",
            "over": ["task", "seed"],
            "keep": 0.99,
        },
        "generality": {
            "use": "analysis.generality",
            "of": "@svcca",
            "general_under": 0.05,
            "specific_over": 0.2,
        },
        "retrained": {"use": retrain, "donor": "@trained", "copied": "$copied", "seed": "$seed"},
        "losses": {"use": losses, "of": "@retrained", "over": ["task", "seed", "copied"]},
    },
}


def main() -> None:
    torch.set_num_threads(1)  # These networks are too small for more.
    study = strata.run(STUDY, out="results/transformers")
    agreement = {
        "use": "analysis.agreement",
        "of": "@generality",
        "losses": study.folder / "losses/table.csv",
    }
    report = {"use": "report.html", "show": ["@agreement", "@generality", "@svcca"]}
    both = strata.run(
        STUDY,
        "report",
        set={"stage.agreement": agreement, "stage.report": report},
        out="results/both",
    )
    print(*both["agreement"].verdicts, sep="\n")
    print(both["agreement"]["layers"][["layer", "drop_a", "specificity_b"]])
    print("Report:", both.reports[0])


if __name__ == "__main__":
    main()
