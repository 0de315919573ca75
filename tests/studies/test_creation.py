import json
import pkgutil
import re
import sqlite3
import sys
from contextlib import closing

import openpyxl
import pytest

from aspectual import studies
from aspectual.agreement.power import compute_rater_count, get_assumptions, plan_comparison
from aspectual.candidates.corrections import open_corrections
from aspectual.errors import InputError
from aspectual.schema.candidate import PairKind
from aspectual.studies.database import open_study
from tests.studies.support import (
    EVENTS,
    invoke_cli,
    make_candidate,
    make_generated,
    make_ranked,
    write_candidates,
)


def run_create(tmp_path, task, count, *options, fails=False):
    source = write_candidates(
        tmp_path / "c.jsonl", [make_candidate(number, task) for number in range(count)]
    )
    arguments = ("--from", source, "--task", task, "--items", count, *options)
    return invoke_cli("study", "create", tmp_path / "pilot", *arguments, fails=fails)


@pytest.mark.parametrize(
    ("task", "count", "options", "expected"),
    [
        ("nli", 76, [], ["$18.24 for 228 answers", "(0.12 to 0.36)", "99% approval"]),
        ("explicit", 200, [], ["$16.00 for 400 answers"]),
        ("nli", 10, ["--pay=0.5", "--raters=2", "--remedy=training"], ["$20.00 for 40 answers"]),
    ],
)
def test_create_prints_plan(tmp_path, task, count, options, expected):
    output = run_create(tmp_path, task, count, *options)
    assert [text for text in expected if text not in output] == []
    modes = {path.name: path.stat().st_mode & 0o77 for path in (tmp_path / "pilot").iterdir()}
    assert modes == {"study.db": 0, "instructions.toml": 0}


def test_create_never_overwrites_study(tmp_path):
    run_create(tmp_path, "nli", 3)
    before = (tmp_path / "pilot" / "study.db").read_bytes()
    assert "exists already" in run_create(tmp_path, "nli", 2, fails=True)
    assert (tmp_path / "pilot" / "study.db").read_bytes() == before


def test_readings_condition_requires_ranking(tmp_path):
    assert "aspectual rank" in run_create(tmp_path, "nli", 3, "--remedy=readings", fails=True)
    assert not (tmp_path / "pilot").exists()


def test_filter_counts_are_stored(tmp_path, create_study):
    counts = {"files": 2, "sentences": 40, "candidates": 7, "by_anchor": {}}
    (tmp_path / "c.jsonl.manifest.json").write_text(json.dumps({"counts": counts}))
    candidates = [
        *map(make_candidate, range(4)),
        make_candidate(0, id="again"),
        make_candidate(9, flags=["x"]),
    ]
    with open_study(
        create_study(items=3, candidates=[*candidates, make_candidate(8, "explicit")])
    ) as study:
        assert list(study.filter_counts.values()) == [2, 40, 7, 6, 5, 4, 3]


