"""Synthetic candidates, and a rater who submits forms without a browser."""

import csv
import json

import msgspec
from click.testing import CliRunner
from msgspec.structs import replace

from aspectual.cli import main
from aspectual.schema.candidate import Event, Task, Use
from aspectual.studies.judgments import list_judgments
from tests.studies.crowd import NLI_FORMS, make_pair, parse_hidden_fields

MARKUP_TEXT = '=cmd|x <script>document.title="run"</script> ${hypothesis} &amp; "q" 😀 '
SHORTCUTS = {"entail": "146", "neutral": "136", "contradict": "236", "ungrammatical": "235"}
EVENTS = [
    Event("writing", 0.5),
    Event("reading", 0.4),
    Event("editing", 0.06),
    Event("eating", 0.01),
]


def make_candidate(number, task="nli", before="She ", anchor="started", **fields):
    candidate = make_pair(number, before, anchor)
    if not task.endswith("nli"):
        sentence = candidate.premise
        candidate = replace(
            candidate, task=Task.EXPLICIT, sentence=sentence, premise=None, hypothesis=None
        )
    return replace(candidate, **fields)


def make_ranked(number, use="coercion", coercion=0.95, naturalness=0.9, task="nli", **fields):
    scores = {"use": Use(use), "coercion": coercion, "naturalness": naturalness}
    return make_candidate(number, task, **scores, **fields)


def make_generated(number, kind, **fields):
    origin = {"generated": True, "generated_from": f"origin{number}", "pair_kind": kind}
    return make_ranked(number, id=f"{kind}{number}", **origin, **fields)


def build_prolific_link(context, name):
    link = context.prolific_link.replace("{{%PROLIFIC_PID%}}", name)
    return link.replace("{{%STUDY_ID%}}", "s1").replace("{{%SESSION_ID%}}", f"visit-{name}")


def edit_materials(directory, old, new):
    path = directory / "instructions.toml"
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new), encoding="utf-8")


def write_candidates(path, candidates):
    path.write_bytes(msgspec.json.Encoder().encode_lines(candidates))
    return path


def invoke_cli(*arguments, fails=False):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result.output


def read_csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def run_agree(*arguments):
    output = invoke_cli("agree", *arguments, "--json")
    return json.JSONDecoder().raw_decode(output[output.index("{") :])[0]


def list_labels(study, **column_values):
    return [judgment.answer.label for judgment in list_judgments(study, **column_values)]


def advance_clock(study, seconds):
    """Make every stored time `seconds` older."""
    for table, column in (
        ("slots", "leased_at"),
        ("impressions", "shown_at"),
        ("raters", "active_at"),
    ):
        study.connection.execute(f"UPDATE {table} SET {column} = {column} - ?", (seconds,))


def build_form(answer):
    """Return the fields for a label, a list of verbs or a rating."""
    if isinstance(answer, list):
        return {"no_verb": "no", "verbs": answer[0]}
    if str(answer).isdigit():
        return {"rating": str(answer), "ungrammatical": "no"}
    return {"no_verb": "yes"} if answer == "no verb" else NLI_FORMS[answer]


class RaterSession:
    """An HTTP client with its own cookies, and the page that it received last."""

    def __init__(self, client, materials, link):
        self.client, self.materials = client, materials
        self.get(link)

    @property
    def page(self):
        return self.response.text

    @property
    def form(self):
        return parse_hidden_fields(self.page)

    @property
    def item(self):
        return self.form.get("item")

    def get(self, link="/"):
        self.response = self.client.get(link)
        return self

    def post(self, **fields):
        url = "/" if 'action="/"' in self.page else self.response.url
        self.response = self.client.post(url, data=self.form | fields)
        return self

    def submit_answer(self, answer, **fields):
        return self.post(**(build_form(answer) | fields))

    def solve_exercise(self, exercise, **fields):
        answer = exercise.correct_answers[0]
        if exercise.choices:
            return self.post(choice=answer, **fields)
        is_label = answer in (*NLI_FORMS, "no verb") or answer.isdigit()
        form = build_form(answer if is_label else [answer])
        return self.post(**({"rating": "1"} | form | fields))  # "ungrammatical" needs a rating too

    def start_test(self):
        return self.post(step="agree").post(step="begin")

    def pass_test(self):
        self.start_test()
        for exercise in self.materials.test:
            self.solve_exercise(exercise)
        return self

    def fail_test(self):
        self.start_test()
        while self.item:
            self.post(**NLI_FORMS["neutral"], choice="no verb")
        return self

    def answer_all(self, answer="entail", **fields):
        """Answer every item, with `answer` or with its result for the item's id."""
        while self.item:
            self.submit_answer(answer(self.item) if callable(answer) else answer, **fields)
            assert self.response.status_code == 200
            if "Expected:" in self.page:
                self.get()
        return self
