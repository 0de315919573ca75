"""Measure `aspectual agree` on simulated raters: its speed, and the validity of its intervals."""

import csv
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import click
import numpy as np

from aspectual.agreement import power
from aspectual.agreement.bootstrap import Bootstrap, Sample
from aspectual.agreement.coefficients import AC1, ALPHA, COEFFICIENTS, KAPPA
from aspectual.cli.common import CommandDecorator
from tests.agreement import simulation
from tests.agreement.simulation import SKILL_RANGE, Design

_POOL_SIZE = 200
_PLANNED_GAIN = 0.15
_FIXED_RATER_KAPPAS = {
    Design(76, 3, prevalence=(0.5, 0.3, 0.2)): 0.24,
    Design(200, 2, prevalence=(0.5, 0.5)): 0.18,
    Design(200, 3, prevalence=(0.8, 0.15, 0.05)): 0.65,
    Design(30, 3, prevalence=(0.5, 0.3, 0.2)): 0.4,
}
_RANDOM_RATER_DESIGNS = (
    *(Design(200, rater_count) for rater_count in (3, 5, 10)),
    Design(76, 10, 3),
    Design(200, 30, 3),
)
_VERSION_DESIGNS = (
    *(Design(120, 4, version_count=count) for count in (2, 3)),
    Design(120, 24, 4, version_count=3),
)
_COMPARISON_DESIGNS = (
    *(Design(200, rater_count) for rater_count in (3, 5, 10, 30)),
    *(Design(200, rater_count, min(3, rater_count - 1)) for rater_count in (3, 5, 10, 30)),
    Design(200, 10, 2),
    Design(200, 30, 3, has_unequal_loads=True),
)


def add_studies_option(default: int) -> CommandDecorator:
    """Return the option that sets the number of simulated studies."""
    help = "Simulate this many studies of each design."
    return click.option("--studies", "study_count", default=default, show_default=True, help=help)


@click.group()
def main() -> None:
    """Measure agreement on simulated raters."""


