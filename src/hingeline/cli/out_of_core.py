"""`train` with --memory-limit or --scheduler: workers read the files, and the rows stay with them."""

import math
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from hingeline.backends.dask.hosts import Partition, shared
from hingeline.backends.dask.partitions import Block
from hingeline.backends.dask.starting import Cluster
from hingeline.cli.fitting import choices_of, estimator_of, plain_refusal
from hingeline.cli.terminal import note, working
from hingeline.estimators.certified import objective_of, settings_of
from hingeline.estimators.choosing import without_search
from hingeline.estimators.dask_blocks import as_block, partitioned_data
from hingeline.estimators.trained import Trained, counts
from hingeline.io.training_set import Encoded, TrainingSet, joined
from hingeline.matrix import as_matrix
from hingeline.training import fit as fit_data

_SHARD_BYTES = 1 << 25  # enough to make the Python around a step negligible, and little to hold in memory
_STATE_BYTES = 100  # what the solver keeps for each row and rival class


def fit(training: TrainingSet, given: dict[str, Any], cluster: Cluster) -> Trained:
    if training.is_multilabel:
        raise ValueError(
            "Multilabel data is trained in memory only: leave out --memory-limit and --scheduler. "
            "If each row has one label, pass --no-multilabel."
        )
    choices = choices_of(given)
    choices.check(len(training.labels.names))
    estimator = without_search(estimator_of(given, training), choices.any_loss)
    estimator.set_params(verbose=given["verbose"] is not False).check_parameters()
    estimator.n_features_in_, estimator.temperature_ = training.n_features, None
    if given["c"] == "auto":
        note("Without cross-validation C is 1. To choose it, train on a part of the data first.")
    with cluster.client(estimator.n_jobs) as client, plain_refusal(), working("Fitting"):
        partitions = _partitions(training, len(client.nthreads()))
        data = partitioned_data(estimator, partitions, keep_multipliers=False)
        solution = fit_data(objective_of(estimator), data, settings_of(estimator))
    estimator.adopt(solution)
    if choices.threshold is not None:
        estimator.threshold_ = choices.threshold
    return Trained(estimator, getattr(training, "encoder", None), counts(training))


def _partitions(training: TrainingSet, n_workers: int) -> list[Partition]:
    """One for each file, but a file that holds more than a worker's share is divided."""
    share = math.ceil(sum(training.rows.values()) / n_workers)
    pieces = []
    for path, size in training.rows.items():
        count = math.ceil(size / share - 0.25) or min(size, 1)
        pieces += [(path, range(size * n // count, size * (n + 1) // count)) for n in range(count)]
    once = shared(training)  # it holds the vocabulary
    return [Partition(_read, (once, path.absolute(), rows, training.rows[path])) for path, rows in pieces]


def _read(training: TrainingSet, path: Path, rows: range, size: int) -> Iterator[Block]:
    state_bytes = _STATE_BYTES * (len(training.labels.names) - 1)
    batches = _within(training.batches(path), path, rows, size, most=max(1, _SHARD_BYTES // state_bytes))
    return _stacked(batches, state_bytes)


def _within(batches: Iterator[Encoded], path: Path, rows: range, size: int, most: int) -> Iterator[Encoded]:
    """Some rows, at ``most`` so many at a time, of a file that had ``size`` rows when it was scanned."""
    done = 0
    for batch in batches:
        end = min(rows.stop - done, len(batch.y))
        for start in range(max(rows.start - done, 0), end, most):
            part = slice(start, min(start + most, end))
            yield batch if part == slice(0, len(batch.y)) else batch.part(part)
        done += len(batch.y)
        if rows.stop <= done and rows.stop < size:
            return
    if done != size:
        raise ValueError(f"{path} has changed since training began: it had {size:,} rows, and has {done:,}.")


def _stacked(batches: Iterator[Encoded], state_bytes: int) -> Iterator[Block]:
    """Batches joined until they make a shard, counting the solver's state for each row."""
    waiting: list[Encoded] = []
    size = 0
    for batch in chain(batches, [None]):
        if batch is not None:
            waiting.append(batch)
            size += as_matrix(batch.X).nbytes + state_bytes * len(batch.y)
        if waiting and (batch is None or size >= _SHARD_BYTES):
            block = joined(waiting, sum(len(part.y) for part in waiting))
            waiting, size = [], 0
            yield as_block(*block)
