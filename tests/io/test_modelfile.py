import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

import hingeline
from hingeline.io import modelfile
from tests.files import written

VERSION_1 = Path(__file__).parents[1] / "estimators" / "saved" / "v1-libsvm.model"


def round_trip(path, value):
    modelfile.write(path, {"value": value})
    document, version = modelfile.read(path)
    assert version == 2
    return document["value"]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.sampled_from(["float64", "float32", "float16", "int64", "uint8", "bool"]).flatmap(
        lambda dtype: arrays(dtype, st.integers(0, 9))
    ),
    st.sampled_from("CF"),
)
def test_a_mostly_zero_array_is_small_and_comes_back_exactly(tmp_path_factory, values, order):
    path = tmp_path_factory.mktemp("file") / "model"
    array = np.zeros((7, 3, 1000), values.dtype, order=order)
    array[6, 1, 1000 - len(values) :] = values
    found = round_trip(path, array)
    np.testing.assert_array_equal(found, array, strict=True)
    assert found.strides == array.strides
    assert path.stat().st_size < 1000


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csr_matrix, sparse.csc_array, sparse.csc_matrix])
@pytest.mark.parametrize("values", [[0.1, -1e300], [0.5, 2.0], []])
def test_a_sparse_matrix_is_never_dense(tmp_path, kind, values):
    places = ([3, 299_999][: len(values)], [199_999, 0][: len(values)])
    matrix = kind((values, places), shape=(300_000, 200_000))  # 480 GB if dense
    found = round_trip(tmp_path / "model", matrix)
    assert (type(found), found.dtype, found.shape) == (kind, np.float64, matrix.shape)
    assert found.indices.dtype == found.indptr.dtype == np.int32
    assert (found != matrix).nnz == 0


def test_a_sparse_matrix_with_an_index_outside_it_is_refused(tmp_path):
    matrix = sparse.csr_array(np.eye(3))
    matrix.indices[0] = 7
    with pytest.raises(ValueError, match="damaged"):
        round_trip(tmp_path / "model", matrix)


@pytest.mark.parametrize("version", [1, 2])
def test_no_bit_of_a_tensors_description_changes_unnoticed(tmp_path, version):
    path = tmp_path / "model"
    hingeline.load(VERSION_1).save(path)
    good = (VERSION_1 if version == 1 else path).read_bytes()
    entries = list(re.finditer(rb'"estimator[\w.]+":\{"dtype":"\w+","shape":\[[\d,]*\]', good))
    assert len(entries) >= 3
    changes = [
        good[:at] + bytes([good[at] ^ 1 << bit]) + good[at + 1 :]
        for entry in entries
        for at in range(*entry.span())
        for bit in range(8)
    ]
    changes += [good.replace(b'coef_":{"dtype":"F64', b'coef_":{"dtype":"' + new) for new in (b"I64", b"C64")]
    changes.append(good.replace(b'"shape":[1,13]', b'"shape":[13,1]'))
    for changed in changes:
        with pytest.raises(ValueError, match="damaged"):
            hingeline.load(written(path, changed))
