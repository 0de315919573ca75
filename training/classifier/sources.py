"""The corpora of the labelled candidates, under their names in labels.csv."""

import gzip
import html
import json
import lzma
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

HELD_OUT_SOURCES = frozenset(
    {
        *("anne-of-green-gables", "babbitt", "dracula", "jude-the-obscure"),
        *("the-age-of-innocence", "the-house-of-mirth", "the-magnificent-ambersons"),
        *("the-railway-children", "the-secret-garden", "this-side-of-paradise"),
        *("abc", "dolma", "masc", "product_reviews", "switchboard", "twitter", "wikitext"),
    }
)
"""The sources that are used for neither training nor tuning."""
SOURCES_WITHOUT_CONTEXT = frozenset({"framenet", "twitter", "open_sentences"})
"""The sources in which a sentence's neighbours are unrelated to it."""

_PLAIN_TEXT_PATTERNS = (
    "gutenberg/*.txt",
    "abc/*.txt",
    "webtext/*.txt",
    "movie_reviews/*/*.txt",
    "reuters/t*/*",
    "state_union/*.txt",
    "europarl_raw/english/*.en",
    "switchboard/transcript",
)


def iter_texts(data_directory: Path, nltk_directory: Path) -> Iterator[tuple[str, str]]:
    """Yield (source, text) for every corpus file.

    `data_directory` holds books/, web/ and training_sentences.txt.xz. `nltk_directory` is the
    corpora directory of NLTK's data.
    """

    def read_nltk_files(pattern: str) -> Iterator[str]:
        return map(_read_text, sorted(nltk_directory.glob(pattern)))

    for path in sorted(data_directory.glob("books/*.txt")):
        yield path.name.split("_")[0], _read_text(path)
    yield "wikitext", _read_text(data_directory / "web/wikitext2_valid.txt")
    yield "c4", _join_json_texts(_read_text(data_directory / "web/c4_sample.jsonl"))
    dolma = gzip.decompress((data_directory / "web/dolma_cc_sample.jsonl.gz").read_bytes())
    yield "dolma", _join_json_texts(dolma.decode())
    for pattern in _PLAIN_TEXT_PATTERNS:
        for text in read_nltk_files(pattern):
            yield pattern.split("/")[0], text
    for text in read_nltk_files("brown/c???"):
        yield "brown", re.sub(r"/[^/\s]+(?!\S)", "", text)
    for text in read_nltk_files("masc_tagged/*/*.txt"):
        yield "masc", re.sub(r"_[^_\s]+(?!\S)", "", text)
    for text in read_nltk_files("product_reviews_?/*.txt"):
        yield "product_reviews", _join_paragraphs(re.findall(r"##(.*)", text))
    for text in read_nltk_files("twitter_samples/*_tweets.json"):
        yield "twitter", html.unescape(_join_json_texts(text))
    for text in read_nltk_files("framenet_v17/lu/*.xml"):
        yield "framenet", html.unescape(_join_paragraphs(re.findall(r"<text>(.*)</text>", text)))
    sentences = lzma.decompress((data_directory / "training_sentences.txt.xz").read_bytes())
    yield "open_sentences", _join_paragraphs(sentences.decode().split("\n"))


def _read_text(path: Path) -> str:
    return path.read_text("utf-8", errors="replace")


def _join_json_texts(json_lines: str) -> str:
    return _join_paragraphs(json.loads(line)["text"] for line in json_lines.split("\n") if line)


def _join_paragraphs(texts: Iterable[str]) -> str:
    return "\n\n".join(texts)
