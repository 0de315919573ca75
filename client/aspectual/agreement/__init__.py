"""Agreement between raters, from raw judgments to coefficients with confidence intervals.

>>> analysis = agree("judgments.csv", by="anchor")
>>> print(analysis.fleiss_kappa)
"""

from aspectual.agreement.analysis import Analysis, analyse
from aspectual.agreement.api import AgreeOptions, PlanOptions, agree, plan_sample_size
from aspectual.agreement.items import ItemLabels, iter_item_labels
from aspectual.agreement.report.page import render_report
from aspectual.agreement.rounds import Dependent
from aspectual.judgments.options import AmbiguousError, Layout
from aspectual.judgments.readers import (
    explicit_judgments,
    label_judgments,
    nli_judgments,
    read_judgments,
)
from aspectual.judgments.table import Judgments
from aspectual.reporting.estimate import Estimate

__all__ = [
    "AgreeOptions",
    "AmbiguousError",
    "Analysis",
    "Dependent",
    "Estimate",
    "ItemLabels",
    "Judgments",
    "Layout",
    "PlanOptions",
    "agree",
    "analyse",
    "explicit_judgments",
    "iter_item_labels",
    "label_judgments",
    "nli_judgments",
    "plan_sample_size",
    "read_judgments",
    "render_report",
]
