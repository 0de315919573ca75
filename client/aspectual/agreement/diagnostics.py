"""Where the disagreement lies: in which labels, with which raters, and between which raters."""

from dataclasses import replace
from itertools import combinations

import numpy as np
from msgspec import Struct

from aspectual.agreement.bootstrap import Bootstrap, Sample, make_point_estimate
from aspectual.agreement.coefficients import ONE_LABEL, Coefficients
from aspectual.agreement.counts import LabelCounts, build_sparse, sum_by_group
from aspectual.agreement.disagreement import ZERO_TOLERANCE
from aspectual.agreement.scales import Distances, Floats
from aspectual.judgments.arrays import Integers
from aspectual.judgments.table import UNKNOWN_RATER, Judgments
from aspectual.reporting.estimate import Estimate

MAX_PAIRED_RATERS = 50
_MAX_RATERS_WITH_INTERVALS = 10
_NOT_JUDGED = -1
_LABEL_UNDEFINED = "no item with two judgments has this label, or none has another"
_RATER_UNDEFINED = "the others have no item in common, or use only one label"


class LabelAgreement(Struct, frozen=True):
    """Agreement on one label against all the others."""

    label: str
    judgments: int
    prevalence: float
    specific_agreement: float | None
    """The probability that a second rater gives this label, if one has."""
    kappa: Estimate


class Confusion(Struct, frozen=True):
    """The number of pairs of raters who gave an item these two labels, which can be equal."""

    labels: tuple[str, str]
    pairs: int


class RaterProfile(Struct, frozen=True):
    """One rater, compared with the others who judged the same items."""

    rater: str
    judgments: int
    median_seconds: float | None
    raw_agreement: float | None
    """The fraction of the others who gave exactly the same label."""
    favours: str | None
    """The label that the rater gives most in excess of the others."""
    bias: float | None
    """That excess, as a fraction of the rater's judgments."""
    kappa_without: Estimate


class RaterPair(Struct, frozen=True):
    """Two raters' agreement on the items that both judged."""

    raters: tuple[str, str]
    items: int
    cohen_kappa: Estimate


def estimate_label_agreement(
    judgments: Judgments, counts: LabelCounts, bootstrap: Bootstrap
) -> list[LabelAgreement]:
    """Return the agreement on each label that was used."""
    count, size, other_count = counts.count, counts.unit_size, counts.other_count
    paired_count = count * (size > 1)
    sample = Sample.from_terms(
        counts.sum_by_cluster_and_label(count / size),  # the label's fraction of the unit
        counts.sum_by_cluster_and_label(count * (size - count) / (size * other_count)),  # splits
        counts.sum_by_cluster_and_label(paired_count),
        counts.sum_by_cluster(paired_count / size),  # 1 for each unit that has a pair
    )
    reasons = [_LABEL_UNDEFINED] * counts.label_count
    kappas = bootstrap.estimate(sample, _compute_label_kappas, reasons)
    totals, paired, matched = (
        sum_by_group(counts.label, amounts, counts.label_count)
        for amounts in (count, paired_count, count * (count - 1) / other_count)
    )
    return [
        LabelAgreement(
            label=judgments.labels[code],
            judgments=int(totals[code]),
            prevalence=float(totals[code] / totals.sum()),
            specific_agreement=_divide(matched[code], paired[code]),
            kappa=kappas[code],
        )
        for code in np.flatnonzero(totals).tolist()
    ]


def count_confusions(judgments: Judgments, counts: LabelCounts) -> list[Confusion]:
    """Count the pairs of judgments within units by their labels, the most frequent first."""
    equal_pairs = counts.count * (counts.count - 1) / 2
    matrix = np.diag(sum_by_group(counts.label, equal_pairs, counts.label_count))
    for first, second in counts.iter_cell_pairs():
        pairs = counts.count[first] * counts.count[second]
        np.add.at(matrix, (counts.label[first], counts.label[second]), pairs)
    confusions = [
        Confusion((judgments.labels[row], judgments.labels[column]), int(matrix[row, column]))
        for row, column in np.argwhere(matrix).tolist()
    ]
    return sorted(confusions, key=lambda confusion: -confusion.pairs)


def profile_raters(judgments: Judgments, coefficients: Coefficients) -> list[RaterProfile]:
    """Return a profile of each known rater, in descending order of load."""
    counts, rater_count = coefficients.counts, len(judgments.raters)
    if not rater_count:
        return []
    # Unknown raters form a last group, which is not reported.
    raters, cells = counts.judgment_raters % (rater_count + 1), counts.judgment_cells
    loads = np.bincount(raters, minlength=rater_count)[:rater_count]
    compared = sum_by_group(raters, counts.unit_size[cells] > 1)
    agreed = sum_by_group(raters, ((counts.count - 1) / counts.other_count)[cells])
    # For each label: how often the rater gave it, minus how often one of the others did.
    excess = counts.sum_by_group_and_label(
        raters,
        label_weights=(counts.unit_size > 1) + 1 / counts.other_count,
        unit_weights=-1 / counts.other_count,
    )
    favoured, max_excess = excess.argmax(axis=1), excess.max(axis=1).toarray().ravel()
    kappas, seconds = coefficients.leave_out(raters)[:, 0], _compute_median_seconds(judgments)

    def build_profile(code: int) -> RaterProfile:
        has_bias = max_excess[code] > ZERO_TOLERANCE
        return RaterProfile(
            rater=judgments.raters[code],
            judgments=int(loads[code]),
            median_seconds=seconds.get(code),
            raw_agreement=_divide(agreed[code], compared[code]),
            favours=judgments.labels[favoured[code]] if has_bias else None,
            bias=_divide(max_excess[code] if has_bias else 0, compared[code]),
            kappa_without=make_point_estimate(kappas[code], _RATER_UNDEFINED),
        )

    order = np.argsort(-loads, kind="stable").tolist()
    return [build_profile(code) for code in order if loads[code]]


