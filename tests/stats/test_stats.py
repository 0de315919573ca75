import csv
import json
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from aspectual.candidates.corrections import open_corrections
from aspectual.cli import main
from aspectual.errors import InvalidParameterError
from aspectual.stats.api import StatsOptions, compute_stats
from tests.browse.support import (
    CANDIDATES,
    check_sample,
    isolate_user_state,  # noqa: F401
    make_candidate,
    write_file,
)

WORD_COUNTS = {
    "total": {"words": 4000, "forms": {"finished": 8, "began": 5, "begin": 1}},
    "by_field": {
        "path": {
            "a.txt": {"words": 2500},
            "b.txt": {"words": 1000},
            "old/c.txt": {"words": 500},
        },
        "genre": {
            "novel, short": {"words": 2000, "forms": {"finished": 6}},
            "news": {"words": 1000},
            "": {"words": 500},
            "law": {"words": 500},
        },
    },
    "lemmas": {"finished": "finish", "began": "begin", "begin": "begin"},
}
METADATA = "Path;Period;Author\na.txt;early;Ann\nb;late;Bo\nc.txt;early;Bo\n"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_file("c.jsonl", word_counts=WORD_COUNTS, verbs=["begin", "finish", "start"])


def run_command(command, exit_code=0):
    result = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def read_table(name, arguments="c.jsonl"):
    text = run_command(f"stats --csv {name} {arguments}").stdout
    return list(csv.DictReader(text.splitlines(), quoting=csv.QUOTE_NONNUMERIC))


def get_column(rows, name, *keys):
    return {" ".join(row[key] for key in keys or ["anchor"]): row[name] for row in rows}


def get_true_labels(sentence):
    is_coercion = int(sentence.split()[0]) % 5 == 0
    return {"use": "coercion" if is_coercion else "event", "class": "text"}


