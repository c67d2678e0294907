"""Draws a tree of states as a PNG that is legible on a phone, in light and dark themes."""

import asyncio
import re
import textwrap
import unicodedata
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from io import BytesIO

lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure
lazy from matplotlib.font_manager import findfont, get_font
lazy from matplotlib.patches import PathPatch
lazy from matplotlib.path import Path

from bot.markov.visualization import StateNode, format_probability

_FONT_FAMILY = "DejaVu Sans"  # Bundled with Matplotlib, so no system font is needed.
_FONT_SIZE = 15
_BACKGROUND, _EDGE_COLOR, _PROBABILITY_COLOR = "#23262e", "#7f8cff", "#ffd479"
_NODE_COLORS = ("#4752c4", "#3b4150", "#3b4150")
# The horizontal centre of each depth, and the longest label that fits there.
_COLUMN_CENTERS = (0.115, 0.485, 0.865)
_MAX_LABEL_LENGTHS = (10, 11, 12)
_ROW_HEIGHT_INCHES = 0.56
_CUSTOM_EMOJI = re.compile(r"<a?(:\w+:)\d+>")

# Matplotlib's font objects are not thread-safe.
_render_thread = ThreadPoolExecutor(1, "graph")


async def render_png_in_thread(root: StateNode) -> bytes | None:
    return await asyncio.get_running_loop().run_in_executor(_render_thread, render_png, root)


def render_png(root: StateNode) -> bytes | None:
    """Return the image, or None if the font lacks a character of some label."""
    characters = {*"".join(_to_display_label(node.label) for node in root.iter_nodes())}
    if not all(map(_has_glyph, characters)):
        return None
    row_count = max(_count_leaves(root), 4)
    figure = Figure(figsize=(7, row_count * _ROW_HEIGHT_INCHES + 0.3), facecolor=_BACKGROUND)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, 1), ylim=(row_count + 0.25, -0.25))
    axes.set_axis_off()
    _draw_subtree(axes, root, 0, (row_count - _count_leaves(root)) / 2)
    image = BytesIO()
    figure.savefig(image, format="png", dpi=130)
    return image.getvalue()


def _draw_subtree(axes: Axes, node: StateNode, depth: int, top: float) -> tuple[float, float]:
    """Draw `node` and its descendants in the rows from `top`. Return the node's position."""
    x, y = _COLUMN_CENTERS[depth], top + _count_leaves(node) / 2
    for child in node.children:
        child_x, child_y = _draw_subtree(axes, child, depth + 1, top)
        top += _count_leaves(child)
        bend_x = x + (child_x - x) * 0.4
        points = [
            (x, y),
            (bend_x, y),
            (bend_x - 0.06, child_y),
            (bend_x + 0.03, child_y),
            (child_x, child_y),
        ]
        curve = Path(points, [Path.MOVETO, *[Path.CURVE4] * 3, Path.LINETO])
        width = 1 + 7 * child.probability**0.7
        axes.add_patch(PathPatch(curve, fill=False, edgecolor=_EDGE_COLOR, linewidth=width))
        probability = format_probability(child.probability)
        _draw_text(
            axes,
            x + (child_x - x) * 0.5,
            child_y,
            probability,
            _PROBABILITY_COLOR,
            _BACKGROUND,
            0.8,
        )
    _draw_text(axes, x, y, _fit_label(node.label, depth), "white", _NODE_COLORS[depth], 1)
    return x, y


def _draw_text(
    axes: Axes, x: float, y: float, text: str, color: str, fill: str, scale: float
) -> None:
    box = {"boxstyle": f"round,pad={0.35 * scale**4:.2f}", "facecolor": fill, "edgecolor": "none"}
    axes.text(
        x,
        y,
        text,
        color=color,
        bbox=box,
        ha="center",
        va="center",
        family=_FONT_FAMILY,
        size=_FONT_SIZE * scale,
        parse_math=False,
    )


def _fit_label(label: str, depth: int) -> str:
    label, max_length = _to_display_label(label), _MAX_LABEL_LENGTHS[depth]
    if depth == 0:
        return (
            "\n".join(textwrap.wrap(label, max_length, max_lines=5, placeholder="…")) or "(space)"
        )
    return label if len(label) <= max_length else f"{label[: max_length - 1]}…"


def _to_display_label(label: str) -> str:
    """Replace each emoji that the font lacks with its name."""
    return "".join(
        f":{unicodedata.name(character, 'emoji').lower()}:"
        if unicodedata.category(character) == "So" and not _has_glyph(character)
        else character
        for character in _CUSTOM_EMOJI.sub(r"\1", label)
        if character not in "\u200d\ufe0f"
    )


def _count_leaves(node: StateNode) -> int:
    return sum(map(_count_leaves, node.children)) or 1


def _has_glyph(character: str) -> bool:
    # Scripts written from right to left need shaping that the text chart gets from Discord.
    is_right_to_left = unicodedata.bidirectional(character) in ("R", "AL")
    return ord(character) in _load_code_points() and not is_right_to_left


@cache
def _load_code_points() -> frozenset[int]:
    return frozenset(get_font(findfont(_FONT_FAMILY)).get_charmap())
