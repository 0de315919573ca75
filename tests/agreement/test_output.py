import csv
import subprocess
import sys

import pytest

from aspectual.agreement import (
    AgreeOptions,
    Dependent,
    agree,
    analyse,
    explicit_judgments,
    label_judgments,
    nli_judgments,
    read_judgments,
    render_report,
)
from aspectual.agreement.report.methods import format_methods
from aspectual.agreement.report.tables import build_paper_table
from aspectual.candidates.correction_store import CorrectionStore
from aspectual.errors import InvalidParameterError, OutputError
from aspectual.reporting.latex import render_latex
from tests.agreement.simulation import simulate_rows
from tests.judgments.support import format_csv, get_results, run_agree

SCRIPT = "<script>document.title='run'</script>"
NLI = f"""item,rater,same_event,adds_info,ungrammatical,anchor,premise
=1+1,ann,yes,no,no,start,{SCRIPT}
=1+1,bo,no,no,no,start,{SCRIPT}
2,ann,yes,yes,no,50%_&,B
2,bo,yes,yes,no,50%_&,B
3,ann,no,no,no,start,C
3,bo,no,no,no,start,C
3,\x1b[2Jcy,no,no,no,start,C
4,ann,yes,no,yes,start,D
4,bo,no,no,no,start,D
"""


def read_csv(path):
    return list(csv.reader(path.read_text("utf-8-sig").splitlines()))


def format_paper_text(analysis):
    return format_methods(analysis), render_latex(build_paper_table(analysis))


def test_summary_has_tables_and_escapes_control_characters(write_file):
    text = run_agree(write_file(NLI), "--by", "anchor")
    assert "7 judgments of NLI on 3 items, by 3 raters, after discarding 1 item" in text
    assert all(title in text for title in ("Fleiss' kappa", "By anchor", "Disputed items: 1 of 3"))
    assert "\ufffd[2Jcy" in text


def test_json_has_coefficients_with_intervals(write_file):
    results = get_results(write_file(NLI))
    assert (results["version"], results["items"], results["judgments"]) == (1, 3, 7)
    for name in ("fleiss_kappa", "krippendorff_alpha", "gwet_ac1"):
        assert results[name]["low"] <= results[name]["value"] <= results[name]["high"]


def test_agree_takes_options_or_keywords(write_file):
    path = write_file(NLI)
    analysis = agree(path, by="anchor", resamples=200)
    assert analysis == agree([str(path)], AgreeOptions(by=["anchor"]), resamples=200)
    assert set(analysis.breakdowns["anchor"]) == {"start", "50%_&"}
    with pytest.raises(InvalidParameterError, match="resamples is 5"):
        agree(path, resamples=5)


def test_agree_reads_corrections_database(tmp_path):
    store = CorrectionStore(tmp_path / "corrections.db")
    for item, use in enumerate(["coercion", "event"] * 2):
        for rater in ("ann", "bo"):
            store.add(f"blind{item}", {"use": use}, rater, is_check=True)
    store.add("disputed", {"use": "event", "event": "reading"}, "ann")
    store.add("disputed", {"use": "coercion", "event": "writing"}, "bo")
    analysis = agree(store.path, resamples=200)
    assert (analysis.judgments, analysis.fleiss_kappa.value) == (10, pytest.approx(0.6))
    assert "2 were given in sight" in format_methods(analysis)
    blind = agree(store.path, where="sampled=yes", resamples=200)
    assert (blind.fleiss_kappa.value, blind.procedure) == (1, [])
    events = get_results(store.path, "--label", "event")["labels"]
    assert [entry["label"] for entry in events] == ["reading", "writing"]


def test_csv_outputs_show_ties_and_escape_formulas(write_file, tmp_path):
    agree(write_file(NLI), majority=tmp_path / "m.csv", crowd_kit=tmp_path / "c.csv")
    majority, crowd_kit = read_csv(tmp_path / "m.csv"), read_csv(tmp_path / "c.csv")
    assert majority[1] == ["'=1+1", "entail | contradict", "yes", "yes", "no", *"101", SCRIPT]
    assert (crowd_kit[0], crowd_kit[3]) == (["task", "worker", "label"], ["2", "ann", "neutral"])
    assert len(crowd_kit) == 1 + 7


def test_negative_label_is_not_escaped(write_file, tmp_path):
    agree(write_file("item,a,b\nx,-1,1\ny,-1,-1\n"), crowd_kit=tmp_path / "c.csv")
    assert [label for *_, label in read_csv(tmp_path / "c.csv")[1:]] == ["-1", "1", "-1", "-1"]


def test_outputs_are_replaced_only_with_force(write_file):
    source, report = write_file(NLI), write_file("old", "report.html")
    for options in (
        {"report": report},
        {"report": source, "force": True},
        {"report": report, "majority": report, "force": True},
    ):
        with pytest.raises(OutputError):
            agree(source, **options)
    assert (source.read_text(), report.read_text()) == (NLI, "old")
    run_agree(source, "--report", report, "--force")
    assert report.read_text("utf-8").startswith("<!doctype html>")


@pytest.mark.parametrize("flag", ["--report", "--majority", "--crowd-kit"])
def test_failed_forced_write_keeps_old_output(write_file, flag):
    resource = pytest.importorskip("resource")
    source, output = write_file(NLI), write_file("old", "output")
    result = subprocess.run(
        [sys.executable, "-B", "-m", "aspectual", "agree", source, flag, output, "--force"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
        capture_output=True,
        text=True,
    )
    assert (result.returncode, output.read_text()) == (1, "old")
    assert f"cannot write {output}" in result.stderr
    assert set(source.parent.iterdir()) == {source, output}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--by", "verb"], "no column 'verb'; expected one of 'item'"),
        (["--compare", "anchor", "--baseline", "x"], "--baseline is 'x'; expected one of '50%_&'"),
        (["--baseline", "x"], "--baseline needs --compare"),
    ],
)
def test_invalid_option_error_lists_choices(write_file, arguments, message):
    assert message in run_agree(write_file(NLI), *arguments, exit_code=1)


