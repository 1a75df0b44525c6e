"""The words and tables that results are shown with, in a terminal or a notebook."""

from functools import singledispatch

from vecinos.display import Text
from vecinos.text import explanation, findings, imputation, scores
from vecinos.text.explanation import explanation_dicts
from vecinos.text.findings import finding_detail
from vecinos.text.model import summary

__all__ = ["describe", "explanation_dicts", "finding_detail", "summary"]


@singledispatch
def describe(result: object) -> Text:
    """How a result prints."""
    raise TypeError(f"there are no words for a {type(result).__name__}")


for _words in (
    scores.confusion_text,
    scores.evaluation_text,
    scores.importance_text,
    explanation.explanation_text,
    findings.findings_text,
    imputation.imputation_text,
):
    describe.register(_words)
