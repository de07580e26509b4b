"""Train on more Parquet than the memory limit holds: time, and the peak memory of all processes together.

The files are generated. The disk needs room for them, and for as much again of scratch.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet

from benchmarks.measure import duration, megabytes, print_table

FEATURES = 100
FILE_ROWS = 200_000  # 80 MB of features


def overlapping_classes(rows: int, features: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Correlated float32 columns, and labels that a hyperplane gets about 90% right. Seeds share the rule."""
    shared, own = np.random.default_rng(0), np.random.default_rng([1, seed])
    mixing = np.eye(features) + shared.normal(size=(features, features)) / features**0.5
    rule = shared.normal(size=features) / features**0.5
    causes = own.standard_normal((rows, features), dtype=np.float32)
    y = causes @ rule.astype(np.float32) + 0.3 * own.standard_normal(rows) > 0.3
    return causes @ mixing.astype(np.float32), y.astype(np.int32)


def write_files(folder: Path, count: int) -> list[Path]:
    def write(number: int) -> Path:
        path = folder / f"part-{number:04}.parquet"
        if not path.exists():
            X, y = overlapping_classes(FILE_ROWS, FEATURES, number)
            columns = {f"x{j}": column for j, column in enumerate(np.asfortranarray(X).T)}
            pyarrow.parquet.write_table(pa.table({**columns, "label": y}), path, use_dictionary=False)
        return path

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(write, range(count)))


def watched(command: list[str]) -> tuple[float, int, dict]:
    """Seconds, the peak of the resident sizes of the command and its children, and what it printed."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.PIPE)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(part.memory_info().rss for part in [process, *process.children(True)]))
        time.sleep(0.1)
    seconds = time.perf_counter() - start
    if process.returncode:
        raise SystemExit("The command failed.")
    return seconds, peak, json.load(process.stdout)


def measure(paths: list[Path], limit: str, scratch: str) -> list[str]:
    options = [
        "--target",
        "label",
        "--loss",
        "hinge",
        "--memory-limit",
        limit,
        "--json",
        "-o",
        f"{scratch}/model",
    ]
    seconds, peak, result = watched([sys.executable, "-m", "hingeline", "train", *map(str, paths), *options])
    size = f"{result['rows'] * FEATURES * 4 / 1e9:g} GB"
    times = duration(seconds), duration(result["seconds"])
    return [f"{result['rows']:,}", size, *times, megabytes(peak), f"{result['gap']:.1e}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="keeps the files for another run")
    parser.add_argument("--files", type=int, nargs="+", default=[10, 100], help="of 80 MB each")
    parser.add_argument("--memory-limit", default="3GB")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        folder.mkdir(exist_ok=True)
        paths = write_files(folder, max(arguments.files))
        measure(paths[:1], arguments.memory_limit, scratch)  # compiles the kernels, if they are not cached
        names = ["rows", "features as float32", "whole command", "of it, on workers", "peak memory", "gap"]
        print_table(names, (measure(paths[:n], arguments.memory_limit, scratch) for n in arguments.files))


if __name__ == "__main__":
    main()
