"""Scoring of a batch of premises: rules, then a window for each, then cloze prompts for a few."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from aspectual.v1 import aspectual_pb2 as pb
from aspectual_server.models.runtime import Runtime
from aspectual_server.ranking.classifier import (
    WEIGHTS_PATH,
    Classifier,
    ClozeEvidence,
    get_groups,
)
from aspectual_server.ranking.events import EventWriter, Probabilities, compute_probabilities
from aspectual_server.ranking.model import Logits, RankingModel
from aspectual_server.ranking.premises import (
    add_missing_object,
    find_error,
    get_anchor_lemma,
    is_excluded,
)
from aspectual_server.ranking.prompts import has_context


class Scorer:
    """Scores premises. On a CPU, a premise's score does not depend on the rest of its batch."""

    def __init__(self, directories: list[Path], load_runtime: Callable[[Path], Runtime]) -> None:
        """Load the conversions in `directories`, which `model.list_conversions` returned."""
        self._models = [RankingModel(path, load_runtime(path)) for path in directories]
        self._event_model, self._use_model = self._models[0], self._models[-1]
        self._event_writer = EventWriter()
        with np.load(WEIGHTS_PATH) as weights:
            self._classifier = Classifier(weights)

    def check_health(self, precision: str) -> None:
        """Raise `ModelError` unless each network's output is near that of fp32."""
        for model in self._models:
            model.check_health(precision)

    def score_premises(self, premises: Sequence[pb.Premise]) -> list[pb.Score]:
        """Return one score for each premise. An invalid premise's score has only an error."""
        results = list(map(self._apply_rules, premises))
        pending = [result for result in results if isinstance(result, pb.Premise)]
        scores = iter(self._run_models(pending) if pending else ())
        return [result if isinstance(result, pb.Score) else next(scores) for result in results]

    def _apply_rules(self, premise: pb.Premise) -> pb.Score | pb.Premise:
        """Return the score if the rules determine it, and otherwise the premise with an object."""
        if error := find_error(premise):
            return pb.Score(error=error)
        if get_anchor_lemma(premise) not in self._classifier.anchors:
            return pb.Score()
        completed = None if is_excluded(premise) else add_missing_object(premise)
        return completed or pb.Score(use=pb.USE_OTHER)

    def _run_models(self, premises: Sequence[pb.Premise]) -> list[pb.Score]:
        windows = list(map(self._use_model.prompt_builder.build_window, premises))
        groups, window_logits = get_groups(premises), self._use_model.run(windows).window
        rows = self._classifier.find_plausible_rows(groups, window_logits)
        if not len(rows):
            return self._classifier.build_scores(groups, window_logits, None)

        plausible = [premises[row] for row in rows]
        context_flags = list(map(has_context, plausible))
        logits, without_context = _run_cloze(self._event_model, plausible, context_flags)
        in_context = compute_probabilities(logits.events)
        evidence = ClozeEvidence(rows, logits.cloze, in_context)
        if self._use_model is not self._event_model:
            logits, _ = _run_cloze(self._use_model, plausible, [False] * len(rows))
            evidence = ClozeEvidence(rows, logits.cloze, compute_probabilities(logits.events))
        scores = self._classifier.build_scores(groups, window_logits, evidence)
        self._event_writer.write_events(
            [scores[row] for row in rows],
            in_context=in_context,
            without_context=without_context,
            has_context=context_flags,
        )
        return scores


def _run_cloze(
    model: RankingModel, premises: Sequence[pb.Premise], reruns: Sequence[bool]
) -> tuple[Logits, Probabilities]:
    """Return the logits in context, and the event distributions without it.

    Only the premises for which `reruns` is true are run without their context. The others keep
    their distribution in context.
    """
    build_cloze, rerun_rows = model.prompt_builder.build_cloze, np.flatnonzero(reruns).tolist()
    prompts = [build_cloze(premise, with_context=True) for premise in premises]
    prompts += [build_cloze(premises[row], with_context=False) for row in rerun_rows]
    logits, count = model.run(prompts), len(premises)
    without_context = logits.events[:count].copy()
    without_context[rerun_rows] = logits.events[count:]
    return Logits._make(array[:count] for array in logits), compute_probabilities(without_context)
