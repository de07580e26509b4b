"""The shard steps on the working set's Hessian: Gram matrices, or products with a vector."""

import numpy as np

from hingeline.backends.cpu.shard import Shard
from hingeline.backends.cpu.working_set import shared_cap
from hingeline.backends.cpu.working_set import terms as kernels
from hingeline.matrix import Matrix
from hingeline.problem.subproblem import FREE, STALE, HessianTerms


def grams(shard: Shard, blocks: np.ndarray, afresh: np.ndarray, dtype: type) -> np.ndarray:
    form, K = shard.form, shard.form.n_outputs
    if shard.working_set.alike and len(blocks) == K > 1:
        gram = shard.listed_matrix.grams(
            *_list_terms(shard, blocks[:1], afresh, mark=True).by_output(form), 1, form.bias, dtype
        )
        in_gram, size = shard.working_set.constraints.in_gram, shard.working_set.constraints.stops[0]
        in_gram[: K * size].reshape(K, size)[1:] = in_gram[:size]
        return gram.repeat(K, axis=0)
    terms = _list_terms(shard, blocks, afresh, mark=True)
    if not form.coupled:
        return shard.listed_matrix.grams(*terms.by_output(form), K, form.bias, dtype)
    high, low = np.maximum(terms.first, terms.second), np.minimum(terms.first, terms.second)
    groups = high * (high - 1) // 2 + low
    return shard.listed_matrix.grams(terms.rows, terms.weights, groups, K * (K - 1) // 2, form.bias, dtype)


def prepare_products(shard: Shard, blocks: np.ndarray, packing: bool) -> np.ndarray:
    form = shard.form
    terms = _list_terms(shard, blocks, np.ones(form.n_blocks, bool), mark=False)
    shard.working_set.terms = terms.by_pair() if form.coupled and shard.matrix.is_dense else terms
    shard.working_set.packed = None  # free its memory first
    if packing:
        shard.working_set.packed = shard.listed_matrix.packed(shard.working_set.terms.rows)
    matrix, terms = _term_rows(shard)
    diagonal = matrix.gram_diagonals(*terms.by_output(form), form.n_outputs, form.bias)
    overflowed = packing and not np.isfinite(diagonal).all()  # a tiny weight can hide a huge row
    return prepare_products(shard, blocks, False) if overflowed else diagonal


def sampled_grams(shard: Shard, stride: int, dtype: type) -> np.ndarray:
    form, (matrix, terms) = shard.form, _term_rows(shard)
    rows, weights, outputs = (part[::stride].copy() for part in terms.by_output(form))
    return matrix.grams(rows, weights * stride, outputs, form.n_outputs, form.bias, dtype)


def multiply(shard: Shard, vector: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    out, (matrix, terms) = np.zeros(vector.shape), _term_rows(shard)
    source = shard.data._replace(X=matrix.storage), shard.form, terms
    if shard.form.coupled and shard.matrix.is_dense:
        kernels.multiply_by_pairs(*source, vector, out, np.empty((2, len(vector[0]))))
    else:
        kernels.multiply(*source, wanted, vector, out)
    return out


def _term_rows(shard: Shard) -> tuple[Matrix, HessianTerms]:
    """Where to read the terms' rows, and the terms with their row numbers there."""
    terms, packed = shard.working_set.terms, shard.working_set.packed
    if packed is None:
        return shard.listed_matrix, terms
    return packed, terms._replace(rows=np.arange(len(terms.rows), dtype=np.int32))


def _list_terms(shard: Shard, blocks: np.ndarray, afresh: np.ndarray, mark: bool) -> HessianTerms:
    form, state = shard.form, shard.working_set
    if form.shared_cap:
        source = form, shard.stiffness, state.constraints, shard.labels
        room = shared_cap.list_terms(*source, np.empty((3, 0), np.int32), np.empty(0))
        ends, weights = np.empty((3, room), np.int32), np.empty(room)
        size = shared_cap.list_terms(*source, ends, weights)
    else:
        room = int(sum(line[FREE] + line[STALE] for line in state.tallies.tolist()))
        ends, weights = np.empty((3, room), np.int32), np.empty(room)
        size = kernels.list_terms(form, state.constraints, shard.labels, blocks, afresh, mark, ends, weights)
    return HessianTerms(ends[0, :size], ends[1, :size], ends[2, :size], weights[:size])
