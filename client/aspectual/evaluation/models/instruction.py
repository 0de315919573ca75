"""Answers of an instruction-tuned model to the questions that raters are asked."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import torch
from more_itertools import chunked

from aspectual.errors import ModelError
from aspectual.evaluation.models.causal import CausalModel
from aspectual.evaluation.models.loader import LoadedModel
from aspectual.evaluation.models.prefix_tree import TokenSequence
from aspectual.evaluation.prompts import ClozePrompt, EventRequests, EventScores, NliPrompt
from aspectual.judgments.protocols import CONTRADICT, ENTAIL, NEUTRAL
from aspectual.studies.questions import NLI_QUESTIONS, UNSAID_VERB_QUESTION, WHICH_VERB_QUESTION
from aspectual.text.morphology import inflect_gerund

_YES, _NO = _BINARY_ANSWERS = ("yes", "no")
_BINARY_INSTRUCTION, _VERB_INSTRUCTION = (
    "Answer yes or no.",
    "Answer with one verb in its -ing form.",
)
_PROBE_PROMPT = NliPrompt(
    "The guests finished their tea.", "The guests finished drinking their tea."
)
_MIN_PROBE_PROBABILITY = 0.1
_DECODER_BATCH_SIZE = 64

type _TokenIds = tuple[int, ...]


class InstructionModel:
    """An encoder-decoder or chat model. Answers are scored, not sampled, so runs are repeatable."""

    def __init__(self, model: LoadedModel) -> None:
        """Probe `model`. Raise `ModelError` if it does not answer yes or no when told to."""
        self._model, self._causal_model = model, None
        if not getattr(model.network.config, "is_encoder_decoder", False):
            if not model.tokenizer.chat_template:
                raise ModelError(
                    f"{model.name} has no chat template; run it without `ask=True`, or choose an"
                    " instruction-tuned model"
                )
            self._causal_model = CausalModel(model)
        question = _format_nli_question(_PROBE_PROMPT, "same_event")
        scores = self._score_answers({question: _BINARY_ANSWERS}).get(question, {})
        if (probability := sum(map(math.exp, scores.values()))) < _MIN_PROBE_PROBABILITY:
            raise ModelError(
                f"{model.name} does not follow instructions: told to answer yes or no, it does so"
                f" with probability {probability:.3f}; choose an instruction-tuned model"
            )

    def classify_pairs(self, prompts: Iterable[NliPrompt]) -> dict[NliPrompt, dict[str, float]]:
        """Return each label's probability, derived from two answers as a rater's label is."""
        questions = {
            prompt: [_format_nli_question(prompt, name) for name in ("same_event", "adds_info")]
            for prompt in prompts
        }
        answers = self._ask_binary(question for pair in questions.values() for question in pair)
        distributions = {}
        for prompt, pair in questions.items():
            if all(question in answers for question in pair):
                same_event, adds_info = (answers[question] for question in pair)
                distributions[prompt] = {
                    ENTAIL: same_event * (1 - adds_info),
                    NEUTRAL: same_event * adds_info,
                    CONTRADICT: 1 - same_event,
                }
        return distributions

    def detect_implicit_verbs(self, prompts: Iterable[ClozePrompt]) -> dict[ClozePrompt, bool]:
        """Return whether the model says that a verb is left unsaid after each prompt's anchor."""
        questions = {
            prompt: _format_cloze_question(prompt, f"{UNSAID_VERB_QUESTION} {_BINARY_INSTRUCTION}")
            for prompt in prompts
        }
        answers = self._ask_binary(questions.values())
        return {
            prompt: answers[question] > 0.5
            for prompt, question in questions.items()
            if question in answers
        }

    def score_events(self, requests: EventRequests) -> EventScores:
        """Score each event's "-ing" form as the answer to which verb is left unsaid."""
        scores = {}
        for prompt, lemmas in requests.items():
            question = _format_cloze_question(prompt, f"{WHICH_VERB_QUESTION} {_VERB_INSTRUCTION}")
            gerunds = {lemma: inflect_gerund(lemma) for lemma in lemmas}
            if answers := self._score_answers({question: list(gerunds.values())}).get(question):
                scores[prompt] = {lemma: answers[gerund] for lemma, gerund in gerunds.items()}
        return scores

    def _ask_binary(self, questions: Iterable[str]) -> dict[str, float]:
        """Return the probability of yes, given that the answer is yes or no."""
        scores = self._score_answers(dict.fromkeys(questions, _BINARY_ANSWERS))
        return {
            question: math.exp(answers[_YES] - np.logaddexp(answers[_YES], answers[_NO]))
            for question, answers in scores.items()
        }

    def _score_answers(self, requests: Mapping[str, Sequence[str]]) -> dict[str, dict[str, float]]:
        """Return the log-probability that each question's reply starts with each of its answers.

        The answer may be capitalised. A question that is too long for the model is absent.
        """
        spellings = {
            answer: self._encode_answer(answer)
            for answer in {answer for answers in requests.values() for answer in answers}
        }
        question_ids, continuations = {}, {}
        for question, answers in requests.items():
            token_ids = self._encode_question(question)
            answer_ids = [ids for answer in answers for ids in spellings[answer]]
            if len(token_ids) + max(map(len, answer_ids)) <= self._model.max_tokens:
                question_ids[question] = token_ids
                continuations[token_ids] = answer_ids

        scores = self._score_continuations(continuations)
        return {
            question: {
                answer: float(np.logaddexp.reduce([scores[ids, key] for key in spellings[answer]]))
                for answer in requests[question]
            }
            for question, ids in question_ids.items()
        }

    def _encode_answer(self, answer: str) -> list[_TokenIds]:
        encoded = self._model.tokenizer([answer, answer.capitalize()], add_special_tokens=False)
        return list(dict.fromkeys(map(tuple, encoded["input_ids"])))

    def _encode_question(self, question: str) -> _TokenIds:
        tokenizer = self._model.tokenizer
        if self._causal_model is None:
            return tuple(tokenizer(question, split_special_tokens=True)["input_ids"])
        for token in tokenizer.all_special_tokens:  # a corpus must not end the user's turn
            question = question.replace(token, " ")
        encoded = tokenizer.apply_chat_template(
            [{"role": "user", "content": question}],
            add_generation_prompt=True,
            enable_thinking=False,
            return_dict=True,
        )
        return tuple(encoded["input_ids"])

    def _score_continuations(
        self, continuations: Mapping[_TokenIds, Sequence[_TokenIds]]
    ) -> dict[tuple[_TokenIds, _TokenIds], float]:
        """Return the log-probability of each answer, by the ids of the question and the answer."""
        if self._causal_model is None:
            return {
                (question, answer): score
                for question, answers in continuations.items()
                for answer, score in _score_decoder_outputs(self._model, question, answers).items()
            }
        sequences = {
            (question, answer): TokenSequence(question + answer, len(question))
            for question, answers in continuations.items()
            for answer in answers
        }
        token_scores = self._causal_model.score_tokens(sequences.values())
        return {key: sum(token_scores[sequence]) for key, sequence in sequences.items()}


