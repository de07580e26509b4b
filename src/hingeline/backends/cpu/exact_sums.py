"""``A' alpha`` in some columns, by compensated summation (Ogita, Rump and Oishi, 2005)."""

import numpy as np

from hingeline.backends.cpu.shard import Shard
from hingeline.jit import exact_kernel
from hingeline.matrix.entries import column, entry, span
from hingeline.problem.columns import MOST_HEAVY
from hingeline.problem.form import Examples, Form, sign
from hingeline.problem.sums import ExactSums


def exact_sums(shard: Shard, outputs: np.ndarray, factors: np.ndarray, columns: np.ndarray) -> ExactSums:
    form, rows = shard.form, shard.rows
    few = len(columns) <= min(MOST_HEAVY, shard.matrix.shape[1] // 2)
    matrix = shard.on_columns(columns) if few else shard.matrix
    sums = np.zeros((form.n_outputs, matrix.shape[1] + 1, 4))
    _sum(
        shard.data._replace(X=matrix.storage),
        form,
        rows.start,
        rows.stop,
        shard.alpha,
        outputs,
        factors,
        sums,
    )
    sums = sums if few else sums[:, np.append(columns, -1)]
    return ExactSums(sums[..., 0] + sums[..., 1], sums[..., 2], sums[..., 3])


@exact_kernel
def _sum(
    data: Examples,
    form: Form,
    start: int,
    stop: int,
    alpha: np.ndarray,
    outputs: np.ndarray,
    factors: np.ndarray,
    sums: np.ndarray,
) -> None:
    """For each output and column: the sum, its rounding error, and the two sums of the terms' sizes."""
    X = data.X
    for k in outputs:
        for i in range(start, stop):
            if alpha[k, i] == 0:
                continue
            label = data.labels[i]
            for side in range(1 + form.coupled):
                output = label if side else k
                amount = data.weights[i] * alpha[k, i] * factors[k, label] * sign(form, label, output)
                first, end = span(X, i)
                for p in range(first, end + np.uint64(1)):  # the intercept's column comes last
                    j, value, shift = np.uint64(sums.shape[1] - 1), form.bias, 0.0
                    if p < end:
                        j, value = column(X, p), entry(X, i, p)
                        shift = 0.0 if X.plain else X.shift[j] * X.factor[j]
                    line, term = sums[output, j], amount * value
                    total = line[0] + term
                    taken = total - line[0]
                    line[1] += (line[0] - (total - taken)) + (term - taken)
                    line[0] = total
                    line[2] += abs(term)
                    line[3] += abs(amount * (value + shift))
