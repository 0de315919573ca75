"""Contrast pairs: a coercion's premise, with events from the ranker's distribution inserted.

See docs/ranking.md.
"""

import math
from itertools import islice
from zlib import crc32

from more_itertools import roundrobin
from msgspec.structs import replace

from aspectual.schema.candidate import (
    Candidate,
    Flag,
    PairKind,
    Phrase,
    Task,
    Word,
    compute_candidate_id,
)
from aspectual.schema.labels import is_natural_coercion
from aspectual.schema.minimal_pair import MinimalPair
from aspectual.text.morphology import (
    inflect_gerund,
    lemmatize_verb,
    requires_infinitive,
    takes_gerund,
)
from aspectual.v1 import aspectual_pb2 as pb

MIN_LIKELY_PROBABILITY, MIN_POSSIBLE_PROBABILITY = 0.3, 0.01

# With any other flag, no verb can follow the anchor: "The novel was begun writing."
_ALLOWED_FLAGS = frozenset({Flag.PRONOUN_OBJECT, Flag.FRONTED_OBJECT, Flag.DELETED_ADVERBIAL})


def generate_contrast_pairs(origin: Candidate, score: pb.Score, count: int) -> list[Candidate]:
    """Return up to `count` `nli` pairs with the premise of `origin` and the events of `score`.

    The kinds alternate, and the first depends on the id of `origin`, so a file has all three even
    if `count` is 1. The result is empty unless `origin` is natural coercion and a verb can follow
    its anchor.
    """
    if not count or not is_natural_coercion(origin) or not _ALLOWED_FLAGS.issuperset(origin.flags):
        return []
    anchor = origin.anchor
    is_infinitive = requires_infinitive(anchor.text, anchor.lemma)
    if not is_infinitive and not takes_gerund(anchor.text, anchor.lemma):
        return []

    lemmas = _group_events_by_kind(origin, score)
    # There are many more implausible events than others, and they must not fill the count.
    del lemmas[PairKind.IMPLAUSIBLE][math.ceil(count / len(PairKind)) :]
    groups = [[(lemma, kind) for lemma in lemmas[kind]] for kind in PairKind]
    first = crc32(origin.id.encode()) % len(groups)
    return [
        _build_pair(origin, lemma, kind, is_infinitive=is_infinitive)
        for lemma, kind in islice(roundrobin(*groups[first:], *groups[:first]), count)
    ]


def _group_events_by_kind(origin: Candidate, score: pb.Score) -> dict[PairKind, list[str]]:
    """Return the lemmas of each kind, in the order of use."""
    events = [*score.events, *score.alternatives]
    if "events" in origin.corrected_fields:
        likely = [lemmatize_verb(event.verb) for event in origin.events or ()]
    else:
        likely = [event.lemma for event in events if event.probability >= MIN_LIKELY_PROBABILITY]

    # Raters may see the premise without its context, so an event is implausible only if it is
    # improbable in both distributions.
    probabilities = {
        event.lemma: max(event.probability, event.probability_without_context)
        for event in events
        if event.lemma not in likely
    }
    descending = sorted(probabilities, key=probabilities.__getitem__, reverse=True)
    possible = [lemma for lemma in descending if probabilities[lemma] >= MIN_POSSIBLE_PROBABILITY]
    implausible = descending[len(possible) :][::-1]

    # The attested verb is no contrast, and "drinking his drink" is unidiomatic.
    excluded = {word.lemma.lower() for word in (origin.verb, origin.object) if word}
    return {
        kind: [lemma for lemma in lemmas if excluded.isdisjoint({lemma, inflect_gerund(lemma)})]
        for kind, lemmas in zip(PairKind, (likely, possible, implausible), strict=True)
    }


def _build_pair(origin: Candidate, lemma: str, kind: PairKind, *, is_infinitive: bool) -> Candidate:
    marker, verb = (" to ", lemma) if is_infinitive else (" ", inflect_gerund(lemma))
    if origin.anchor.text.isupper():
        marker, verb = marker.upper(), verb.upper()
    pair = MinimalPair.from_premise(origin)._replace(added=marker + verb)
    shift = len(pair.hypothesis) - len(origin.hypothesis or origin.sentence)

    def shift_span[Span: (Word, Phrase)](span: Span | None) -> Span | None:
        if span is None or span.start < origin.anchor.end:
            return span
        return replace(span, start=span.start + shift, end=span.end + shift)

    verb_start = origin.anchor.end + len(marker)
    return replace(
        origin,
        id=compute_candidate_id(
            pair.hypothesis, f"generated from {origin.id}", origin.anchor.start, verb_start
        ),
        task=Task.NLI,
        premise=pair.premise,
        hypothesis=pair.hypothesis,
        verb=Word(verb, lemma, verb_start, verb_start + len(verb)),
        object=shift_span(origin.object),
        object_phrase=shift_span(origin.object_phrase),
        subject=shift_span(origin.subject),
        generated=True,
        generated_from=origin.id,
        pair_kind=kind,
    )
