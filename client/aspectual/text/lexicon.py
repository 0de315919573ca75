"""English words and their lemmas, from LemmInflect's lexicon."""

import csv
import gzip
from collections.abc import Iterator
from functools import cache
from importlib.metadata import distribution


def iter_lexicon_rows() -> Iterator[list[str]]:
    """Yield (word, part of speech, lemmas joined by "/") for each noun, verb, adjective and adverb.

    The lexicon is read as data, since importing LemmInflect loads spaCy and torch where they exist.
    """
    path = distribution("lemminflect").locate_file("lemminflect/resources/lemma_lu.csv.gz")
    with gzip.open(str(path), "rt", encoding="utf-8") as file:
        yield from csv.reader(file)


@cache
def load_known_words() -> frozenset[str]:
    """Return every word of the lexicon, in lower case."""
    return frozenset(row[0].lower() for row in iter_lexicon_rows())
