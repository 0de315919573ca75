import csv
import io
import json
from zipfile import ZipFile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aspectual.errors import InputError
from aspectual.io import json_splitting, streams
from aspectual.io.tables import ROW_NUMBER, build_table, read_records, read_table

CELL = st.text("ab é,;\t|\"'\n", max_size=12).map(lambda text: f"x{text}x")
VALUE = st.recursive(
    st.none() | st.integers() | st.text(max_size=20),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=6,
)


def write_table_file(directory, text, name="table"):
    (directory / name).write_bytes(text.encode())
    return directory / name


@given(
    rows=st.lists(st.tuples(CELL, CELL), min_size=1, max_size=8),
    separator=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_csv_round_trips(tmp_path_factory, rows, separator, quoting):
    rows = [(str(number), *row) for number, row in enumerate(rows)]
    csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting).writerows(
        [("id", "one", "two"), *rows]
    )
    records = read_records(write_table_file(tmp_path_factory.mktemp("csv"), text.getvalue()))
    assert [(row, tuple(fields.values())) for row, fields in records] == list(enumerate(rows, 2))


@given(
    records=st.lists(st.fixed_dictionaries({"a": VALUE}), max_size=8),
    indent=st.sampled_from([None, 1]),
    size=st.integers(40, 200),
)
def test_json_array_is_independent_of_chunk_size(tmp_path_factory, records, indent, size):
    text = json.dumps(records, indent=indent, ensure_ascii=False)
    path = write_table_file(tmp_path_factory.mktemp("json"), text, "a.json")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "CHUNK_BYTES", size)
        assert list(read_records(path)) == list(enumerate(records, 1))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('a,b\n1,"x\n2,y\n', ":2: .*quotation mark"),
        ("a,b\n1,x\n2,y,z\n3,x\n", ":3: expected 2 cells"),
        ("a,b,c\n1,x,y\n2,y\n3,x,y\n", ":3: expected 3 cells in this row, but found 2"),
        ("a,a\n1,2\n", ":1: .*'a' twice"),
        ('{"a": 1}\n{"a":\n', ":2: .*not valid JSON"),
        ('[{"a": 1}, {"a": 2}', ":2: .*not valid from record 2"),
        ('[{"a": 1}, {"a": oops}, {"a": 3}]', ":2: .*from record 2 on.*not valid JSON"),
        ('{"a": "x"}\n{"a": "\\ud800"}\n', ":2: .*cannot be decoded"),
        ("PK\x03\x04broken", "workbook is damaged"),
        ("a\0\0\0b\0\0\0\0\0\0\0" * 9, "not text"),
    ],
    ids=range(10),
)
def test_malformed_table_raises(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_table(write_table_file(tmp_path, text))


def test_read_table_returns_trimmed_strings(tmp_path):
    records = [{"n": 1.0, "a": {"b": " x "}}, {"n": None, "tags": ["p", "q"]}]
    expected = {
        "n": ["1", None],
        "a.b": ["x", None],
        "tags": [None, '["p", "q"]'],
        ROW_NUMBER: [1, 2],
    }
    assert build_table(records).to_pydict() == expected
    assert read_table(write_table_file(tmp_path, json.dumps(records))).to_pydict() == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sentence\nI came; I saw.\nHe left.\n", {"sentence": ["I came; I saw.", "He left."]}),
        ("sentence\nHe left.\nI came; I saw\n", {"sentence": ["He left.", "I came; I saw"]}),
        ("sentence\nOh, I see.\nWell, go.\n", {"sentence": ["Oh, I see.", "Well, go."]}),
        ("My study\n\na;b\n1,5;x\n;\n2,5;y\n", {"a": ["1,5", "2,5"], "b": ["x", "y"]}),
        (
            "Saved,May,\n,,\na,b,c\n1,2,3\n4,5,6\n",
            {"a": ["1", "4"], "b": ["2", "5"], "c": ["3", "6"]},
        ),
        ("a,b,,\n1,2\n3,4,,\n", {"a": ["1", "3"], "b": ["2", "4"]}),
        ("a,b,,\n1,2,x,y\n3,4,z,w\n", {"a": ["1", "3"], "b": ["2", "4"]}),
        ("Who,What,\na,b,c\n1,2,3\n4,5,6\n", {"a": ["1", "4"], "b": ["2", "5"], "c": ["3", "6"]}),
        ("a,b,Approve\n1,2\n3,4\n", {"a": ["1", "3"], "b": ["2", "4"], "Approve": [None, None]}),
        ("a,b\n1,2\n\ufeffa,b\n3,4\n", {"a": ["1", "3"], "b": ["2", "4"]}),
        ('a, b\n1, "x, y"\n', {"a": ["1"], "b": ["x, y"]}),
        ('a,b\r1,"x\ny"\r2,z\r', {"a": ["1", "2"], "b": ["x\ny", "z"]}),
        ("a,b\n", {"a": [], "b": []}),
        ('{"7": {"a": 1}, "9": {"a": 2}}', {"id": ["7", "9"], "a": ["1", "2"]}),
        ('{"x": {"id": 1}, "y": {"id": 2}}', {"key": ["x", "y"], "id": ["1", "2"]}),
        ('{"rows": {"r1": {"a": 1}, "r2": {"a": 2}}}', {"id": ["r1", "r2"], "a": ["1", "2"]}),
        ('{"a": {"0": 1, "1": 2}, "b": {"0": 3, "1": 4}}', {"a": ["1", "2"], "b": ["3", "4"]}),
        ('{"a": "x", "b": {"c": "y"}}', {"a": ["x"], "b.c": ["y"]}),
        (
            '[{"a": NaN, "b": "],\\\\"}, {"a": 1, "b": "\\"{"}]',
            {"a": [None, "1"], "b": ["],\\", '"{']},
        ),
    ],
)
def test_read_table_accepts_ordinary_layouts(tmp_path, text, expected):
    columns = read_table(write_table_file(tmp_path, text)).drop_columns(ROW_NUMBER).to_pydict()
    assert {name: columns[name] for name in columns if not name.startswith("Unnamed")} == expected


