"""Tests of whether models recover covert events. See docs/evaluation.md.

>>> for figure in evaluate("ranked.jsonl", models=["distilbert/distilgpt2"]).figures:
...     print(figure.measure, figure.value, figure.low, figure.high)
"""

from aspectual.evaluation.api import evaluate
from aspectual.evaluation.intervals import Mean
from aspectual.evaluation.models import compute_surprisal, predict
from aspectual.evaluation.options import EvaluateOptions
from aspectual.evaluation.predictions import Prediction, ranker_predictions, read_predictions
from aspectual.evaluation.results import Evaluation, MetricResult

__all__ = [
    "EvaluateOptions",
    "Evaluation",
    "Mean",
    "MetricResult",
    "Prediction",
    "compute_surprisal",
    "evaluate",
    "predict",
    "ranker_predictions",
    "read_predictions",
]
