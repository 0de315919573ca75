"""instructions.toml: the consent text, instructions, test items and training items."""

import hashlib
import secrets
import tomllib
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Annotated

import msgspec

from aspectual.errors import InputError
from aspectual.io.decoding import decode_file
from aspectual.judgments.protocols import NO_VERB
from aspectual.schema.minimal_pair import MinimalPair
from aspectual.studies.design import Design, StudyTask
from aspectual.studies.questions import (
    EXERCISE_LABELS,
    LABEL_DESCRIPTIONS,
    Answer,
    collect_lemmas,
)

FORMAT_VERSION = 2
MAX_CHOICES = 8
"""With "No verb", that makes one choice for each of the keys 1 to 9."""


class Exercise(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A test or training item."""

    sentence: str
    answer: str | int | list[str | int]
    """The labels, ratings or verbs of which the rater must give one."""
    choices: list[str] = []
    """Verbs to choose from, in place of a text field."""
    feedback: str = ""

    @property
    def id(self) -> str:
        """An id that is independent of the other exercises and of the answer."""
        return hashlib.sha256(self.sentence.encode()).hexdigest()[:24]

    @property
    def pair(self) -> MinimalPair:
        """The sentence, split at its anchor. Raises `ValueError` if it is not marked up."""
        if not (pair := MinimalPair.parse(self.sentence)):
            raise ValueError("write one *anchor* in stars, with any [added words] right after it")
        return pair

    @property
    def correct_answers(self) -> list[str]:
        """The values of `answer`, as lower-case text."""
        answers = self.answer if isinstance(self.answer, list) else [self.answer]
        return [str(answer).strip().lower() for answer in answers]

    @property
    def answer_description(self) -> str:
        """The correct answers, as the feedback page names them."""
        return " or ".join(LABEL_DESCRIPTIONS.get(label, label) for label in self.correct_answers)

    def accepts_answer(self, answer: Answer) -> bool:
        """Return whether `answer` is correct. A verb may have any inflection, and a particle."""
        lemmas = collect_lemmas(answer.verb_lists)
        lemmas |= {lemma.split()[0] for lemma in lemmas}
        has_correct_verb = not lemmas.isdisjoint(collect_lemmas(self.correct_answers))
        return has_correct_verb or answer.label in self.correct_answers

    def convert_choice(self, choice: str) -> dict[str, str]:
        """Return the fields of an item's form that are equivalent to one of the choices."""
        if choice not in (*self.choices, NO_VERB):
            raise InputError("Please choose one of the answers.")
        return {"no_verb": "yes"} if choice == NO_VERB else {"no_verb": "no", "verbs": choice}


class Materials(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """The contents of the file."""

    version: int
    title: str
    consent: str
    instructions: str
    completion_code: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9]+$")]
    screen_out_code: Annotated[str, msgspec.Meta(pattern=r"^[A-Za-z0-9]*$")] = ""
    """Empty if the Prolific workspace has no screen-out feature."""
    prolific_url: Annotated[str, msgspec.Meta(pattern=r"^https?://[^\s/]+$")] = (
        "https://app.prolific.com"
    )
    tries: Annotated[int, msgspec.Meta(ge=1)] = 1
    """The number of attempts at each test item."""
    test: list[Exercise] = []
    training: list[Exercise] = []


def build_default_materials(design: Design) -> str:
    """Return the text of a new study's file, with random Prolific codes."""
    common_text, task_text = (
        files(__package__).joinpath("defaults", f"{name}.toml").read_text(encoding="utf-8")
        for name in ("common", design.task)
    )
    codes = {name: secrets.token_hex(4).upper() for name in ("completion_code", "screen_out_code")}
    return Template(common_text).substitute(codes, tries=1 if design.is_paper else 2) + task_text


def read_materials(path: Path, task: StudyTask) -> Materials:
    """Read the file at `path`. Raise `InputError` if it is unreadable or invalid for `task`."""
    try:
        document = tomllib.loads(decode_file(path.read_bytes()))
        if isinstance(version := document.get("version"), int) and version > FORMAT_VERSION:
            raise InputError(f"{path} has format version {version}; upgrade aspectual to read it")
        materials = msgspec.convert(document, Materials)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; restore the file") from error
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise InputError(f"{path}: {error}; correct that and try again") from error
    for section, exercises in (("test", materials.test), ("training", materials.training)):
        for index, exercise in enumerate(exercises):
            try:
                _check_sentence(exercise, task, earlier_exercises=exercises[:index])
                _check_answer(exercise, task)
            except ValueError as error:
                raise InputError(f"{path}, {section} item {index + 1}: {error}") from error
    return materials


def _check_sentence(exercise: Exercise, task: StudyTask, earlier_exercises: list[Exercise]) -> None:
    if bool(exercise.pair.added) != task.has_pairs:
        raise ValueError(f"{'put' if task.has_pairs else 'remove'} the added words in [brackets]")
    if exercise.sentence in (earlier.sentence for earlier in earlier_exercises):
        raise ValueError("the sentence is a duplicate; remove one")


def _check_answer(exercise: Exercise, task: StudyTask) -> None:
    if task != StudyTask.EXPLICIT and exercise.choices:
        raise ValueError("remove the choices, which only the explicit task has")
    if len(exercise.choices) > MAX_CHOICES:
        raise ValueError(f"give at most {MAX_CHOICES} choices")
    answers = exercise.correct_answers
    is_free_text = task == StudyTask.EXPLICIT and not exercise.choices
    if is_free_text and isinstance(exercise.answer, list) and collect_lemmas(answers):
        return
    valid_answers = [*map(str.lower, exercise.choices), *EXERCISE_LABELS[task]]
    if not answers or not set(answers) <= set(valid_answers):
        raise ValueError(
            f"the answer {exercise.answer!r} must be {' or '.join(map(repr, valid_answers))}, or a"
            f" list of {'verbs' if is_free_text else 'those'}"
        )
