"""The jobs from file to file. The commands only parse their options, call these, and print.

For a CSV file, none of them imports scikit-learn or pandas.
"""

from vecinos.io.readers import ReadOptions
from vecinos.workflows.checking import check
from vecinos.workflows.cluster import Cluster
from vecinos.workflows.columns import Columns
from vecinos.workflows.comparing import comparables
from vecinos.workflows.evaluating import evaluate
from vecinos.workflows.explaining import explain
from vecinos.workflows.imputing import impute
from vecinos.workflows.opening import describe
from vecinos.workflows.predicting import predict
from vecinos.workflows.reports import Reports
from vecinos.workflows.searching import neighbors
from vecinos.workflows.training import train

__all__ = [
    "Cluster",
    "Columns",
    "ReadOptions",
    "Reports",
    "check",
    "comparables",
    "describe",
    "evaluate",
    "explain",
    "impute",
    "neighbors",
    "predict",
    "train",
]
