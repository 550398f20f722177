"""Ranks, and the range of ranks that the data allows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from warehouse.stats.paired import ALPHA, paired_gap
from warehouse.stats.score import ROUNDING, Floats


@dataclass(frozen=True)
class Rank:
    rank: int
    best: int
    worst: int


def ranks(scores: Sequence[float], task_means: Floats) -> list[Rank]:
    """`task_means` has a row for each system and a column for each task, NaN where not run."""
    systems = len(scores)
    p_values = np.ones((systems, systems))
    leads = np.zeros((systems, systems))
    for i, j in combinations(range(systems), 2):
        if gap := paired_gap(task_means[i], task_means[j]):
            p_values[i, j] = p_values[j, i] = gap.p_value
            leads[i, j], leads[j, i] = -gap.delta, gap.delta
    result = []
    for i, own in enumerate(scores):
        others = np.arange(systems) != i
        clear = leads[i, others][holm(p_values[i, others])]
        rank = 1 + sum(other - own > ROUNDING * abs(other) for other in scores)
        best, worst = 1 + int((clear < 0).sum()), systems - int((clear > 0).sum())
        # Scores cover each system's own tasks and tests only shared ones, so they can disagree.
        result.append(Rank(rank, min(best, rank), max(worst, rank)))
    return result


def holm(p_values: Floats) -> list[int]:
    """The positions of the tests that stay significant under Holm's correction."""
    significant: list[int] = []
    for position in np.argsort(p_values):
        if p_values[position] * (len(p_values) - len(significant)) >= ALPHA:
            break
        significant.append(int(position))
    return significant