@pytest.mark.parametrize("template", ["{}\n{}\n", "[{},\n{}]"], ids=["lines", "array"])
def test_deeply_nested_json_is_rejected(tmp_path, template):
    nested = '{"a":' * 600 + "1" + "}" * 600
    with pytest.raises(InputError, match=r":2: .*nested more than 100 levels"):
        read_table(write_table_file(tmp_path, template.format('{"a": 1}', nested)))


@pytest.mark.parametrize(
    ("limit", "message"),
    [("MAX_VALUE_BYTES", "exceeds the limit"), ("MAX_ELEMENT_COUNT", "values")],
)
def test_oversized_json_item_is_rejected(tmp_path, monkeypatch, limit, message):
    monkeypatch.setattr(streams, "CHUNK_BYTES", 100)
    monkeypatch.setattr(json_splitting, limit, 500)
    path = write_table_file(tmp_path, json.dumps([{"a": 1}, {"a": [0] * 1000}]))
    with pytest.raises(InputError, match=f":2: .*{message}"):
        read_table(path)


def test_workbook_fills_vertically_merged_cells(tmp_path):
    book = openpyxl.Workbook()
    for row in [[], [None, "set", "label"], [None, 1, "x"], [None, None, True], [None, 2, "#N/A"]]:
        book.active.append(row)
    book.active.merge_cells("B3:B4")
    book.save(path := tmp_path / "a.xlsx")
    assert read_table(path).select(["set", "label", ROW_NUMBER]).to_pydict() == {
        "set": ["1", "1", "2"],
        "label": ["x", "True", "#N/A"],
        ROW_NUMBER: [3, 4, 5],
    }


@pytest.mark.parametrize("reference", ["XFD1000", "A2000000000"])
def test_sparse_workbook_is_rejected(tmp_path, reference):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["B2"] = "a", 1
    book.save(saved := io.BytesIO())
    with ZipFile(saved) as source, ZipFile(path := tmp_path / "a.xlsx", "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(b'"B2"', f'"{reference}"'.encode()))
    with pytest.raises(InputError, match="2 values spread over"):
        read_table(path)