@torch.inference_mode()
def _score_decoder_outputs(
    model: LoadedModel, input_ids: _TokenIds, outputs: Sequence[_TokenIds]
) -> dict[_TokenIds, float]:
    """Return each output's log-probability. Outputs that differ in the last token share a row."""
    network = model.network
    encoded = network.get_encoder()(input_ids=model.create_tensor([input_ids])).last_hidden_state
    start_id = network.generation_config.decoder_start_token_id
    scores = {}
    for prefixes in chunked(dict.fromkeys(output[:-1] for output in outputs), _DECODER_BATCH_SIZE):
        width = max(map(len, prefixes))
        rows = [(start_id, *prefix, *[start_id] * (width - len(prefix))) for prefix in prefixes]
        logits = network(
            encoder_outputs=(encoded.expand(len(rows), -1, -1),),
            decoder_input_ids=model.create_tensor(rows),
            use_cache=False,
        ).logits
        log_probabilities = dict(zip(prefixes, logits.float().log_softmax(-1).cpu(), strict=True))
        for output in outputs:
            if (row := log_probabilities.get(output[:-1])) is not None:
                scores[output] = float(row[range(len(output)), list(output)].sum())
    return scores


def _format_nli_question(prompt: NliPrompt, question_name: str) -> str:
    return (
        f"{_format_context(prompt.context)}First sentence: {prompt.premise}\n"
        f"Second sentence: {prompt.hypothesis}\n"
        f"{NLI_QUESTIONS[question_name]} {_BINARY_INSTRUCTION}"
    )


def _format_cloze_question(prompt: ClozePrompt, question: str) -> str:
    pair = prompt.truncate().pair
    question = question.replace("the underlined word", f'the word "{pair.anchor}"')
    return f"{_format_context(prompt.context)}Sentence: {pair.premise}\n{question}"


def _format_context(context: str) -> str:
    return f"Preceding text: {context.rstrip()}\n" if context else ""
