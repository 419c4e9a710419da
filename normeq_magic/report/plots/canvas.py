"""A sheet of panels with a fixed layout and look, whatever the user's matplotlib settings."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import product
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.image import BboxImage
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.text import Text
from matplotlib.transforms import Bbox, TransformedBbox
from PIL import Image
lazy from matplotlib import pyplot

from ...diagnostics.density import Axis, Density
from ...summaries import Array
from .colours import BAND, BLUE, DISTINCT, FAINT, INK, ORANGE
from .frames import NAME_SIZE, RULE_WIDTH, TICK_SIZE, TITLE_SIZE, AxesFrame, Frame, Scale
from .lettering import FONTS, PIXELS_PER_INCH, date_ticks, legible, length, ticks

_WIDTH = 780
_PANEL_HEIGHT = 236
_SHARPNESS = 1.6  # CSS pixels, and device pixels to each
_MARGINS = (63, 8, 40, 26)  # left, right, bottom, top
_NAME_ROOM = 17  # left of where an upright name stands
_TAG_SIZE = 7
_TAG_ROOM = 100
_MOST_DOTS = 4000
_LINE = 12  # the height of a label, with its gap
_CELL = 3.5  # CSS pixels
_DENSITY = LinearSegmentedColormap.from_list("density", ["#cfdff2", BLUE, "#10294a"])
_STYLE: Any = {
    **{name: value for name, value in matplotlib.rcParamsDefault.items() if name != "backend"},
    "text.parse_math": False, "text.color": INK, "font.family": FONTS[0], "font.size": 8, "lines.linewidth": 1.4,
    "axes.edgecolor": FAINT, "axes.linewidth": RULE_WIDTH, "axes.spines.top": False, "axes.spines.right": False,
    "axes.labelcolor": INK, "xtick.labelsize": TICK_SIZE, "ytick.labelsize": TICK_SIZE,
    "xtick.color": FAINT, "ytick.color": FAINT, "xtick.labelcolor": INK, "ytick.labelcolor": INK,
    "text.hinting": "none",  # at this sharpness it shows no gain, and it is the slowest part of drawing
}  # fmt: skip


@contextmanager
def _styled() -> Iterator[None]:
    """matplotlib validates each setting that it is given, so it is given only those that differ."""
    with matplotlib.rc_context({name: value for name, value in _STYLE.items() if matplotlib.rcParams[name] != value}):
        yield


class Sheet(Figure):
    """Shows itself in a notebook without pyplot."""

    @classmethod
    @_styled()
    def of(cls, painters: Sequence[Callable[[Panel], None]], editable: bool) -> Sheet:
        """A row of panels is laid out afresh if one of them lists more names than its height holds."""
        across = 2 if len(painters) == 4 else min(len(painters), 3)
        rows = [painters[start : start + across] for start in range(0, len(painters), across)]
        usual = [_PANEL_HEIGHT] * len(rows)
        sheet, wanted = cls._laid_out(rows, usual, editable)
        return sheet if wanted == usual else cls._laid_out(rows, wanted, editable)[0]

    @classmethod
    def _laid_out(cls, rows: Sequence[Sequence[Any]], heights: list[int], editable: bool) -> tuple[Sheet, list[int]]:
        """With the heights that the rows want."""
        cell = _WIDTH / max(len(rows[0]), 2)
        inches = (cell * len(rows[0]) / PIXELS_PER_INCH, sum(heights) / PIXELS_PER_INCH)
        sheet = cls(figsize=inches, dpi=PIXELS_PER_INCH * _SHARPNESS)
        FigureCanvasAgg(sheet)
        (left, right, bottom, top) = _MARGINS
        wanted = heights.copy()
        for row, painters in enumerate(rows):
            for column, paint in enumerate(painters):
                corner = column * cell + left, sum(heights[row + 1 :]) + bottom
                box = Bbox.from_bounds(*corner, cell - left - right, heights[row] - bottom - top)
                paint(panel := Panel((AxesFrame if editable else Frame)(sheet, box)))
                wanted[row] = max(wanted[row], panel.lines * _LINE + bottom + top)
        return sheet, wanted

    def show(self, warn: bool = True) -> None:
        """As pyplot shows its own figures: in the notebook, or in a window."""
        pyplot.figure(FigureClass=lambda **_: self)  # type: ignore[arg-type]
        pyplot.show()

    def png(self) -> tuple[bytes, int]:
        """The picture, and its width in CSS pixels. A palette keeps it small."""
        canvas = FigureCanvasAgg(self)
        file = io.BytesIO()
        with _styled():
            canvas.draw()
        image = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba()).convert("RGB")
        image = image.quantize(128, Image.Quantize.FASTOCTREE)
        image.putpalette([255 if value > 251 else value for value in image.getpalette() or ()])  # white stays white
        image.save(file, "png", compress_level=3)
        return file.getvalue(), round(self.get_figwidth() * PIXELS_PER_INCH)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        data, width = self.png()
        return data, {"width": width}


def _scale(values: Array, name: dict[str, Any], most: int, origin: Any = None) -> Scale:
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
    margin = 0.05 * (high - low) if high - low > 1e-13 * abs(high) else 0.1 * abs(high) or 1.0
    marks = ticks if origin is None else partial(date_ticks, origin)
    return Scale((low - margin, high + margin), *marks(low - margin, high + margin, most), name)


def _thinned(scale: Scale, width: float) -> Scale:
    """For a level axis: only the labels that stay within the panel and clear of each other."""
    places = width * scale.shares()
    inside = np.flatnonzero(
        (places + scale.longest / 2 < width + _MARGINS[1] / 2) & (places - scale.longest / 2 > -_LINE)
    )
    kept = inside[:: int(np.ceil((scale.longest + _LINE / 2) / np.diff(places).min(initial=width)))]
    return scale._replace(ticks=scale.ticks[kept], labels=[scale.labels[position] for position in kept.tolist()])


class Panel:
    limits: list[tuple[float, float]]
    lines = 0  # of names, one under another

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self.width = frame.box.width
        self.height = frame.box.height

    def frame(
        self, title: str, x: Array, y: Array, x_name: tuple[str, str], y_name: tuple[str, str], origin: Any = None
    ) -> None:
        """Limits that hold these values. Each name comes with a plain word to stand in for it.

        With an `origin`, x counts days from it, and is shown as dates.
        """
        up = _scale(y, legible(*y_name, self.height + _MARGINS[3], NAME_SIZE), 5)
        self._draw(title, x, x_name, up, up.name_left + _NAME_ROOM, origin)

    def _draw(self, title: str, x: Array, name: tuple[str, str], up: Scale, margin: float, origin: Any = None) -> None:
        heading = legible(title, "Estimates", self.width + _MARGINS[1], TITLE_SIZE, "bold")
        box = self._frame.box
        self.width -= max(margin - _MARGINS[0], 0)
        self._frame.box = Bbox.from_extents(box.x1 - self.width, box.y0, box.x1, box.y1)
        across = _scale(x, legible(*name, self.width + _MARGINS[1], NAME_SIZE), max(int(self.width / 50), 3), origin)
        self.limits = [across.limits, up.limits]
        self._frame.draw(heading, _thinned(across, self.width), up)

    def _write(self, x: float, y: float, align: str, text: dict[str, Any]) -> None:
        """At so many pixels from the origin."""
        (left, right), (bottom, top) = self.limits
        written = Text(left + x / self.width * (right - left), bottom + y / self.height * (top - bottom), **text)
        self._frame.add(written)
        written.set(ha=align, va="center", clip_on=False)

    def _pixels(self, x: Any, y: Any) -> tuple[Array, Array]:
        (left, right), (bottom, top) = self.limits
        return np.subtract(x, left) / (right - left) * self.width, np.subtract(y, bottom) / (top - bottom) * self.height

    def listing(self, title: str, x: Array, x_name: tuple[str, str], rows: list[str] | int) -> None:
        """For rows at the heights 0, −1 and so on, with their names on the left if they have any."""
        count, given = (rows, []) if isinstance(rows, int) else (len(rows), rows)
        room = (self.width + _MARGINS[0]) / 2
        names = [legible(name, f"#{number}", room, TICK_SIZE) for number, name in enumerate(given, 1)]
        self.lines = len(names)
        order = legible("" if names else f"{count:,} in order", "", self.height, NAME_SIZE)
        margin = max((length(name["text"], TICK_SIZE) for name in names), default=0) + _LINE
        self._draw(title, x, x_name, Scale((0.4 - count, 0.6), np.zeros(0), [], order), margin)
        for height, name in zip(self._pixels(0, -np.arange(len(names)))[1], names, strict=True):
            self._write(-4, height, "right", name)

    def upright(self, x: float) -> None:
        self.line([x, x], self.limits[1], FAINT, linewidth=RULE_WIDTH)

    def line(self, x: Any, y: Any, colour: str = ORANGE, **style: Any) -> None:
        """One line, or one for each column of `y`."""
        for heights in np.atleast_2d(np.transpose(y)):
            self._frame.add(Line2D(x, heights, color=colour, **style))

    def level(self, y: float) -> None:
        self.line(self.limits[0], [y, y], FAINT, linewidth=RULE_WIDTH)

    def band(self, x: Array, low: Array, high: Array) -> None:
        outline = np.column_stack([np.concatenate([x, x[::-1]]), np.concatenate([low, high[::-1]])])
        self._frame.add(Polygon(outline, color=BAND, linewidth=0))

    def dots(self, x: Array, y: Array, crowd: int | None = None) -> None:
        crowd = crowd or len(x)
        size, alpha = (4, 0.8) if crowd < 150 else (3, 0.55) if crowd < 1000 else (2.2, 0.4)
        self.line(x, y, BLUE, linestyle="", marker="o", markersize=size, markeredgewidth=0, alpha=alpha)

    def cloud(self, x: Array, y: Array, even: int, density: Density | None = None) -> None:
        """Dots, or for many rows their density with dots where it is thin. By default, that of the first `even`."""
        if len(x) <= _MOST_DOTS and density is None:
            return self.dots(x, y)
        shown = np.isfinite(x) & np.isfinite(y)
        x = x[shown]
        y = y[shown]
        even = int(shown[:even].sum())
        sizes = int(self.width / _CELL), int(self.height / _CELL)
        across, up = (Axis.between(*limits, size) for limits, size in zip(self.limits, sizes, strict=True))
        least = 1 if density else 2  # a lone row gets a dot instead, if it is among these
        density = density.coarsened(across.step, up.step) if density else Density.of(x[:even], y[:even], across, up)
        if density.counts.any():
            self._shade(density, least)
        thin = density.at(x, y) < 2
        self.dots(x[thin], y[thin], _MOST_DOTS)

    def _shade(self, density: Density, least: int) -> None:
        rows, columns = (np.flatnonzero(density.counts.any(axis=axis)) for axis in (1, 0))
        counts = density.counts[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        colours = _DENSITY(((counts - 1).clip(0) / counts.max()) ** 0.4, bytes=True)
        colours[counts < least] = 255
        corners = [density.across.edges[[columns[0], columns[-1] + 1]], density.up.edges[[rows[0], rows[-1] + 1]]]
        box = TransformedBbox(Bbox(np.transpose(corners)), self._frame.transform)
        self._frame.add(BboxImage(box, data=colours, origin="lower", interpolation="nearest", zorder=0))

    def tags(self, x: Array, y: Array, labels: Sequence[Any]) -> None:
        """Each label next to its point, where it covers neither another label nor another of these points."""
        points = list(zip(*self._pixels(x, y), strict=True))
        taken = [(across, across, up) for across, up in points]
        for (across, up), label in zip(points, labels, strict=True):
            text = legible(str(label).removesuffix(" 00:00:00"), "", min(_TAG_ROOM, self.width / 2), _TAG_SIZE)
            size = length(text["text"], _TAG_SIZE)
            starts = across + 4, across - 4 - size, min(max(across - size / 2, 1), self.width + 3 - size)
            for height, start in product((up, up - _LINE, up + _LINE), starts):
                clear = all(b + 2 < start or a - 2 > start + size or abs(height - c) > _LINE - 1 for a, b, c in taken)
                if clear and 0 < start < self.width + 4 - size and _LINE / 2 < height < self.height:
                    taken.append((start, start + size, height))
                    self._write(start, height, "left", text)
                    break

    def named_lines(self, x: Array, y: Array, names: Sequence[str]) -> None:
        """A line for each column of `y`. Its name stands to its left in the same colour, and is joined to it."""
        start, heights = self._pixels(x[0], y[0])
        order = np.argsort(heights)
        steps = _LINE * np.arange(len(names))
        # Names that would overlap move apart, half upwards and half downwards.
        slack = heights[order] - steps
        slack = (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
        places = slack.clip(_LINE / 2, self.height + _LINE / 2 - _LINE * len(names)) + steps
        end = float(start) - _LINE
        for column, place in zip(order, places, strict=True):
            colour = DISTINCT[column]
            joint = [np.interp(end + 2, [0, self.width], self.limits[0]), x[0]]
            self.line(joint, [np.interp(place, [0, self.height], self.limits[1]), y[0, column]], colour, linewidth=0.5)
            self.line(x, y[:, column], colour, linewidth=1.2)
            name = legible(names[column], f"#{column + 1}", end - 2, _TAG_SIZE)
            self._write(end, place, "right", name | {"color": colour})