def compare_rater_pairs(
    judgments: Judgments, distances: Distances, bootstrap: Bootstrap
) -> list[RaterPair]:
    """Return Cohen's kappa among the raters with the highest loads, by items in common."""
    raters, units = judgments.get_codes("rater"), judgments.get_codes("unit")
    clusters, labels = judgments.get_codes("cluster"), judgments.get_codes("label")
    loads = np.bincount(raters[raters != UNKNOWN_RATER])
    selected = sorted(np.argsort(-loads, kind="stable")[:MAX_PAIRED_RATERS].tolist())
    if np.count_nonzero(loads) > _MAX_RATERS_WITH_INTERVALS:
        bootstrap = replace(bootstrap, resamples=0)
    rows = {code: np.flatnonzero(raters == code) for code in selected}
    labels_by_unit = {code: np.full(units.max() + 1, _NOT_JUDGED, np.int16) for code in selected}
    for code, indices in rows.items():
        labels_by_unit[code][units[indices]] = labels[indices]
    pairs = []
    for first, second in combinations(selected, 2):
        second_labels = labels_by_unit[second][units[rows[first]]].astype(np.intp)
        is_shared = second_labels != _NOT_JUDGED
        if (shared := rows[first][is_shared]).size:
            label_pairs = labels[shared], second_labels[is_shared]
            kappa = _estimate_cohen_kappa(
                clusters[shared], label_pairs, len(judgments.labels), distances, bootstrap
            )
            names = judgments.raters[first], judgments.raters[second]
            pairs.append(RaterPair(names, len(shared), kappa))
    return sorted(pairs, key=lambda pair: -pair.items)


def _compute_label_kappas(sums: Floats) -> Floats:
    """Return 1 - splits / (p * (1 - p)), which is kappa for "this label or another"."""
    sums = np.where(sums > ZERO_TOLERANCE, sums, 0)
    weights, splits, paired = np.hsplit(sums[:, :-1], 3)
    prevalence, unit_count = weights / weights.sum(axis=1, keepdims=True), sums[:, -1:]
    has_variation = (paired > 0) & (np.count_nonzero(paired, axis=1, keepdims=True) > 1)
    kappas = 1 - splits / unit_count / (prevalence * (1 - prevalence))
    return np.where(has_variation, kappas, np.nan)


def _compute_median_seconds(judgments: Judgments) -> dict[int, float]:
    timed = judgments.filter(judgments.table["seconds"].is_valid())
    raters = timed.get_codes("rater")
    order = np.argsort(raters)
    codes, starts = np.unique(raters[order], return_index=True)
    groups = np.split(np.asarray(timed.table["seconds"])[order], starts)[1:]
    return {
        code: float(np.median(group)) for code, group in zip(codes.tolist(), groups, strict=True)
    }


def _estimate_cohen_kappa(
    clusters: Integers,
    labels: tuple[Integers, Integers],
    label_count: int,
    distances: Distances,
    bootstrap: Bootstrap,
) -> Estimate:
    """Return 1 - observed / expected distance, where chance keeps each rater's own prevalence."""

    def compute_kappa(sums: Floats) -> Floats:
        first, second = np.hsplit(sums[:, :-1], 2)
        expected = distances.sum_weighted(first, second) / first.sum(axis=1)
        return np.where(expected > ZERO_TOLERANCE, 1 - sums[:, -1] / expected, np.nan)[:, None]

    # The sums are the first rater's count of each label, the second's, and their distance.
    size = len(clusters)
    terms = np.concatenate([labels[0], label_count + labels[1], np.full(size, 2 * label_count)])
    amounts = np.concatenate([np.ones(2 * size), distances.get_pairwise(*labels)])
    if bootstrap.resamples:
        rows = np.tile(np.unique(clusters, return_inverse=True)[1], 3)
        sample = Sample.from_terms(build_sparse(amounts, rows, terms, (size, 2 * label_count + 1)))
    else:  # only the sums matter, so one cluster can hold them all
        sample = Sample(sum_by_group(terms, amounts)[None], np.ones(1, np.intp))
    return bootstrap.estimate(sample, compute_kappa, [ONE_LABEL])[0]


def _divide(numerator: float, denominator: float) -> float | None:
    return float(numerator / denominator) if denominator else None
