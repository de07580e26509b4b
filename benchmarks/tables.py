"""Real tables with no option but --target, beside skrub's pipelines and boosting; then large tables."""

import json
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import LinearSVC
from skrub import tabular_pipeline

import hingeline
from benchmarks.datasets import command_line
from benchmarks.measure import duration, print_table, timed
from benchmarks.reading import customers, write_table

SHUFFLED = StratifiedKFold(5, shuffle=True, random_state=0)  # the tables are in their published order
PEERS = {
    "skrub, `LinearSVC`": LinearSVC(random_state=0),
    "skrub, `LogisticRegressionCV`": LogisticRegressionCV(cv=SHUFFLED, scoring="neg_log_loss", max_iter=1000),
    "boosting": HistGradientBoostingClassifier(random_state=0),
}
UNTUNED = ("-C", 1, "--loss", "hinge", "--cv", 0)


def train(path: Path, target: str, model: Path, *options: Any) -> tuple[float, dict[str, Any]]:
    """The seconds that the whole process takes, and what it prints."""
    command = [sys.executable, "-m", "hingeline", "train", path, "--target", target, "-o", model, "--json"]
    seconds, done = timed(lambda: subprocess.run(list(map(str, [*command, *options])), capture_output=True))
    if done.returncode:
        raise RuntimeError(done.stderr.decode())
    return seconds, json.loads(done.stdout)


def measured(model: Any, X: pd.DataFrame, y: pd.Series) -> tuple[float, float]:
    """AUC, or accuracy with more than two classes; and accuracy."""
    accuracy = float(np.mean(model.predict(X).astype(str) == y))
    if len(model.classes_) > 2:
        return accuracy, accuracy
    return float(roc_auc_score(y == str(model.classes_[1]), model.decision_function(X))), accuracy


def sampling_error(score: float, y: pd.Series) -> float:
    """Half the width of a 95% interval: binomial for accuracy, and Hanley and McNeil's (1982) for AUC."""
    if y.nunique() > 2:
        return 1.96 * float(np.sqrt(score * (1 - score) / len(y)))
    common, rare = y.value_counts()
    variance = score * (1 - score) + (rare - 1) * (score / (2 - score) - score**2)
    variance += (common - 1) * (2 * score**2 / (1 + score) - score**2)
    return 1.96 * float(np.sqrt(variance / (rare * common)))


def peer_scores(rows: pd.DataFrame, test: pd.DataFrame, target: str) -> list[tuple[float, float]]:
    scores = []
    for estimator in PEERS.values():
        np.random.seed(0)  # skrub's text encoder draws from it
        with warnings.catch_warnings(action="ignore"):
            pipeline = tabular_pipeline(estimator).fit(rows.drop(columns=target), rows[target])
            scores.append(measured(pipeline, test.drop(columns=target), test[target]))
    return scores


def quality_rows(folder: Path, model: Path) -> Iterator[list[str]]:
    """`folder` holds NAME-train.csv.gz and NAME-test.csv.gz, and reference.json, which names the targets."""
    everyone = []
    for name, entry in json.loads((folder / "reference.json").read_text()).items():
        target, paths = entry["target"], [folder / f"{name}-{part}.csv.gz" for part in ("train", "test")]
        rows, test = (pd.read_csv(path, dtype={target: str}) for path in paths)
        # The first run fills the compile cache.
        seconds, facts = min((train(paths[0], target, model) for _ in range(2)), key=lambda run: run[0])
        scores = [measured(hingeline.load(model), test, test[target]), *peer_scores(rows, test, target)]
        everyone.append([score for score, _ in scores])
        quoted = facts["cross_validation"]["auc" if facts["classes"] == 2 else "accuracy"]
        yield [
            name,
            "AUC" if facts["classes"] == 2 else "accuracy",
            *(f"{score:.3f}" for score, _ in scores),
            f"{scores[0][1] - max(scores[1][1], scores[2][1]):+.3f}",
            f"{quoted:.3f} ± {sampling_error(quoted, test[target]):.3f}",
            duration(seconds),
        ]
    table = np.array(everyone)
    yield ["mean", "", *(f"{mean:.3f}" for mean in table.mean(axis=0)), "", "", ""]
    lead = (table[:, 0] - table[:, 1:3].max(axis=1)).mean()
    yield ["lead over the better skrub pipeline", "", f"{lead:+.3f}", *[""] * 6]


def short_texts(rows: int) -> pd.DataFrame:
    """Three columns of a few words each, which hint at one of four classes; a category and three numbers."""
    random = np.random.default_rng(0)
    label = random.integers(4, size=rows)
    syllables = [consonant + vowel for consonant in "bcdfghklmnprstvw" for vowel in "aeiou"]
    columns: dict[str, Any] = {"label": np.array(list("ABCD"))[label]}
    for name, length in (("title", 3), ("department", 3), ("remark", 6)):
        words = np.array(["".join(random.choice(syllables, random.integers(2, 5))) for _ in range(2000)])
        ranks = (
            random.zipf(1.3, (rows, length)) + (random.random((rows, length)) < 0.15) * 500 * label[:, None]
        )
        columns[name] = [" ".join(row) for row in words[ranks % len(words)]]
    columns["region"] = np.array(syllables)[random.integers(12, size=rows)]
    columns |= {f"amount_{n}": random.lognormal(0.2 * n * label).round(2) for n in range(3)}
    return pd.DataFrame(columns)


def large_rows(folder: Path, scratch: Path) -> Iterator[list[str]]:
    short_texts(10_000).to_csv(scratch / "texts.csv", index=False)
    write_table(customers(1_000_000), scratch / "customers.csv")
    banking, model = folder / "files/banking77-test.csv", scratch / "model"
    for title, path, target in (
        ("10,000 rows of short texts, 4 classes", scratch / "texts.csv", "label"),
        ("1,000,000 rows, 18 columns", scratch / "customers.csv", "label"),
        ("banking77", folder / "files/banking77-train.csv", "category"),
    ):
        untuned, _ = train(path, target, model, *UNTUNED)
        seconds, facts = train(path, target, model)
        test = (
            f"{hingeline.load(model).score(pd.read_csv(banking), target):.1%}" if title == "banking77" else ""
        )
        yield [
            title,
            duration(seconds),
            duration(untuned),
            f"{facts['cross_validation']['accuracy']:.1%}",
            test,
        ]


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--only", choices=["quality", "large"])
    options = parser.parse_args()
    if options.folder is None:
        parser.error("Name the data folder, which holds tables/ and files/.")
    with tempfile.TemporaryDirectory() as scratch:
        if options.only != "large":
            names = ["table", "test score", "Hingeline", *PEERS, "accuracy less skrub's best"]
            names += ["`train` quotes, ± the test's error", "whole process"]
            print_table(names, quality_rows(options.folder / "tables", Path(scratch) / "model"))
        if options.only != "quality":
            names = ["table", "whole process", "one untuned fit", "quoted accuracy", "test accuracy"]
            print_table(names, large_rows(options.folder, Path(scratch)))


if __name__ == "__main__":
    main()
