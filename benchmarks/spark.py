"""Hingeline on two Dask workers against Spark MLlib's LinearSVC on local[2]. Needs PySpark and Java.

Both start from rows cached in memory, and are timed to within 1e-4 of the optimum.
"""

import argparse
import tempfile
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from pyspark.ml.classification import LinearSVC
from pyspark.ml.functions import array_to_vector
from pyspark.sql import SparkSession

from benchmarks.cluster import in_memory, persisted, two_workers
from benchmarks.measure import duration, fastest, print_table, rounded, timed
from benchmarks.objective import objective
from hingeline import LinearSVM

TOLERANCE = 1e-4


def cached_frame(spark: SparkSession, X: np.ndarray, y: np.ndarray, folder: str) -> Any:
    """Two equal partitions, one for each core."""
    for number, rows in enumerate([slice(len(y) // 2), slice(len(y) // 2, None)]):
        values = pa.FixedSizeListArray.from_arrays(X[rows].ravel(), X.shape[1])
        table = pa.table({"values": values, "label": y[rows]})
        pyarrow.parquet.write_table(
            table, f"{folder}/{number}.parquet", use_dictionary=False, compression=None
        )
    frame = spark.read.parquet(folder).select(array_to_vector("values").alias("features"), "label").cache()
    assert frame.count() == len(y)
    assert frame.rdd.getNumPartitions() == 2
    return frame


def spark_fit(X: np.ndarray, y: np.ndarray, goal: float, most: int) -> tuple[float, Any]:
    """A first fit warms the JVM and shows how many iterations reach the goal. The second makes just those."""
    settings = {
        "spark.driver.memory": "12g",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.files.maxPartitionBytes": "64g",
    }
    with (
        SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as spark,
        tempfile.TemporaryDirectory() as folder,
    ):
        spark.sparkContext.setLogLevel("ERROR")
        frame = cached_frame(spark, X, y, folder)
        # Spark minimises mean(loss) + regParam / 2 * |w|^2, our objective at C = 1 over the row count.
        peer = LinearSVC(regParam=1 / len(y), standardization=False, tol=0.0, maxIter=most)
        seconds, model = timed(lambda: peer.fit(frame))
        if len(reached := np.flatnonzero(np.array(model.summary().objectiveHistory) * len(y) <= goal)):
            seconds, model = timed(lambda: peer.setMaxIter(int(reached[0])).fit(frame))
        value = objective(X, y, model.coefficients.toArray()[None], np.array([model.intercept]))
        return seconds, (value, model.summary().totalIterations)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--features", type=int, default=50)
    parser.add_argument(
        "--max-iter", type=int, default=100, help="Spark's; if it falls short, the ratio is a bound"
    )
    arguments = parser.parse_args()
    X, y = in_memory(arguments.rows, arguments.features)
    best = LinearSVM(tol=1e-7).fit(X, y).objective_
    with two_workers():
        lazy = persisted(*X.shape)
        ours, model = fastest(lambda: LinearSVM(tol=TOLERANCE).fit(*lazy), budget=20, most=2)
    theirs, (value, iterations) = spark_fit(X, y, best * (1 + TOLERANCE), arguments.max_iter)
    rows = [
        ("Hingeline, two workers", duration(ours), model.n_iter_, f"{model.objective_ / best - 1:.1e}", "1"),
        ("Spark, local[2]", duration(theirs), iterations, f"{value / best - 1:.1e}", rounded(theirs / ours)),
    ]
    print_table([f"{len(y):,} x {X.shape[1]}", "time", "iterations", "above the optimum", "ratio"], rows)


if __name__ == "__main__":
    main()
