"""What surrounds a panel: its title, scales and axis names.

A figure that the user asks for has real Axes, so that it can be edited. The report's picture is only looked
at, and plain lines and text give the same look in far less time.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Affine2D, Bbox, BboxTransform, Transform, TransformedBbox

from ...summaries import Array
from .colours import FAINT, INK
from .lettering import PIXELS_PER_INCH, can_outline, length, outline

TICK_SIZE = 7.5
NAME_SIZE = 8
TITLE_SIZE = 9
RULE_WIDTH = 0.8  # points
_TICK = 4.5
_TICK_GAP = 9
_TITLE_GAP = 8
_NAME_BELOW = 22
_NAME_LEFT = 46  # at the least
_BEFORE = {"left": 0.0, "center": 0.5, "right": 1.0}


class Scale(NamedTuple):
    limits: tuple[float, float]
    ticks: Array
    labels: Sequence[str]
    name: dict[str, Any]  # text properties

    def shares(self) -> Array:
        """Where the ticks lie, from 0 to 1."""
        return np.asarray((self.ticks - self.limits[0]) / (self.limits[1] - self.limits[0]))

    @property
    def longest(self) -> float:
        return max((length(label, TICK_SIZE) for label in self.labels), default=0)

    @property
    def name_left(self) -> float:
        """How far from an upright axis its name must stand."""
        return max(_NAME_LEFT, _TICK_GAP + self.longest + 4)


class Frame:
    transform: Transform  # from the data's units

    def __init__(self, figure: Figure, box: Bbox) -> None:
        self.figure = figure
        self.box = box
        self.left = box.x0  # where the title starts, however far long labels push the box in
        self.pixels = Affine2D().scale(figure.dpi / PIXELS_PER_INCH)

    def draw(self, title: dict[str, Any], x: Scale, y: Scale) -> None:
        box = self.box
        self.clip = TransformedBbox(box, self.pixels)
        self.transform = BboxTransform(Bbox(np.transpose([x.limits, y.limits])), self.clip).frozen()
        across, up = box.x0 + box.width * x.shares(), box.y0 + box.height * y.shares()
        self._lettering: list[Path] = []
        rules = [(box.x0, box.y1), (box.x0, box.y0), (box.x1, box.y0)]
        half_digit = 0.5 * TICK_SIZE
        for at, label in zip(across, x.labels, strict=True):
            rules += [(np.nan, np.nan), (at, box.y0), (at, box.y0 - _TICK)]
            self._write(at, box.y0 - _TICK_GAP - 2 * half_digit, "center", TICK_SIZE, label)
        for at, label in zip(up, y.labels, strict=True):
            rules += [(np.nan, np.nan), (box.x0, at), (box.x0 - _TICK, at)]
            self._write(box.x0 - _TICK_GAP, at - half_digit, "right", TICK_SIZE, label)
        self._write(self.left, box.y1 + _TITLE_GAP, "left", **title)
        self._write(box.x0 + box.width / 2, box.y0 - _NAME_BELOW - NAME_SIZE, "center", **x.name)
        self._write(box.x0 - y.name_left - 3, box.y0 + box.height / 2, "center", rotation=90, **y.name)
        lettering = Path.make_compound_path(*self._lettering)
        self.figure.add_artist(PathPatch(lettering, color=INK, linewidth=0, snap=False, transform=self.pixels))
        self.figure.add_artist(Line2D(*np.transpose(rules), color=FAINT, linewidth=RULE_WIDTH, transform=self.pixels))

    def _write(self, x: float, y: float, align: str, size: float, text: str, **style: Any) -> None:
        """With its baseline through the point."""
        if can_outline(text):
            placing = Affine2D().scale(size * PIXELS_PER_INCH / 72).rotate_deg(style.get("rotation", 0)).translate(x, y)
            self._lettering.append(outline(text, _BEFORE[align], style.get("weight", "normal")).transformed(placing))
        else:
            style |= {"ha": align, "size": size, "rotation_mode": "anchor", "transform": self.pixels}
            self.figure.add_artist(Text(x, y, text, **style))

    def add(self, artist: Artist) -> None:
        artist.set_transform(self.transform)
        artist.set_clip_box(self.clip)
        self.figure.add_artist(artist)


class AxesFrame(Frame):
    def draw(self, title: dict[str, Any], x: Scale, y: Scale) -> None:
        box = self.box
        shares = box.transformed(self.pixels + self.figure.transFigure.inverted())
        self.axes = axes = self.figure.add_axes(shares.bounds, xlim=x.limits, ylim=y.limits)
        self.transform = axes.transData
        start = (self.left - box.x0) / box.width
        axes.set_title("", loc="left", x=start, y=1 + _TITLE_GAP / box.height, pad=0, color=INK).set(**title)
        for axis, scale in ((axes.xaxis, x), (axes.yaxis, y)):
            axis.set_ticks(scale.ticks, scale.labels)
            axis.label.set(**scale.name)
        axes.xaxis.set_label_coords(0.5, -_NAME_BELOW / box.height)
        axes.yaxis.set_label_coords(-y.name_left / box.width, 0.5)

    def add(self, artist: Artist) -> None:
        (self.axes.add_line if isinstance(artist, Line2D) else self.axes.add_artist)(artist)  # type: ignore[arg-type]
