"""Fixtures and helpers that the tests of judgments and of agreement share."""

import csv
import io
import json
import shlex

import pytest
from click.testing import CliRunner

from aspectual.cli import main


@pytest.fixture
def write_file(tmp_path):
    def write(content, name="judgments.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


def format_csv(header, rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([header, *rows])
    return text.getvalue()


def format_jsonl(records):
    return "\n".join(map(json.dumps, records))


def run_agree(*arguments, exit_code=0):
    result = CliRunner().invoke(main, ["agree", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result.stderr if exit_code else result.stdout


def get_results(*arguments):
    return json.loads(run_agree(*arguments, "--json", "--resamples=200"))


def get_suggested_results(*arguments):
    """Run a command that must fail, and return the results of each command that it suggests."""
    lines = run_agree(*arguments, exit_code=1).splitlines()
    commands = [shlex.split(line)[2:] for line in lines if line.startswith("  aspectual agree")]
    return [get_results(*command) for command in commands]
