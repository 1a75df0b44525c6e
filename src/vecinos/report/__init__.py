"""A model's results for people who were not at the terminal: HTML pages, or PNG files."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["save_plots", "write_predictions", "write_report"]

# Each loads on first use: Matplotlib takes a second, and the page of predictions draws no plot.
if TYPE_CHECKING:
    from vecinos.report.gallery import save_plots
    from vecinos.report.page import write_report
    from vecinos.report.predictions import write_predictions
else:
    _HOMES = {"save_plots": "gallery", "write_predictions": "predictions", "write_report": "page"}

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
