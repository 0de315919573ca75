"""A premise and its hypothesis, split at the anchor."""

import re
from typing import NamedTuple, Self

from aspectual.schema.candidate import Candidate, Word

_MARKUP_PATTERN = re.compile(r"([^*\[\]]*)\*([^*\[\]]+)\*(?:(\s+)\[([^*\[\]]+)\])?([^*\[\]]*)")


class MinimalPair(NamedTuple):
    """A premise, and the words after its anchor that turn it into the hypothesis."""

    before: str
    anchor: str
    added: str
    """Includes its leading space. Empty if there is no hypothesis."""
    after: str

    @classmethod
    def split(cls, premise: str, anchor: Word, hypothesis: str | None = None) -> Self | None:
        """Split `premise` at `anchor`.

        Return None unless `hypothesis` is None, or is `premise` with text inserted after `anchor`.
        """
        hypothesis = hypothesis or premise
        after = premise[anchor.end :]
        added = hypothesis[anchor.end : len(hypothesis) - len(after)]
        pair = cls(premise[: anchor.start], anchor.text, added, after)
        return pair if (pair.premise, pair.hypothesis) == (premise, hypothesis) else None

    @classmethod
    def from_candidate(cls, candidate: Candidate) -> Self | None:
        """Split a candidate's sentences. Return None unless they differ only after the anchor."""
        premise = candidate.premise or candidate.sentence
        return cls.split(premise, candidate.anchor, candidate.hypothesis)

    @classmethod
    def from_premise(cls, candidate: Candidate) -> Self:
        """Split a candidate's premise, ignoring its hypothesis: `added` is empty."""
        premise, anchor = candidate.premise or candidate.sentence, candidate.anchor
        before, text = premise[: anchor.start], premise[anchor.start : anchor.end]
        return cls(before, text, "", premise[anchor.end :])

    @classmethod
    def parse(cls, markup: str) -> Self | None:
        """Parse the notation "I *started* [reading] a book.". Return None for any other text."""
        if not (match := _MARKUP_PATTERN.fullmatch(markup)):
            return None
        before, anchor, space, added, after = match.groups(default="")
        return cls(before, anchor, space + added, after)

    @property
    def premise(self) -> str:
        """The sentence without `added`."""
        return self.before + self.anchor + self.after

    @property
    def hypothesis(self) -> str:
        """The sentence with `added`."""
        return "".join(self)

    def truncate(self, max_before: int, max_after: int) -> Self:
        """Return the pair with only the whole words within so many characters of the anchor."""
        before, after = self.before, self.after
        if len(before) > max_before:
            before = before[-max_before:].split(" ", 1)[-1]
        if len(after) > max_after:
            after = after[:max_after].rsplit(" ", 1)[0]
        return self._replace(before=before, after=after)
