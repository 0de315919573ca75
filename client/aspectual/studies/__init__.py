"""Annotation studies. Each function corresponds to a subcommand of `aspectual study`.

>>> plan = studies.create("pilot", "ranked.jsonl", task="nli", items=76)
>>> studies.serve("pilot")
>>> print(studies.analyse("pilot").fleiss_kappa)
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aspectual.studies.creation import create as create
    from aspectual.studies.exports import export as export
    from aspectual.studies.options import CreateOptions as CreateOptions
    from aspectual.studies.options import ExportOptions as ExportOptions
    from aspectual.studies.options import ServeOptions as ServeOptions
    from aspectual.studies.plan import StudyPlan as StudyPlan
    from aspectual.studies.platforms import Imported as Imported
    from aspectual.studies.platforms import import_results as import_results
    from aspectual.studies.progress import status as status
    from aspectual.studies.results import analyse as analyse
    from aspectual.studies.results import answers as answers
    from aspectual.studies.web import serve as serve
    from aspectual.studies.withdrawal import Withdrawal as Withdrawal
    from aspectual.studies.withdrawal import withdraw as withdraw

# Imported on first use, so that serving a study does not load the statistics. No submodule may
# have one of these names, since importing it would replace the attribute.
_MODULES_BY_NAME = {
    "CreateOptions": "options",
    "ExportOptions": "options",
    "Imported": "platforms",
    "ServeOptions": "options",
    "StudyPlan": "plan",
    "Withdrawal": "withdrawal",
    "analyse": "results",
    "answers": "results",
    "create": "creation",
    "export": "exports",
    "import_results": "platforms",
    "serve": "web",
    "status": "progress",
    "withdraw": "withdrawal",
}
__all__ = list(_MODULES_BY_NAME)


def __getattr__(name: str) -> object:
    if name not in _MODULES_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
