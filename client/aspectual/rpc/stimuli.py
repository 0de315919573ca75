"""Parsing a user's stimuli for their objects and subjects, which a table does not mark."""

from collections.abc import Iterable, Iterator
from itertools import batched

from more_itertools import map_reduce
from msgspec.structs import replace

from aspectual.corpus.options import ReadOptions
from aspectual.errors import InputError
from aspectual.rpc.connection import Connection
from aspectual.rpc.results import BatchResult
from aspectual.rpc.texts import TextExtractor
from aspectual.schema.candidate import Candidate, Flag

_PARSE_BATCH_SIZE = 256
_READ_OPTIONS = ReadOptions(sentence_per_line=True, context=0)


def parse_stimuli(connection: Connection, stimuli: Iterable[Candidate]) -> Iterator[Candidate]:
    """Yield each stimulus with the object, subject and flags that the parser finds at its anchor.

    A stimulus in which it finds no construction is unchanged, and the ranker estimates its object.
    """
    for batch in batched(stimuli, _PARSE_BATCH_SIZE):
        parsed = [
            candidate
            for lemma, group in map_reduce(batch, lambda stimulus: stimulus.anchor.lemma).items()
            for candidate in _extract_constructions(connection, group, lemma)
        ]
        parsed_by_anchor = map_reduce(parsed, _get_anchor_key)
        for stimulus in batch:
            yield _merge_parse(stimulus, parsed_by_anchor.get(_get_anchor_key(stimulus), []))


def _get_anchor_key(candidate: Candidate) -> tuple[str, int]:
    return candidate.sentence, candidate.anchor.start


def _extract_constructions(
    connection: Connection, stimuli: list[Candidate], lemma: str
) -> list[Candidate]:
    try:
        extractor = TextExtractor(connection, [lemma], _READ_OPTIONS)
    except InputError:  # the server does not accept the marked word as a verb
        return []
    steps = extractor.extract(list(dict.fromkeys(stimulus.sentence for stimulus in stimuli)))
    results = (step for step in steps if isinstance(step, BatchResult))
    return [candidate for result in results for candidate in result.candidates]


def _merge_parse(stimulus: Candidate, parsed_at_anchor: list[Candidate]) -> Candidate:
    for parsed in parsed_at_anchor:
        if (parsed.task, parsed.premise) == (stimulus.task, stimulus.premise):
            return replace(
                stimulus,
                object=parsed.object,
                object_phrase=parsed.object_phrase,
                subject=parsed.subject,
                flags=parsed.flags,
            )
    if parsed_at_anchor and stimulus.premise is None:  # a control: "began reading the book"
        return replace(stimulus, flags=[Flag.NO_OBJECT.value])
    return stimulus
