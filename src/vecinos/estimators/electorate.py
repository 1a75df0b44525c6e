"""The ballots of a training table, or of some of its rows."""

import numpy as np

from vecinos.estimators.setting import Setting
from vecinos.features.training import Training
from vecinos.search.twins import Twins
from vecinos.voting.ballots import Ballots, Register
from vecinos.voting.classes import ClassBallots
from vecinos.voting.values import MeanBallots, MedianBallots


class Electorate:
    def __init__(self, training: Training, setting: Setting, twins: Twins) -> None:
        self.target, self.setting, self.masses = training.y, setting, training.masses
        by_mean = self.target.labels is None and setting.aggregate == "mean"
        choices = np.zeros(len(training)) if by_mean else self.target.values
        self.register = Register.of(twins.group_of, len(twins.leaders), choices)

    def ballots(self, rows: np.ndarray) -> Ballots:
        target, setting = self.target, self.setting
        if target.labels is not None:
            weights = np.array(setting.class_weights or [1.0] * len(target.labels))
            return ClassBallots(
                self.register, target.values, self.masses, rows, weights, setting.balanced
            )
        if setting.aggregate == "median":
            return MedianBallots(self.register, self.masses, rows)
        return MeanBallots(self.register, target.values, self.masses, rows)
