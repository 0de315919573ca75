"""Print the ranker's metrics on the held-out examples."""

import json
from pathlib import Path

import click
import numpy as np

import aspectual
from aspectual.schema.labels import is_natural_coercion, is_well_formed
from aspectual_server.models.runtime_onnx import OnnxRuntime
from aspectual_server.parsing import DEFAULT_RANK_MODEL
from aspectual_server.ranking.model import list_conversions
from aspectual_server.ranking.scorer import Scorer
from training.classifier.examples import iter_labelled_examples
from training.classifier.metrics import compute_auc, print_metrics

_BROKEN, _ODD, _NATURAL = range(3)


@click.command()
@click.argument("candidates_path", type=Path)
@click.option(
    "--gold",
    "gold_path",
    type=Path,
    help="Also score a JSON Lines file of hypothesis, premise and naturalness (0 to 2).",
)
def main(candidates_path: Path, gold_path: Path | None) -> None:
    """Score the held-out part of CANDIDATES_PATH, the output of `collect`, in int8."""
    examples = iter_labelled_examples(aspectual.read_candidates(candidates_path))
    held_out = [example for example in examples if example.is_held_out]
    clear = [example for example in held_out if example.label != "borderline"]
    print(f"{len(held_out) - len(clear)} of {len(held_out)} are borderline, and are excluded")
    directories = list_conversions(DEFAULT_RANK_MODEL, "cpu")
    scorer = Scorer(directories, lambda directory: OnnxRuntime(directory / "network.onnx"))
    scores = scorer.score_premises([example.premise for example in clear])
    print_metrics(list(zip(clear, scores, strict=True)))
    if gold_path:
        print_gold_metrics(gold_path)


def print_gold_metrics(path: Path) -> None:
    """Compare `naturalness` with another labeller's grades: broken, odd or natural."""
    rows = [json.loads(line) for line in path.read_text("utf-8").splitlines()]
    with aspectual.connect(device="cpu") as client:
        candidates = client.extract([row["hypothesis"] for row in rows], sentence_per_line=True)
        ranked = list(
            client.rank(c for c in candidates if c.premise == rows[c.source["index"]]["premise"])
        )
    grades = np.array([rows[candidate.source["index"]]["naturalness"] for candidate in ranked])
    naturalness = np.array([candidate.naturalness for candidate in ranked])
    is_natural, is_clear = grades == _NATURAL, grades != _ODD
    auc = compute_auc(naturalness[is_clear], is_natural[is_clear])
    print(f"{path.name}: {len(ranked)} pairs, {is_natural.sum()} natural")
    print(f"  AUC, natural against broken: {auc:.3f}")
    for predicate in (is_well_formed, is_natural_coercion):
        broken, odd, natural = np.bincount(grades[list(map(predicate, ranked))], minlength=3)
        print(f"  {predicate.__name__}: {natural} natural, {odd} odd, {broken} broken")


if __name__ == "__main__":
    main()
