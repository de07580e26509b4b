"""Headers, typed files, and predictions."""

import json
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from typer.testing import CliRunner

from hingeline.cli import app
from hingeline.io.files import find
from hingeline.io.labels import Coded
from hingeline.io.options import ReadOptions
from hingeline.io.predictions import write_predictions
from hingeline.io.readers import file_batches, frame_batch
from tests.files import predictions, refusal, run, scanned, table, written


def cells(path, expected=(), **options):
    (batch,) = file_batches(path, ReadOptions(**options), expected)
    return {name: column.to_pylist() for name, column in batch.columns.items()}


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("content", "target"),
    [
        ("1,7.5,0\n2,6.5,1\n3,5.5,0\n1,7.1,1\n", "3"),
        ("5.1,3.5,a\n4.9,3.0,a\n6.3,2.9,b\n6.1,2.8,b\n", "a"),
        ("5.1,3.5,a\n4.9,3.0,a\n6.3,2.9,b\n6.1,2.8,b\n", "3"),
        ("5,1,1,2\n3,?,1,2\n8,9,7,4\n9,8,8,4\n", "4"),
        ("2,2,1\n1,2,3\n2,1,1\n", "3"),
        ("1,7.5,0\n3,Unknown,0\n2,6.5,1\n1,7.1,1\n", "3"),
        ("p,x,s\ne,x,y\ne,b,s\np,x,y\n", "p"),
    ],
)
def test_a_row_of_data_is_never_the_header(tmp_path, content, target):
    with pytest.raises(ValueError, match="--header-line 0"):
        scanned(written(tmp_path / "a.data", content), target)


@pytest.mark.parametrize("names", ["0,1,2", "2019,2020,kind", "400.5,x,7", "a,b,kind", "2019,2020,2021"])
def test_a_header_may_hold_numbers(tmp_path, names):
    path = written(tmp_path / "a.csv", f"{names}\n1.5,2,p\n2.5,3,q\n3.5,3,p\n")
    assert list(cells(path, names.split(",")[-1:])) == names.split(",")


def test_a_model_remembers_that_there_is_no_header(tmp_path):
    model, data = tmp_path / "model", written(tmp_path / "a.csv", "1,0.5,7\n2,9.5,7\n" * 5)
    run("train", data, "--header-line", 0, "--target", 1, "--cv", 0, "-o", model)
    for content in "2,0.4,7\n2,9,7\n1,9,7\n", "0.4,7\n9,7\n9,7\n":
        assert [row["prediction"] for row in predictions(model, written(data, content))] == ["1", "2", "2"]
    assert "the 2 without labels" in refusal("predict", model, written(data, "1,2,3,4\n"))


def test_an_empty_cell_is_a_row_and_empty_lines_are_counted(tmp_path):
    path = written(tmp_path / "a.csv", 'text\ngood\n""\n\nbad\n\n\n')
    with pytest.warns(UserWarning, match="line 4 is empty. Skipped 1 empty row"):
        assert cells(path) == {"text": ["good", None, "bad"]}


def test_a_late_accent_in_utf_16_without_a_mark(tmp_path):
    path = written(tmp_path / "a.csv", ("x,y\n" + "1,a\n" * 20_000 + "2,é\n").encode("utf-16-le"))
    assert cells(path)["y"][-2:] == ["a", "é"]


def test_other_programs_files_are_read_or_named(tmp_path):
    path = written(tmp_path / "a.tsv", '"x"\t"y"\n"1"\t0.5\t"a"\n"2"\t0.7\t"a"\n"3"\t2.5\t"b"\n')
    assert scanned(path).encoder.feature_names() == ["x"]
    with pytest.raises(ValueError, match="row names"):
        scanned(written(path, path.read_text().replace('"2"', '"Fiat"')))
    with pytest.raises(ValueError, match="ARFF"):
        scanned(written(tmp_path / "a.arff", "% a note\n@RELATION a\n@data\n1,2\n"))
    for name in "good", "bad":
        (tmp_path / "texts" / name).mkdir(parents=True)
        written(tmp_path / "texts" / name / "1.txt", f"{name} soup, and bread\n")
    with pytest.raises(ValueError, match="a folder of texts for each class"):
        find([tmp_path / "texts"])


@pytest.mark.parametrize("suffix", ["parquet", "jsonl", "json", "xlsx"])
def test_typed_numbers_are_never_parsed_as_text(tmp_path, suffix):
    columns = {"typed": [1.234, 5.678], "text": ["1,5", "2,5"], "y": ["a", "b"]}
    frame, path = pd.DataFrame(columns), tmp_path / f"a.{suffix}"
    if suffix == "parquet":
        frame.assign(typed=[Decimal("1.234"), Decimal("5.678")]).to_parquet(path)
    elif suffix == "xlsx":
        frame.to_excel(path, index=False)
    else:
        frame.to_json(path, orient="records", lines=suffix == "jsonl", indent=2 * (suffix == "json"))
    assert [column.mean for column in scanned(path).encoder.columns] == pytest.approx([3.456, 2])


