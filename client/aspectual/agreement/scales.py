"""The distance between two labels: uniform, by their order, or by their numeric values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aspectual.errors import InputError, InvalidParameterError
from aspectual.formatting import format_names
from aspectual.judgments.arrays import Integers
from aspectual.judgments.options import AmbiguousError, Choice
from aspectual.judgments.protocols import Scale, normalize_label

type Floats = NDArray[np.floating[Any]]

_NUMBER = re.compile(r"[-+−]?(?:[0-9]{1,15}(?:[.,][0-9]+)?|\.[0-9]+)")
_NUMBER_WITH_WORDS = re.compile(rf"({_NUMBER.pattern})(?:[.:)]?\s.*)?")  # "7 (very natural)"
_MIN_POINTS = 3  # with two labels, all scales give the same results
_MAX_LIKERT_POINTS = 20


@dataclass(frozen=True)
class Distances:
    """The distance between every two labels, by code. Without a matrix, it is 0 or 1."""

    matrix: Floats | None = None

    def get_pairwise(self, first: Integers, second: Integers) -> Floats:
        """Return the distance between `first[i]` and `second[i]`, for each i."""
        if self.matrix is None:
            return np.not_equal(first, second).astype(float)
        return self.matrix[first, second]

    def sum_weighted(self, first: Floats, second: Floats) -> Floats:
        """Return the sum over labels k and l of first[k] * second[l] * distance[k, l], by row."""
        if self.matrix is None:
            totals: Floats = first.sum(axis=1) * second.sum(axis=1) - (first * second).sum(axis=1)
        else:
            totals = (first @ self.matrix * second).sum(axis=1)
        return totals


@dataclass(frozen=True)
class Metric:
    """A scale, and each label's position on it, in ascending order."""

    scale: Scale = "nominal"
    points: Floats | None = None

    def compute_kappa_distances(self) -> Distances:
        """Return linear distances on an ordinal scale, and quadratic ones on an interval scale."""
        if self.points is None:
            return Distances()
        return _compute_distances(self.points, power=1 if self.scale == "ordinal" else 2)

    def compute_alpha_distances(self, frequencies: Floats) -> Distances:
        """Return Krippendorff's distances. The ordinal one is that between labels' mean ranks."""
        if self.scale != "ordinal":
            return self.compute_kappa_distances()
        return _compute_distances(np.cumsum(frequencies) - frequencies / 2, power=2)


def order_labels(
    labels: Sequence[str], scale: Scale | None, order: Sequence[str] = ()
) -> tuple[list[str], Metric]:
    """Return the labels sorted along a scale, and their metric.

    Args:
        labels: Normalized labels.
        scale: Their level of measurement. None means nominal, or ordinal with `order`.
        order: Labels that are words, from lowest to highest.

    Raises:
        AmbiguousError: The labels are numbers, and `scale` is None.
        InputError: A label has no position on the scale.
    """
    if order:
        return _apply_order(labels, scale or "ordinal", order)
    if scale is None:
        _check_not_numeric(labels)
    if scale in (None, "nominal"):
        return list(labels), Metric()
    points = {label: _parse_point(label) for label in labels}
    if words := [label for label, point in points.items() if point is None]:
        raise InputError(
            f"an {scale} scale has no position for {format_names(words)}; list all labels from"
            " lowest to highest in `order=`, or name those that mean no answer with `missing=`"
        )
    ordered = sorted(labels, key=lambda label: points[label] or 0)
    return ordered, Metric(scale, np.array([points[label] for label in ordered], float))


def resemble_ratings(labels: Sequence[str]) -> bool:
    """Return whether every label starts with a number, as "1 - very odd" and "4. Neurosis" do."""
    return len(labels) >= _MIN_POINTS and None not in map(_parse_point, labels)


def _compute_distances(points: Floats, power: int) -> Distances:
    gaps = np.abs(points[:, None] - points)
    return Distances((gaps / (gaps.max(initial=0) or 1)) ** power)


def _apply_order(
    labels: Sequence[str], scale: Scale, order: Sequence[str]
) -> tuple[list[str], Metric]:
    if scale == "nominal":
        raise InvalidParameterError("scale", scale, "ordinal or interval, since `order=` is given")
    ordered = list(dict.fromkeys(map(normalize_label, order)))
    if absent := [label for label in labels if label not in ordered]:
        raise InputError(
            f"`order=` lacks {format_names(absent)}; add each, or name it with `missing=`"
        )
    return ordered, Metric(scale, np.arange(len(ordered), dtype=float))


def _check_not_numeric(labels: Sequence[str]) -> None:
    """Raise `AmbiguousError` for numbers, which can be ratings or the codes of categories."""
    numbers = [label for label in labels if _parse_point(label) is not None]
    if len(numbers) < _MIN_POINTS or not any(map(_NUMBER.fullmatch, numbers)):
        return
    words = [label for label in labels if label not in numbers]
    missing = {"missing": words} if words else {}
    choices = [Choice("measurements with equal steps", {"scale": "interval", **missing})]
    # Scale points and category codes are few or consecutive. A slider's values are neither.
    points = [_parse_point(label) or 0 for label in numbers]
    if len(points) <= _MAX_LIKERT_POINTS or max(points) - min(points) < 2 * len(points):
        choices = [
            Choice("ordered ratings, as on a Likert scale", {"scale": "ordinal", **missing}),
            *choices,
            Choice("codes for unordered categories", {"scale": "nominal"}),
        ]
    message = f"the labels are numbers ({format_names(numbers)}); specify their scale"
    raise AmbiguousError(message, choices)


def _parse_point(label: str) -> float | None:
    match = _NUMBER_WITH_WORDS.fullmatch(label)
    return float(match[1].replace(",", ".").replace("−", "-")) if match else None
