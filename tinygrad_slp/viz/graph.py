"""`graph`: a picture of a computation, from its inputs at the top to its result at the bottom."""

import textwrap
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine.graph import Node, history
from ..engine.op import Value
from ..engine.tensor import Tensor
from ..explaining.names import names_of, printable
from ..explaining.notation import SMALL, number, numbers
from ..explaining.readings import gradients_of, tracked_node
from ..walks.values import values_of
from .canvas import literal, panel
from .layout import Layout, Place

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_BOXES = 60
_LONGEST_NAME = 40
_EARLIER = "earlier"  # The box that stands for all the nodes that are left out.

# In points.
_FONT, _LINE, _PADDING, _MARGIN = 9, 13, 6, 6

# Fill and outline.
_WEIGHT, _DATA = ("#fdf1d6", "#c99a2e"), ("#f1f1f1", "#9a9a9a")
_STEP, _RESULT = ("#e9f1fb", "#6b93c4"), ("#e4f4e6", "#5a9e64")
_INK, _FAINT, _GRADIENT = "#1c1c1c", "#555555", "#b02a1e"


@dataclass
class _Box:
    lines: list[tuple[str, str]]  # Text and colour. The first is the title.
    colours: tuple[str, str]


def graph(loss: Tensor, ax: "Axes | None" = None) -> "Figure":
    """Draw what `loss` was computed from: names, ops, shapes, small values and their gradients.

    It changes no gradient and frees nothing. Of a large graph, the part nearest `loss` is shown.
    """
    root = tracked_node(loss, "loss")
    nodes = history([root])
    shown = _nearest(root)
    tracked = {root} | {node.inputs[position] for node in nodes for position in node.tracked}
    values, gradients, note = _numbers(loss, nodes, tracked, shown)
    names = names_of(nodes)

    boxes: dict[Hashable, _Box] = {}
    sources: dict[Hashable, list[Hashable]] = {}
    for node in sorted(shown, key=lambda node: -node.created):
        colours = _STEP if node.op else _WEIGHT if node in tracked else _DATA
        lines = _lines(node, names.get(node), values.get(node), gradients.get(node))
        boxes[node] = _Box(lines, _RESULT if node is root else colours)
        inputs = [x for x in node.inputs if isinstance(x, Node)]
        sources[node] = [x for x in inputs if x in shown]
        sources[node] += [_EARLIER] if len(sources[node]) < len(inputs) else []
    if left_out := len(nodes) - len(shown):
        boxes[_EARLIER] = _Box([(f"… {left_out:,} more, not shown", _FAINT)], _DATA)
        sources[_EARLIER] = []
    return _draw(boxes, sources, note, ax)


def _nearest(root: Node) -> set[Node]:
    found = [root]
    for node in found:  # It grows, breadth first.
        for source in node.inputs:
            if isinstance(source, Node) and source not in found and len(found) < MOST_BOXES:
                found.append(source)
    return set(found)


def _numbers(
    loss: Tensor, nodes: list[Node], tracked: set[Node], shown: set[Node]
) -> tuple[dict[Node, Value], dict[Node, Value], str]:
    """Values, gradients, and a note on any that are missing."""
    root = nodes[-1]
    values = values_of(nodes) | {root: loss.array}
    if loss.numel() != 1:
        return values, {}, "The result is not a scalar, so there are no gradients to show."
    gradients = gradients_of(root, shown & tracked, tracked)
    if not isinstance(gradients, str):
        return values, gradients, ""
    held = {node: x for node in shown if node.tensor_ref and (x := node.tensor_ref()) is not None}
    values = {node: x.array for node, x in held.items() if not node.op} | values
    stored = {node: x.stored_grad.array for node, x in held.items() if x.stored_grad is not None}
    return values, stored, f"Each grad shown is the tensor's stored .grad. {gradients}"


def _lines(node: Node, name: str | None, value: Value, gradient: Value) -> list[tuple[str, str]]:
    title = " = ".join(_clipped(part) for part in (name, _operation(node)) if part) or "given"
    lines = [(f"{title}   {node.shape}" if node.shape else title, _INK)]
    if value is not None and value.size <= SMALL:
        lines.append((numbers(value), _FAINT))
    if gradient is not None and gradient.size <= SMALL:
        lines.append((f"grad {numbers(gradient)}", _GRADIENT))
    elif gradient is not None:
        norm = np.hypot.reduce(gradient.ravel(), dtype=float)
        lines.append((f"grad norm {number(norm)}", _GRADIENT))
    return lines


