"""How often the intervals of `stats` cover the truth, with a biased classifier.

python -m loadtest.coverage
"""

from aspectual.cli.tables import print_table
from aspectual.reporting.estimate import NumberFormat
from aspectual.reporting.table import ResultTable
from tests.stats.simulation import Scenario, simulate_coverage

STUDY_COUNT = 2_000
SCENARIOS = {
    "26 novels": Scenario(26, 25, 100),
    "26 novels, few checks": Scenario(26, 25, 20),
    "26 novels, most checked": Scenario(26, 25, 500),
    "8 long books": Scenario(8, 150, 200),
    "a weak classifier": Scenario(26, 60, 200, recall=0.5, false_positive_rate=0.3),
    "rare coercion": Scenario(60, 25, 200, share=0.03, recall=0.8, false_positive_rate=0.05),
    "a good classifier": Scenario(100, 20, 100, recall=0.9, false_positive_rate=0.01),
    "2,000 web pages": Scenario(2_000, 0.5, 200, has_word_counts=False),
}


def main() -> None:
    """Print the coverage of shares and rates, and of shares without clustering in documents."""
    rows = []
    for seed, (name, scenario) in enumerate(SCENARIOS.items()):
        clustered = simulate_coverage(scenario, STUDY_COUNT, seed)
        unclustered = simulate_coverage(scenario, STUDY_COUNT, seed, is_clustered=False)
        results = clustered.share, clustered.rate, unclustered.share, clustered.width
        rows.append((name, scenario.check_count, *results))
    columns = ("corpus", "checks", "share", "rate", "no clusters", "width")
    print_table(ResultTable("Coverage", columns, rows, number_format=NumberFormat(".1%")))


if __name__ == "__main__":
    main()
