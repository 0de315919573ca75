"""The teacher's parse of each sentence, packed into rows of one size. This runs in workers."""

import random
from functools import cache
from itertools import compress

import numpy as np
from lemminflect import getAllLemmas
from more_itertools import chunked
from spacy.tokens import Doc

from aspectual_server.models.runtime import ServerRuntime
from aspectual_server.models.spans import PADDING_ID, compute_offsets, compute_positions
from aspectual_server.parsing import CONTEXT_SIZE
from aspectual_server.parsing.batches import Batch
from aspectual_server.parsing.confidence import LABELS, list_label_indexes
from aspectual_server.parsing.constructions import list_constructions
from aspectual_server.parsing.pipeline import HeadlessPipeline
from aspectual_server.verbs import DEFAULT_LEMMAS, Verbs
from training.early_exit.augmentation import SIMILAR_LEMMAS, augment_sentences

Rows = dict[str, np.ndarray]

ROW_LENGTH, MAX_ROW_ANCHORS, MAX_ROW_LABELS, MAX_ROW_STEPS = 128, 16, 96, 272
LABEL_SLOT_COUNT = MAX_ROW_ANCHORS * ROW_LENGTH * len(LABELS)
DEFAULT_ANCHOR_WEIGHT, SIMILAR_ANCHOR_WEIGHT = 6.0, 2.5
TEACHER_SERVICE = "teacher"

_CHUNK_SIZE = 2000
_AUXILIARIES = ("be", "have", "do", "will", "can", "may", "shall", "must")
# Each array's shape in a row, its type, and the value of an unused slot.
_ROW_LAYOUT = {
    "token_ids": ((ROW_LENGTH,), np.int32, PADDING_ID),
    "positions": ((ROW_LENGTH,), np.int16, 0),
    "token_words": ((ROW_LENGTH,), np.int16, -1),
    "token_weights": ((ROW_LENGTH,), np.float16, 0),
    "word_sentences": ((ROW_LENGTH,), np.int8, -1),
    "feature_indexes": ((ROW_LENGTH,), np.int32, 0),
    "contexts": ((MAX_ROW_STEPS, CONTEXT_SIZE), np.int8, -1),
    "valid_types": ((MAX_ROW_STEPS,), np.int8, 0),
    "anchors": ((MAX_ROW_ANCHORS,), np.int16, 0),
    "anchor_weights": ((MAX_ROW_ANCHORS,), np.float16, 0),
    "label_indexes": ((MAX_ROW_LABELS,), np.int32, LABEL_SLOT_COUNT),
}


def build_training_rows(pipeline: HeadlessPipeline, sentences: list[str], seed: int | None) -> Rows:
    """Return the rows for `sentences`, augmented with `seed` unless that is None."""
    rng, chunks = random.Random(seed or 0), []
    if seed is not None:
        sentences = augment_sentences(sentences, rng)
    for texts in chunked(sentences, _CHUNK_SIZE):
        docs = [pipeline.tokenize(" ".join(text.split())) for text in texts]
        batch = pipeline.piece_encoder.encode(docs)
        fits = _count_sentence_tokens(batch) <= ROW_LENGTH
        docs, batch = list(compress(docs, fits)), batch.select_sentences(fits)
        trees, trace, feature_offset = ServerRuntime(TEACHER_SERVICE).run(*batch.get_tree_inputs())
        pipeline.set_trees(docs, trees)
        chunks.append(_pack_rows(docs, batch, trace, int(feature_offset), rng))
    return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in _ROW_LAYOUT}


def _count_sentence_tokens(batch: Batch) -> np.ndarray:
    return np.add.reduceat(batch.span_lengths, compute_offsets(batch.span_counts)[:-1])


def _assign_rows(lengths: np.ndarray) -> list[list[int]]:
    """Return each row's sentence indexes, by best-fit decreasing."""
    rows: list[list[int]] = []
    rows_by_space: list[list[list[int]]] = [[] for _ in range(ROW_LENGTH)]
    for index in np.argsort(-lengths).tolist():
        length = int(lengths[index])
        space = next((size for size in range(length, ROW_LENGTH) if rows_by_space[size]), None)
        if space is None:
            space, row = ROW_LENGTH, []
            rows.append(row)
        else:
            row = rows_by_space[space].pop()
        row.append(index)
        rows_by_space[space - length].append(row)
    return rows


