"""Token sequences packed into one input row, in which a shared prefix occurs once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from more_itertools import ilen, longest_common_prefix


class TokenSequence(NamedTuple):
    """Token ids, of which those from index `start` on are scored. `start` is at least 1."""

    token_ids: tuple[int, ...]
    start: int


@dataclass
class PrefixTree:
    """A trie whose nodes are in depth-first order.

    Node `j` is node `i` or an ancestor of it if `j <= i < subtree_ends[j]`. With that as the
    attention mask, a causal model gives each node the output that it has in its sequence alone.
    """

    token_ids: list[int] = field(default_factory=list)
    depths: list[int] = field(default_factory=list)
    subtree_ends: list[int] = field(default_factory=list)
    predicting_nodes: dict[TokenSequence, list[int]] = field(default_factory=dict)
    """For each sequence, the nodes whose outputs predict its scored tokens."""
    _last_path: list[int] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.token_ids)

    def count_new_nodes(self, sequence: TokenSequence) -> int:
        """Return the number of nodes that `add` would create. The last token needs none."""
        inputs = sequence.token_ids[:-1]
        last_inputs = (self.token_ids[node] for node in self._last_path)
        return len(inputs) - ilen(longest_common_prefix([inputs, last_inputs]))

    def add(self, sequence: TokenSequence) -> None:
        """Add `sequence`, sharing its prefix with the one that was added last."""
        inputs = sequence.token_ids[:-1]
        path = self._last_path[: len(inputs) - self.count_new_nodes(sequence)]
        for depth in range(len(path), len(inputs)):
            path.append(len(self))
            self.token_ids.append(inputs[depth])
            self.depths.append(depth)
            self.subtree_ends.append(0)
        for node in path:
            self.subtree_ends[node] = max(self.subtree_ends[node], path[-1] + 1)
        self.predicting_nodes[sequence] = path[sequence.start - 1 :]
        self._last_path = path


def build_prefix_trees(sequences: Iterable[TokenSequence], max_nodes: int) -> Iterator[PrefixTree]:
    """Yield trees that together hold `sequences`. One that exceeds `max_nodes` holds only one."""
    tree = PrefixTree()
    for sequence in sorted(sequences, key=lambda sequence: sequence.token_ids[:-1]):
        if tree and len(tree) + tree.count_new_nodes(sequence) > max_nodes:
            yield tree
            tree = PrefixTree()
        tree.add(sequence)
    if tree:
        yield tree
