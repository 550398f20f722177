"""A system's score on a suite. The unit is the task."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, stdtrit

Floats = NDArray[np.float64]

Z = float(ndtri(0.975))
# Sums of the same rewards in another order differ by about this share of their size.
ROUNDING = 1e-12


class Interval(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True)
class Score:
    mean: float
    se: float | None
    interval: Interval | None


def student_t(degrees: int) -> float:
    return float(stdtrit(degrees, 0.975))


def wilson(p: float, trials: float, critical: float = Z) -> Interval:
    weight = critical**2 / trials
    centre = p + weight / 2
    spread = math.sqrt(weight * p * (1 - p) + weight**2 / 4)
    low, high = (centre - spread) / (1 + weight), (centre + spread) / (1 + weight)
    return Interval(max(0.0, min(low, p)), min(1.0, max(high, p)))


def score(task_means: Floats, *, bounded: bool = True) -> Score:
    """`bounded` says that the suite's rewards lie within 0..1."""
    tasks, mean = len(task_means), math.fsum(task_means) / len(task_means)
    se = None
    if tasks > 1:
        constant = np.ptp(task_means) <= ROUNDING * np.abs(task_means).max()
        se = 0.0 if constant else float(task_means.std(ddof=1)) / math.sqrt(tasks)
    if bounded and np.isin(task_means, (0, 1)).all():
        return Score(mean, se, wilson(mean, tasks))
    if se is None or (not bounded and se == 0):
        return Score(mean, se, None)
    t = student_t(tasks - 1)
    if bounded:
        effective = mean * (1 - mean) / se**2 if se**2 else 0
        return Score(mean, se, wilson(mean, effective or tasks, t))
    return Score(mean, se, Interval(mean - t * se, mean + t * se))
