"""Labelled examples: candidates from corpora, and model-written sentences and passages."""

import csv
import random
import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from lemminflect import getInflection

from aspectual.rpc.ranking import build_premise
from aspectual.schema.candidate import Candidate, Flag
from aspectual.text.morphology import lemmatize_verb
from aspectual.v1 import aspectual_pb2 as pb
from aspectual_server.verbs import DEFAULT_LEMMAS
from training.classifier.sources import HELD_OUT_SOURCES

WRITTEN_SOURCE = "written"
"""The source of the examples in written.toml, which are only trained on."""
CONTEXTS_SOURCE = "written_contexts"
"""The source of the examples in written_contexts.csv, which have only event labels."""

_DIRECTORY = Path(__file__).parent
_INFLECTION_TAGS = {"V": "VB", "Vs": "VBZ", "Ved": "VBD", "Ven": "VBN", "Ving": "VBG"}
_PREPOSITIONS = {"finish": "with", "continue": "with", "start": "on", "begin": "on"}
_MODIFIER_PATTERN = re.compile(r" (?:of|to|by) ")
_ANCHOR_MARKUP, _OBJECT_MARKUP = r"\*(.+?)\*", r"\[(.+?)\]"
_PLURAL_HEAD_PATTERN = re.compile(r"\[[a-z]+[^isu]s\]")
_SUBJECT_PATTERN = re.compile(r"(?:The )?(\w+) \*")
_OBJECT_PRONOUNS = frozenset({"it", "them", "him", "her", "me", "us", "themselves"})
_FRAMES_PER_PHRASE = 3
_FLAGGED_FRAME_FRACTION = 0.25


class Example(NamedTuple):
    """A premise and its labels."""

    source: str
    premise: pb.Premise
    label: str
    """One of `classifier.LABELS`, "borderline", or empty if only the events are labelled."""
    object_class: str = ""
    events: frozenset[str] = frozenset()
    """The lemmas of the acceptable events. Empty if they are not labelled."""
    deleted_verb: str = ""
    """The lemma that an `nli` premise lacks."""
    weight: float = 1
    """The weight in calibration. Below 1 for oversampled candidates, and 0 for selected ones."""
    is_held_out: bool = False


def read_labels() -> dict[str, dict[str, str]]:
    """Return the rows of labels.csv, by candidate id."""
    return {row["id"]: row for row in _read_rows("labels.csv")}


def read_written_contexts() -> list[dict[str, str]]:
    """Return the rows of written_contexts.csv."""
    return _read_rows("written_contexts.csv")


def iter_labelled_examples(candidates: Iterable[Candidate]) -> Iterator[Example]:
    """Yield an example for each labelled candidate in the output of `collect`, once."""
    labels, contexts = read_labels(), read_written_contexts()
    for candidate in candidates:
        if CONTEXTS_SOURCE in candidate.source:
            row = contexts[candidate.source[CONTEXTS_SOURCE]]
            yield Example(
                CONTEXTS_SOURCE,
                build_premise(candidate),
                label="",
                events=frozenset(row["model_events"].split()),
                is_held_out=row["split"] == "held_out",
            )
        elif row := labels.pop(candidate.id, {}):
            yield Example(
                row["source"],
                build_premise(candidate),
                label=row["model_label"],
                object_class=row["model_class"],
                events=frozenset(row["model_events"].split()),
                deleted_verb=candidate.verb.lemma if candidate.verb else "",
                weight=float(row["weight"]),
                is_held_out=row["source"] in HELD_OUT_SOURCES,
            )


def iter_written_examples() -> Iterator[Example]:
    """Yield the examples of written.toml, the same ones each time."""
    spec = tomllib.loads((_DIRECTORY / "written.toml").read_text("utf-8"))
    rng = random.Random(0)
    for group in spec["groups"]:
        for phrase in _list_phrases(group):
            for _ in range(_FRAMES_PER_PHRASE):
                premise = _fill_frame(phrase, group, spec["frames"], rng)
                yield Example(WRITTEN_SOURCE, premise, group["use"], group["class"])
    yield from _iter_pronoun_examples(spec["groups"], spec["frames"]["pronoun"], rng)
    for line in spec["sentences"]["lines"].strip().splitlines():
        label, object_class, markup = line.split(" ", 2)
        for task in (pb.TASK_EXPLICIT, pb.TASK_NLI):
            yield Example(WRITTEN_SOURCE, _parse_markup(markup, task, []), label, object_class)
    for line in spec["passages"]["lines"].strip().splitlines():
        label, object_class, lemmas, passage = line.split(" ", 3)
        events = frozenset(lemmas.split(",")) - {"-"}
        yield Example(WRITTEN_SOURCE, _parse_passage(passage), label, object_class, events)


