"""spaCy's transition system, with a whole batch's moves scored in one product at each step.

Stock spaCy scores state by state, which is three times slower for the same moves.
"""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from spacy.ml.parser_model import ParserStepModel
from spacy.pipeline import DependencyParser
from spacy.tokens import Doc
from spacy.vocab import Vocab
from thinc.api import noop

from aspectual_server.models.spans import Floats
from aspectual_server.parsing import CONTEXT_SIZE

# spaCy offers a state's context words through its step model, which needs only their number.
_STEP_MODEL: Any = SimpleNamespace(state2vec=SimpleNamespace(nF=CONTEXT_SIZE))


class GreedyParser:
    """The parser that `convert` left in `directory`."""

    def __init__(self, vocab: Vocab, directory: Path) -> None:
        from aspectual_server.models.runtime_onnx import OnnxSession  # a GPU has no use for it

        # Not NumPy's product, whose last bits depend on the number of rows.
        self._scorer = OnnxSession(directory / "scorer.onnx")
        self._parser: Any = DependencyParser(vocab, noop())
        self._parser.moves.from_disk(directory / "moves", exclude=["strings"])

    def annotate(self, docs: list[Doc], vectors: Floats) -> None:
        """Set the heads and labels of `docs` from their words' vectors: (words, width)."""
        # The last row stands for no word, and the last column says so.
        table = np.pad(vectors, (0, 1))
        table[-1, -1] = 1
        active = states = self._parser.moves.init_batch(docs)
        while active:
            context = ParserStepModel.get_token_ids(_STEP_MODEL, active)
            (scores,) = self._scorer.run(table, context)
            active = self._parser.transition_states(active, scores)
        self._parser.set_annotations(docs, states)
