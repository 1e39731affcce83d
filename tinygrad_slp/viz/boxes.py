"""Drawing boxes of text joined by arrows, at a size that fits them."""

import textwrap
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .canvas import literal, panel
from .layout import Layout, Place
from .page import Page, Point, SidewaysPage

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.path import Path

FAINT = "#555555"

# In points.
_FONT, _LINE, _PADDING, _MARGIN = 9, 13, 6, 6


@dataclass
class Box:
    """Lines of text with their colours, the first being the title; and the fill and outline."""

    lines: list[tuple[str, str]]
    colours: tuple[str, str]

    @property
    def size(self) -> Point:
        """Its width and height in points."""
        widest = max(_width(text, bold=i == 0) for i, (text, _) in enumerate(self.lines))
        return widest + 2 * _PADDING, len(self.lines) * _LINE + _PADDING


def draw_boxes(
    boxes: dict[Hashable, Box],
    sources: dict[Hashable, list[Hashable]],
    note: str,
    sideways: bool,
    ax: "Axes | None",
) -> "Figure":
    """Draw `boxes`, listed from the result back, with arrows from their `sources`, and a note."""
    from matplotlib.patches import FancyArrowPatch, FancyBboxPatch

    sizes = {key: box.size[::-1] if sideways else box.size for key, box in boxes.items()}
    layout = Layout(sizes, sources)
    page = SidewaysPage(layout) if sideways else Page(layout)
    centres = np.array([page.point(at.row, at.x, at.y) for at in layout.boxes.values()])
    halves = np.array([page.size(at) for at in layout.boxes.values()]) / 2
    arrows = [path for key in boxes for path in _arrows(page, key, sources[key])]
    corners = np.vstack([centres - halves, centres + halves, *[path.vertices for path in arrows]])
    (left, bottom), (right, top) = corners.min(axis=0), corners.max(axis=0)

    footnote = textwrap.wrap(note, 64)
    middle = (left + right) / 2
    width = max([right - left, *(_width(line, bold=False) for line in footnote)]) + 2 * _MARGIN
    height = top - bottom + 2 * _MARGIN + _LINE * (len(footnote) + bool(footnote))
    figure, ax, scale = _panel_in_points(ax, (middle, top + _MARGIN), width, height)

    for box, centre, half in zip(boxes.values(), centres, halves):
        across, down = 2 * half
        shape, (fill, outline) = "round,pad=0,rounding_size=4", box.colours
        ax.add_patch(FancyBboxPatch(centre - half, across, down, shape, fc=fill, ec=outline))
        _write(ax, (centre[0], centre[1] + half[1] - _PADDING / 2), box.lines, scale, titled=True)
    style: dict[str, Any] = {"mutation_scale": 9 * scale, "linewidth": 0.9 * scale}
    for path in arrows:
        ax.add_patch(FancyArrowPatch(path=path, arrowstyle="-|>", color="#777777", **style))
    _write(ax, (middle, bottom - _LINE), [(line, FAINT) for line in footnote], scale, titled=False)
    return figure


def _panel_in_points(
    ax: "Axes | None", top_middle: Point, width: float, height: float
) -> tuple["Figure", "Axes", float]:
    """One unit is one point, unless the caller's panel is too small: then all shrinks alike."""
    is_own = ax is None
    figure, ax = panel(ax, (width / 72, height / 72))
    if is_own:
        figure.set_layout_engine("none")
        ax.set_position((0, 0, 1, 1))
    ax.set_axis_off()
    room_across, room_down = np.array(ax.bbox.size) * 72 / figure.dpi
    scale = min(room_across / width, room_down / height, 1)
    middle, top = top_middle
    ax.set_xlim(middle - room_across / scale / 2, middle + room_across / scale / 2)
    ax.set_ylim(top - room_down / scale, top)
    return figure, ax, scale


def _write(
    ax: "Axes", top_middle: Point, lines: list[tuple[str, str]], scale: float, titled: bool
) -> None:
    x, top = top_middle
    for i, (text, colour) in enumerate(lines):
        weight = "bold" if titled and i == 0 else "normal"
        style: dict[str, Any] = {"size": _FONT * scale, "weight": weight, "color": colour}
        ax.text(x, top - (i + 0.75) * _LINE, literal(text), ha="center", in_layout=False, **style)


def _width(text: str, bold: bool) -> float:
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    font = FontProperties(size=_FONT, weight="bold" if bold else "normal")
    # Hinting makes text on the screen a little wider than its outline.
    return 1.05 * text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]


def _arrows(page: Page, key: Hashable, sources: list[Hashable]) -> Iterator["Path"]:
    """The arrows that end at one box."""
    end = page.layout.boxes[key]
    tracks = sorted((page.layout.tracks[x] for x in sources), key=lambda x: x[end.row + 1].x)
    # The arrow that comes straight, if there is one, lands in the middle.
    straight = (i for i, track in enumerate(tracks) if abs(track[end.row + 1].x - end.x) < 1)
    central = next(straight, (len(tracks) - 1) / 2)
    for i, track in enumerate(tracks):
        yield _route(
            page, track, end, end.x + (i - central) * min(end.width / (2 * len(tracks)), 32)
        )


def _route(page: Page, track: dict[int, Place], end: Place, tip: float) -> "Path":
    """Straight through each row and curved between rows, so that it crosses no box."""
    from matplotlib.path import Path

    start, bands = track[max(track)], page.layout.bands
    points, codes = [page.point(start.row, start.x, start.y - start.height / 2)], [Path.MOVETO]
    for row in range(start.row, end.row, -1):
        x, next_x = track[row].x, track[row - 1].x if row - 1 > end.row else tip
        if corners := page.turn(row, x, next_x):
            points += corners
            codes += [Path.LINETO] * len(corners)
        else:
            upper, lower = bands[row][0], bands[row - 1][1] + 5
            bend = (upper + lower) / 2
            curve = [(x, upper), (x, bend), (next_x, bend), (next_x, lower)]
            points += [page.point(row, *point) for point in curve]
            codes += [Path.LINETO, Path.CURVE4, Path.CURVE4, Path.CURVE4]
    points.append(page.point(end.row, tip, end.y + end.height / 2))
    return Path(points, [*codes, Path.LINETO])