def _pack_rows(
    docs: list[Doc], batch: Batch, trace: np.ndarray, feature_offset: int, rng: random.Random
) -> Rows:
    token_counts = _count_sentence_tokens(batch)
    token_offsets = compute_offsets(token_counts).tolist()
    word_offsets = compute_offsets(batch.word_counts).tolist()
    positions, rows = compute_positions(batch.span_lengths), _assign_rows(token_counts)
    arrays = {
        name: np.full((len(rows), *shape), unused, dtype)
        for name, (shape, dtype, unused) in _ROW_LAYOUT.items()
    }
    for row_index, sentence_indexes in enumerate(rows):
        row = {name: array[row_index] for name, array in arrays.items()}
        tokens = words = steps = slice(0, 0)
        word_starts = []
        for number, index in enumerate(sentence_indexes):
            source = slice(token_offsets[index], token_offsets[index + 1])
            first_word, last_word = word_offsets[index : index + 2]
            tokens = slice(tokens.stop, tokens.stop + source.stop - source.start)
            words = slice(words.stop, words.stop + last_word - first_word)
            row["token_ids"][tokens] = batch.token_ids[source]
            row["positions"][tokens] = positions[source]
            row["token_words"][tokens] = batch.word_indexes[source] - first_word + words.start
            row["token_weights"][tokens] = batch.weights[source]
            row["word_sentences"][words] = number
            row["feature_indexes"][words] = np.arange(first_word, last_word) + feature_offset

            states = trace[first_word:last_word].reshape(-1, CONTEXT_SIZE + 1)
            states = states[states[:, -1] != 0][: MAX_ROW_STEPS - steps.stop]
            steps = slice(steps.stop, steps.stop + len(states))
            row["contexts"][steps] = np.where(states[:, :-1] < 0, -1, states[:, :-1] + words.start)
            row["valid_types"][steps] = states[:, -1]
            word_starts.append(words.start)
        _set_anchors(row, [docs[index] for index in sentence_indexes], word_starts, rng)
    return arrays


def _set_anchors(row: Rows, docs: list[Doc], word_starts: list[int], rng: random.Random) -> None:
    """Take every word that could be a verb for an anchor, the aspectual ones first."""
    anchors = []
    for doc, start in zip(docs, word_starts, strict=True):
        for token in doc:
            if entry := _look_up_verb(token.lower_):
                priority = entry[1] + rng.random() + 0.5 * token.tag_.startswith("V")
                anchors.append((priority, start, token, *entry))
    anchors.sort(key=lambda anchor: -anchor[0])
    indexes: list[int] = []
    for slot, (_, start, token, verbs, weight) in enumerate(anchors[:MAX_ROW_ANCHORS]):
        own_indexes = list_label_indexes(list_constructions(token, verbs))
        if len(indexes) + len(own_indexes) <= MAX_ROW_LABELS:
            indexes += [(slot * ROW_LENGTH + start) * len(LABELS) + index for index in own_indexes]
            row["anchors"][slot], row["anchor_weights"][slot] = start + token.i, weight
    row["label_indexes"][: len(indexes)] = indexes


@cache
def _look_up_verb(form: str) -> tuple[Verbs, float] | None:
    """Return the verb that a word could be a form of, and its weight in the loss."""
    lemma, *_ = getAllLemmas(form, upos="VERB").get("VERB", [None])
    if lemma is None or lemma in _AUXILIARIES:
        return None
    weight = SIMILAR_ANCHOR_WEIGHT if lemma in SIMILAR_LEMMAS else 1.0
    return Verbs(
        (lemma,), {form: lemma}
    ), DEFAULT_ANCHOR_WEIGHT if lemma in DEFAULT_LEMMAS else weight
