"""The constants of minibatch training."""

from typing import NamedTuple


class MinibatchTuning(NamedTuple):
    score_scale: float = 2.0  # margins: the scores' standard deviation that steps are sized for
    overshoot: float = 4.0  # the longest step, in Polyak steps, which cancel their loss to first order
    intercept_columns: float = 100.0  # the intercept moves as if there were no more columns than this
    proximal_entries: float = 8.0  # per column between proximal steps, so that those cost less than the rest
    average_power: float = 3.0  # the average weighs the iterate at time t by t ** (average_power - 1)
    centred_share: float = 1 / 8  # of the mean square; centring a smaller mean only makes its column dense
    surprise: float = 16.0  # times the mean square: a rare column's entry above this rescales its weights
    known_rows: float = 32.0  # after this many entries, one outlier cannot wipe out a column's weights
    running_rows: float = 64.0  # what batch norm's running statistics count for in a batch of one class
    narrow_rows: int = 64  # X is narrow if a batch, or this many rows if fewer, has an entry per column
    chunk_entries: int = 1 << 18  # per kernel call: Ctrl-C waits for it, and dropout copies it
