"""From candidates or stimuli to scored candidates."""

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Annotated

from more_itertools import spy
from msgspec import Meta
from msgspec.structs import replace

from aspectual.candidates.contrasts import generate_contrast_pairs
from aspectual.candidates.corrections import Correction, apply_correction, restore_corrections
from aspectual.candidates.files import CandidateSource, iter_candidates, read_candidates
from aspectual.candidates.stimuli import (
    Stimuli,
    build_stimuli,
    has_stimulus_columns,
    is_stimulus_table,
    read_stimuli,
)
from aspectual.errors import InputError
from aspectual.io.frames import iter_rows
from aspectual.rpc.connection import Connection
from aspectual.rpc.results import BatchResult
from aspectual.rpc.stimuli import parse_stimuli
from aspectual.schema.candidate import FORMAT_VERSION, Candidate, Event, Skip, Task, Use, Word
from aspectual.v1 import aspectual_pb2 as pb

type RankInput = Stimuli | Iterable[Candidate]
ContrastCount = Annotated[int, Meta(ge=0)]

_USES = {pb.USE_COERCION: Use.COERCION, pb.USE_EVENT: Use.EVENT, pb.USE_OTHER: Use.OTHER}
_MAX_OFFSET = 2**32 - 1
_MAX_CONTEXT_SENTENCE_CHARACTERS = 500


def open_rank_input(source: CandidateSource, sheet: str | None = None) -> RankInput:
    """Return the stimuli or the lazy candidates of a file, a data frame or an iterable.

    The columns of the first row decide which of the two `source` holds.
    """
    if isinstance(source, str | os.PathLike):
        if not is_stimulus_table(source, sheet=sheet):
            return read_candidates(source, sheet=sheet)
        try:
            return read_stimuli(source, sheet=sheet)
        except InputError as error:  # almost any text is a valid table
            raise InputError(
                f"{error}. If it is a corpus, run `aspectual extract` on it"
            ) from error
    if isinstance(source, Candidate):
        return [source]
    head, rows = spy(iter_rows(source, "candidates or stimuli"))
    if head and isinstance(head[0], Mapping) and has_stimulus_columns(head[0]):
        return build_stimuli(rows)
    return iter_candidates(rows)


def rank_items(
    connection: Connection,
    items: RankInput,
    *,
    contrast_count: int,
    corrections: Mapping[str, Correction] | None = None,
    start: int = 0,
) -> Iterator[BatchResult]:
    """Yield the scored candidates in order, and then a skip for each invalid stimulus.

    Args:
        connection: The servers that score them.
        items: The result of `open_rank_input`.
        contrast_count: The maximum number of pairs to generate from each candidate. Unless it is
            0, they replace the generated pairs of the input.
        corrections: Manual corrections by candidate id, applied after a record's own.
        start: The number of items that an earlier run has finished.
    """
    skips: list[Skip] = []
    if isinstance(items, Stimuli):
        candidates = parse_stimuli(connection, items.candidates[start:])
        skips = items.problems[max(0, start - len(items.candidates)) :]
    else:
        candidates = islice(items, start, None)
    process_batch = partial(_rank_batch, connection, contrast_count, corrections or {})
    yield from connection.map_batches(
        process_batch, candidates, _estimate_request_size, lambda result: bool(result.skips)
    )
    if skips:
        yield BatchResult(skips=skips, item_count=len(skips))


def build_premise(candidate: Candidate) -> pb.Premise:
    """Return the ranker's input for `candidate`, which excludes the deleted verb."""
    text = candidate.premise or candidate.sentence
    head = candidate.object
    if head and head.start > candidate.anchor.start:
        deleted_length = len(candidate.hypothesis or text) - len(text)
        head = replace(head, start=head.start - deleted_length, end=head.end - deleted_length)
    # The premise of a pair that was generated from an explicit candidate is attested.
    is_attested = candidate.task == Task.EXPLICIT or text == candidate.sentence
    context, limit = candidate.context, _MAX_CONTEXT_SENTENCE_CHARACTERS
    return pb.Premise(
        text=text,
        anchor=_build_word(candidate.anchor),
        object=_build_word(head) if head else None,
        task=pb.TASK_EXPLICIT if is_attested else pb.TASK_NLI,
        flags=candidate.flags,
        context_before=[_make_encodable(text[-limit:]) for text in context.before]
        if context
        else (),
        context_after=[_make_encodable(text[:limit]) for text in context.after] if context else (),
        subject=candidate.subject.text if candidate.subject else "",
        object_phrase=candidate.object_phrase.text if candidate.object_phrase else "",
    )


def _make_encodable(text: str) -> str:
    """Replace lone surrogates, which protobuf rejects."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _build_word(word: Word) -> pb.Word:
    # An edited file may have any offsets. The server reports those that do not match the text.
    start, end = (min(max(0, offset), _MAX_OFFSET) for offset in (word.start, word.end))
    return pb.Word(text=word.text, lemma=word.lemma, start=start, end=end)


def _estimate_request_size(candidate: Candidate) -> int:
    context = candidate.context
    context_length = sum(map(len, context.before + context.after)) if context else 0
    return len(candidate.sentence) + context_length


def _rank_batch(
    connection: Connection,
    contrast_count: int,
    corrections: Mapping[str, Correction],
    batch: list[Candidate],
) -> BatchResult:
    result = BatchResult(item_count=len(batch))
    originals = [candidate for candidate in batch if not (contrast_count and candidate.generated)]
    scores = connection.rank(list(map(build_premise, originals)))
    for original, score in zip(originals, scores, strict=True):
        # Corrections come first, because the pairs depend on the corrected labels.
        candidate = restore_corrections(_apply_score(original, score), original)
        candidate = apply_correction(candidate, corrections.get(candidate.premise_id))
        result.candidates += [candidate, *generate_contrast_pairs(candidate, score, contrast_count)]
        if score.error:
            result.skips.append(Skip(candidate.source, score.error))
    return result


def _apply_score(candidate: Candidate, score: pb.Score) -> Candidate:
    """Return `candidate` with the model's labels in place of all earlier ones."""
    use = _USES.get(score.use)
    events = [Event(event.verb, event.probability) for event in score.events[:]]
    return replace(
        candidate,
        version=FORMAT_VERSION,
        use=use,
        coercion=score.coercion if use else None,
        object_class=score.object_class or None,
        naturalness=score.naturalness if use else None,
        events=events if events or use else None,
        ambiguity=score.ambiguity if events else None,
        context_shift=score.context_shift if score.HasField("context_shift") else None,
        model_use=None,
        model_class=None,
        corrected_fields=(),
    )
