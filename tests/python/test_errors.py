"""Error codes, fields and diagnostics across the binding, in both directions."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import strata


def test_a_pipeline_error_has_all_its_diagnostics() -> None:
    Path("p.toml").write_text("[stage.n]\nuse = 'network.mlp'\nwidht = 3\ndepth = 0\n")
    with pytest.raises(strata.PipelineError) as raised:
        strata.run("p.toml")
    for error in (raised.value, pickle.loads(pickle.dumps(raised.value))):
        first, second = error.diagnostics
        assert (error.code, error.fields) == (first.code, first.fields)
        assert first.code == "unknown_name"
        assert first.fields == {"name": "widht", "suggestion": "width"}
        assert (first.stage, first.key) == ("n", "widht")
        assert (first.file, first.line, first.column) == ("p.toml", 3, 1)
        assert (second.code, second.key, second.line) == ("out_of_range", "depth", 4)


def test_an_error_outside_the_pipeline_has_a_code_and_fields() -> None:
    with pytest.raises(strata.Error) as raised:
        strata.run("absent.toml")
    assert (raised.value.code, raised.value.fields) == ("unreadable_file", {"file": "absent.toml"})


def test_a_missing_layout_gets_the_hint_for_python() -> None:
    with pytest.raises(strata.PipelineError, match=r"strata\.Layers") as raised:
        strata.compare(np.ones((300, 2, 3)), np.ones((300, 2)))
    assert raised.value.code == "layout_required"
    assert raised.value.fields["suggestion"] == "points,tokens,neurons"
    assert raised.value.fields["name"] == "a"
    assert [diagnostic.file for diagnostic in raised.value.diagnostics] == [None]


@pytest.mark.parametrize(
    ("exception", "code", "fields"),
    [
        (
            strata.Error("No.", code="out_of_range", fields={"limit": "3"}),
            "out_of_range",
            {"limit": "3"},
        ),
        (strata.Error("No.", code="no_such_code"), "invalid_input", {}),
        (ValueError("Give --layout."), "invalid_input", {}),
    ],
)
def test_a_failed_task_keeps_the_code_of_its_exception(
    network: Any, exception: Exception, code: str, fields: dict[str, str], capsys: Any
) -> None:
    @strata.measure(name="failing")
    def raise_exception(a: Any, b: Any) -> float:
        raise exception

    with pytest.raises(strata.Error, match=r"^similarity\.failing failed\. ") as raised:
        strata.compare(network(1), network(2), raise_exception)
    assert (raised.value.code, raised.value.fields) == (code, fields)
    assert capsys.readouterr().err == ""  # Only the exception reports the failure.
