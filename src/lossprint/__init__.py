"""lossprint: how a network path loses packets, why, and what that costs TCP.

The names in `__all__` are the public API. Every submodule but `formulas` and `dags` is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from lossprint.base.errors import LossprintError, LossprintWarning

if TYPE_CHECKING:
    pass

__version__ = "0.1.0"

# Names load on first use, so that `lossprint --help` need not wait for pandas and SciPy.
_HOMES = {
    "analyze": "workflows.analyze",
    "campaign": "workflows.campaign",
    "doctor": "workflows.doctor",
    "export": "workflows.export",
    "fit": "workflows.analyze",
    "flows": "workflows.captures",
    "lab": "workflows.lab",
    "load_model": "models.loss.file",
    "losses": "workflows.captures",
    "measure": "workflows.measure",
    "predict": "workflows.predict",
    "study": "workflows.study",
    "validate": "workflows.validate",
}

__all__ = ["LossprintError", "LossprintWarning"]


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'lossprint' has no attribute {name!r}")
    return getattr(import_module(f"lossprint.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