def test_readings_condition_samples_only_items_with_readings(tmp_path):
    candidates = [make_ranked(number, events=EVENTS if number < 5 else []) for number in range(10)]
    options = {"task": "nli", "items": 5, "remedies": "readings"}
    with pytest.raises(InputError, match=r"of the 5 items have no readings.*paper=True"):
        studies.create(tmp_path / "a", candidates, paper=True, **options)
    plan = studies.create(tmp_path / "b", candidates, **options)
    assert all(item.candidate.events for item in plan.items)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"items": None}, "`task=` and `items=`"),
        ({"items": "4"}, "expected an integer"),
        ({"task": "NLI"}, "expected one of nli, explicit"),
        ({"pay": float("nan")}, "pay is nan"),
        ({"remedies": ["control"]}, "expected one of context"),
        ({"use": "coercion"}, "run `aspectual rank`"),
        ({"use": "coercion", "paper": True}, "omit `use=`"),
        ({"where": "anchor=end"}, "loosen `where=`"),
        ({"repeat_share": 0.5}, "none could be repeated"),
        ({"sheet": "first"}, "a sheet of a workbook"),
        ({"remedies": "context"}, "no candidate has context"),
        ({"colour": "red"}, "there is no option `colour`"),
    ],
)
def test_create_names_invalid_option(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        studies.create(
            tmp_path / "s", map(make_candidate, range(4)), **{"task": "nli", "items": 4} | options
        )
    assert not (tmp_path / "s").exists()


def test_sample_applies_filters_and_corrections(tmp_path):
    candidates = [
        make_ranked(0),
        make_ranked(1),
        make_ranked(2, "other", 0, 0),
        make_ranked(3, flags=["passive"]),
    ]
    source = write_candidates(tmp_path / "c.jsonl", candidates)
    open_corrections(source).add("item0", {"use": "event"}, "me")
    open_corrections(source).add("item2", {"use": "coercion"}, "me")

    def sample_ids(name, items, **options):
        plan = studies.create(tmp_path / name, source, task="nli", items=items, **options)
        return sorted(item.candidate.id for item in plan.items)

    assert sample_ids("a", 2) == ["item1", "item2"]
    assert sample_ids("b", 1, where="use=event") == ["item0"]
    assert sample_ids("c", 1, where="flag=passive") == ["item3"]
    assert len(sample_ids("d", 9, as_given=True)) == 4


def test_design_inherits_filter_of_exported_file(tmp_path):
    candidates = [make_ranked(0), make_ranked(1, "event", 0), make_ranked(2, "event", 0)]
    source, events = write_candidates(tmp_path / "c.jsonl", candidates), tmp_path / "events.jsonl"
    invoke_cli("export", source, "--where", "use=event", "-o", events)
    plan = studies.create(tmp_path / "s", events, task="nli", items=2)
    assert sorted(item.candidate.id for item in plan.items) == ["item1", "item2"]
    procedure = studies.analyse(tmp_path / "s").procedure
    assert "Candidates had to pass the filter use=event." in procedure


def test_filter_counts_prefer_words_to_characters(tmp_path):
    source = write_candidates(tmp_path / "c.jsonl", [make_candidate(0)])
    counts = {"characters": 50, "tally": {"total": {"words": 9}}}
    (tmp_path / "c.jsonl.manifest.json").write_text(json.dumps({"counts": counts}))
    studies.create(tmp_path / "s", source, task="nli", items=1)
    reported = studies.analyse(tmp_path / "s").counts
    assert (reported["words"], "characters" in reported) == (9, False)


def test_intervention_spreads_items_over_raters(tmp_path):
    output = run_create(tmp_path, "nli", 76, "--remedy=training")
    people, max_items = map(
        int, re.search(r"(\d+) people in each, with up to (\d+)", output).groups()
    )
    assumptions = get_assumptions("nli")
    assert people >= compute_rater_count(76, **assumptions) >= 10
    assert people * max_items >= 76 * 3
    assert f"{2 * people} places" in output
    assert f"needs {plan_comparison(0.15, **assumptions).items} items" in output


def test_open_reports_missing_corrupt_or_newer_database(tmp_path, create_study):
    assert "is not a study" in invoke_cli("study", "status", tmp_path, fails=True)
    directory = create_study()
    with closing(sqlite3.connect(directory / "study.db")) as db:
        db.execute("PRAGMA user_version = 99")
    assert "upgrade aspectual" in invoke_cli("study", "status", directory, fails=True)
    (directory / "study.db").write_text("not a database " * 100)
    assert "backup" in invoke_cli("study", "status", directory, fails=True)


def test_serve_names_missing_extra(create_study, monkeypatch):
    monkeypatch.setitem(sys.modules, "aspectual.studies.web.app", None)
    assert "'study' extra" in invoke_cli("study", "serve", create_study(), fails=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_materials_accept_windows_encodings(create_study, encoding):
    with open_study(create_study()) as study:
        path = study.directory / "instructions.toml"
        path.write_text(path.read_text().replace("The children", "Zoë"), encoding)
        expected = study.read_materials()
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n").replace(b'"entail', b'"Entail'))
        saved = study.read_materials()
    assert (saved.consent, saved.test[0].correct_answers) == (expected.consent, ["entail"])
    assert expected.test[3].pair.before == "Zoë "


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"neutral"', '"nuetral"', "test item 4: the answer 'nuetral' must be"),
        ("*finished*", "finished", r"test item 1: write one \*anchor\*"),
        ("[eating] his", "his", "test item 1: put the added words"),
        ("[[test]]", "[[tests]]", "unknown field `tests`"),
        ('title = "', "title = ", r"line \d+"),
        ("version = 2", "version = 99", "upgrade aspectual"),
    ],
)
def test_materials_error_names_cause(create_study, old, new, message):
    with open_study(create_study()) as study:
        path = study.directory / "instructions.toml"
        path.write_text(path.read_text().replace(old, new))
        with pytest.raises(InputError, match=message):
            study.read_materials()


def test_plan_warns_about_unranked_candidates(tmp_path):
    assert "are not ranked" in run_create(tmp_path, "nli", 5)


def test_create_reads_selected_sheet(tmp_path):
    workbook = openpyxl.Workbook()
    for name in ("first", "second"):
        sheet = workbook.create_sheet(name)
        sheet.append(["id", "sentence"])
        sheet.append([name, f"She finished the {name} book."])
    workbook.save(path := tmp_path / "stimuli.xlsx")
    arguments = ("study", "create", tmp_path / "s", "--from", path)
    assert "--sheet" in invoke_cli(*arguments, fails=True)
    invoke_cli(*arguments, "--sheet=second")
    with open_study(tmp_path / "s") as study:
        assert list(study.items) == ["second"]


def test_database_stores_no_url_secret(tmp_path):
    url = "https://TOKEN@corpus.example.org/a.txt?X-Amz-Signature=SIGNATURE"
    candidates = [make_candidate(0, source={"path": url})]
    studies.create(tmp_path / "s", candidates, task="nli", items=1, chosen_by=f"path={url}")
    content = (tmp_path / "s" / "study.db").read_bytes()
    assert b"https://corpus.example.org/a.txt" in content
    assert not re.search(b"TOKEN|SIGNATURE", content)


def test_public_names_are_not_shadowed_by_submodules():
    submodules = {module.name for module in pkgutil.iter_modules(studies.__path__)}
    assert submodules.isdisjoint(dir(studies))
    assert all(callable(getattr(studies, name)) for name in dir(studies))


def test_plan_counts_pairs_by_kind(tmp_path):
    candidates = [make_ranked(0), *(make_generated(number, PairKind.LIKELY) for number in (1, 2))]
    plan = studies.create(tmp_path / "s", candidates, task="nli", items=3)
    assert "attested 1, likely 2" in str(plan)
