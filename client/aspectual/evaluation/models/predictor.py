"""Predictions for candidates, from a model of any supported type."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from more_itertools import chunked

from aspectual.errors import ModelError
from aspectual.evaluation import prompts
from aspectual.evaluation.models.causal import CausalModel
from aspectual.evaluation.models.instruction import InstructionModel
from aspectual.evaluation.models.loader import (
    ModelType,
    load_model,
    read_model_type,
    select_device,
)
from aspectual.evaluation.models.masked import score_masked_events
from aspectual.evaluation.models.nli import classify_pairs
from aspectual.evaluation.predictions import Prediction, derive_nli_label
from aspectual.evaluation.prompts import ClozePrompt, EventRequests, EventScores, NliPrompt
from aspectual.schema.candidate import Candidate, Event, Task
from aspectual.text.morphology import inflect_gerund

_CPU_CHUNK_SIZE, _GPU_CHUNK_SIZE = 32, 256
_MAX_CACHED_PROMPTS = 10_000
_SAVED_EVENT_COUNT = 10
_DIGITS = 5

type _Classifier = Callable[[Iterable[NliPrompt]], dict[NliPrompt, dict[str, float]]]


class Predictor:
    """A model whose configuration has been checked. Call `load` before the other methods."""

    def __init__(self, name: str, *, device: str | None, ask: bool) -> None:
        self.name = name
        self._model_type, self._device = read_model_type(name), select_device(device)
        self.is_asked = ask and self._model_type == ModelType.CAUSAL
        """Whether a causal model answers questions, in place of scoring sentences."""
        self.supports_surprisal = self._model_type == ModelType.CAUSAL and not ask
        self._causal_model: CausalModel | None = None
        self._instruction_model: InstructionModel | None = None
        self._score_events: Callable[[EventRequests], EventScores] | None = None
        self._classify_pairs: _Classifier | None = None
        # Contrast pairs share a premise, and many sentences share an object.
        self._cached_scores: EventScores = {}

    def load(self) -> None:
        """Load the weights and probe the model. Raise `ModelError` if it is unusable."""
        with self._translate_memory_error():
            model = load_model(self.name, self._model_type, self._device)
            if self._model_type == ModelType.NLI:
                self._classify_pairs = partial(classify_pairs, model)
            elif self._model_type == ModelType.MASKED:
                self._score_events = partial(score_masked_events, model)
            elif self.supports_surprisal:
                self._causal_model = CausalModel(model)
                self._score_events = self._causal_model.score_events
            else:
                self._instruction_model = InstructionModel(model)
                self._score_events = self._instruction_model.score_events
                self._classify_pairs = self._instruction_model.classify_pairs

    def predict(
        self, candidates: Iterable[Candidate], events: list[str], *, use_context: bool
    ) -> Iterator[Prediction]:
        """Yield a prediction for each candidate, in order. `events` holds lemmas."""
        chunk_size = _CPU_CHUNK_SIZE if self._device.type == "cpu" else _GPU_CHUNK_SIZE
        for chunk in chunked(candidates, chunk_size):
            with self._translate_memory_error():
                predictions = self._predict_chunk(chunk, events, use_context=use_context)
            yield from predictions

    def score_words(self, prefixes: Sequence[tuple[str, str]]) -> list[float | None]:
        """Call `CausalModel.score_words`. It requires `supports_surprisal`."""
        assert self._causal_model is not None
        with self._translate_memory_error():
            return self._causal_model.score_words(prefixes)

    def _predict_chunk(
        self, candidates: list[Candidate], events: list[str], *, use_context: bool
    ) -> list[Prediction]:
        predictions, cloze_tasks, nli_tasks, detection_tasks = [], [], [], []
        for candidate in candidates:
            prediction = Prediction(candidate.id, object_alone=(baseline := Prediction()))
            predictions.append(prediction)
            verb = prompts.get_verb_lemma(candidate)
            if prompt := prompts.build_prompt(candidate, use_context=use_context):
                cloze_tasks.append((prediction, prompt, verb))
                if object_prompt := prompts.build_object_prompt(candidate):
                    cloze_tasks.append((baseline, object_prompt, verb))
            if nli_prompt := prompts.build_nli_prompt(candidate, use_context=use_context):
                nli_tasks.append((prediction, nli_prompt))
                if object_nli_prompt := prompts.build_object_nli_prompt(candidate):
                    nli_tasks.append((baseline, object_nli_prompt))
            if candidate.task == Task.EXPLICIT:
                # The question also applies where no verb could be inserted.
                detection_prompt = prompts.split_premise(candidate, use_context=use_context)
                detection_tasks.append((prediction, detection_prompt))

        self._add_events(cloze_tasks, events)
        self._add_labels(nli_tasks)
        if self._instruction_model:
            answers = self._instruction_model.detect_implicit_verbs(
                prompt for _, prompt in detection_tasks
            )
            for prediction, prompt in detection_tasks:
                prediction.has_implicit_verb = answers.get(prompt)
        for prediction in predictions:
            if prediction.is_empty or prediction.object_alone == Prediction():
                prediction.object_alone = None
        return predictions

    def _add_events(
        self, tasks: Sequence[tuple[Prediction, ClozePrompt, str | None]], events: list[str]
    ) -> None:
        """Set each prediction's events, and the label and score of its hypothesis's verb."""
        required_lemmas: dict[ClozePrompt, list[str]] = defaultdict(events.copy)
        for _, prompt, verb in tasks:
            required_lemmas[prompt] += [verb] if verb else []
        self._update_cache(required_lemmas)

        for prediction, prompt, verb in tasks:
            if not (scores := self._cached_scores.get(prompt)):
                continue
            normalizer = float(np.logaddexp.reduce([scores[lemma] for lemma in events]))
            ranking = sorted(events, key=scores.__getitem__, reverse=True)[:_SAVED_EVENT_COUNT]
            prediction.event_set = events
            prediction.events = [
                Event(inflect_gerund(lemma), round(math.exp(scores[lemma] - normalizer), _DIGITS))
                for lemma in ranking
            ]
            if verb and verb in scores:
                prediction.hypothesis_score = round(scores[verb] - normalizer, _DIGITS)
                # The verb joins the events only for the label, or the set would reveal it.
                total = normalizer if verb in events else np.logaddexp(normalizer, scores[verb])
                prediction.label = derive_nli_label(math.exp(scores[verb] - total))

    def _update_cache(self, required_lemmas: EventRequests) -> None:
        if self._score_events is None:
            return
        if len(self._cached_scores) > _MAX_CACHED_PROMPTS:
            self._cached_scores.clear()
        requests = {}
        for prompt, lemmas in required_lemmas.items():
            cached = self._cached_scores.get(prompt, {})
            if missing := [lemma for lemma in lemmas if lemma not in cached]:
                # Each call's scores have their own constant. A cached lemma measures the offset.
                requests[prompt] = list(dict.fromkeys([*list(cached)[:1], *missing]))
        for prompt, scores in self._score_events(requests).items():
            cached, reference = self._cached_scores.setdefault(prompt, {}), requests[prompt][0]
            offset = cached.get(reference, scores[reference]) - scores[reference]
            cached.update({lemma: score + offset for lemma, score in scores.items()})

    def _add_labels(self, tasks: Sequence[tuple[Prediction, NliPrompt]]) -> None:
        if self._classify_pairs is None:
            return
        distributions = self._classify_pairs(dict.fromkeys(prompt for _, prompt in tasks))
        for prediction, prompt in tasks:
            distribution = distributions.get(prompt, {})
            prediction.label = max(distribution, key=distribution.__getitem__, default=None)
            prediction.probabilities = {
                label: round(probability, _DIGITS) for label, probability in distribution.items()
            } or None

    @contextmanager
    def _translate_memory_error(self) -> Iterator[None]:
        try:
            yield
        except torch.OutOfMemoryError as error:
            raise ModelError(f'{self.name} ran out of GPU memory; try `device="cpu"`') from error
