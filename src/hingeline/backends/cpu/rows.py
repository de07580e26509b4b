"""``problem.rows.Rows`` over shards: which step serves each method, and what it costs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hingeline.backends.cpu import active_set, columns, evaluation, exact_sums, multipliers, rescaling
from hingeline.backends.cpu.shard import Shard, Shards, Step
from hingeline.backends.cpu.working_set import hessian, steps
from hingeline.problem.rows import InMemory
from hingeline.problem.subproblem import FREE, SIZE, STALE, ActiveSet, WorkingSet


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

    column_sums = Step(columns.column_sums, changes=False)
    class_weights = Step(columns.class_weights, _no_work, changes=False)
    cells_beyond = Step(columns.cells_beyond, _each_constraint, changes=False)
    moderate = Step(columns.moderate, _no_work, answers=False)
    unstored_per_column = Step(columns.unstored, changes=False)
    largest_value = Step(columns.largest, changes=False)
    read_as = Step(columns.read_as, _no_work, answers=False)
    evaluate = Step(evaluation.evaluate)
    At_alpha = Step(evaluation.At_alpha, changes=False)
    rescaling_savings = Step(rescaling.savings, _each_constraint, changes=False)
    intercept_range = Step(multipliers.intercept_range, changes=False)
    exact_sums = Step(exact_sums.exact_sums, changes=False)
    freest_constraints = Step(multipliers.freest_constraints, changes=False)
    copies = Step(columns.copies, changes=False)
    multipliers_of = Step(multipliers.of_rows, _no_work, changes=False)
    set_multipliers = Step(multipliers.assign, _no_work, answers=False)
    keep_multipliers = Step(evaluation.keep_multipliers, _each_constraint, answers=False)
    reset_multipliers = Step(multipliers.reset, _each_constraint, answers=False)
    swap_certified = Step(multipliers.swap_certified, _each_constraint, answers=False)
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