def test_parquets_rarer_types(tmp_path):
    path, far = tmp_path / "a.parquet", datetime(9999, 12, 31)
    months = pa.array(pd.period_range("2024-02", periods=1, freq="M").array)
    columns = {"v": [[Decimal("0.5"), Decimal("1.25")]], "until": [far], "month": months}
    pyarrow.parquet.write_table(pa.table(columns), path, use_deprecated_int96_timestamps=True)
    assert cells(path) == {"v": [[0.5, 1.25]], "until": [far], "month": [datetime(2024, 2, 1)]}
    vector = {"type": 0, "size": 6, "indices": [1, 4], "values": [0.5, 2.0]}
    pyarrow.parquet.write_table(pa.table({"features": [vector]}), path)
    with pytest.raises(ValueError, match="sparse vectors"):
        cells(path)


def test_json_keeps_labels_and_survives_pythons_habits(tmp_path):
    lines = r'{"x": NaN, "t": "\ud83d \ud83d\ude00 \\ud83d", "y": 1.0}' + '\n{"x": 2, "t": "b", "y": 0.0}\n'
    path = written(tmp_path / "a.jsonl", lines)
    assert cells(path) == {"x": [None, 2], "t": ["? 😀 \\ud83d", "b"], "y": [1, 0]}
    assert scanned(path).labels.names == ["0.0", "1.0"]
    with pytest.raises(ValueError, match="record 2"):
        cells(written(path, '[{"x": 1}, 7]'))


def test_a_workbook(tmp_path):
    names, moment = [None, "day", 2024, "y"], datetime(2024, 1, 2, 15, 30)
    rows = [["Sales"], [], names, [None, date(2024, 1, 1), 0.5, 1], names, [None, moment, None, 2], []]
    path = workbook(tmp_path / "a.xlsx", notes=[["Read me"]], data=rows)
    expected = {
        "unnamed 1": [None] * 2,
        "day": [datetime(2024, 1, 1), moment],
        "2024": [0.5, None],
        "y": [1, 2],
    }
    assert cells(path, ["y"]) == cells(path.rename(tmp_path / "b"), sheet="Data") == expected
    with pytest.raises(ValueError, match=r"'one', 'two'.*--sheet"):
        cells(workbook(path, one=rows, two=rows), ["y"])
    with pytest.raises(ValueError, match=r"row 4: 'Total'"):
        scanned(workbook(path, data=[["y", "x"], ["a", 1], ["b", 2], ["Total", 3]]))


def test_dicts_are_tables():
    rows = [{"a": 1.5, "v": [1, 2]}, {"a": None, "v": [3, 4], "b": "x"}]
    assert frame_batch(rows)["b"].to_pylist() == [None, "x"]
    for one in rows[0], rows[:1], {"a": [1.5], "v": np.array([[1, 2]])}:
        assert {name: cells.to_pylist() for name, cells in frame_batch(one).columns.items()} == {
            "a": [1.5],
            "v": [[1, 2]],
        }


def test_standard_input(tmp_path):
    model = tmp_path / "model"
    run("train", table(tmp_path / "a.csv", x=[0.5, 9.5] * 5), "--target", "y", "--cv", 0, "-o", model)
    for text in "x\n9\n1\n", '{"x": 9}\n{"x": 1}\n', '[\n {"x": 9},\n {"x": 1}\n]':
        assert (
            CliRunner().invoke(app, ["predict", str(model), "-"], input=text).stdout == "prediction\nb\na\n"
        )


def test_predictions_are_safe_in_csv_and_exact_elsewhere(tmp_path):
    columns = {"prediction": Coded(["+ve", "a,b"], np.array([0, 1, 0])), "score": np.array([0.1, 1 / 3, -2])}
    columns["id"] = Coded(["-Nx3", "-7"], np.array([0, -1, 1]))
    batches = [
        {"prediction": Coded([], np.empty(0, int)), "score": np.empty(0), "id": Coded([], np.empty(0, int))},
        columns,
    ]
    assert write_predictions(tmp_path / "a.csv", batches) == 3
    assert (tmp_path / "a.csv").read_text().splitlines() == [
        "prediction,score,id",
        "'+ve,0.1,'-Nx3",
        '"a,b",0.3333333333333333,',
        "'+ve,-2.0,-7",
    ]
    rows = [("+ve", 0.1, "-Nx3"), ("a,b", 1 / 3, None), ("+ve", -2, "-7")]
    for name, read in {
        "a.parquet": lambda path: pyarrow.parquet.read_table(path).to_pylist(),
        "a.jsonl": lambda path: list(map(json.loads, path.read_text().splitlines())),
        "a.json": lambda path: json.loads(path.read_text()),
    }.items():
        assert write_predictions(tmp_path / name, batches) == 0
        assert read(tmp_path / name) == [dict(zip(columns, row, strict=True)) for row in rows]
