"""The most probable transitions around a history, as a tree and as Graphviz DOT."""

import json
from collections.abc import Callable, Iterator
from itertools import count
from typing import NamedTuple

from bot.errors import MynahError
from bot.markov.corpus import Corpus
from bot.markov.queries import append_token, get_transitions
from bot.markov.request import Mode
from bot.text.tokens import LETTERS, WORDS

# The number of transitions shown at each depth. More would not be legible on a phone.
_BRANCH_COUNTS = (5, 2)
_SPECIAL_LABELS = {None: "(end)", " ": "(space)"}


class StateNode(NamedTuple):
    """A state: the history followed by the tokens on the path from the root."""

    label: str  # The history at the root, and elsewhere the state's last token.
    probability: float  # Of the transition from the parent.
    children: list[StateNode]

    def iter_nodes(self) -> Iterator[StateNode]:
        yield self
        for child in self.children:
            yield from child.iter_nodes()


def build_state_tree(
    corpus: Corpus, history: str, mode: Mode, is_blocked: Callable[[str], bool]
) -> StateNode:
    tokenizer = LETTERS if mode is Mode.LETTERS else WORDS

    def build_children(text: str, depth: int) -> list[StateNode]:
        if depth == len(_BRANCH_COUNTS):
            return []
        try:
            table = get_transitions(corpus, text, mode, is_blocked, _BRANCH_COUNTS[depth])
        except MynahError:
            if depth == 0:
                raise
            return []  # The extended history is too long, or is not valid as a seed.
        return [
            StateNode(
                _SPECIAL_LABELS.get(token) or token or "",
                probability,
                build_children(append_token(tokenizer, text, token), depth + 1) if token else [],
            )
            for token, _, probability in table.transitions
        ]

    return StateNode(history, 1, build_children(history, 0))


def format_probability(probability: float) -> str:
    return f"{probability:.0%}" if probability >= 0.095 else f"{probability:.1%}"


def format_dot(root: StateNode) -> str:
    lines, node_ids = ["digraph chain {", "  rankdir=LR;", "  node [shape=box];"], count()

    def add_node(node: StateNode) -> int:
        node_id = next(node_ids)
        lines.append(f"  {node_id} [label={json.dumps(node.label, ensure_ascii=False)}];")
        for child in node.children:
            label, width = format_probability(child.probability), 1 + 5 * child.probability
            lines.append(
                f'  {node_id} -> {add_node(child)} [label="{label}", penwidth={width:.2f}];'
            )
        return node_id

    add_node(root)
    return "\n".join([*lines, "}", ""])
