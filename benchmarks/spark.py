"""Hingeline on two Dask workers against Spark MLlib's LinearSVC on local[2]. Needs PySpark and Java.

Both start from rows cached in memory, after a small fit to warm up. Spark's clock stops when the objective in
its optimiser's log first comes within 1e-4 of the optimum; Hingeline's, when it has proved as much.
"""

import argparse
import re
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from pyspark.ml.classification import LinearSVC
from pyspark.ml.functions import array_to_vector
from pyspark.sql import SparkSession

from benchmarks.cluster import in_memory, persisted, two_workers
from benchmarks.measure import duration, fastest, print_table, rounded
from benchmarks.objective import objective
from hingeline import LinearSVM

TOLERANCE = 1e-4
WARM_UP_ROWS = 50_000
LOGGING = """
rootLogger.level = error
rootLogger.appenderRef.file.ref = file
appender.file.type = File
appender.file.name = file
appender.file.fileName = {path}
appender.file.layout.type = PatternLayout
appender.file.layout.pattern = %d{{UNIX_MILLIS}} %m%n
logger.breeze.name = breeze.optimize
logger.breeze.level = info
"""


def session(folder: Path) -> SparkSession:
    (folder / "log4j2.properties").write_text(LOGGING.format(path=folder / "log"))
    settings = {
        "spark.driver.extraJavaOptions": f"-Dlog4j2.configurationFile={folder}/log4j2.properties",
        "spark.driver.memory": "12g",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.files.maxPartitionBytes": "64g",
    }
    return SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()


def cached_frame(spark: SparkSession, X: np.ndarray, y: np.ndarray, folder: Path) -> Any:
    """Two equal partitions, one for each core."""
    folder.mkdir()
    for number, rows in enumerate([slice(len(y) // 2), slice(len(y) // 2, None)]):
        values = pa.FixedSizeListArray.from_arrays(X[rows].ravel(), X.shape[1])
        table = pa.table({"values": values, "label": y[rows]})
        pyarrow.parquet.write_table(
            table, folder / f"{number}.parquet", use_dictionary=False, compression=None
        )
    frame = (
        spark.read.parquet(str(folder)).select(array_to_vector("values").alias("features"), "label").cache()
    )
    assert frame.count() == len(y)
    assert frame.rdd.getNumPartitions() == 2
    return frame


def peer(rows: int, iterations: int) -> LinearSVC:
    """Spark minimises mean(loss) + regParam / 2 * |w|^2: here, our objective at C = 1 over the row count."""
    return LinearSVC(regParam=1 / rows, standardization=False, tol=0.0, maxIter=iterations)


def iterations_since(start: float, rows: int, log: Path) -> list[tuple[float, float]]:
    """The seconds and the objective after each iteration."""
    found = re.findall(r"(\d+) Val and Grad Norm: (\S+) ", log.read_text())
    return [(int(ms) / 1e3 - start, rows * float(value)) for ms, value in found if int(ms) / 1e3 > start]


def spark_trail(X: np.ndarray, y: np.ndarray, goal: float, cap: float) -> list[tuple[float, float]]:
    """Spark's iterations, up to the first that reaches the goal or the last within `cap` seconds."""
    with tempfile.TemporaryDirectory() as name, session(folder := Path(name)) as spark:
        few = X[:WARM_UP_ROWS], y[:WARM_UP_ROWS]
        model = peer(WARM_UP_ROWS, 15).fit(cached_frame(spark, *few, folder / "few"))
        judged = objective(*few, model.coefficients.toArray(), model.intercept)
        assert abs(iterations_since(0, WARM_UP_ROWS, folder / "log")[-1][1] / judged - 1) < 1e-5
        frame = cached_frame(spark, X, y, folder / "all")
        with ThreadPoolExecutor(1) as pool:
            start, fit = time.time(), pool.submit(peer(len(y), 10_000).fit, frame)
            while not fit.done():
                time.sleep(0.2)
                trail = iterations_since(start, len(y), folder / "log")
                if time.time() - start > cap or any(value <= goal for _, value in trail):
                    spark.sparkContext.cancelAllJobs()
    if not trail:
        raise SystemExit(f"Spark finished no iteration: {fit.exception()}")
    return trail[: next((n + 1 for n, (_, value) in enumerate(trail) if value <= goal), None)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--features", type=int, default=50)
    parser.add_argument(
        "--cap", type=float, default=100, help="seconds for Spark; past it, the ratio is a bound"
    )
    arguments = parser.parse_args()
    X, y = in_memory(arguments.rows, arguments.features)
    best = LinearSVM(tol=1e-6).fit(X, y).objective_
    with two_workers():
        lazy = persisted(*X.shape)
        ours, model = fastest(lambda: LinearSVM(tol=TOLERANCE).fit(*lazy), budget=20, most=2)
    goal = best * (1 + TOLERANCE)
    trail = spark_trail(X, y, goal, arguments.cap)
    theirs, value = trail[-1]
    ratio = "over " * (value > goal) + rounded(theirs / ours)
    rows = [
        ("Hingeline, two workers", duration(ours), model.n_iter_, f"{model.objective_ / best - 1:.1e}", "1"),
        ("Spark, local[2]", duration(theirs), len(trail), f"{value / best - 1:.1e}", ratio),
    ]
    print_table([f"{len(y):,} x {X.shape[1]}", "time", "iterations", "above the optimum", "ratio"], rows)


if __name__ == "__main__":
    main()
