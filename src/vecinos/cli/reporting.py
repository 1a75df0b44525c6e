"""`--report` and `--plots`"""

import functools
from dataclasses import dataclass
from typing import Annotated, Any

from vecinos.atomic import check_writable, located
from vecinos.cli.options import option
from vecinos.cli.terminal import command_line, tell
from vecinos.errors import VecinosError, counted

_reporting = functools.partial(option, panel="Report and plots")


@dataclass(frozen=True)
class Reporting:
    report: Annotated[
        str | None, _reporting(metavar="HTML", help="Write the results as one web page.")
    ] = None
    plots: Annotated[
        str | None, _reporting(metavar="DIR", help="Save the plots in this folder, as PNG files.")
    ] = None

    def check(self, inputs: list[str | None]) -> None:
        """Refuse a destination before the long work. `inputs` are the command's other files,
        whether it reads or writes them."""
        from vecinos.readers import names_a_table
        from vecinos.writers import refuse_overwriting

        if "-" in (self.report, self.plots):
            raise VecinosError("--report and --plots cannot go to standard output; give a name")
        files = [] if self.report is None else [self.report]
        folders = [] if self.plots is None else [self.plots]
        for folder in folders:
            from vecinos.report.gallery import EXHIBITS, check_folder

            check_folder(folder)
            files += [str(located(folder) / exhibit.file_name) for exhibit in EXHIBITS]
        taken = {located(name).resolve() for name in inputs if name and name != "-"}
        for output in (*folders, *files):
            refuse_overwriting(output, inputs)
            if located(output).resolve() in taken:
                raise VecinosError(f"{output!r} is named for two files; choose another name")
            taken.add(located(output).resolve())
        if self.report and (names_a_table(self.report) or self.report.endswith(".vecinos")):
            raise VecinosError(
                f"--report names a web page, such as report.html; got {self.report!r}"
            )
        to_be_made = [
            path for folder in folders if not (path := located(folder).resolve()).exists()
        ]
        for file in files:
            if located(file).resolve().parent not in to_be_made:
                check_writable(file)

    def write(self, model: Any, evaluation: Any, importance: Any) -> None:
        """With no `evaluation`, the model is judged on its held-out predictions."""
        if self.report is None and self.plots is None:
            return
        from vecinos.report import save_plots, write_report

        results = {"evaluation": evaluation, "importance": importance}
        if self.plots is not None:  # first, since the report may go in the folder that this makes
            saved = save_plots(model, self.plots, **results)
            tell(f"Saved {counted(len(saved), 'plot')} in {self.plots}")
        if self.report is not None:
            write_report(model, self.report, command=command_line.get(), **results)
            tell(f"Wrote the report to {self.report}")
