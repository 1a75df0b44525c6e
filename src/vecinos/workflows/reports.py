"""The report and the plots that a job may write."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from vecinos.atomic import check_writable, located
from vecinos.errors import VecinosError, option_name
from vecinos.explain.importance import Importance
from vecinos.io.writers import refuse_overwriting
from vecinos.model.fitted import FittedKNN
from vecinos.model_selection.evaluation import Evaluation
from vecinos.notices import Notice
from vecinos.workflows.files import FilePath


@dataclass(frozen=True)
class Reports:
    """What a job writes for people who were not at the terminal.

    Parameters
    ----------
    report : str or path, optional
        One HTML page.
    plots : str or path, optional
        A folder for the plots, as PNG files.
    command : str, optional
        Shown in the page as the way to repeat the run.

    Examples
    --------
    >>> from vecinos import workflows
    >>> reports = workflows.Reports(plots="figures")
    >>> run = workflows.train("examples/penguins.csv", "species", cv=2, reports=reports)
    >>> run.plots[0].name
    'confusion.png'
    """

    report: FilePath | None = None
    plots: FilePath | None = None
    command: str | None = None

    def check(self, others: Sequence[FilePath | None]) -> None:
        """Refuse a destination before the long work. `others` are the job's other files."""
        if "-" in (self.report, self.plots):
            option = option_name("report" if self.report == "-" else "plots")
            raise VecinosError("{option} cannot go to standard output; give a name", option=option)
        files = [] if self.report is None else [os.fspath(self.report)]
        folders = [] if self.plots is None else [os.fspath(self.plots)]
        for folder in folders:
            from vecinos.report.gallery import EXHIBITS, check_folder

            check_folder(folder)
            files += [str(located(folder) / exhibit.file_name) for exhibit in EXHIBITS]
        taken = {located(name).resolve() for name in others if name and name != "-"}
        for output in (*folders, *files):
            refuse_overwriting(output, others)
            if located(output).resolve() in taken:
                raise VecinosError(
                    "{output!r} is named for two files; choose another name", output=output
                )
            taken.add(located(output).resolve())
        if self.report:
            from vecinos.report.templates import check_page_name

            check_page_name(self.report)
        to_be_made = [
            path for folder in folders if not (path := located(folder).resolve()).exists()
        ]
        for file in files:
            if located(file).resolve().parent not in to_be_made:
                check_writable(file)

    def write(
        self,
        model: FittedKNN,
        evaluation: Evaluation | None,
        importance: Importance | None,
        notices: Sequence[Notice],
    ) -> list[Path]:
        """Write the report and the plots, and return the paths of the plots.

        With no `evaluation`, the held-out predictions are judged.
        """
        if self.report is None and self.plots is None:
            return []
        from vecinos.report import save_plots, write_report

        saved = []
        # The plots come first, since the report may go in the folder that is made for them.
        if self.plots is not None:
            saved = save_plots(model, self.plots, evaluation=evaluation, importance=importance)
        if self.report is not None:
            write_report(
                model,
                self.report,
                evaluation=evaluation,
                importance=importance,
                command=self.command,
                notices=notices,
            )
        return saved
