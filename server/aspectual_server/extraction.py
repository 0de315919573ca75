"""Extract, as the workers do it: from a request's bytes to its response's bytes."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import msgspec

from aspectual.errors import InputError
from aspectual.v1 import aspectual_pb2 as pb
from aspectual_server.limits import LIMITS
from aspectual_server.measurements import Measurements
from aspectual_server.method import Method, capture_input_error, decode_request, divide_evenly
from aspectual_server.parsing import Engine, Sentence
from aspectual_server.sentence_cache import SentenceCache
from aspectual_server.splitting import Segment, split_passages
from aspectual_server.verbs import Verbs, inflect_lemmas, normalize_lemmas

_FAILURE = "the engine failed twice on this sentence, though it works on others; please report it"


class _Request(NamedTuple):
    """A request whose sentences have been found."""

    passage_count: int
    verbs: Verbs
    segments: list[Segment]

    def list_sentences(self) -> list[str]:
        return [segment.text for segment in self.segments if not segment.skip_reason]


class Extractor:
    """The state of a parser's worker."""

    def __init__(self, load_engine: Callable[[], Engine], cache: SentenceCache) -> None:
        self._engine, self._cache = load_engine(), cache

    def check_health(self) -> None:
        """Raise unless the engine parses text that is known to work."""
        self._engine.check_health()

    def answer(self, requests: list[bytes], measurements: Measurements) -> list[bytes | InputError]:
        """Return each request's response, or the reason that it is invalid."""
        decoded = [capture_input_error(_decode, request, measurements) for request in requests]
        valid = [request for request in decoded if isinstance(request, _Request)]
        parses = self._parse(valid, measurements)
        return [
            _encode(request, parses[request.verbs.lemmas], measurements)
            if isinstance(request, _Request)
            else request
            for request in decoded
        ]

    def _parse(
        self, requests: list[_Request], measurements: Measurements
    ) -> dict[tuple[str, ...], dict[str, bytes]]:
        """Return the candidates of each sentence, by the request's lemmas and then by text."""
        parses: dict[tuple[str, ...], dict[str, bytes]] = {}
        uncached: dict[bytes, Sentence] = {}
        received_count = 0
        for request in requests:
            known = parses.setdefault(request.verbs.lemmas, {})
            prefix, texts = ",".join(request.verbs.lemmas) + "\n", request.list_sentences()
            received_count += len(texts)
            for text in texts:
                key = self._cache.compute_key(prefix + text)
                if (parse := self._cache.get(key)) is None:
                    uncached[key] = Sentence(text, request.verbs)
                else:
                    known[text] = parse
        if uncached:
            results = self._engine.parse(list(uncached.values()), measurements)
            for (key, sentence), parse in zip(uncached.items(), results, strict=True):
                parses[sentence.verbs.lemmas][sentence.text] = parse
                self._cache.put(key, parse)
            measurements.add("BATCH_SIZE", len(uncached))
        measurements.add("SENTENCES_RECEIVED", received_count)
        measurements.add("SENTENCES_PARSED", len(uncached))
        measurements.add("CACHE_HITS", received_count - len(uncached))
        return parses


def _decode(request: bytes, measurements: Measurements) -> _Request:
    message = decode_request(pb.ExtractRequest, request)  # a stream's has the same fields
    if len(message.passages) > LIMITS.passages:
        raise InputError(
            f"{len(message.passages):,} passages are too many; send {LIMITS.passages:,} at most"
        )
    verbs = inflect_lemmas(normalize_lemmas(message.verbs))
    with measurements.time_stage("split"):
        passages = [(passage.text, passage.one_sentence) for passage in message.passages]
        segments = split_passages(passages, tuple(verbs.forms))
    skipped_count = sum(1 for segment in segments if segment.skip_reason)
    measurements.add("SENTENCES_SKIPPED", skipped_count, "limit")
    measurements.add("SENTENCES_RECEIVED", skipped_count)
    return _Request(len(passages), verbs, segments)


def _encode(request: _Request, parses: Mapping[str, bytes], measurements: Measurements) -> bytes:
    """Build a response. A sentence that is missing from `parses` has failed."""
    response = pb.ExtractResponse()
    results = [response.results.add() for _ in range(request.passage_count)]
    tasks = []
    for segment in request.segments:
        result, parse = results[segment.passage_index], parses.get(segment.text)
        if parse is None:
            reason = segment.skip_reason or _FAILURE
            result.skips.add(start=segment.start, reason=reason, failed=not segment.skip_reason)
            continue
        sentence = result.sentences.add()
        if parse:
            sentence.MergeFromString(parse)
            tasks += [candidate.task for candidate in sentence.candidates]
        sentence.text, sentence.start, sentence.end = segment.text, segment.start, segment.end
    measurements.add("CANDIDATES", tasks.count(pb.TASK_NLI), "nli")
    measurements.add("CANDIDATES", tasks.count(pb.TASK_EXPLICIT), "explicit")
    return response.SerializeToString()


_Layout = tuple[_Request, list[list[str]]]
"""A request, and the sentences of each of its parts."""


def _split(
    request: bytes, part_bytes: int, measurements: Measurements
) -> tuple[bytes, list[bytes]]:
    decoded = _decode(request, measurements)
    texts = decoded.list_sentences()
    groups = list(divide_evenly(texts, total_bytes=sum(map(len, texts)), part_bytes=part_bytes))
    parts = []
    for group in groups:
        part = pb.ExtractRequest(verbs=decoded.verbs.lemmas)
        for text in group:
            part.passages.add(text=text, one_sentence=True)
        parts.append(part.SerializeToString())
    return msgspec.msgpack.encode((decoded, groups)), parts


def _merge(layout: bytes, responses: list[bytes | None], measurements: Measurements) -> bytes:
    request, groups = msgspec.msgpack.decode(layout, type=_Layout)
    parses = {}
    for texts, response in zip(groups, responses, strict=True):
        if response is None:
            measurements.add("SENTENCES_SKIPPED", len(texts), "failure")
            continue
        for text, result in zip(
            texts, pb.ExtractResponse.FromString(response).results, strict=True
        ):
            if not result.skips:
                parses[text] = b"".join(found.SerializeToString() for found in result.sentences)
    return _encode(request, parses, Measurements())  # the workers have counted the candidates


EXTRACT = Method(_split, _merge)