def _read_rows(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader((_DIRECTORY / name).read_text("utf-8").splitlines()))


def _list_phrases(group: dict[str, Any]) -> list[str]:
    return re.split(r",\s+", group["phrases"].strip())


def _inflect_anchor(lemma: str) -> dict[str, str]:
    """Return the marked forms of `lemma`, by their names in a frame."""
    return {name: f"*{getInflection(lemma, tag)[0]}*" for name, tag in _INFLECTION_TAGS.items()}


def _iter_pronoun_examples(
    groups: list[dict[str, Any]], frames: list[str], rng: random.Random
) -> Iterator[Example]:
    """Yield one example for each phrase, in which it is the antecedent of the object."""
    for group in groups:
        anchors = [anchor for anchor in group["anchors"].split() if anchor in DEFAULT_LEMMAS]
        if not anchors or group["use"] == "broken" or group["class"] == "person":
            continue
        for phrase in _list_phrases(group):
            pronoun = "[them]" if _PLURAL_HEAD_PATTERN.search(_mark_head(phrase)) else "[it]"
            forms = _inflect_anchor(rng.choice(anchors))
            premise = _parse_passage(rng.choice(frames).format(O=phrase, PRON=pronoun, **forms))
            yield Example(WRITTEN_SOURCE, premise, group["use"], group["class"])


def _fill_frame(
    phrase: str, group: dict[str, Any], frames: dict[str, list[str]], rng: random.Random
) -> pb.Premise:
    """Put `phrase` into a random frame, with one of the anchors of its `group`."""
    anchor = rng.choice(group["anchors"].split())
    is_plain = group["use"] == "broken" or rng.random() > _FLAGGED_FRAME_FRACTION
    frame_type = "plain" if is_plain else rng.choice(_list_possible_flags(anchor, group["use"]))
    forms = _inflect_anchor(anchor)
    word = rng.choice(["off", "up"]) if frame_type == "particle" else _PREPOSITIONS.get(anchor)
    markup = rng.choice(frames[frame_type]).format(O=_mark_head(phrase), P=word, **forms)
    if not is_plain:
        return _parse_markup(markup[0].upper() + markup[1:], pb.TASK_EXPLICIT, [frame_type])
    is_nli = group["use"] == "broken" or rng.random() < 0.5
    return _parse_markup(markup, pb.TASK_NLI if is_nli else pb.TASK_EXPLICIT, [])


def _list_possible_flags(anchor: str, use: str) -> list[str]:
    flags = ["fronted_object", "passive", "conjunct"]
    if anchor in _PREPOSITIONS and use != "other":
        flags.append("prepositional")
    if anchor == "finish":
        flags.append("particle")
    return flags


def _mark_head(phrase: str) -> str:
    """Mark the last word before any modifier: "the [descent] of the hill"."""
    core = _MODIFIER_PATTERN.split(phrase)[0]
    before, space, head = core.rpartition(" ")
    return f"{before}{space}[{head}]{phrase[len(core) :]}"


def _parse_passage(passage: str) -> pb.Premise:
    """Parse "She bought a pie. | She *finished* [it].", whose context is optional."""
    context, _, markup = passage.rpartition(" | ")
    is_passive = markup.index("[") < markup.index("*")
    premise = _parse_markup(markup, pb.TASK_EXPLICIT, [Flag.PASSIVE] if is_passive else [])
    premise.context_before.extend([context] if context else [])
    if subject := _SUBJECT_PATTERN.match(markup):
        premise.subject = subject[1]
    return premise


def _parse_markup(markup: str, task: "pb.Task", flags: list[str]) -> pb.Premise:
    """Parse "She *finished* the [wine].", which marks the anchor and the object's head."""

    def find_word(pattern: str) -> pb.Word:
        match = re.search(pattern, markup)
        assert match, markup
        start = len(_strip_markup(markup[: match.start()]))
        lemma = lemmatize_verb(match[1])
        return pb.Word(text=match[1], lemma=lemma, start=start, end=start + len(match[1]))

    anchor, object_ = find_word(_ANCHOR_MARKUP), find_word(_OBJECT_MARKUP)
    if object_.text.lower() in _OBJECT_PRONOUNS:
        flags = [*flags, Flag.PRONOUN_OBJECT]
    text = _strip_markup(markup)
    return pb.Premise(text=text, anchor=anchor, object=object_, task=task, flags=flags)


def _strip_markup(markup: str) -> str:
    return re.sub(r"[*\[\]]", "", markup)
