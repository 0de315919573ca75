"""Surprisal at the object and at the next word, for coerced sentences and generated controls."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from more_itertools import chunked

from aspectual.evaluation import prompts
from aspectual.evaluation.prompts import ClozePrompt
from aspectual.schema.candidate import Candidate
from aspectual.schema.minimal_pair import MinimalPair
from aspectual.text.morphology import get_verb_forms, lemmatize_verb, takes_gerund

if TYPE_CHECKING:
    from aspectual.evaluation.models.predictor import Predictor

type SurprisalRow = dict[str, Any]

_CONDITIONS = ("coerced", "simple", "explicit")
_CHUNK_SIZE = 64
_DIGITS = 4
_WORD_PATTERN = re.compile(r"\w+(?:['’-]\w+)*")
# An auxiliary "have", and then at most a subject pronoun and adverbs: "had you not quite finished".
_PERFECT_PATTERN = re.compile(
    r"(?:\b(?:ha(?:ve|s|d|ving))(?:n['’]t)?|['’](?:ve|d|s))"
    r"(?: (?:I|you|he|she|it|we|they|all|both|not|never|ever|just|already|almost|quite|yet|even"
    r"|now|then|also|only|once|half|\w+ly))* $",
    re.IGNORECASE,
)


class _Item(NamedTuple):
    """A candidate's prompt, and the offsets of two words in the text after its anchor."""

    candidate: Candidate
    prompt: ClozePrompt
    spans: dict[str, tuple[int, int] | None]


def iter_surprisal_rows(
    predictor: "Predictor", candidates: Iterable[Candidate], *, use_context: bool
) -> Iterator[SurprisalRow]:
    """Yield a row for each candidate that is not generated and whose object follows its anchor."""
    items = filter(None, (_build_item(candidate, use_context) for candidate in candidates))
    for chunk in chunked(items, _CHUNK_SIZE):
        events = _select_control_events(predictor, chunk, use_context)
        rows, cells, prefixes = [], [], []
        for item in chunk:
            event = events[item.candidate.id]
            sentences = _build_sentences(item, event)
            rows.append(row := _create_row(item, event, sentences, predictor.name))
            for condition, pair in sentences.items():
                shown = prompts.truncate_pair(pair, len(pair.after))
                head = item.prompt.context + shown.before + shown.anchor + shown.added
                for region, span in item.spans.items():
                    if span:
                        cells.append((row, f"{condition}_{region}"))
                        prefixes.append((head + pair.after[: span[0]], pair.after[slice(*span)]))
        for (row, column), score in zip(cells, predictor.score_words(prefixes), strict=True):
            row[column] = None if score is None else round(-score / math.log(2), _DIGITS)
        yield from rows


def has_surprisal_row(candidate: Candidate) -> bool:
    """Return whether `iter_surprisal_rows` yields a row for `candidate`."""
    return _build_item(candidate, use_context=False) is not None


def _build_item(candidate: Candidate, use_context: bool) -> _Item | None:
    prompt, head = prompts.build_prompt(candidate, use_context=use_context), candidate.object
    if candidate.generated or not prompt or not head or head.start < candidate.anchor.end:
        return None
    # The object's offsets are into the hypothesis, which ends as the premise does.
    after = prompt.pair.after
    start = head.start - len(candidate.hypothesis or candidate.sentence) + len(after)
    if start < 0 or not after.startswith(head.text, start):
        return None
    end = start + len(head.text)
    next_word = _WORD_PATTERN.search(after, end)
    return _Item(
        candidate, prompt, {"object": (start, end), "next": next_word.span() if next_word else None}
    )


def _select_control_events(
    predictor: "Predictor", items: Iterable[_Item], use_context: bool
) -> dict[str, str | None]:
    """Return the hypothesis's verb, or else the first stored event, or else the model's, by id."""
    events, unresolved = {}, []
    for candidate, _, _ in items:
        stored = lemmatize_verb(candidate.events[0].verb) if candidate.events else None
        events[candidate.id] = prompts.get_verb_lemma(candidate) or stored
        if not events[candidate.id]:
            unresolved.append(candidate)
    default_events = prompts.select_events((), ())
    for prediction in predictor.predict(unresolved, default_events, use_context=use_context):
        events[prediction.id] = next(iter(prediction.list_lemmas()), None)
    return events


def _build_sentences(item: _Item, event: str | None) -> dict[str, MinimalPair]:
    """Return the premise, and each control that is grammatical, by condition."""
    prompt, anchor = item.prompt._replace(context=""), item.candidate.anchor
    sentences = {"coerced": prompt.pair}
    if not event or not (prompt.is_infinitive or takes_gerund(anchor.lemma, anchor.lemma)):
        return sentences
    if verb := _inflect_like_anchor(event, prompt.pair, anchor.lemma):
        sentences["simple"] = prompt.pair._replace(anchor=verb)
    if prompt.is_infinitive or takes_gerund(anchor.text, anchor.lemma):
        sentences["explicit"] = prompt.fill(event)
    return sentences


def _inflect_like_anchor(event: str, pair: MinimalPair, anchor_lemma: str) -> str | None:
    """Return `event` in the anchor's inflection and letter case, or None if either is unknown."""
    lemma, space, particle = event.partition(" ")
    forms, anchor_forms = get_verb_forms(lemma), get_verb_forms(anchor_lemma)
    if not forms or not anchor_forms or pair.anchor.lower() not in anchor_forms:
        return None
    verb = forms[anchor_forms.index(pair.anchor.lower())]
    if pair.anchor.lower() == anchor_forms.participle and _PERFECT_PATTERN.search(pair.before):
        verb = forms.participle
    verb += space + particle
    if pair.anchor.isupper():
        return verb.upper()
    return verb.capitalize() if pair.anchor.istitle() else verb


def _create_row(
    item: _Item, event: str | None, sentences: dict[str, MinimalPair], model: str
) -> SurprisalRow:
    """Return a row whose surprisals are still None."""
    words = {
        region: span and item.prompt.pair.after[slice(*span)] for region, span in item.spans.items()
    }
    row: SurprisalRow = {
        "id": item.candidate.id,
        "model": model,
        "event": event,
        "object": words["object"],
        "next_word": words["next"],
    }
    row |= {f"{condition}_{region}": None for condition in _CONDITIONS for region in item.spans}
    for condition in _CONDITIONS:
        pair = sentences.get(condition)
        row[f"{condition}_sentence"] = pair and pair.hypothesis
    return row | {f"source_{name}": value for name, value in item.candidate.source.items()}
