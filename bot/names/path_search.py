"""Samples paths from a name graph, following only edges that can still satisfy the constraints.

`context_length` is the maximum number of letters of the prefix and suffix, next to the generated
letters, that must match a path in the graph. At 0, only the sound class and script of the adjacent
letter must match. FULL_CONTEXT tries the entire prefix and suffix first.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

from bot.names.graph import END_NODE, HEAD_MARKER, JUNCTION_NODES, START_NODE, TAIL_MARKER, Graph
from bot.names.normalization import WORD_SEPARATORS
from bot.names.phonotactics import get_script, get_sound_class
from bot.text.tokens import LETTERS

FULL_CONTEXT = 99
_MAX_PARTIAL_CONTEXT_LENGTH = 3
_MIN_TAIL_LENGTH = 3

# Tests whether the letter of an edge matches one letter of the prefix or suffix.
_LetterMatcher = Callable[[str], bool]


class NameConstraints(NamedTuple):
    prefix: str
    suffix: str
    min_length: int
    max_length: int


@dataclass(slots=True)
class _SearchNode:
    """A node of the search tree: the path that emits `letters` and reaches `graph_node`."""

    letters: tuple[str, ...]
    graph_node: str | None
    """None in a leaf, which is a complete path."""
    weight: float
    children: list[_SearchNode] | None = None
    """The children that are not yet exhausted. None until this node is expanded."""


def sample_paths(
    graph: Graph, constraints: NameConstraints, rng: Random, context_length: int
) -> Iterator[str]:
    """Yield the name of each path that satisfies `constraints` once, in weighted random order."""
    prefix, suffix = LETTERS.split(constraints.prefix), LETTERS.split(constraints.suffix)
    affix_length = len(prefix) + len(suffix)
    max_steps = constraints.max_length - affix_length
    if max_steps < 0:
        return
    # Bit n is set if a path may emit n letters.
    length_mask = (2 << max_steps) - (1 << max(constraints.min_length - affix_length, 0))
    exit_nodes = _find_exit_nodes(graph, suffix, context_length)
    distance_masks = _compute_distance_masks(graph, exit_nodes, max_steps)

    def can_finish(graph_node: str, letter_count: int) -> bool:
        return bool(distance_masks.get(graph_node, 0) << letter_count & length_mask)

    def build_children(letters: tuple[str, ...], graph_node: str) -> list[_SearchNode]:
        children = [
            _SearchNode((*letters, letter), target, weight)
            for letter, target, weight in graph.edges.get(graph_node, ())
            if can_finish(target, len(letters) + 1)
        ]
        can_stop = (distance_masks[graph_node] & 1) << len(letters) & length_mask
        return [*children, _SearchNode(letters, None, 1)] if can_stop else children

    roots = [
        _SearchNode((), graph_node, weight)
        for graph_node, weight in _find_entry_nodes(graph, prefix, context_length).items()
        if can_finish(graph_node, 0)
    ]
    while roots:
        levels = [roots]
        node = _sample_and_move_last(roots, rng)
        while node.graph_node is not None:
            if node.children is None:
                node.children = build_children(node.letters, node.graph_node)
            levels.append(node.children)
            node = _sample_and_move_last(node.children, rng)
        yield constraints.prefix + "".join(node.letters) + constraints.suffix
        # Remove the leaf, and each ancestor that has no children left.
        for siblings in reversed(levels):
            siblings.pop()
            if siblings:
                break


def _sample_and_move_last(nodes: list[_SearchNode], rng: Random) -> _SearchNode:
    """Sample one of `nodes` by weight and swap it to the end, where `pop` can remove it."""
    if len(nodes) > 1:
        [index] = rng.choices(range(len(nodes)), [node.weight for node in nodes])
        nodes[index], nodes[-1] = nodes[-1], nodes[index]
    return nodes[-1]


def _compute_distance_masks(graph: Graph, exit_nodes: set[str], max_steps: int) -> dict[str, int]:
    """Return a mask per node: bit n is set if a path of exactly n edges reaches `exit_nodes`."""
    masks: dict[str, int] = {}
    frontier = exit_nodes
    for distance in range(max_steps + 1):
        for node in frontier:
            masks[node] = masks.get(node, 0) | 1 << distance
        frontier = set().union(*[graph.predecessors.get(node, ()) for node in frontier])
    return masks


def _find_entry_nodes(graph: Graph, prefix: list[str], context_length: int) -> dict[str, float]:
    """Return the weighted nodes that `prefix` leads to, or else those that its last letters do."""
    if not prefix or prefix[-1] in WORD_SEPARATORS:
        return {START_NODE: 1}
    if context_length == FULL_CONTEXT and (
        nodes := _match_forward(graph, [START_NODE], _build_exact_matchers(prefix))
    ):
        return nodes
    head_nodes = [node for node in graph.edges if node[0] == HEAD_MARKER]
    # If the examples start with an article, the prefix can start the word after it.
    if context_length == FULL_CONTEXT and (
        nodes := _match_forward(graph, head_nodes, _build_exact_matchers([" ", *prefix]))
    ):
        return nodes
    for matchers in _iter_backoff_matchers(prefix[::-1], context_length):
        if nodes := _match_forward(graph, head_nodes, matchers[::-1]):
            return nodes
    return {}


def _find_exit_nodes(graph: Graph, suffix: list[str], context_length: int) -> set[str]:
    """Return the nodes that `suffix` can follow, or else those that its first letters can."""
    if not suffix:
        return {END_NODE}
    if context_length == FULL_CONTEXT and (
        nodes := _match_backward(graph, {END_NODE}, _build_exact_matchers(suffix))
    ):
        return nodes
    if suffix[0] == " ":
        return {END_NODE}
    tail_nodes = {END_NODE, *(node for node in graph.edges if node[0] == TAIL_MARKER)}
    *exact_matcher_lists, sound_matchers = _iter_backoff_matchers(suffix, context_length)
    for matchers in exact_matcher_lists:
        if nodes := _match_backward(graph, tail_nodes, matchers) & tail_nodes:
            return nodes
    # A long enough suffix that no example has gives the best names as the entire tail.
    allowed_nodes = JUNCTION_NODES if len(suffix) >= _MIN_TAIL_LENGTH else tail_nodes
    return _match_backward(graph, tail_nodes, sound_matchers) & allowed_nodes


def _build_exact_matchers(letters: Sequence[str]) -> list[_LetterMatcher]:
    return [letter.__eq__ for letter in letters]


def _iter_backoff_matchers(
    letters: Sequence[str], context_length: int
) -> Iterator[list[_LetterMatcher]]:
    """Yield matchers for ever shorter prefixes of `letters`, then for the first's sound class."""
    for length in range(min(len(letters), context_length, _MAX_PARTIAL_CONTEXT_LENGTH), 0, -1):
        yield _build_exact_matchers(letters[:length])
    sound_class, script = get_sound_class(letters[0][0]), get_script(letters[0][0])
    yield [lambda letter: (get_sound_class(letter[0]), get_script(letter)) == (sound_class, script)]


def _match_forward(
    graph: Graph, start_nodes: Iterable[str], matchers: list[_LetterMatcher]
) -> dict[str, float]:
    """Return the end nodes, with weights, of the paths from `start_nodes` that match `matchers`."""
    weights = dict.fromkeys(start_nodes, 1.0)
    for matcher in matchers:
        next_weights: defaultdict[str, float] = defaultdict(float)
        for node, weight in weights.items():
            for letter, target, probability in graph.edges.get(node, ()):
                if matcher(letter):
                    next_weights[target] += weight * probability
        weights = next_weights
    return weights


def _match_backward(graph: Graph, end_nodes: set[str], matchers: list[_LetterMatcher]) -> set[str]:
    """Return the start nodes of the paths to `end_nodes` that match `matchers`."""
    nodes = end_nodes
    for matcher in reversed(matchers):
        predecessors: set[str] = set().union(*[graph.predecessors.get(node, ()) for node in nodes])
        nodes = {
            predecessor
            for predecessor in predecessors
            for letter, target, _ in graph.edges[predecessor]
            if target in nodes and matcher(letter)
        }
    return nodes
