"""Stock spaCy's parses of varied sentences, recorded so that the tests need no plug-in.

To record them again: make baseline && python -m tests.server.parsing.stock_parses
"""

import json
import re
import sys
from functools import cache
from pathlib import Path

import spacy
from spacy.tokens import Doc

from aspectual_server.models import samples
from aspectual_server.parsing import DEFAULT_MODEL
from aspectual_server.parsing.engine_spacy import extract_candidates
from aspectual_server.verbs import DEFAULT_VERBS

RECORDING = Path(__file__).with_name("stock_parses.jsonl")
WRITTEN = Path(__file__).with_name("sentences.txt").read_text(encoding="utf-8").splitlines()
TEXTS = list(
    dict.fromkeys(
        [
            *samples.SENTENCES,
            # Long enough for two and three of the model's overlapping spans.
            *(" ".join(WRITTEN[start : start + 7]) for start in range(0, 28, 7)),
            "She began counting " + ", ".join(f"{n} Zzyzxian geese" for n in range(45)) + ".",
            *WRITTEN,
            *(text.lower() for text in WRITTEN[::2]),
            *(text.upper() for text in WRITTEN[::8]),
            *(" ".join(re.findall(r"\w+|\S", text)) for text in WRITTEN[1::2]),
            *(text.rpartition(" ")[0] for text in WRITTEN[::3] if " " in text),
        ]
    )
)


def describe_words(doc):
    return [[word.text_with_ws, word.tag_, word.head.i, word.dep_, word.lemma_] for word in doc]


@cache
def read_stock_words():
    """Return `describe_words` of each of `TEXTS`."""
    return list(map(json.loads, RECORDING.read_text(encoding="utf-8").splitlines()))


@cache
def read_stock_candidates():
    """Return the encoded candidates of each of `TEXTS`."""
    vocab, parses = spacy.blank("en").vocab, []
    for words in read_stock_words():
        texts, tags, heads, deps, lemmas = map(list, zip(*words, strict=True))
        stripped, spaces = [text.strip() for text in texts], [text.endswith(" ") for text in texts]
        doc = Doc(vocab, stripped, spaces, tags=tags, heads=heads, deps=deps, lemmas=lemmas)
        parses.append(extract_candidates(doc, DEFAULT_VERBS))
    return parses


if __name__ == "__main__":
    from loadtest.stock_spacy import start_stock_spacy

    python = sys.argv[1] if sys.argv[1:] else ".venv/baseline/bin/python"
    with start_stock_spacy(python, DEFAULT_MODEL, "cpu", process_count=1, thread_count=2) as stock:
        _, docs = stock.parse(TEXTS)
    rows = [json.dumps(describe_words(doc), ensure_ascii=False, separators=",:") for doc in docs]
    RECORDING.write_text("".join(f"{row}\n" for row in rows), encoding="utf-8")
