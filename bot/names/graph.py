"""Converts a theme's letter-level Markov chains to graphs, so that the search can look ahead.

A name is a path through the graph of the examples' heads and then the graph of their tails. The
junction between the two records only the sound class on each side of the split, so any head can
be followed by any tail with the same junction.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bot.names.phonotactics import CONSONANT, SEPARATOR, VOWEL, get_sound_class
from bot.names.segmentation import Split
from bot.text.tokens import LETTERS

ORDERS = (5, 4, 3, 2, 1)

_MIN_SHARED_TAILS = 20
_START_TOKEN = "^"
# Names contain no digits, so digits can represent the junctions in a chain's training text.
_JUNCTION_BY_SOUND_CLASSES = {
    VOWEL + VOWEL: "0",
    VOWEL + CONSONANT: "1",
    CONSONANT + VOWEL: "2",
    CONSONANT + CONSONANT: "3",
    SEPARATOR + VOWEL: "4",
    SEPARATOR + CONSONANT: "4",
}
_DEFAULT_JUNCTION = "5"
_JUNCTION_TOKENS = sorted({*_JUNCTION_BY_SOUND_CLASSES.values(), _DEFAULT_JUNCTION})

# A node is the marker of its graph, followed by the tokens of a chain state.
HEAD_MARKER, TAIL_MARKER = "<", ">"
START_NODE, END_NODE = HEAD_MARKER + _START_TOKEN, "$"
JUNCTION_NODES = frozenset(TAIL_MARKER + junction for junction in _JUNCTION_TOKENS)

_Edges = dict[str, list[tuple[str, str, float]]]
_State = tuple[str, ...]
# The count of each token that follows a state. None is the end of the text.
_TransitionCounts = dict[_State, dict[str | None, int]]


class Graph(NamedTuple):
    edges: _Edges
    """The outgoing edges of each node, as (letter, target node, probability)."""
    predecessors: dict[str, set[str]]
    """The nodes that have an edge to each node."""

    def with_tails(self, tails: Graph) -> Graph:
        """Return the union of this head graph and the tail graph `tails`."""
        return Graph(self.edges | tails.edges, self.predecessors | tails.predecessors)


def iter_graphs(splits: Sequence[Split]) -> Iterator[tuple[Graph, Graph]]:
    """Yield the head graph and the tail graph of `splits` for each of ORDERS."""
    head_texts, tail_texts = [], []
    for head, tail in splits:
        sound_classes = get_sound_class(head[-1]) + get_sound_class(tail[0])
        junction = _JUNCTION_BY_SOUND_CLASSES.get(sound_classes, _DEFAULT_JUNCTION)
        head_texts.append(_START_TOKEN + head + junction)
        tail_texts.append(junction + tail)
    head_counts = _count_transitions(head_texts)
    tail_counts = _count_transitions(_select_shared_tails(tail_texts))
    for order in ORDERS:
        head_counts = _reduce_order(head_counts, order)
        tail_counts = _reduce_order(tail_counts, order)
        head_edges = _build_edges(HEAD_MARKER, head_counts, order)
        tail_edges = _build_edges(TAIL_MARKER, tail_counts, order)
        yield _build_graph(head_edges), _build_graph(_add_missing_junctions(tail_edges))


def _select_shared_tails(tail_texts: list[str]) -> list[str]:
    """Drop the tails that occur once, if enough remain: they rarely suit another head."""
    counts = Counter(text[1:] for text in tail_texts)
    shared_texts = [text for text in tail_texts if counts[text[1:]] > 1]
    return shared_texts if len(set(shared_texts)) >= _MIN_SHARED_TAILS else tail_texts


def _count_transitions(texts: list[str]) -> _TransitionCounts:
    """Count the transitions of `texts` at the highest order. A final junction starts no state."""
    # A Chain would import NumPy, which takes longer than all the rest of `mynah name`.
    counts: _TransitionCounts = {}
    for text in texts:
        state: _State = (text[0],)
        for token in (*LETTERS.split(text[1:]), None):
            transitions = counts.setdefault(state, {})
            transitions[token] = transitions.get(token, 0) + 1
            if token is None or token in _JUNCTION_TOKENS:
                break
            state = (*state, token)[-ORDERS[0] :]
    return counts


def _reduce_order(counts: _TransitionCounts, order: int) -> _TransitionCounts:
    """Sum the `counts` of the states that have the same last `order` tokens."""
    reduced: _TransitionCounts = {}
    for state, transitions in counts.items():
        existing = reduced.get(state[-order:])
        reduced[state[-order:]] = (
            Counter(existing) + Counter(transitions) if existing else transitions
        )
    return reduced


def _build_edges(marker: str, counts: _TransitionCounts, order: int) -> _Edges:
    """Convert `counts` to edges that each emit exactly one letter.

    The last letter of a head leads directly to a junction node, and that of a tail to END_NODE.
    """
    nodes = {state: marker + "".join(state) for state in counts}
    # On entering a state, a path either leaves the head or tail, or stays at the state's own node.
    targets_by_state: dict[_State, list[tuple[str, float]]] = {}
    letters_by_state: dict[_State, list[tuple[str, float]]] = {}
    for state, transitions in counts.items():
        total = sum(transitions.values())
        targets = targets_by_state[state] = []
        letters = letters_by_state[state] = []
        for token, count in transitions.items():
            if token is None or token in _JUNCTION_TOKENS:
                targets.append((TAIL_MARKER + token if token else END_NODE, count / total))
            else:
                letters.append((token, count))
        if letters:
            letter_total = sum(count for _, count in letters)
            targets.append((nodes[state], letter_total / total))
            letters[:] = [(letter, count / letter_total) for letter, count in letters]
    return {
        nodes[state]: [
            (letter, target, letter_probability * target_probability)
            for letter, letter_probability in letters
            for target, target_probability in targets_by_state[(*state, letter)[-order:]]
        ]
        for state, letters in letters_by_state.items()
        if letters
    }


def _add_missing_junctions(edges: _Edges) -> _Edges:
    """Let any tail follow a junction that `edges` lacks, as a blended theme's heads may use it."""
    all_tail_edges = [
        edge for junction in _JUNCTION_TOKENS for edge in edges.get(TAIL_MARKER + junction, ())
    ]
    return dict.fromkeys(sorted(JUNCTION_NODES), all_tail_edges) | edges


def _build_graph(edges: _Edges) -> Graph:
    predecessors: defaultdict[str, set[str]] = defaultdict(set)
    for node, outgoing_edges in edges.items():
        for _, target, _ in outgoing_edges:
            predecessors[target].add(node)
    return Graph(edges, dict(predecessors))