def test_methods_describe_discards_only_if_any(write_file):
    methods = format_methods(agree(write_file(NLI)))
    assert "7 judgments from 3 raters on 3 items (2 to 3 per item)" in methods
    assert "discarded (1 in all)" in methods
    methods = format_methods(agree(write_file(NLI), where="item!=4"))
    assert "No item was marked as ungrammatical." in methods
    assert "discarded" not in methods


QUESTIONS = [f"Q{number}" for number in range(12)]
SURVEY_ROWS = [["ab"[rater * item % 3 % 2] for item in range(12)] for rater in range(15)]
FILES_WITHOUT_RATER_IDS = {
    "survey": format_csv(QUESTIONS, SURVEY_ROWS),
    "survey with blank ids": format_csv(
        ["participant", *QUESTIONS],
        [[f"p{rater}" * (rater % 2), *row] for rater, row in enumerate(SURVEY_ROWS)],
    ),
    "long": format_csv(
        ("item", "rater", "label"),
        [(item, "", label) for row in SURVEY_ROWS for item, label in enumerate(row)],
    ),
    "wide": format_csv([f"rater{number}" for number in range(15)], zip(*SURVEY_ROWS, strict=True)),
}


@pytest.mark.parametrize("name", FILES_WITHOUT_RATER_IDS)
def test_methods_do_not_count_raters_without_ids(write_file, name):
    methods = format_methods(agree(write_file(FILES_WITHOUT_RATER_IDS[name]), resamples=200))
    assert "180 judgments on 12 items" in methods
    assert ("treated as one rater" if name == "wide" else "number of raters is unknown") in methods
    assert "Elazar" not in methods


@pytest.mark.parametrize(("item_count", "rater_count"), [(5, 4), (40, 2), (40, 6)])
def test_paper_text_describes_only_its_own_intervals(item_count, rater_count):
    analysis = analyse(label_judgments(simulate_rows(0.4, item_count, rater_count)), resamples=200)
    has_fixed, has_random = (item_count, rater_count) == (40, 2), rater_count == 6
    for text in format_paper_text(analysis):
        assert ("95" in text) == (has_fixed or has_random)
        assert {"bootstrap" in text, "these raters" in text} == {has_fixed}
        assert {"jackknife" in text, "new raters" in text} == {has_random}


def test_paper_table_marks_mixed_intervals():
    rows = simulate_rows(0.4, 40, 5, group="crowd")
    rows += [
        {**row, "item": f"pair {row['item']}"} for row in simulate_rows(0.4, 20, 2, group="pair")
    ]
    table = build_paper_table(analyse(label_judgments(rows), by=["group"], resamples=200))
    assert [row[-1] for row in table.rows] == ["new raters", "new raters", "these raters"]


@pytest.mark.parametrize(
    ("hypothesis", "expected"),
    [("I began to tell tales.", "I began [to tell] tales."), ("No.", "I began tales. → No.")],
)
def test_disputed_pair_shows_added_words(hypothesis, expected):
    pair = {"item": 1, "premise": "I began tales.", "hypothesis": hypothesis}
    judgments = label_judgments([pair | {"rater": name, "label": name} for name in "ab"])
    assert f">{expected}<" in render_report(analyse(judgments))


def test_truncated_plot_says_so():
    rows = [{**row, "group": row["item"]} for row in simulate_rows(0.4, 110)]
    page = render_report(analyse(label_judgments(rows), by=["group"], resamples=0))
    assert "Only the first 100 of 113 rows are drawn" in page


def test_dependent_judgments_enter_no_other_result(write_file):
    judgments = read_judgments(write_file(NLI))
    second_round = read_judgments(write_file("item,a,b\n1,x,x\n2,y,y"))
    analysis = analyse(judgments, dependent=[Dependent("Round 2", "They talked.", second_round)])
    assert format_paper_text(analysis) == format_paper_text(analyse(judgments))
    assert analysis.not_independent[0].agreement.items == 2
    assert "Not independent: Round 2" in render_report(analysis)


def test_page_fits_phone_and_loads_nothing(chromium, write_file):
    judgments = read_judgments(write_file(NLI))
    analysis = analyse(judgments, counts={"sampled": 1234}, notes=["Use `not_missing=`."])
    url, requests = write_file(render_report(analysis), "report.html").as_uri(), []
    with chromium.new_context(viewport={"width": 390, "height": 800}) as context:
        page = context.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        text = page.inner_text("main")
        assert all(part in text for part in (SCRIPT, "1,234", "--not-missing", "NLI: 0.24", "0.61"))
        assert all(page.is_visible(plot) for plot in ("#intervals", "#confusions", "#raters"))
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        box = page.get_by_text(SCRIPT).bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] <= 390
        assert (requests, page.locator("script").count()) == ([url], 0)


def test_explicit_completion_report(write_file, tmp_path):
    rows = "1,a,reading 1,b,read 2,a,none 2,b,eat 3,a,- 3,b,none"
    source = write_file("\n".join(["item,rater,verbs", *rows.split()]))
    assert "MASI alpha" in run_agree(source, "--report", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "explicit completion: 0.18" in page
    assert "NLI: 0.24" not in page


@pytest.mark.parametrize("convert", [label_judgments, nli_judgments, explicit_judgments])
def test_empty_judgments_have_report(convert):
    page = render_report(analyse(convert([], condition="condition"), by=["anchor"]))
    assert "undefined (no item has two judgments)" in page
