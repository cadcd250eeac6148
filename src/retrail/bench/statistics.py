"""Figures with their 95% intervals."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypedDict

import numpy as np
from scipy.stats import binomtest

RESAMPLES = 2000


class Figure(TypedDict):
    value: float
    low: float
    high: float
    n: int


def rate(outcomes: Sequence[bool] | np.ndarray) -> Figure:
    """The share that are true, with Wilson's interval, which stays honest at 0 and 1."""
    if len(outcomes) == 0:
        return Figure(value=math.nan, low=math.nan, high=math.nan, n=0)
    test = binomtest(int(np.sum(outcomes)), len(outcomes))
    low, high = test.proportion_ci(method="wilson")
    return Figure(value=float(test.statistic), low=float(low), high=float(high), n=len(outcomes))


def bootstrapped(values: Sequence[float] | np.ndarray, statistic: Callable[..., Any] = np.mean) -> Figure:
    """`statistic` of the values, with a percentile bootstrap interval."""
    if len(values) == 0:
        return rate([])
    resampled = statistic(np.random.default_rng(0).choice(values, (RESAMPLES, len(values))), axis=1)
    low, high = np.quantile(resampled, [0.025, 0.975])
    return Figure(value=float(statistic(values)), low=float(low), high=float(high), n=len(values))


def in_words(figure: Figure) -> str:
    return "{value:.3f} ({low:.3f} to {high:.3f}, n={n})".format(**figure)
