"""The product beside well-tuned stock spaCy, on the same sentences and device."""

import json
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import click
from more_itertools import divide

import aspectual
from aspectual.schema.candidate import EXTENDED_FLAGS
from aspectual.system import count_usable_cpus
from aspectual.v1 import aspectual_pb2 as pb
from aspectual_server.models import samples
from aspectual_server.models.device import choose_device
from aspectual_server.parsing import DEFAULT_MODEL
from aspectual_server.parsing.engine_spacy import extract_candidates
from aspectual_server.verbs import DEFAULT_VERBS, Verbs, inflect_lemmas, normalize_lemmas
from loadtest.common import list_anchor_sentences
from loadtest.stock_spacy import StockSpacy, start_stock_spacy
from tests.server.parsing.comparison import compute_agreement, index_candidates

SMALL_MODEL = "en_core_web_sm"
BATCH_SIZES = {"cpu": (16, 32, 64), "cuda": (128, 256, 512, 1024)}
SMALL_MODEL_BATCH_SIZES = (32, 64, 128)

Found = list[tuple[int, pb.Candidate | aspectual.Candidate]]
"""Candidates, each with the index of its text."""
Contender = Callable[[list[str], Verbs], tuple[float, Found]]
"""From texts to the seconds that they took, and their candidates."""


@click.command()
@click.argument("corpora", nargs=-1, required=True)
@click.option("--python", type=Path, default=".venv/baseline/bin/python", help="Runs stock spaCy.")
@click.option("--verbs", default="", help="Lemmas, with commas between them.")
@click.option("--device", default="auto")
@click.option("--limit", type=int, help="Use a random sample of this many sentences a corpus.")
@click.option("--rounds", default=2, help="How many turns each side takes on a corpus.")
@click.option("--gold", type=Path, help="JSON Lines with `text` and `arcs`, to score each side on.")
def main(
    corpora: tuple[str, ...],
    python: Path,
    verbs: str,
    device: str,
    limit: int | None,
    rounds: int,
    gold: Path | None,
) -> None:
    """Print each side's speed on each corpus, and its agreement with stock en_core_web_trf.

    Stock spaCy is timed on parsing alone, and is handed its sentences at no cost. The product's
    time is from the client's first call to its last candidate. Every side is loaded and warm.
    """
    anchors = inflect_lemmas(normalize_lemmas([lemma for lemma in verbs.split(",") if lemma]))
    texts = {corpus: list_anchor_sentences([corpus], anchors, limit) for corpus in corpora}
    with ExitStack() as stack:
        contenders = start_contenders(stack, python, choose_device(device), texts[corpora[0]])
        for corpus in corpora:
            print(f"{corpus}: {len(texts[corpus]):,} sentences")
            compare_contenders(contenders, texts[corpus], anchors, rounds)
        if gold:
            score_on_treebank(contenders, gold)


def start_contenders(
    stack: ExitStack, python: Path, device: str, trial: list[str]
) -> dict[str, Contender]:
    """Return each side by name, the baseline first. Batch sizes are tuned on `trial`."""
    cpu_count = count_usable_cpus()
    pipelines = {DEFAULT_MODEL: (1, cpu_count, BATCH_SIZES[device])}
    if device == "cpu":  # the small model has no threads, so it gets a process on each CPU
        pipelines[SMALL_MODEL] = (cpu_count, 1, SMALL_MODEL_BATCH_SIZES)
    contenders: dict[str, Contender] = {}
    for model, (process_count, thread_count, batch_sizes) in pipelines.items():
        stock = stack.enter_context(
            start_stock_spacy(
                python, model, device, process_count=process_count, thread_count=thread_count
            )
        )
        stock.tune_batch_size(trial, batch_sizes)
        print(f"{model} on {device} with {cpu_count} CPUs: batches of {stock.batch_size}")
        contenders[model] = partial(run_stock_spacy, stock)
    contenders["aspectual"] = partial(
        run_client, stack.enter_context(aspectual.connect(device=device))
    )
    contenders["aspectual"](list(samples.SENTENCES), DEFAULT_VERBS)
    return contenders


def run_stock_spacy(stock: StockSpacy, texts: list[str], verbs: Verbs) -> tuple[float, Found]:
    """Parse with `stock`, and apply the product's rules to its trees."""
    seconds, docs = stock.parse(texts)
    return seconds, [
        (index, candidate)
        for index, doc in enumerate(docs)
        for candidate in pb.Sentence.FromString(extract_candidates(doc, verbs)).candidates
    ]


def run_client(client: aspectual.Client, texts: list[str], verbs: Verbs) -> tuple[float, Found]:
    """Extract through gRPC."""
    options, started = aspectual.ReadOptions(sentence_per_line=True), time.perf_counter()
    candidates = list(client.extract(texts, verbs=verbs.lemmas, options=options))
    seconds = time.perf_counter() - started
    return seconds, [(candidate.source["index"], candidate) for candidate in candidates]


def compare_contenders(
    contenders: dict[str, Contender], texts: list[str], verbs: Verbs, rounds: int
) -> None:
    """Time the sides in turns, so that a machine whose speed drifts slows them all."""
    seconds, found = Counter[str](), {name: {} for name in contenders}
    for share in map(list, divide(rounds, texts)):
        for name, run in contenders.items():
            elapsed, candidates = run(share, verbs)
            seconds[name] += elapsed
            found[name] |= index_candidates(candidate for _, candidate in candidates)
    word_count = sum(len(text.split()) for text in texts)
    for name, elapsed in seconds.items():
        scores = compute_agreement(found[name], found[DEFAULT_MODEL])
        print(
            f"  {name:16}{len(texts) / elapsed:9,.1f} sentences/s"
            f"{word_count / elapsed:10,.0f} words/s"
            f"{seconds[DEFAULT_MODEL] / elapsed:6.1f}x;{len(found[name]):6,} candidates;",
            ", ".join(f"{category} {score:.4f}" for category, score in scores.items()),
            flush=True,
        )


def score_on_treebank(contenders: dict[str, Contender], treebank: Path) -> None:
    """Print each side's F1 against a treebank's arcs."""
    rows = [json.loads(line) for line in treebank.read_text(encoding="utf-8").splitlines()]
    texts = [" ".join(row["text"].split()) for row in rows]
    for name, run in contenders.items():
        print(f"{name}: treebank F1 {compute_treebank_f1(run(texts, DEFAULT_VERBS)[1], rows):.4f}")


def compute_treebank_f1(found: Found, rows: list[dict]) -> float:
    """Score `found` against arcs from an anchor to a later word that is no copula."""
    expected = Counter(
        (index, arc["relation"] == "xcomp", arc["anchor"], arc["dependent"])
        for index, row in enumerate(rows)
        for arc in row["arcs"]
    )
    arcs = Counter()
    for index, candidate in found:
        is_nli = bool(candidate.premise)
        dependent = candidate.verb if is_nli else candidate.object
        if dependent.lemma != "be" if is_nli else EXTENDED_FLAGS.isdisjoint(candidate.flags):
            arcs[index, is_nli, candidate.anchor.text.lower(), dependent.text.lower()] += 1
    return 2 * (arcs & expected).total() / (arcs.total() + expected.total())


if __name__ == "__main__":
    main()
