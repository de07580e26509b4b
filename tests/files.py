import csv
import io
import json
from pathlib import Path

import numpy as np
from scipy import sparse
from typer.testing import CliRunner

from hingeline.cli import app
from hingeline.io.options import ColumnOptions, ReadOptions
from hingeline.tables.training import scan

DATA = Path(__file__).parents[1] / "examples/data"
PENGUINS, HEART = DATA / "penguins.csv", DATA / "heart_scale"


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result


def refusal(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code != 0
    assert not result.stdout
    return result.stderr


def facts(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def predictions(*arguments):
    return list(csv.DictReader(io.StringIO(run("predict", *arguments).stdout)))


def written(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def csv_text(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def table(path, **columns):
    """A CSV file of the columns, with alternating labels in `y` unless that is given."""
    columns.setdefault("y", ["ab"[n % 2] for n in range(len(next(iter(columns.values()))))])
    return written(path, csv_text([list(columns), *zip(*columns.values(), strict=True)]))


def scanned(path, target="y", read=None, **columns):
    return scan([path], target, read or ReadOptions(), ColumnOptions(**columns), keep=True)


def dense(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X)
