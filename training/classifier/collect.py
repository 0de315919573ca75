"""Extract the labelled candidates with their context, since labels.csv holds only their ids."""

import re
from collections.abc import Container, Iterable, Iterator
from itertools import product
from pathlib import Path

import click
from msgspec.structs import replace

import aspectual
from aspectual.corpus.options import DEFAULT_CONTEXT
from aspectual.schema.candidate import Candidate, Context, Task, compute_candidate_id
from aspectual.text.normalization import normalize_sentence
from aspectual.text.sentences import find_context_sentences, find_sentence_spans
from aspectual_server.verbs import inflect_lemmas
from training.classifier.examples import CONTEXTS_SOURCE, read_labels, read_written_contexts
from training.classifier.sources import SOURCES_WITHOUT_CONTEXT, iter_texts

_ANCHORS = ("start", "begin", "continue", "finish", "enjoy", "attempt", "try")
_ANCHOR_PATTERN = re.compile(rf"\b(?:{'|'.join(inflect_lemmas(_ANCHORS).forms)})\b", re.IGNORECASE)
_TOKEN_START_PATTERN = re.compile(r"\b\w|(?<=_)\w|(?<!\S)\S")


@click.command()
@click.argument("data_directory", type=Path)
@click.argument("nltk_directory", type=Path)
@click.argument("output_path", type=Path)
def main(data_directory: Path, nltk_directory: Path, output_path: Path) -> None:
    """DATA_DIRECTORY has the corpora of sources.py, and NLTK_DIRECTORY is nltk_data/corpora."""
    labels = read_labels()
    contexts = find_labelled_sentences(iter_texts(data_directory, nltk_directory), labels)
    options = aspectual.ReadOptions(sentence_per_line=True)
    with aspectual.connect() as client:
        candidates = [
            replace(candidate, context=contexts[candidate.sentence])
            for candidate in client.extract(contexts, verbs=_ANCHORS, options=options)
            if candidate.id in labels
        ]
        written = list(extract_written_contexts(client))
    aspectual.write_candidates([*candidates, *written], output_path)
    print(f"found {len(candidates):,} of {len(labels):,} labelled candidates")
    print(f"found {len(written)} of {len(read_written_contexts())} written contexts")


def find_labelled_sentences(
    texts: Iterable[tuple[str, str]], ids: Container[str]
) -> dict[str, Context | None]:
    """Return the context of each sentence that has a candidate with one of `ids`."""
    contexts: dict[str, Context | None] = {}
    for source, text in texts:
        anchor_offsets = (match.start() for match in _ANCHOR_PATTERN.finditer(text))
        for start, end in find_sentence_spans(text, anchor_offsets):
            sentence = normalize_sentence(text[start:end])
            if sentence not in contexts and any(id_ in ids for id_ in _iter_possible_ids(sentence)):
                context = Context(*find_context_sentences(text, start, end, DEFAULT_CONTEXT))
                contexts[sentence] = None if source in SOURCES_WITHOUT_CONTEXT else context
    return contexts


def extract_written_contexts(client: aspectual.Client) -> Iterator[Candidate]:
    """Yield the last explicit candidate of each passage, with the passage's index as its source."""
    candidates = client.extract([row["text"] for row in read_written_contexts()])
    last_candidates = {c.source["index"]: c for c in candidates if c.task == Task.EXPLICIT}
    for index, candidate in last_candidates.items():
        yield replace(candidate, source={CONTEXTS_SOURCE: index})


def _iter_possible_ids(sentence: str) -> Iterator[str]:
    """Yield the id of every pair of an anchor and a word. Hashing is far faster than parsing."""
    anchors, words = _ANCHOR_PATTERN.finditer(sentence), _TOKEN_START_PATTERN.finditer(sentence)
    for task, anchor, word in product(Task, anchors, words):
        yield compute_candidate_id(sentence, task, anchor.start(), word.start())


if __name__ == "__main__":
    main()
