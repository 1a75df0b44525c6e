"""The words and tables that results are shown with, in a terminal or a notebook.

Importing this package tells `display.describe` how each type of result prints.
"""

from vecinos.display import describe
from vecinos.text import explanation, findings, notices, parts, scores, updates
from vecinos.text.commands import summary

__all__ = ["summary"]

for _words in (
    summary,
    scores.confusion_text,
    scores.evaluation_text,
    scores.importance_text,
    explanation.explanation_text,
    explanation.rule_text,
    findings.findings_text,
    findings.finding_text,
    scores.imputation_text,
    notices.notice_text,
    updates.update_text,
    parts.explained_row_text,
    parts.voter_list_text,
    parts.voter_text,
    parts.cv_results_text,
    parts.columns_text,
):
    describe.register(_words)
