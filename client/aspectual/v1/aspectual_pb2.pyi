from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Task(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TASK_UNSPECIFIED: _ClassVar[Task]
    TASK_NLI: _ClassVar[Task]
    TASK_EXPLICIT: _ClassVar[Task]

class Use(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    USE_UNSPECIFIED: _ClassVar[Use]
    USE_COERCION: _ClassVar[Use]
    USE_EVENT: _ClassVar[Use]
    USE_OTHER: _ClassVar[Use]
TASK_UNSPECIFIED: Task
TASK_NLI: Task
TASK_EXPLICIT: Task
USE_UNSPECIFIED: Use
USE_COERCION: Use
USE_EVENT: Use
USE_OTHER: Use

class ExtractRequest(_message.Message):
    __slots__ = ("passages", "verbs")
    PASSAGES_FIELD_NUMBER: _ClassVar[int]
    VERBS_FIELD_NUMBER: _ClassVar[int]
    passages: _containers.RepeatedCompositeFieldContainer[Passage]
    verbs: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, passages: _Optional[_Iterable[_Union[Passage, _Mapping]]] = ..., verbs: _Optional[_Iterable[str]] = ...) -> None: ...

class ExtractResponse(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[PassageResult]
    def __init__(self, results: _Optional[_Iterable[_Union[PassageResult, _Mapping]]] = ...) -> None: ...

class ExtractStreamRequest(_message.Message):
    __slots__ = ("passages", "verbs")
    PASSAGES_FIELD_NUMBER: _ClassVar[int]
    VERBS_FIELD_NUMBER: _ClassVar[int]
    passages: _containers.RepeatedCompositeFieldContainer[Passage]
    verbs: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, passages: _Optional[_Iterable[_Union[Passage, _Mapping]]] = ..., verbs: _Optional[_Iterable[str]] = ...) -> None: ...

class ExtractStreamResponse(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[PassageResult]
    def __init__(self, results: _Optional[_Iterable[_Union[PassageResult, _Mapping]]] = ...) -> None: ...

class Passage(_message.Message):
    __slots__ = ("text", "one_sentence")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    ONE_SENTENCE_FIELD_NUMBER: _ClassVar[int]
    text: str
    one_sentence: bool
    def __init__(self, text: _Optional[str] = ..., one_sentence: bool = ...) -> None: ...

class PassageResult(_message.Message):
    __slots__ = ("sentences", "skips")
    SENTENCES_FIELD_NUMBER: _ClassVar[int]
    SKIPS_FIELD_NUMBER: _ClassVar[int]
    sentences: _containers.RepeatedCompositeFieldContainer[Sentence]
    skips: _containers.RepeatedCompositeFieldContainer[Skip]
    def __init__(self, sentences: _Optional[_Iterable[_Union[Sentence, _Mapping]]] = ..., skips: _Optional[_Iterable[_Union[Skip, _Mapping]]] = ...) -> None: ...

class Sentence(_message.Message):
    __slots__ = ("text", "start", "end", "candidates")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    CANDIDATES_FIELD_NUMBER: _ClassVar[int]
    text: str
    start: int
    end: int
    candidates: _containers.RepeatedCompositeFieldContainer[Candidate]
    def __init__(self, text: _Optional[str] = ..., start: _Optional[int] = ..., end: _Optional[int] = ..., candidates: _Optional[_Iterable[_Union[Candidate, _Mapping]]] = ...) -> None: ...

class Candidate(_message.Message):
    __slots__ = ("id", "task", "anchor", "verb", "object", "premise", "flags", "object_phrase", "subject")
    ID_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    ANCHOR_FIELD_NUMBER: _ClassVar[int]
    VERB_FIELD_NUMBER: _ClassVar[int]
    OBJECT_FIELD_NUMBER: _ClassVar[int]
    PREMISE_FIELD_NUMBER: _ClassVar[int]
    FLAGS_FIELD_NUMBER: _ClassVar[int]
    OBJECT_PHRASE_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    id: str
    task: Task
    anchor: Word
    verb: Word
    object: Word
    premise: str
    flags: _containers.RepeatedScalarFieldContainer[str]
    object_phrase: Phrase
    subject: Word
    def __init__(self, id: _Optional[str] = ..., task: _Optional[_Union[Task, str]] = ..., anchor: _Optional[_Union[Word, _Mapping]] = ..., verb: _Optional[_Union[Word, _Mapping]] = ..., object: _Optional[_Union[Word, _Mapping]] = ..., premise: _Optional[str] = ..., flags: _Optional[_Iterable[str]] = ..., object_phrase: _Optional[_Union[Phrase, _Mapping]] = ..., subject: _Optional[_Union[Word, _Mapping]] = ...) -> None: ...

class Word(_message.Message):
    __slots__ = ("text", "lemma", "start", "end")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    LEMMA_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    text: str
    lemma: str
    start: int
    end: int
    def __init__(self, text: _Optional[str] = ..., lemma: _Optional[str] = ..., start: _Optional[int] = ..., end: _Optional[int] = ...) -> None: ...

class Phrase(_message.Message):
    __slots__ = ("text", "start", "end")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    text: str
    start: int
    end: int
    def __init__(self, text: _Optional[str] = ..., start: _Optional[int] = ..., end: _Optional[int] = ...) -> None: ...

class Skip(_message.Message):
    __slots__ = ("start", "reason", "failed")
    START_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    start: int
    reason: str
    failed: bool
    def __init__(self, start: _Optional[int] = ..., reason: _Optional[str] = ..., failed: bool = ...) -> None: ...

class RankRequest(_message.Message):
    __slots__ = ("premises",)
    PREMISES_FIELD_NUMBER: _ClassVar[int]
    premises: _containers.RepeatedCompositeFieldContainer[Premise]
    def __init__(self, premises: _Optional[_Iterable[_Union[Premise, _Mapping]]] = ...) -> None: ...

class RankResponse(_message.Message):
    __slots__ = ("scores",)
    SCORES_FIELD_NUMBER: _ClassVar[int]
    scores: _containers.RepeatedCompositeFieldContainer[Score]
    def __init__(self, scores: _Optional[_Iterable[_Union[Score, _Mapping]]] = ...) -> None: ...

class Premise(_message.Message):
    __slots__ = ("text", "anchor", "flags", "object", "task", "context_before", "context_after", "subject", "object_phrase")
    TEXT_FIELD_NUMBER: _ClassVar[int]
    ANCHOR_FIELD_NUMBER: _ClassVar[int]
    FLAGS_FIELD_NUMBER: _ClassVar[int]
    OBJECT_FIELD_NUMBER: _ClassVar[int]
    TASK_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_BEFORE_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_AFTER_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    OBJECT_PHRASE_FIELD_NUMBER: _ClassVar[int]
    text: str
    anchor: Word
    flags: _containers.RepeatedScalarFieldContainer[str]
    object: Word
    task: Task
    context_before: _containers.RepeatedScalarFieldContainer[str]
    context_after: _containers.RepeatedScalarFieldContainer[str]
    subject: str
    object_phrase: str
    def __init__(self, text: _Optional[str] = ..., anchor: _Optional[_Union[Word, _Mapping]] = ..., flags: _Optional[_Iterable[str]] = ..., object: _Optional[_Union[Word, _Mapping]] = ..., task: _Optional[_Union[Task, str]] = ..., context_before: _Optional[_Iterable[str]] = ..., context_after: _Optional[_Iterable[str]] = ..., subject: _Optional[str] = ..., object_phrase: _Optional[str] = ...) -> None: ...

class Score(_message.Message):
    __slots__ = ("naturalness", "events", "ambiguity", "error", "use", "coercion", "object_class", "failed", "context_shift", "alternatives")
    NATURALNESS_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    AMBIGUITY_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    USE_FIELD_NUMBER: _ClassVar[int]
    COERCION_FIELD_NUMBER: _ClassVar[int]
    OBJECT_CLASS_FIELD_NUMBER: _ClassVar[int]
    FAILED_FIELD_NUMBER: _ClassVar[int]
    CONTEXT_SHIFT_FIELD_NUMBER: _ClassVar[int]
    ALTERNATIVES_FIELD_NUMBER: _ClassVar[int]
    naturalness: float
    events: _containers.RepeatedCompositeFieldContainer[Event]
    ambiguity: float
    error: str
    use: Use
    coercion: float
    object_class: str
    failed: bool
    context_shift: float
    alternatives: _containers.RepeatedCompositeFieldContainer[Event]
    def __init__(self, naturalness: _Optional[float] = ..., events: _Optional[_Iterable[_Union[Event, _Mapping]]] = ..., ambiguity: _Optional[float] = ..., error: _Optional[str] = ..., use: _Optional[_Union[Use, str]] = ..., coercion: _Optional[float] = ..., object_class: _Optional[str] = ..., failed: bool = ..., context_shift: _Optional[float] = ..., alternatives: _Optional[_Iterable[_Union[Event, _Mapping]]] = ...) -> None: ...

class Event(_message.Message):
    __slots__ = ("verb", "lemma", "probability", "probability_without_context")
    VERB_FIELD_NUMBER: _ClassVar[int]
    LEMMA_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_FIELD_NUMBER: _ClassVar[int]
    PROBABILITY_WITHOUT_CONTEXT_FIELD_NUMBER: _ClassVar[int]
    verb: str
    lemma: str
    probability: float
    probability_without_context: float
    def __init__(self, verb: _Optional[str] = ..., lemma: _Optional[str] = ..., probability: _Optional[float] = ..., probability_without_context: _Optional[float] = ...) -> None: ...

class InfoRequest(_message.Message):
    __slots__ = ("verbs",)
    VERBS_FIELD_NUMBER: _ClassVar[int]
    verbs: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, verbs: _Optional[_Iterable[str]] = ...) -> None: ...

class InfoResponse(_message.Message):
    __slots__ = ("version", "model", "model_version", "engine", "device", "precision", "limits", "verbs", "forms", "libraries", "window_bytes", "rank_model", "lemmas")
    class LibrariesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class LemmasEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    VERSION_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    MODEL_VERSION_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    PRECISION_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    VERBS_FIELD_NUMBER: _ClassVar[int]
    FORMS_FIELD_NUMBER: _ClassVar[int]
    LIBRARIES_FIELD_NUMBER: _ClassVar[int]
    WINDOW_BYTES_FIELD_NUMBER: _ClassVar[int]
    RANK_MODEL_FIELD_NUMBER: _ClassVar[int]
    LEMMAS_FIELD_NUMBER: _ClassVar[int]
    version: str
    model: str
    model_version: str
    engine: str
    device: str
    precision: str
    limits: Limits
    verbs: _containers.RepeatedScalarFieldContainer[str]
    forms: _containers.RepeatedScalarFieldContainer[str]
    libraries: _containers.ScalarMap[str, str]
    window_bytes: int
    rank_model: str
    lemmas: _containers.ScalarMap[str, str]
    def __init__(self, version: _Optional[str] = ..., model: _Optional[str] = ..., model_version: _Optional[str] = ..., engine: _Optional[str] = ..., device: _Optional[str] = ..., precision: _Optional[str] = ..., limits: _Optional[_Union[Limits, _Mapping]] = ..., verbs: _Optional[_Iterable[str]] = ..., forms: _Optional[_Iterable[str]] = ..., libraries: _Optional[_Mapping[str, str]] = ..., window_bytes: _Optional[int] = ..., rank_model: _Optional[str] = ..., lemmas: _Optional[_Mapping[str, str]] = ...) -> None: ...

class Limits(_message.Message):
    __slots__ = ("message_bytes", "passages", "passage_characters", "sentence_characters", "sentence_anchors", "verbs", "streams", "sentences")
    MESSAGE_BYTES_FIELD_NUMBER: _ClassVar[int]
    PASSAGES_FIELD_NUMBER: _ClassVar[int]
    PASSAGE_CHARACTERS_FIELD_NUMBER: _ClassVar[int]
    SENTENCE_CHARACTERS_FIELD_NUMBER: _ClassVar[int]
    SENTENCE_ANCHORS_FIELD_NUMBER: _ClassVar[int]
    VERBS_FIELD_NUMBER: _ClassVar[int]
    STREAMS_FIELD_NUMBER: _ClassVar[int]
    SENTENCES_FIELD_NUMBER: _ClassVar[int]
    message_bytes: int
    passages: int
    passage_characters: int
    sentence_characters: int
    sentence_anchors: int
    verbs: int
    streams: int
    sentences: int
    def __init__(self, message_bytes: _Optional[int] = ..., passages: _Optional[int] = ..., passage_characters: _Optional[int] = ..., sentence_characters: _Optional[int] = ..., sentence_anchors: _Optional[int] = ..., verbs: _Optional[int] = ..., streams: _Optional[int] = ..., sentences: _Optional[int] = ...) -> None: ...
