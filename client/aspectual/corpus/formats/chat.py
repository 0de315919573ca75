"""CHAT, the transcript format of CHILDES and TalkBank, through Rustling."""

import re
from collections.abc import Iterator

from aspectual.corpus.chunks import Chunk, build_chunks, build_source
from aspectual.corpus.detokenization import detokenize
from aspectual.corpus.options import ReadOptions
from aspectual.corpus.passages import Document
from aspectual.errors import MissingExtraError
from aspectual.io.blocks import InvalidRecord, iter_blocks
from aspectual.io.decoding import decode_text
from aspectual.io.streams import ParseError, Stream, report_corruption

# An utterance: a speaker's code, and its text with any continuation lines.
_MAIN_TIER = re.compile(r"^\*([^:\s]+):\s?(.*(?:\n[\t ].*)*)", re.MULTILINE)
# "+..." and "+/?" end an unfinished utterance. "+" and "_" join the words of a compound.
_SPECIAL_TERMINATOR = re.compile(r"(?<!\S)\+\S*([.?!])$")
_COMPOUND_JOINER = re.compile(r"(?<=\w)[+_](?=\w)")


def read_chat(stream: Stream, options: ReadOptions) -> Iterator[Chunk]:
    """Read each utterance as a sentence, without retracings and annotations.

    `speaker` can be kept.
    """
    return build_chunks(_iter_utterances(stream, options), "chat", options)


def _iter_utterances(stream: Stream, options: ReadOptions) -> Iterator[Document]:
    try:
        from rustling.chat import CHAT
    except ImportError:
        raise ParseError(str(MissingExtraError("formats", "reading CHAT"))) from None

    for block in iter_blocks(stream, lambda buffer: buffer.rfind(b"\n*") + 1):
        if isinstance(block, InvalidRecord):
            raise ParseError(block.reason, block.line)
        transcript = decode_text(block.data).encode(errors="replace").decode()
        # Rustling reports no line numbers, so it is given the main tiers that were located here.
        tiers = list(_MAIN_TIER.finditer(transcript))
        lines = [f"*{tier[1]}:\t{' '.join(tier[2].split())}\n" for tier in tiers]
        with report_corruption("transcript", lambda: block.line):  # noqa: B023
            parsed = CHAT.from_strs(lines, parallel=False, strict=False).words(by_file=True)
        line, offset = block.line, 0
        for tier, words in zip(tiers, parsed, strict=True):
            line, offset = line + transcript.count("\n", offset, tier.start()), tier.start()
            text = _COMPOUND_JOINER.sub(" ", _SPECIAL_TERMINATOR.sub(r"\1", " ".join(words)))
            if any(map(str.isalnum, text)):
                source = build_source(stream.name, line, {"speaker": tier[1]}, options)
                yield Document(detokenize([text]), source, is_sentence_per_line=True)
