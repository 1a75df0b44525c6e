"""A model's results for people who were not at the terminal: HTML pages, or PNG files."""

from vecinos.report.gallery import save_plots
from vecinos.report.page import write_report
from vecinos.report.predictions import write_predictions

__all__ = ["save_plots", "write_predictions", "write_report"]
