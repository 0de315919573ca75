import pytest

from aspectual.cli.tables import print_table
from aspectual.reporting.estimate import Estimate, NumberFormat
from aspectual.reporting.table import ResultTable

TABLE = ResultTable(
    "Rates",
    ("name", "count", "rate", "fraction", "empty"),
    [
        ("a\x1b", 1234, Estimate(12.34567, 10.0, 15.0), 0.5, ""),
        ("b", 5, Estimate(2.0), None, ""),
        ("c", 0, None, 0.25, ""),
    ],
    "A caption.",
    NumberFormat(".1f", ".1f"),
    {"fraction": NumberFormat(".0%")},
)


@pytest.mark.parametrize(
    ("estimate", "number_format", "expected"),
    [
        (Estimate(-0.0001, -0.1, 0.1), NumberFormat(), "0.000 [-0.100, 0.100]"),
        (Estimate(0.5, 0.25, 0.75), NumberFormat(bounds=None), "0.500"),
        (Estimate(0.5, 0.25, 0.75), NumberFormat(None, ".2f"), "[0.25, 0.75]"),
        (Estimate(0.5, 0.25, 0.75), NumberFormat(".1f", ".1f", ".2f"), "0.50 [0.25, 0.75]"),
        (Estimate(0.5, 0.3, 1.5), NumberFormat(".1f", ".1f", ".2f"), "0.5 [0.3, 1.5]"),
        (Estimate(1.0, 1.0, 1.0, "unreliable"), NumberFormat(), "1.000 (unreliable)"),
        (Estimate(None, reason="no data"), NumberFormat(), "undefined (no data)"),
        (Estimate(None, reason="no data"), NumberFormat(value=None), ""),
    ],
)
def test_estimate_format(estimate, number_format, expected):
    assert estimate.format(number_format) == expected


def test_cells_are_formatted_by_type_and_column():
    assert [row[1:] for row in TABLE.drop_blank_columns().format_rows()] == [
        ["1,234", "12.3 [10.0, 15.0]", "50%"],
        ["5", "2.0", "n/a"],
        ["0", "n/a", "25%"],
    ]


def test_csv_expands_estimates_to_three_columns():
    assert [row[1:6] for row in TABLE.iter_csv_rows()] == [
        ["count", "rate", "rate low", "rate high", "fraction"],
        [1234, 12.3457, 10.0, 15.0, 0.5],
        [5, 2.0, None, None, None],
        [0, None, None, None, 0.25],
    ]


def test_narrow_terminal_keeps_intervals_whole(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    print_table(TABLE, max_rows=2)
    output = capsys.readouterr().out
    for text in ("Rates (2 of 3 shown)", "[10.0,15.0]", "a\ufffd", "A caption."):
        assert text in output
