"""A resampling scheme in words.

A model holds the scheme as a sentence in English, as do its JSON and its file. So the sentence is
recognised here, and then said in the current language.
"""

from vecinos.language import N_, recognised
from vecinos.model.cv_result import Resampling

# An ending comes before what it is added to, which is its {part}.
_SCHEMES = (
    N_("{part}, by {column}"),
    N_("{part}, with copies together"),
    N_("{part}, repeated {n} times"),
    N_("stratified {n}-fold cross-validation"),
    N_("grouped {n}-fold cross-validation"),
    N_("stratified hold-out of {n}"),
    N_("grouped hold-out of {n}"),
    N_("bootstrap, 1 resample"),
    N_("bootstrap, {n} resamples"),
    N_("bootstrap of groups, 1 resample"),
    N_("bootstrap of groups, {n} resamples"),
    N_("leave-one-out"),
    N_("leave-one-group-out"),
    N_("1 fold forward in time"),
    N_("{n} folds forward in time"),
    N_("1 grouped fold forward in time"),
    N_("{n} grouped folds forward in time"),
    N_("1 fold as given"),
    N_("{n} folds as given"),
    N_("1 fold by {splitter}"),
    N_("{n} folds by {splitter}"),
)


def scheme(resampling: Resampling) -> str:
    return recognised(resampling.description, _SCHEMES)