def _operation(node: Node) -> str:
    """The op's name, with its plain numbers if it has any: mul(·, 2)."""
    if not node.op:
        return ""
    given = [*node.inputs, *[x for x in node.options.values() if type(x) is float]]
    given += [node.options["n"]] if type(node.options.get("n")) is int else []
    if all(isinstance(x, Node) for x in given):
        return printable(node.op.name)
    arguments = ["·" if isinstance(x, Node) else number(x) for x in given]
    return f"{printable(node.op.name)}({', '.join(arguments)})"


def _clipped(text: str) -> str:
    half = _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[: half - 1]}…{text[-half:]}"


def _width(text: str, bold: bool) -> float:
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    font = FontProperties(size=_FONT, weight="bold" if bold else "normal")
    # Hinting makes text on the screen a little wider than its outline.
    return 1.05 * text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]


def _draw(
    boxes: dict[Hashable, _Box], sources: dict[Hashable, list[Hashable]], note: str, ax: Any
) -> "Figure":
    from matplotlib.patches import FancyBboxPatch

    sizes = {
        key: (
            max(_width(text, i == 0) for i, (text, _) in enumerate(box.lines)) + 2 * _PADDING,
            len(box.lines) * _LINE + _PADDING,
        )
        for key, box in boxes.items()
    }
    layout = Layout(sizes, sources)
    places = [place for track in layout.tracks.values() for place in track.values()]
    footnote = textwrap.wrap(note, 64)
    left = min(place.x - place.width / 2 for place in places)
    right = max(place.x + place.width / 2 for place in places)
    middle = (left + right) / 2
    width = max([right - left, *(_width(line, False) for line in footnote)]) + 2 * _MARGIN
    bottom = -_MARGIN - _LINE * (len(footnote) + bool(footnote))
    height = layout.bands[-1][1] + _MARGIN - bottom

    own = ax is None
    figure, ax = panel(ax, (width / 72, height / 72))
    if own:
        figure.set_layout_engine("none")
        ax.set_position((0, 0, 1, 1))
    ax.set_axis_off()
    # One unit is one point, unless the caller's panel is too small: then all shrinks alike.
    room_across, room_down = ax.bbox.size * 72 / figure.dpi
    scale = min(room_across / width, room_down / height, 1)
    ax.set_xlim(middle - room_across / scale / 2, middle + room_across / scale / 2)
    ax.set_ylim(bottom + height - room_down / scale, bottom + height)

    def write(x: float, top: float, lines: list[tuple[str, str]], titled: bool) -> None:
        for i, (text, colour) in enumerate(lines):
            weight = "bold" if titled and i == 0 else "normal"
            style = {"size": _FONT * scale, "weight": weight, "color": colour, "ha": "center"}
            ax.text(x, top - (i + 0.75) * _LINE, literal(text), in_layout=False, **style)

    for key, box in boxes.items():
        at, (fill, outline) = layout.boxes[key], box.colours
        corner, shape = (at.x - at.width / 2, at.y - at.height / 2), "round,pad=0,rounding_size=4"
        ax.add_patch(FancyBboxPatch(corner, at.width, at.height, shape, fc=fill, ec=outline))
        write(at.x, at.y + (at.height - _PADDING) / 2, box.lines, titled=True)
        tracks = sorted((layout.tracks[x] for x in sources[key]), key=lambda x: x[at.row + 1].x)
        # The arrow from straight above, if there is one, lands in the middle.
        straight = (i for i, track in enumerate(tracks) if abs(track[at.row + 1].x - at.x) < 1)
        central = next(straight, (len(tracks) - 1) / 2)
        for i, track in enumerate(tracks):
            tip = at.x + (i - central) * min(at.width / (2 * len(tracks)), 32)
            _arrow(ax, layout, track, at, tip, scale)
    write(middle, -_LINE, [(line, _FAINT) for line in footnote], titled=False)
    return figure


def _arrow(
    ax: "Axes", layout: Layout, track: dict[int, Place], end: Place, tip: float, scale: float
) -> None:
    """Straight down through each row and curved between rows, so that it crosses no box."""
    from matplotlib.patches import FancyArrowPatch
    from matplotlib.path import Path

    start = track[max(track)]
    points, codes = [(start.x, start.y - start.height / 2)], [Path.MOVETO]
    for row in range(start.row, end.row, -1):
        x, next_x = track[row].x, track[row - 1].x if row - 1 > end.row else tip
        upper, lower = layout.bands[row][0], layout.bands[row - 1][1] + 5
        bend = (upper + lower) / 2
        points += [(x, upper), (x, bend), (next_x, bend), (next_x, lower)]
        codes += [Path.LINETO, Path.CURVE4, Path.CURVE4, Path.CURVE4]
    path = Path([*points, (tip, end.y + end.height / 2)], [*codes, Path.LINETO])
    style: Any = {"arrowstyle": "-|>", "mutation_scale": 9 * scale, "linewidth": 0.9 * scale}
    ax.add_patch(FancyArrowPatch(path=path, color="#777777", **style))
