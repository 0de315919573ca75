"""The manual's examples, run as they are written."""

import json
import os
import re
import shlex
import subprocess
import sys
from urllib.request import urlopen

import click
import pytest

from aspectual.cli import main
from aspectual_server.cli import serve
from tests.studies.crowd import simulate_raters
from tests.support import COMMAND, EXAMPLE, ROOT, find_tool, generate_sentences, run_cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
for_every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def find_blocks(page, language):
    """Return each fenced block, with the output that a `text` block straight after it shows."""
    pattern = rf"^```{language}\n(.*?)^```\n(?:\n```text\n(.*?)^```)?"
    return re.findall(pattern, page.read_text(), re.S | re.M)


def find_commands(page, program):
    script = "".join(block for block, _ in find_blocks(page, "sh"))
    lines = re.sub(r"\\?\n +", " ", script).splitlines()  # an indented line goes on from the last
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith(program)]


@pytest.fixture
def workspace(tmp_path):
    """A directory with the files that the examples name."""
    (tmp_path / "books").mkdir()
    (tmp_path / "books" / "a.txt").write_text("\n".join(generate_sentences(150, "manual")))
    rows = [f"{item},{rater},c{item * rater % 3},start" for item in range(9) for rater in (1, 2)]
    (tmp_path / "judgments.csv").write_text("\n".join(["item,rater,label,anchor", *rows]))
    return tmp_path


def fetch_first_page(arguments, directory):
    """Start a command that serves a page, and fetch the link that it prints."""
    command = [*COMMAND, *arguments]
    with subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE, text=True) as process:
        try:
            link = next(line for line in process.stdout if "http://" in line)
            with urlopen(link.strip()) as page:
                return page.read().decode()
        finally:
            process.terminate()


def test_tutorial_with_simulated_raters(server, workspace):
    environment = {**os.environ, "ASPECTUAL_SERVER": server.address}
    for arguments in find_commands(ROOT / "docs" / "tutorial.md", "aspectual"):
        if arguments[:2] == ["study", "serve"]:
            simulate_raters(workspace / arguments[2], 24)
        elif arguments[0] == "browse":
            assert "finished" in fetch_first_page(arguments, workspace)
        else:
            result = run_cli(*arguments, cwd=workspace, env=environment)
            assert result.returncode == 0, result.stderr
    assert "NLI accuracy against the majority" in result.stdout
    assert "Fleiss" in (workspace / "paper.html").read_text()
    assert "per million" in (workspace / "counts.html").read_text().lower()
    assert "training" in (workspace / "better.html").read_text()
    assert (workspace / "dataset" / "dataset.jsonl").read_text()
    assert (workspace / "dataset" / "dataset-training.jsonl").read_text()


@pytest.mark.parametrize(
    ("code", "shown"),
    [pytest.param(*block, id=page.name) for page in PAGES for block in find_blocks(page, "python")],
)
def test_python_examples(server, workspace, code, shown):
    code = code.replace("localhost:50051", server.address)
    result = subprocess.run(
        [sys.executable, "-c", code], cwd=workspace, capture_output=True, text=True
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout == shown or not shown


def test_grpcurl_examples(server):
    answers = [
        subprocess.check_output(
            [
                find_tool("grpcurl"),
                *(argument.replace("localhost:50051", server.address) for argument in call),
            ]
        )
        for call in find_commands(ROOT / "docs" / "grpc.md", "grpcurl")
    ]
    extracted, info, health, ranked = map(json.loads, answers)
    assert (
        extracted["results"][0]["sentences"][0]["candidates"][0]["premise"] == "I started a book."
    )
    assert (info["model"], health["status"]) == ("en_core_web_trf", "SERVING")
    assert "drinking" in [event["verb"] for event in ranked["scores"][0]["events"]]


def test_readme_shows_real_output(server, tmp_path):
    found, ranked = tmp_path / "found.jsonl", tmp_path / "ranked.jsonl"
    run_cli("extract", EXAMPLE.relative_to(ROOT), "-o", found, "--server", server.address, cwd=ROOT)
    run_cli("rank", found, "-o", ranked, "--server", server.address)
    ((shown, _),) = find_blocks(ROOT / "README.md", "json")
    assert_abridges(json.loads(shown), json.loads(ranked.read_text().splitlines()[0]))


def assert_abridges(shown, real):
    """Allow fields to be left out, lists to be cut short, and processors to round differently."""
    if isinstance(shown, dict):
        for name, value in shown.items():
            assert_abridges(value, real[name])
    elif isinstance(shown, list):
        for value, real_value in zip(shown, real[: len(shown)], strict=True):
            assert_abridges(value, real_value)
    else:
        assert shown == pytest.approx(real, abs=0.05)


@for_every_page
def test_commands_name_real_options(page):
    for arguments in find_commands(page, "aspectual"):
        command = main
        while isinstance(command, click.Group):
            name = arguments.pop(0)
            command = (
                serve if (command, name) == (main, "serve") else command.get_command(None, name)
            )
        options = {option for parameter in command.params for option in parameter.opts}
        assert {argument for argument in arguments if re.match(r"--?[a-z]", argument)} <= options


@for_every_page
def test_links_lead_somewhere(page):
    for path, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert heading in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
