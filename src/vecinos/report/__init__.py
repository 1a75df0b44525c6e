"""A model's results for people who were not at the terminal: one HTML page, or PNG files."""

from vecinos.report.gallery import save_plots
from vecinos.report.page import write_report

__all__ = ["save_plots", "write_report"]
