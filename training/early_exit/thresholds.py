"""Show what each pair of uncertainty thresholds would cost and lose, on the tuning sentences."""

import time
from collections.abc import Mapping
from itertools import chain, compress, product
from pathlib import Path

import click
import numpy as np
from more_itertools import chunked

from aspectual_server.measurements import Measurements
from aspectual_server.models.spacy_download import find_model
from aspectual_server.parsing import DEFAULT_MODEL, Sentence
from aspectual_server.parsing.candidates import serialize_candidates
from aspectual_server.parsing.engine_cpu import CpuEngine, parse_features
from aspectual_server.parsing.engine_optimized import tokenize_sentences
from aspectual_server.parsing.engines import get_parser_conversion
from aspectual_server.verbs import DEFAULT_VERBS
from tests.server.parsing.comparison import compute_agreement, index_parses

THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2)
BATCH_SIZE = 256

Accepted = dict[float, dict[str, bytes]]
"""By threshold, the parses that a stage accepts."""


@click.command()
@click.argument("paths", nargs=-1, required=True, type=Path)
@click.option("--device", default="cpu", help="Where `--exact` runs, which gives the reference.")
def main(paths: tuple[Path, ...], device: str) -> None:
    """Each of PATHS has a sentence a line."""
    from aspectual_server.parsing.engine_spacy import SpacyEngine

    model = find_model(DEFAULT_MODEL)
    exact = SpacyEngine(model, device, 2, is_exact=True)
    engine = CpuEngine(get_parser_conversion(model, "cpu"))
    for path in paths:
        texts = path.read_text(encoding="utf-8").splitlines()
        parses = exact.parse([Sentence(text, DEFAULT_VERBS) for text in texts], Measurements())
        print(path.name)
        print_tradeoffs(engine, dict(zip(texts, parses, strict=True)))


def run_stages(engine: CpuEngine, texts: list[str]) -> tuple[list[Accepted], list[float]]:
    """Return what each stage accepts, and its CPU seconds a token.

    A stage sees only the sentences that the lowest threshold passes on to it.
    """
    accepted: list[Accepted] = [{threshold: {} for threshold in THRESHOLDS} for _ in engine.stages]
    seconds, token_counts = np.zeros((2, len(engine.stages)))
    for chunk in chunked(texts, BATCH_SIZE):
        pipeline = engine.get_pipeline()
        sentences = tokenize_sentences(pipeline, [Sentence(text, DEFAULT_VERBS) for text in chunk])
        state = []
        for index, stage in enumerate(engine.stages):
            if not sentences:
                break
            batch = pipeline.piece_encoder.encode([sentence.doc for sentence in sentences])
            started = time.process_time()
            by_token, *state = stage.run(batch.span_lengths, batch.token_ids, *state)
            seconds[index] += time.process_time() - started
            token_counts[index] += len(by_token)
            output = batch.pool_words(by_token)
            for threshold, parses in accepted[index].items():
                if state:
                    results = engine.accept_parses(pipeline, sentences, output, threshold)
                else:
                    results = parse_features(pipeline, sentences, output)
                for (_, (text, _), *_), found in results:
                    parses[text] = serialize_candidates(text, chain(*found), pipeline.lemmatize)
            done = accepted[index][THRESHOLDS[0]]
            is_pending = np.array([tokenized.sentence.text not in done for tokenized in sentences])
            state = [array[batch.get_token_mask(is_pending)] for array in state]
            sentences = list(compress(sentences, is_pending))
    return accepted, list(seconds / token_counts)


def print_tradeoffs(engine: CpuEngine, reference: Mapping[str, bytes]) -> None:
    """Print the cost and the agreement with `reference` of each pair of `THRESHOLDS`."""
    (first, second, last), costs = run_stages(engine, list(reference))
    print("microseconds a token in each stage:", np.round(np.array(costs) * 1e6))
    fallbacks = first[THRESHOLDS[0]] | second[THRESHOLDS[0]] | last[THRESHOLDS[0]]
    lengths = {text: len(text) for text in fallbacks}
    for first_threshold, second_threshold in product(THRESHOLDS, (None, *THRESHOLDS)):
        after_first = first[first_threshold]
        after_second = second.get(second_threshold, {}) | after_first
        fractions = [
            1 - sum(map(lengths.get, done)) / sum(lengths.values())
            for done in ({}, after_first, after_second)
        ]
        parses = fallbacks | after_second
        scores = compute_agreement(index_parses(parses.values()), index_parses(reference.values()))
        scores["same bytes"] = np.mean([parses[text] == reference[text] for text in parses])
        print(
            f"  {first_threshold:<5}{second_threshold or 'none':<5}",
            f"{fractions[1]:6.1%}{fractions[2]:6.1%} go on,",
            f"{np.dot(fractions, costs) * 1e6:4.0f} µs;",
            ", ".join(f"{category} {score:.4f}" for category, score in scores.items()),
        )


if __name__ == "__main__":
    main()
