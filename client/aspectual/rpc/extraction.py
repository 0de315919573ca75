"""From the items of a corpus scan to candidates."""

from collections.abc import Iterable, Iterator
from itertools import chain

from aspectual.corpus.passages import Passage
from aspectual.corpus.scan import ScanItem, ShardEnd
from aspectual.rpc.connection import Connection, check_failure_count, encode_passage
from aspectual.rpc.results import BatchResult, Step, has_skips
from aspectual.schema.candidate import FORMAT_VERSION, Candidate, Phrase, Skip, Task, Word
from aspectual.text.normalization import count_lines_before_word
from aspectual.v1 import aspectual_pb2 as pb

_LONE_SURROGATE_REASON = (
    "this sentence has a lone surrogate, which is not a character; fix it, or pass `encoding=`"
)


def extract_items(
    connection: Connection, info: pb.InfoResponse, items: Iterable[ScanItem]
) -> Iterator[Step]:
    """Yield the results of the passages and skips in `items`, and each `ShardEnd`, in order."""

    def extract_batch(batch: list[ScanItem]) -> list[Step]:
        batch, passages = encode_items(batch, info.limits)
        return build_steps(batch, connection.extract(passages, info.verbs))

    def get_size(item: ScanItem) -> int:
        return len(item.text) if isinstance(item, Passage) else 0

    return chain.from_iterable(connection.map_batches(extract_batch, items, get_size, has_skips))


def encode_items(
    items: Iterable[ScanItem], limits: pb.Limits
) -> tuple[list[ScanItem], list[bytes]]:
    """Return `items`, with a skip for each passage that cannot be sent, and the others encoded."""
    checked_items, passages = [], []
    for item in items:
        if isinstance(item, Passage) and len(item.text) > limits.passage_characters:
            reason = (
                f"a sentence of {len(item.text):,} characters exceeds the limit of"
                f" {limits.sentence_characters:,}; split it"
            )
            item = Skip(dict(item.source), reason)
        elif isinstance(item, Passage):
            try:
                passages.append(encode_passage(item.text))
            except UnicodeEncodeError:
                item = Skip(dict(item.source), _LONE_SURROGATE_REASON)
        checked_items.append(item)
    return checked_items, passages


def build_steps(items: list[ScanItem], encoded_response: bytes) -> list[Step]:
    """Combine the items from `encode_items` with the server's response for their passages.

    Raises `ServerError` if the engine failed on too many of them.
    """
    responses = pb.ExtractStreamResponse.FromString(encoded_response).results[:]
    passages = [item for item in items if isinstance(item, Passage)]
    failed_texts = {
        passage.text
        for passage, response in zip(passages, responses, strict=True)
        if response.skips and any(skip.failed for skip in response.skips)
    }
    check_failure_count(len(failed_texts), len(passages))
    steps: list[Step] = []
    result, remaining_responses = None, iter(responses)
    for item in items:
        if isinstance(item, ShardEnd):
            steps.append(item)
            result = None
            continue
        if result is None:
            steps.append(result := BatchResult())
        result.item_count += 1
        if isinstance(item, Skip):
            result.skips.append(item)
        else:
            _add_response(result, item, next(remaining_responses))
    return steps


def _add_response(result: BatchResult, passage: Passage, response: pb.PassageResult) -> None:
    result.passage_count += 1
    # Slicing a repeated field is faster than iterating over it, which ends with an exception.
    sentences = response.sentences[:]
    result.sentence_count += len(sentences)
    for sentence in sentences:
        for message in sentence.candidates[:]:
            result.candidates.append(_build_candidate(passage, sentence.text, message))
    if not sentences:
        result.skips += [Skip(dict(passage.source), skip.reason) for skip in response.skips]


def _build_candidate(passage: Passage, sentence: str, message: pb.Candidate) -> Candidate:
    is_nli, has_field = message.task == pb.TASK_NLI, message.HasField
    anchor = _convert_word(message.anchor)
    source = passage.source.copy()
    if passage.counts_lines and "\n" in passage.text:
        source["line"] += _count_lines_before_anchor(passage.text, sentence, anchor)
    return Candidate(
        version=FORMAT_VERSION,
        id=message.id,
        task=Task.NLI if is_nli else Task.EXPLICIT,
        sentence=sentence,
        premise=message.premise if is_nli else None,
        hypothesis=sentence if is_nli else None,
        anchor=anchor,
        verb=_convert_word(message.verb) if is_nli else None,
        object=_convert_word(message.object) if has_field("object") else None,
        flags=message.flags[:],
        source=source,
        document=passage.document,
        object_phrase=_convert_phrase(message.object_phrase)
        if has_field("object_phrase")
        else None,
        subject=_convert_word(message.subject) if has_field("subject") else None,
        context=passage.context,
    )


def _count_lines_before_anchor(text: str, sentence: str, anchor: Word) -> int:
    """Count the line feeds before `anchor` in `text`, whose normalized form is `sentence`."""
    # The fast path: the anchor occurs once, and is not hyphenated at a line break.
    if sentence.count(anchor.text) == 1 and (offset := text.find(anchor.text)) >= 0:
        return text.count("\n", 0, offset)
    return count_lines_before_word(text, sentence.count(" ", 0, anchor.start))


def _convert_word(word: pb.Word) -> Word:
    return Word(word.text, word.lemma, word.start, word.end)


def _convert_phrase(phrase: pb.Phrase) -> Phrase:
    return Phrase(phrase.text, phrase.start, phrase.end)