@main.command("speed")
@click.option("--judgments", default=1_000_000, show_default=True, help="Generate this many.")
@click.option("--raters", default=3, show_default=True, help="Draw this many of 200 for each item.")
@click.option("--labels", default=3, show_default=True, help="Use this many labels.")
@click.option(
    "--baseline-resamples",
    default=200,
    show_default=True,
    help="Time this many resamples with statsmodels, and extrapolate.",
)
def measure_speed(judgments: int, raters: int, labels: int, baseline_resamples: int) -> None:
    """Time the whole command on a CSV file, and the same bootstrap with statsmodels."""
    design = Design(-(-judgments // raters), raters, prevalence=(1 / labels,) * labels)
    codes = simulation.simulate_codes(design, np.random.default_rng(0))
    grid = codes[2].reshape(design.item_count, raters)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "judgments.csv")
        _write_judgments(path, grid)
        start = time.perf_counter()
        command = [sys.executable, "-m", "aspectual", "agree", str(path), "--json"]
        result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        seconds = time.perf_counter() - start
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    click.echo(
        f"aspectual, the whole command: {seconds:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of"
        f" CPU, {usage.ru_maxrss / 1024:.0f} MB"
    )
    click.echo(f"  {result['judgments']:,} judgments, kappa {result['these_raters'][KAPPA]}")
    coefficients = simulation.build_coefficients(codes, design)
    start = time.perf_counter()
    Bootstrap().estimate(Sample.from_terms(coefficients.terms), coefficients, COEFFICIENTS)
    click.echo(f"aspectual, the bootstrap alone: {time.perf_counter() - start:.2f} s")
    seconds, low, high = _time_statsmodels(grid, baseline_resamples)
    seconds *= result["resamples"] / baseline_resamples
    click.echo(f"statsmodels, the bootstrap alone: {seconds:.1f} s, {low:.5f} to {high:.5f}")


@main.command("coverage")
@add_studies_option(500)
def measure_coverage(study_count: int) -> None:
    """Count how often the 95% intervals cover the true values."""
    for design, kappa in _FIXED_RATER_KAPPAS.items():
        coverage = simulation.measure_coverage(design, (kappa**0.5,) * 2, study_count=study_count)
        results = (f"{name} {coverage[name, 'these_raters']:.1%}" for name in (KAPPA, ALPHA, AC1))
        click.echo(f"{_describe(design)}, kappa {kappa}, {design.prevalence}: {', '.join(results)}")
    for design in _RANDOM_RATER_DESIGNS:
        coverage = simulation.measure_coverage(
            design, SKILL_RANGE, study_count=study_count, resamples=200
        )
        click.echo(
            f"{_describe(design)}, the population's value: quoted kappa"
            f" {coverage[KAPPA, 'quoted']:.1%}, quoted alpha {coverage[ALPHA, 'quoted']:.1%},"
            f" fixed-rater kappa {coverage[KAPPA, 'these_raters']:.1%}"
        )


@main.command("ratings")
@add_studies_option(500)
def measure_ratings(study_count: int) -> None:
    """Count how often the intervals cover the true values, on a seven-point scale."""
    for design, bias in ((Design(76, 3), 0), (Design(76, 10, 3), 0.5), (Design(76, 30, 3), 0.5)):
        kappa, alpha = simulation.measure_ordinal_coverage(
            design, study_count=study_count, bias_deviation=bias
        )
        click.echo(f"{_describe(design)}, bias {bias}: kappa {kappa:.1%}, alpha {alpha:.1%}")


@main.command("versions")
@add_studies_option(500)
def measure_versions(study_count: int) -> None:
    """Compare resampling a sentence's versions together with resampling them independently."""
    for design in _VERSION_DESIGNS:
        clustered, independent = (
            simulation.measure_coverage(
                design, (0.8, 1), study_count=study_count, resamples=500, is_clustered=is_clustered
            )[KAPPA, "quoted"]
            for is_clustered in (True, False)
        )
        click.echo(
            f"{_describe(design)}, {design.version_count} versions: together {clustered:.1%},"
            f" independently {independent:.1%}"
        )


@main.command("effects")
@add_studies_option(1_000)
def measure_effects(study_count: int) -> None:
    """Count the effects that are detected where there is none, and where there is one."""
    for design in _COMPARISON_DESIGNS:
        false_rate = simulation.measure_detection_rate(design, study_count=study_count)
        subset = {"study_count": study_count // 4}
        fixed_rate = simulation.measure_fixed_rater_false_positives(design, **subset)
        true_rate = simulation.measure_detection_rate(design, **subset, skill_gain=0.25)
        click.echo(
            f"{_describe(design)}: false {false_rate:.1%} ({fixed_rate:.0%} with fixed raters),"
            f" power {true_rate:.0%}"
        )
    for task in ("nli", "explicit"):
        assumptions = power.get_assumptions(task)
        label_count, skill = assumptions["labels"], assumptions["kappa"] ** 0.5
        plan = power.plan_comparison(_PLANNED_GAIN, **assumptions)
        design = Design(*plan, assumptions["raters"], (1 / label_count,) * label_count)
        true_rate = simulation.measure_detection_rate(
            design,
            study_count=study_count // 2,
            skill_range=(skill - 0.2, skill + 0.2),
            skill_gain=(assumptions["kappa"] + _PLANNED_GAIN) ** 0.5 - skill,
        )
        click.echo(f"{_describe(design)}, planned for {_PLANNED_GAIN}: power {true_rate:.0%}")


@main.command("repeats")
@add_studies_option(100)
def measure_repeats(study_count: int) -> None:
    """Count the findings for careless raters, and for raters with fixed interpretations."""
    for design in (Design(76, 10, 3), Design(200, 10, 3)):
        for name, error_rate in {"careless": None, "fixed": 0.0, "fixed, 10% errors": 0.1}.items():
            results = simulation.measure_self_agreement(
                design, study_count=study_count, error_rate=error_rate
            )
            with_self = np.mean([result.with_self.value for result in results])
            with_others = np.mean([result.with_others.value for result in results])
            counts = Counter(result.finding for result in results).most_common()
            findings = ", ".join(f"{key} {count / study_count:.0%}" for key, count in counts)
            click.echo(
                f"{_describe(design)}, {name}: self {with_self:.2f}, others {with_others:.2f};"
                f" {findings}"
            )


def _describe(design: Design) -> str:
    loads = ", unequal loads" if design.has_unequal_loads else ""
    assignment = f"{design.raters_per_item or 'all'} an item{loads}"
    return f"{design.item_count} items, {design.rater_count} raters ({assignment})"


def _write_judgments(path: Path, grid: np.ndarray) -> None:
    first_raters = np.random.default_rng(0).integers(_POOL_SIZE, size=len(grid)).tolist()
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(("item", "rater", "label"))
        for item, (first_rater, labels) in enumerate(zip(first_raters, grid, strict=True)):
            writer.writerows(
                (f"item-{item}", f"rater-{(first_rater + index) % _POOL_SIZE}", f"label-{label}")
                for index, label in enumerate(labels.tolist())
            )


def _time_statsmodels(grid: np.ndarray, resamples: int) -> tuple[float, float, float]:
    """Return the seconds and the interval of a bootstrap that starts from counts in memory."""
    from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

    counts, rng = aggregate_raters(grid)[0], np.random.default_rng(0)
    start = time.perf_counter()
    kappas = [
        fleiss_kappa(counts[rng.integers(len(counts), size=len(counts))]) for _ in range(resamples)
    ]
    low, high = np.quantile(kappas, [0.025, 0.975])
    return time.perf_counter() - start, low, high


if __name__ == "__main__":
    main()
