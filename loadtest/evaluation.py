"""Time `evaluate`: the scoring of many predictions, and a model of each type.

python -m loadtest.evaluation [RANKED.jsonl] [--count N] [--model NAME]... [--device DEVICE]
"""

import random
import time

import click

from aspectual import read_candidates
from aspectual.agreement import label_judgments
from aspectual.evaluation import Prediction, evaluate, predict
from aspectual.judgments.protocols import NLI
from aspectual.schema.candidate import Candidate
from aspectual.schema.labels import is_natural_coercion
from tests.evaluation.support import make_candidate

_MODELS = (
    "cross-encoder/nli-MiniLM2-L6-H768",
    "FacebookAI/roberta-base",
    "openai-community/gpt2",
    "google/flan-t5-base",
)
_SCORED_COUNT, _JUDGED_COUNT = 50_000, 10_000
_EVENTS = ("reading", "writing", "painting", "eating", "singing")
_OBJECTS = ("book", "letter", "fence", "cake", "hymn")


@click.command()
@click.argument("ranked_path", required=False)
@click.option("--count", default=32, help="Run each model on this many candidates.")
@click.option("--model", "model_names", multiple=True, default=_MODELS)
@click.option("--device")
def main(
    ranked_path: str | None, count: int, model_names: tuple[str, ...], device: str | None
) -> None:
    """Time the models on the coercions of RANKED_PATH, or else on generated sentences."""
    rng = random.Random(0)
    candidates = _generate_candidates(rng)
    print(f"two models on {_SCORED_COUNT:,} items: {_time_scoring(candidates, rng):.1f} s")

    if ranked_path:
        candidates = [
            candidate
            for candidate in read_candidates(ranked_path)
            if is_natural_coercion(candidate) and not candidate.generated
        ]
    sample = rng.sample(candidates, min(count, len(candidates)))
    for name in model_names:
        predictions = predict(name, sample, device=device)
        start, cpu_start = time.perf_counter(), time.process_time()
        predicted_count = sum(not prediction.is_empty for prediction in predictions)
        seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
        if predicted_count:
            print(
                f"{name}: {seconds / predicted_count:.3f} s and"
                f" {cpu_seconds / predicted_count:.3f} CPU s per candidate (n={predicted_count})"
            )


def _generate_candidates(rng: random.Random) -> list[Candidate]:
    return [
        make_candidate(
            str(day),
            f"On day {day}, when the rain had stopped, she *began* [{rng.choice(_EVENTS)}] the"
            f" {rng.choice(_OBJECTS)} that her brother had left by the door.",
        )
        for day in range(_SCORED_COUNT)
    ]


def _time_scoring(candidates: list[Candidate], rng: random.Random) -> float:
    models = {
        name: {
            pair.id: Prediction(pair.id, [*rng.sample(_EVENTS, 3)], rng.choice(NLI.labels))
            for pair in candidates
        }
        for name in ("one", "other")
    }
    judgments = label_judgments(
        {"item": pair.id, "rater": rater, "label": rng.choice(NLI.labels)}
        for pair in candidates[:_JUDGED_COUNT]
        for rater in "abc"
    )
    start = time.perf_counter()
    evaluate(candidates, models, judgments)
    return time.perf_counter() - start


if __name__ == "__main__":
    main()
