"""Gather the sentences on which the early exits are trained, tuned and scored."""

import html
import json
import lzma
import random
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import click
import nltk
from nltk import corpus
from nltk.tokenize.treebank import TreebankWordDetokenizer

from aspectual_server.splitting import split_passages
from aspectual_server.verbs import DEFAULT_LEMMAS, inflect_lemmas
from training.early_exit.augmentation import REPLACED_LEMMAS, SIMILAR_LEMMAS

SCORED_LEMMAS = (*DEFAULT_LEMMAS, "attempt", "enjoy", "try")
HELD_OUT_COUNT = 5000
# Traces and tags that some corpora leave among their words.
ANNOTATION_PATTERN = re.compile(r"\*-\d|\*[A-Z?]+\*|/NN", re.IGNORECASE)
MAX_SENTENCE_LENGTH = 560
PASSAGE_LENGTH = 500_000


@click.command()
@click.argument("data_directory", type=Path)
@click.argument("nltk_data", type=Path)
@click.argument("output_directory", type=Path)
def main(data_directory: Path, nltk_data: Path, output_directory: Path) -> None:
    """Write training.txt, tuning-*.txt and unseen-*.txt, a sentence a line.

    DATA_DIRECTORY holds books/, web/ and training_sentences.txt.xz.
    """
    nltk.data.path.insert(0, str(nltk_data))
    output_directory.mkdir(parents=True, exist_ok=True)
    books = sorted((data_directory / "books").glob("*.txt"))
    novels = [path.read_text("utf-8", "replace") for path in books]
    web_lines = (data_directory / "web" / "c4_sample.jsonl").read_bytes().splitlines()
    pages = [json.loads(line)["text"] for line in web_lines]
    mixed = [corpus.masc_tagged.sents(name) for name in corpus.masc_tagged.fileids()]
    held_out_texts = {
        "unseen-novels": novels[0::3],
        "unseen-web": pages[0::2],
        "unseen-wikipedia": [(data_directory / "web" / "wikitext2_valid.txt").read_text()],
        "unseen-science-news": [corpus.abc.raw()],
        "unseen-speeches": [corpus.state_union.raw(), corpus.inaugural.raw()],
        "unseen-dialogue": [
            corpus.webtext.raw(["overheard.txt", "pirates.txt", "grail.txt"]),
            join_tokens(corpus.switchboard.turns()),
        ],
        "tuning-novels": novels[1::6],
        "tuning-web": [*pages[1::2], *map(detokenize, mixed[0::2])],
    }
    sets = {name: find_sentences(SCORED_LEMMAS, texts) for name, texts in held_out_texts.items()}

    # The file starts with the sentences that have a default verb.
    with lzma.open(data_directory / "training_sentences.txt.xz", "rt", encoding="utf-8") as file:
        modern = file.read().splitlines()
    sets["tuning-mixed"] = random.Random(0).sample(modern[: 10 * HELD_OUT_COUNT], HELD_OUT_COUNT)
    texts = [
        *novels[2::3],
        *novels[4::6],
        *map(detokenize, mixed[1::2]),
        *iter_nltk_texts(nltk_data),
    ]
    gathered = find_sentences((*DEFAULT_LEMMAS, *SIMILAR_LEMMAS, *REPLACED_LEMMAS), texts)
    held_out = {sentence.lower() for sentences in sets.values() for sentence in sentences}
    sets["training"] = [
        sentence
        for sentence in dict.fromkeys([*modern, *gathered])
        if len(sentence) <= MAX_SENTENCE_LENGTH
        and sentence.lower() not in held_out
        and not ANNOTATION_PATTERN.search(sentence)
    ]
    for name, sentences in sets.items():
        content = "".join(f"{sentence}\n" for sentence in sentences)
        (output_directory / f"{name}.txt").write_text(content, encoding="utf-8")
        print(f"{name}: {len(sentences):,} sentences")


def iter_nltk_texts(nltk_data: Path) -> Iterator[str]:
    """Yield fiction, newswire, reviews, debates, tweets, chat, leaflets and bug reports."""
    corpora = nltk_data / "corpora"
    for name in ("gutenberg", "movie_reviews", "reuters"):
        yield getattr(corpus, name).raw()
    for name in ("brown", "treebank", "conll2000", "product_reviews_1", "product_reviews_2"):
        yield detokenize(getattr(corpus, name).sents())
    yield corpus.webtext.raw(["firefox.txt", "wine.txt"])
    yield join_tokens(corpus.nps_chat.posts())
    yield join_tokens(corpus.subjectivity.sents())
    yield join_tokens(corpus.sentence_polarity.sents())
    yield "\n\n".join(corpus.twitter_samples.strings())
    for pattern in ("europarl_raw/english/*", "problem_reports/*", "pil/*", "pros_cons/*.txt"):
        for path in sorted(corpora.glob(pattern)):
            yield re.sub("<[^>]*>", "", path.read_text("latin-1"))
    for pattern, element in (("framenet_v17/lu/*.xml", "text"), ("rte/*.xml", "t")):
        for path in sorted(corpora.glob(pattern)):
            sentences = re.findall(f"<{element}>([^<]*)</", path.read_text("utf-8", "replace"))
            yield detokenize(html.unescape(sentence).split() for sentence in sentences)


def find_sentences(lemmas: tuple[str, ...], texts: Iterable[str]) -> list[str]:
    """Return the distinct sentences with a form of `lemmas`, in a seeded random order."""
    forms, found = tuple(inflect_lemmas(lemmas).forms), set()
    for text in texts:
        for start in range(0, len(text), PASSAGE_LENGTH):
            passage = text[start : start + PASSAGE_LENGTH]
            found |= {segment.text for segment in split_passages([(passage, False)], forms)}
    sentences = sorted(found - {""})
    random.Random(0).shuffle(sentences)
    return sentences


def join_tokens(sentences: Iterable[Iterable[str]]) -> str:
    """Join tokens by spaces, which leaves the text pre-tokenized."""
    return "\n\n".join(" ".join(tokens) for tokens in sentences)


def detokenize(sentences: Iterable[Iterable[str]]) -> str:
    """Join tokens as they would be written."""
    join = TreebankWordDetokenizer().detokenize
    return "\n\n".join(join([token for token in tokens if token]) for tokens in sentences)


if __name__ == "__main__":
    main()