def write_biased_file(is_ranked=True):
    """Write a file of which a fifth is coercion, and the model says three fifths."""
    candidates = []
    for number in range(400):
        labels = ["coercion" if number % 5 < 3 else "event", "time"] if is_ranked else []
        source = {"path": "a.txt" if number < 200 else "b.txt"}
        marked = f"{number} [began] a {{book}}"
        candidates.append(make_candidate(marked, *labels, source=source, document=number // 4))
    write_file("c.jsonl", candidates, WORD_COUNTS)


def test_rates_shares_and_raw_counts():
    rates, shares = read_table("rates"), read_table("shares")
    assert get_column(rates, "coercion") == {"begin": 0, "finish": 750, "start": 0, "(all)": 750}
    assert get_column(rates, "occurrences") == {"begin": 6, "finish": 8, "start": 0, "(all)": 14}
    assert [rates[-1][name] for name in ("n", "n objects", "n coercion")] == [7, 5, 3]
    begin = [shares[0][name] for name in ("verbal complement", "coercion", "event object")]
    assert begin == pytest.approx([66.6667, 0, 33.3333])
    assert {row["labels"] for row in rates + shares} == {"model-labelled"}
    total = read_table("coercion")[-1]
    assert (total["n objects"], total["n coercion"], total["percent"]) == (5, 3, 60)
    classes = get_column(read_table("classes"), "percent", "anchor", "class")
    assert (classes["finish text"], classes["begin event"]) == (33.3333, 100)


def test_model_labelled_figures_have_no_interval():
    total = read_table("rates")[-1]
    assert total["constructions low"] < total["constructions"] < total["constructions high"]
    assert total["coercion low"] == total["coercion high"] == ""
    assert read_table("rates", "c.jsonl --where use=coercion")[-1]["constructions low"] == ""


def test_python_function_matches_command():
    stats = compute_stats(Path("c.jsonl"), StatsOptions(by="task"), where="anchor=begin")
    assert stats.tables["anchors"].rows == [
        ("explicit", "begin", 0, 1, 1),
        ("nli", "begin", 2, 0, 2),
    ]
    with pytest.raises(InvalidParameterError, match="top is 0"):
        compute_stats("c.jsonl", top=0)
    assert "--top is 0" in run_command("stats c.jsonl --top 0", 1).stderr


def test_rate_uses_words_of_filter_and_group():
    rates = get_column(read_table("rates", "c.jsonl --by genre"), "coercion", "anchor", "genre")
    assert (rates["finish novel, short"], rates["finish "], rates["finish law"]) == (1000, 2000, 0)
    run_command("export c.jsonl --where genre~^n -o n.parquet")
    for arguments in ("c.jsonl --where genre~^n", "n.parquet"):
        finish = read_table("rates", arguments)[1]
        assert (finish["words"], finish["occurrences"], finish["coercion"]) == (3000, 6, 666.6667)
    assert "one field at a time" in run_command("stats n.parquet --by path").stderr
    assert "does not count words by year" in run_command("stats c.jsonl --by year").stderr


def test_filtered_export_is_not_reported_as_corpus():
    run_command("export c.jsonl --where use=coercion -o e.jsonl")
    tables = compute_stats("e.jsonl").tables
    for table in tables.values():
        assert "e.jsonl holds only the candidates with use=coercion." in table.caption
    assert "percent" not in tables["coercion"].columns
    assert "event object" not in tables["shares"].columns


def test_metadata_fields_get_rates():
    Path("m.csv").write_text(METADATA)
    rows = read_table("rates", "c.jsonl --metadata m.csv --by period --where anchor=finish")
    assert [(row["period"], row["words"], row["coercion"]) for row in rows] == [
        ("early", 3000, 1000),
        ("late", 1000, 0),
    ]
    rows = read_table("rates", "c.jsonl --metadata m.csv --by period --where author=Bo")
    assert get_column(rows, "constructions", "anchor", "period")["(all) late"] == 3000
    assert get_column(rows, "words", "anchor", "period")["(all) early"] == 500
    error = run_command("stats c.jsonl --metadata m.csv --where period=erly", 1).stderr
    assert "the nearest values are 'early'" in error


def test_file_without_metadata_row_is_reported():
    Path("m.csv").write_text("path,period\na.txt,early\n")
    notes = compute_stats("c.jsonl", metadata="m.csv").notes
    assert "no row for 2 corpus files, whose fields are empty: 'b.txt', 'c.txt'" in notes[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title,period\na.txt,early\n", "no column named path"),
        ("path,period\na.txt,early\na.txt,late\n", "m.csv:3: 'a.txt' is listed twice"),
        ("path,genre\na.txt,law\n", "already have the field 'genre'"),
        ("path,period\nz.txt,early\n", "no row of m.csv matches"),
        ("path,period\nx.txt,early\n", "'x.txt' matches both new/x.txt and old/x.txt"),
    ],
)
def test_invalid_metadata_is_explained(text, message):
    copies = [
        make_candidate("I [began] {it}", source={"path": f"{d}/x.txt"}) for d in ("old", "new")
    ]
    write_file("c.jsonl", [*CANDIDATES, *copies])
    Path("m.csv").write_text(text)
    assert message in run_command("stats c.jsonl --metadata m.csv", 1).stderr


def test_comparison_has_interval_once_both_groups_are_checked():
    write_biased_file()

    def compare():
        rows = read_table("comparison", "c.jsonl --compare path=a.txt,b.txt")
        return {row["measure"]: row for row in rows}

    rate = compare()["constructions per million words"]
    assert (rate["a.txt"], rate["b.txt"], rate["difference"]) == (80_000, 200_000, -120_000)
    assert rate["difference low"] < -120_000 < rate["difference high"] < 0
    assert compare()["coercion, % of direct objects"]["difference low"] == ""
    check_sample("c.jsonl", get_true_labels, 40)
    share = compare()["coercion, % of direct objects"]
    assert -50 < share["difference low"] < 0 < share["difference high"] < 50


@pytest.mark.parametrize(
    ("comparison", "message"),
    [
        ("genre", "a field and two values"),
        ("genre=news,news", "a field and two values"),
        ("genre=nesw,law", "nearest values are 'news'"),
        ("object=book,xylophone", "found no anchor"),
    ],
)
def test_invalid_comparison_is_explained(comparison, message):
    assert message in run_command(f"stats c.jsonl --compare {comparison}", 1).stderr


def test_files_with_different_verbs_need_filter_on_shared_ones():
    write_file("other.jsonl", CANDIDATES[:2], WORD_COUNTS, ["begin", "finish", "enjoy"])
    error = run_command("stats c.jsonl other.jsonl", 1).stderr
    assert "different verbs" in error
    (hint,) = re.findall(r"--where \S+", error)
    totals = get_column(read_table("rates", f"c.jsonl other.jsonl {hint}"), "n", "anchor", "file")
    assert (totals["(all) c.jsonl"], totals["(all) other.jsonl"]) == (6, 2)
    for name in ("c", "other"):
        run_command(f"export {name}.jsonl --where anchor=begin -o begin-{name}.jsonl")
    run_command("stats begin-c.jsonl begin-other.jsonl")
    assert "different verbs" in run_command("stats c.jsonl begin-c.jsonl", 1).stderr


def test_events_are_listed_beside_overt_verbs():
    assert [list(row.values()) for row in read_table("events")] == [
        ["book", "covert events", "reading", 1],
        ["book", "verbs spelled out", "read", 1],
        ["wine", "covert events", "drinking", 1],
    ]
    assert read_table("class-events", "c.jsonl --top 1")[0]["class"] == "food_and_drink"


def test_unranked_version_1_file_gets_available_tables():
    Path("old.jsonl").write_text(
        '{"version": 1, "id": "x", "task": "explicit", "sentence": "I began it.", "premise": null,'
        ' "hypothesis": null, "anchor": {"text": "began", "lemma": "begin", "start": 2, "end": 7},'
        ' "verb": null, "object": null, "flags": [], "source": {"path": "a", "line": 1}}'
    )
    result = run_command("stats old.jsonl")
    assert "verbal" in result.stdout and "coercion" not in result.stdout
    assert "no manifest with word counts" in result.stderr and "aspectual rank" in result.stderr
    for name, cause in (("rates", "word counts"), ("classes", "aspectual rank")):
        failure = run_command(f"stats old.jsonl --csv {name}", 1)
        assert cause in failure.stderr and not failure.stdout
    shares = get_column(read_table("shares", "old.jsonl c.jsonl"), "event object", "anchor", "file")
    assert list(shares.items())[:2] == [("begin old.jsonl", ""), ("begin c.jsonl", 33.3333)]


@pytest.mark.parametrize(
    "field", ["flag", "use", "coercion", "subject", "file", "anchor", "year,task"]
)
def test_tables_split_by_any_field(field):
    tables = compute_stats("c.jsonl", by=field, report="r.html").tables
    assert sum(row[-1] for row in tables["anchors"].rows) == len(CANDIDATES)
    assert bool(tables["rates"].rows) == ("year" not in field)


def test_excluded_value_gets_no_share():
    assert "other object" not in read_table("shares", "c.jsonl --where use!=other")[0]
    assert "event object" in read_table("shares", "c.jsonl --where use!=other")[0]
    assert "verbal complement" not in read_table("shares", "c.jsonl --where task=explicit")[0]
    assert read_table("shares", "c.jsonl --by use")[-1]["coercion"] == ""


def test_metadata_field_can_identify_documents():
    sentences = ["[began] (reading) {it}", "[began] {it}"]
    candidates = [
        make_candidate(f"{n} {sentences[n % 2]}", source={"book": n % 4}) for n in range(200)
    ]
    write_file("c.jsonl", candidates)
    assert "name it with --document" in run_command("stats c.jsonl").stderr
    assert read_table("shares")[0]["verbal complement low"] == pytest.approx(43.1, abs=0.1)
    assert read_table("shares", "c.jsonl --document book")[0]["verbal complement low"] < 10


def test_empty_selection_is_reported():
    Path("empty.jsonl").touch()
    for arguments in ("empty.jsonl", "c.jsonl --where object=moon"):
        assert "no candidates" in run_command(f"stats {arguments} --report r.html --force").stdout


def test_generated_pairs_are_not_counted():
    pair = make_candidate("I [began] (reading) {it}.", generated=True)
    write_file("c.jsonl", [*CANDIDATES, pair])
    assert sum(row["total"] for row in read_table("anchors")) == len(CANDIDATES)


@pytest.mark.parametrize("is_ranked", [True, False])
def test_checked_sample_corrects_biased_model(is_ranked):
    write_biased_file(is_ranked)
    assert read_table("shares")[0].get("coercion") == (60 if is_ranked else None)
    check_sample("c.jsonl", get_true_labels, 40, query="q=1*&where=use=coercion")
    (row,) = read_table("shares")
    assert 5 < row["coercion low"] < 20 < row["coercion high"] < 45
    assert row["coercion"] + row["event object"] == pytest.approx(100, abs=0.001)
    assert row["labels"] == "40 checked"
    assert get_column(read_table("classes"), "percent", "class") == {"text": 100}
    Path("elsewhere").mkdir()
    run_command("export c.jsonl -o elsewhere/e.jsonl")
    assert read_table("rates", "elsewhere/e.jsonl") == read_table("rates")
    assert read_table("shares", "c.jsonl --where use=event")[0]["labels"] != "40 checked"


def test_answer_changed_after_check_does_not_enter_sample():
    write_biased_file()
    checked_ids = check_sample("c.jsonl", get_true_labels, 20)
    (before,) = read_table("coercion")
    for candidate_id in checked_ids:
        open_corrections("c.jsonl").add(candidate_id, {"use": "coercion"}, "ann")
    (after,) = read_table("coercion")
    assert after["n coercion"] > before["n coercion"]
    assert (after["percent"], after["labels"]) == (before["percent"], "20 checked")


def test_every_table_counts_its_corrections():
    open_corrections("c.jsonl").add(CANDIDATES[0].id, {"use": "event"}, "ann")
    finish = read_table("shares")[1]
    assert (finish["coercion"], finish["labels"]) == (66.6667, "model-labelled")
    sentence = "Manual corrections were applied to 1 candidate."
    assert all(sentence in table.caption for table in compute_stats("c.jsonl").tables.values())
    assert sentence in run_command("stats c.jsonl --csv anchors").stderr
    assert "to 0 candidates" in compute_stats("c.jsonl", corrections="none").selection


def test_two_raters_checks_reach_agree():
    def create_labeller(other_use):
        return lambda sentence: {"use": "coercion" if "finished" in sentence else other_use}

    check_sample("c.jsonl", create_labeller("event"), 5, "ann")
    check_sample("c.jsonl", create_labeller("other"), 5, "bo")
    open_corrections("c.jsonl").add(CANDIDATES[1].id, {"use": "event"}, "bo")  # no longer blind
    assert "Raters differ on 1 candidate." in compute_stats("c.jsonl").selection
    run_command("export c.jsonl --judgments use -o j.csv")
    agreement = json.loads(run_command("agree j.csv --json").stdout)
    assert (agreement["items"], agreement["raw_agreement"]["value"]) == (5, pytest.approx(0.6))


def test_report_has_plots_and_latex_and_escapes_text():
    markup = make_candidate(
        "I [began] a {book}.", "coercion", "text", source={"genre": "<b>R&D_</b>"}
    )
    write_file("c.jsonl", [*CANDIDATES, markup])
    run_command("stats c.jsonl --by genre --report r.html")
    page = Path("r.html").read_text(encoding="utf-8")
    assert 'id="shares-plot"' in page and "model-labelled" in page
    assert r"R\&amp;D\_" in page and "<b>" not in page
    assert "--force" in run_command("stats c.jsonl --report r.html", 1).stderr


def test_report_claims_sample_only_if_it_corrected_a_row():
    write_biased_file()
    for check_count, is_corrected in ((9, False), (1, True)):
        check_sample("c.jsonl", get_true_labels, check_count)
        compute_stats("c.jsonl", report="r.html", force=True)
        page = Path("r.html").read_text(encoding="utf-8")
        assert ("corrected by a random sample" in page) == is_corrected


def test_long_report_has_every_row_with_totals_first(chromium):
    candidates = [
        make_candidate(f"I [{anchor}] a {{book}}", "coercion", "text", source={"path": f"d/{n:02}"})
        for n in range(30)
        for anchor in ("began", "started", "finished", "continued")
    ]
    compute_stats(write_file("c.jsonl", candidates), by="path", report="r.html")
    with chromium.new_page() as page:
        page.goto(Path("r.html").resolve().as_uri())
        rows = page.locator("#shares tbody tr")
        assert rows.count() == 150
        assert rows.first.inner_text().split()[:3] == ["(all)", "00", "4"]
        assert page.evaluate("document.documentElement.scrollHeight") < 10_000
