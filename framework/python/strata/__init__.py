"""What each layer of a neural network has learned, and whether it carries over."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from ._errors import Error, PipelineError
from ._load import load_engine

load_engine()

from ._native import version as __version__  # noqa: E402

if TYPE_CHECKING:
    from ._analyses import Comparison, compare, generality, probe
    from ._arrays import Layers
    from ._capture import capture
    from ._models import Model, load_model
    from ._plugins import measure
    from ._results import Figure, Result, Stage, load_results
    from ._run import run
    from ._stages import Output, stage
else:
    # Loaded on first use, so that the command starts without NumPy, and the rest without torch.
    _MODULES = {
        "_analyses": ("Comparison", "compare", "generality", "probe"),
        "_arrays": ("Layers",),
        "_capture": ("capture",),
        "_models": ("Model", "load_model"),
        "_plugins": ("measure",),
        "_results": ("Figure", "Result", "Stage", "load_results"),
        "_run": ("run",),
        "_stages": ("Output", "stage"),
    }

    def _capture_without_torch(*arguments: Any, **keywords: Any) -> Any:
        """It needs PyTorch."""
        raise Error("`capture` needs PyTorch, which is not installed.")

    def __getattr__(name: str) -> Any:
        if name == "capture" and find_spec("torch") is None:
            return _capture_without_torch  # So that `help` and `import *` still work.
        for module, names in _MODULES.items():
            if name in names:
                globals()[name] = getattr(import_module(f".{module}", __name__), name)
                return globals()[name]
        raise AttributeError(f"module 'strata' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(__all__)


__all__ = [
    "Comparison",
    "Error",
    "Figure",
    "Layers",
    "Model",
    "Output",
    "PipelineError",
    "Result",
    "Stage",
    "__version__",
    "capture",
    "compare",
    "generality",
    "load_model",
    "load_results",
    "measure",
    "probe",
    "run",
    "stage",
]
