"""fastText's lines, `__label__a __label__b some text`, as a table with the columns `label` and `text`."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from hingeline.io.batch import Batch
from hingeline.io.files import opened

LABEL, TEXT = "label", "text"
BATCH_BYTES = 1 << 23

_LABEL = re.compile(r"(?<!\S)__label__(\S+)")


def batches(path: Path, encoding: str) -> Iterator[Batch]:
    with opened(path, encoding) as stream:
        done, lines = 0, stream.readlines(BATCH_BYTES)
        while True:
            parts = [_LABEL.split(line) for line in lines]  # texts and labels by turns
            labels = pa.array([part[1::2] for part in parts], pa.list_(pa.string()))
            texts = pa.array(["".join(part[::2]) for part in parts], pa.string())
            places, done = np.arange(len(lines)) + done + 1, done + len(lines)
            yield Batch.of(pa.table({LABEL: labels, TEXT: texts}), path, places, unit="line")
            if not (lines := stream.readlines(BATCH_BYTES)):
                return
