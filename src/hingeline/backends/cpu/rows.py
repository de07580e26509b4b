"""``problem.rows.Rows`` over shards: which step serves each method, and what it costs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hingeline.backends.cpu import active_set, evaluation, multipliers, rescaling
from hingeline.backends.cpu.shard import Shard, Shards, Step
from hingeline.backends.cpu.working_set import hessian, steps
from hingeline.problem.rows import InMemory
from hingeline.problem.subproblem import FREE, SIZE, STALE, ActiveSet, WorkingSet
from hingeline.problem.sums import Peak


def _no_work(*_: Any) -> float:
    return 0.0


def _each_constraint(shard: Shard, *_: Any) -> float:
    return 4 * shard.form.n_outputs * (shard.rows.stop - shard.rows.start)


def _each_listed(shard: Shard, *_: Any) -> float:
    return 4 * sum(shard.working_set.tallies[:, SIZE].tolist())


def _listed_rows(shard: Shard, *_: Any) -> float:
    return _each_listed(shard) / 4 * shard.row_work


def _free_rows(shard: Shard, *_: Any) -> float:
    return 2 * sum(shard.working_set.tallies[:, FREE].tolist()) * shard.row_work


def _gram_rows(shard: Shard, _: np.ndarray, afresh: np.ndarray, __: type) -> float:
    counts = np.where(afresh, shard.working_set.tallies[:, FREE], shard.working_set.tallies[:, STALE])
    return counts.sum() * shard.row_work * (1 + shard.row_work / 10)


def _column_sums(shard: Shard) -> tuple[np.ndarray, np.ndarray]:
    return shard.matrix.column_moments(shard.rows, shard.weights)


def _unstored(shard: Shard) -> np.ndarray:
    return shard.matrix.gaps_per_column(shard.rows, shard.weights > 0)


def _largest(shard: Shard) -> Peak:
    values = shard.matrix.storage.values
    return Peak(np.maximum(float(values.max(initial=0)), -float(values.min(initial=0))))


def _read_as(shard: Shard, shift: np.ndarray, factor: np.ndarray) -> None:
    shard.matrix = shard.matrix.untransformed().transformed(shift, factor)


@dataclass
class ShardedWorkingSet:
    shards: Shards

    open = Step(steps.select, shrinks=True)
    set_direction = Step(steps.set_direction, _listed_rows, local=True)
    slopes = Step(steps.slopes, _each_listed, local=True, changes=False)
    advance = Step(steps.advance, _listed_rows, local=True, shrinks=True)
    commit = Step(steps.commit, _no_work, local=True, answers=False)
    guess = Step(steps.guess, answers=False)
    grams = Step(hessian.grams, _gram_rows, local=True)
    prepare_products = Step(hessian.prepare_products, _free_rows, local=True)
    hessian_product = Step(hessian.multiply, _free_rows, local=True, changes=False)
    sampled_grams = Step(hessian.sampled_grams, local=True, changes=False)


@dataclass
class ShardedActiveSet:
    shards: Shards

    start = Step(active_set.start)
    restart = Step(active_set.restart)
    set_direction = Step(active_set.set_direction)
    slopes = Step(active_set.slopes, _each_constraint, changes=False)
    advance = Step(active_set.advance)
    commit = Step(active_set.commit, _each_constraint, answers=False)


class ShardedRows:
    """All of ``Rows`` but ``multipliers``, which depends on where the shards are."""

    shards: Shards

    column_sums = Step(_column_sums, changes=False)
    unstored_per_column = Step(_unstored, changes=False)
    largest_value = Step(_largest, changes=False)
    read_as = Step(_read_as, _no_work, answers=False)
    evaluate = Step(evaluation.evaluate)
    At_alpha = Step(evaluation.At_alpha, changes=False)
    rescaling_savings = Step(rescaling.savings, _each_constraint, changes=False)
    intercept_range = Step(multipliers.intercept_range, changes=False)
    active_rows = Step(multipliers.active_rows, changes=False)
    keep_multipliers = Step(evaluation.keep_multipliers, _each_constraint, answers=False)
    reset_multipliers = Step(multipliers.reset, _each_constraint, answers=False)
    change_form = Step(multipliers.change_form, _each_constraint, answers=False)
    certified_sum = Step(multipliers.certified_sum, _no_work, changes=False)

    @cached_property
    def working_set(self) -> WorkingSet:
        return ShardedWorkingSet(self.shards)

    @property
    def active_set(self) -> ActiveSet | None:
        return None

    @property
    def in_memory(self) -> InMemory | None:
        return None
