"""Where the boxes of a graph go: in rows, with a lane for each arrow that passes through a row."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

# In points.
_GAP_ACROSS = 14
_GAP_DOWN = 22
_FULL_ROW = 5
_TRUNK_WEIGHT = 1000  # Computed values hold their line, and the leaves make way.


@dataclass
class Place:
    """The centre and size of a box, or of a lane (which has no width). y grows upwards."""

    width: float
    height: float
    row: int
    x: float = 0
    y: float = 0


class Layout:
    """Places for boxes, whose `sizes` run from the result back: each before its `sources`."""

    def __init__(
        self,
        sizes: Mapping[Hashable, tuple[float, float]],
        sources: Mapping[Hashable, Sequence[Hashable]],
    ) -> None:
        self.boxes: dict[Hashable, Place] = {}
        # For each box, its lanes and last of all itself, from the lowest row up.
        self.tracks: dict[Hashable, dict[int, Place]] = {}
        users: dict[Hashable, list[Hashable]] = defaultdict(list)
        filled: Counter[int] = Counter()
        for key, size in sizes.items():
            below = [self.boxes[user].row + 1 for user in users[key]] or [0]
            row = max(below)
            while filled[row] == _FULL_ROW:
                row += 1
            filled[row] += 1
            self.boxes[key] = Place(*size, row)
            self.tracks[key] = {i: Place(0, 0, i) for i in range(min(below), row)}
            self.tracks[key][row] = self.boxes[key]
            for source in sources[key]:
                users[source].append(key)

        self.bands: list[tuple[float, float]] = []  # The bottom and top of each row.
        for row in range(len(filled)):
            wishes = []
            for key, track in self.tracks.items():
                if row in track:
                    next_users = [user for user in users[key] if self.boxes[user].row == row - 1]
                    pulls = [self.boxes[x].x + _nudge(key, sources[x]) for x in next_users]
                    pulls += [track[row - 1].x] if row - 1 in track else []
                    weight = _TRUNK_WEIGHT if sources[key] and track[row].width else 1
                    wishes.append((fmean(pulls or [0]), weight, track[row]))
            _line_up(wishes)
            bottom = self.bands[-1][1] + _GAP_DOWN if self.bands else 0
            self.bands.append((bottom, bottom + max(place.height for _, _, place in wishes)))
            for _, _, place in wishes:
                place.y = fmean(self.bands[-1])


def _nudge(source: Hashable, inputs: Sequence[Hashable]) -> float:
    """Just enough to keep the inputs of an op in their order."""
    position = inputs.index(source)
    if len(inputs) == 3 and position < 2:  # A layer's input goes between its weight and its bias.
        position = 1 - position
    return (position - (len(inputs) - 1) / 2) / 100


def _line_up(wishes: list[tuple[float, int, Place]]) -> None:
    """Put each place as near to the x that it wishes for as it can be without touching another."""
    wishes.sort(key=lambda wish: wish[0])
    # Places that would collide form a block, which moves as one by the mean of their wishes.
    blocks: list[tuple[float, int, list[Place]]] = []
    edge = 0.0
    for x, weight, place in wishes:
        place.x, edge = edge + place.width / 2, edge + place.width + _GAP_ACROSS
        shift, members = x - place.x, [place]
        while blocks and blocks[-1][0] > shift:
            other_shift, other_weight, others = blocks.pop()
            shift = fmean([shift, other_shift], [weight, other_weight])
            weight, members = weight + other_weight, others + members
        blocks.append((shift, weight, members))
    for shift, _, members in blocks:
        for place in members:
            place.x += shift
