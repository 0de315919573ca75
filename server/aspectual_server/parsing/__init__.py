"""The interface that every engine offers."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, Protocol

if TYPE_CHECKING:
    from aspectual_server.measurements import Measurements
    from aspectual_server.verbs import Verbs

DEFAULT_MODEL = "en_core_web_trf"
DEFAULT_RANK_MODEL = "FacebookAI/roberta-base"
PARSER_WIDTH = 64
"""The size of a word's vector for the parser. Its features are that and the tagger's scores."""
CONTEXT_SIZE = 8
"""The number of words that the parser sees in a state."""


class Sentence(NamedTuple):
    """A sentence with its white space collapsed, and the anchors to look for."""

    text: str
    verbs: Verbs


class Engine(Protocol):
    """Parses batches of sentences, in a worker process."""

    def parse(self, sentences: list[Sentence], measurements: Measurements) -> list[bytes]:
        """Return each sentence's candidates, as `candidates.serialize_candidates` encodes them."""

    def check_health(self) -> None:
        """Raise unless every network gives the expected result on the sample sentences."""
