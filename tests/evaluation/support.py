"""Builders for candidates and judgments, and a runner for the command."""

import re

from click.testing import CliRunner

from aspectual.cli import main
from aspectual.schema.candidate import FORMAT_VERSION, Candidate, Event, Task, Word
from aspectual.schema.minimal_pair import MinimalPair
from aspectual.text.morphology import lemmatize_verb


def make_candidate(candidate_id, markup="She *began* [reading] the book.", events=None, **fields):
    """Without [brackets] the task is explicit. The object is the first word after "the"."""
    pair = MinimalPair.parse(markup)
    anchor_end = len(pair.before + pair.anchor)

    def make_word(text, start):
        return Word(text, lemmatize_verb(text), start, start + len(text))

    head = re.search(r"the (\w+)", pair.after)
    return Candidate(
        version=FORMAT_VERSION,
        id=candidate_id,
        task=Task.NLI if pair.added else Task.EXPLICIT,
        sentence=pair.hypothesis,
        premise=pair.premise if pair.added else None,
        hypothesis=pair.hypothesis if pair.added else None,
        anchor=make_word(pair.anchor, len(pair.before)),
        verb=make_word(pair.added.strip(), anchor_end + 1) if pair.added else None,
        object=head and make_word(head[1], anchor_end + len(pair.added) + head.start(1)),
        events=events and [Event(*event) for event in events.items()],
        **{"flags": [], "source": {}} | fields,
    )


def make_judgment_rows(**answers):
    """Each keyword is an item, and its value holds one answer per rater, separated by spaces."""
    return [
        {"item": item, "rater": str(rater), "label": label, "verbs": label}
        for item, labels in answers.items()
        for rater, label in enumerate(labels.split())
    ]


def run_evaluate(*arguments, exit_code=0):
    result = CliRunner().invoke(main, ["evaluate", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result
