"""Loads the engine: on the host's C++ library, or on the wheel's where that is too old."""

import ctypes
from importlib import import_module
from pathlib import Path

_RUNTIME = Path(__file__).parent / "lib/runtime/libstdc++.so.6"


def _try_engine() -> ImportError | None:
    """Returns the fault if the C++ library is too old."""
    try:
        import_module("._native", __package__)
    except ImportError as error:
        if "libstdc++" not in str(error):
            raise
        return error
    return None


def load_engine() -> None:
    if _try_engine() is None:
        return
    # A second C++ library beside one that is in use would crash the process.
    if "libstdc++" not in Path("/proc/self/maps").read_text():
        ctypes.CDLL(str(_RUNTIME))
    if fault := _try_engine():
        raise ImportError(
            f"Another package has loaded a C++ library that is too old for strata ({fault}). "
            f"Import strata first, install GCC 16's libstdc++, or set LD_PRELOAD={_RUNTIME}."
        )
