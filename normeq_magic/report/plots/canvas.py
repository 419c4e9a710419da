"""A sheet of panels with a fixed layout and look, whatever the user's matplotlib settings."""

import io
from collections.abc import Callable, Sequence
from functools import partial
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

from ...diagnostics.density import Axis, Density
from ...errors import display_width
from ...summaries import Array
from .colours import BAND, BLUE, FAINT, INK, ORANGE
from .frames import NAME_SIZE, PIXELS_PER_INCH, RULE_WIDTH, TICK_SIZE, AxesFrame, Frame, Scale
from .lettering import FONTS, can_outline, date_ticks, legible, ticks

_WIDTH = 780
_PANEL_HEIGHT = 236
_SHARPNESS = 1.6  # CSS pixels, and device pixels to each
_MARGINS = (63, 8, 40, 26)  # left, right, bottom, top
_NAME_LENGTH = 20
_MOST_DOTS = 4000
_LINE = 0.06  # the height of a label, as a share of the panel's
_CELL = 3.5  # CSS pixels
_DENSITY = LinearSegmentedColormap.from_list("density", ["#cfdff2", BLUE, "#10294a"])
_STYLE: Any = {
    "text.usetex": False, "text.parse_math": False, "text.color": INK, "font.family": FONTS[0], "font.size": 8,
    "axes.facecolor": "white", "axes.edgecolor": FAINT, "axes.grid": False, "axes.linewidth": RULE_WIDTH,
    "axes.spines.top": False, "axes.spines.right": False, "axes.spines.left": True, "axes.spines.bottom": True,
    "axes.labelcolor": INK, "axes.labelsize": NAME_SIZE, "xtick.labelsize": TICK_SIZE, "ytick.labelsize": TICK_SIZE,
    "xtick.color": FAINT, "ytick.color": FAINT, "xtick.labelcolor": INK, "ytick.labelcolor": INK,
    "figure.autolayout": False, "figure.constrained_layout.use": False, "lines.linewidth": 1.4,
    "text.hinting": "none",  # at this sharpness it shows no gain, and it is the slowest part of drawing
}  # fmt: skip


class Sheet(Figure):
    """Shows itself in a notebook without pyplot."""

    @classmethod
    @matplotlib.rc_context(_STYLE)
    def of(cls, painters: Sequence[Callable[["Panel"], None]], editable: bool) -> "Sheet":
        count = len(painters)
        across = 2 if count == 4 else min(count, 3)
        down = -(-count // across)
        width = _WIDTH if count > 1 else _WIDTH // 2
        inches = (width / PIXELS_PER_INCH, down * _PANEL_HEIGHT / PIXELS_PER_INCH)
        sheet = cls(figsize=inches, dpi=PIXELS_PER_INCH * _SHARPNESS, facecolor="white")
        FigureCanvasAgg(sheet)
        (left, right, bottom, top) = _MARGINS
        cell = width / across
        for position, paint in enumerate(painters):
            row, column = divmod(position, across)
            x, y = column * cell + left, (down - 1 - row) * _PANEL_HEIGHT + bottom
            box = Bbox.from_bounds(x, y, cell - left - right, _PANEL_HEIGHT - bottom - top)
            paint(Panel((AxesFrame if editable else Frame)(sheet, box)))
        return sheet

    def png(self) -> tuple[bytes, int]:
        """The picture, and its width in CSS pixels. A palette keeps it small."""
        canvas = FigureCanvasAgg(self)
        file = io.BytesIO()
        with matplotlib.rc_context(_STYLE):
            canvas.draw()
        image = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba()).convert("RGB")
        image = image.quantize(128, Image.Quantize.FASTOCTREE)
        image.putpalette([255 if value > 251 else value for value in image.getpalette() or ()])  # white stays white
        image.save(file, "png", compress_level=3)
        return file.getvalue(), round(self.get_figwidth() * PIXELS_PER_INCH)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        data, width = self.png()
        return data, {"width": width}


def _scale(values: Array, name: tuple[str, str], most: int, room: float = np.inf, origin: Any = None) -> Scale:
    finite = values[np.isfinite(values)]
    low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
    margin = 0.05 * (high - low) if high - low > 1e-13 * abs(high) else 0.1 * abs(high) or 1.0
    marks = ticks if origin is None else partial(date_ticks, origin)
    positions, labels = marks(low - margin, high + margin, most)
    step = 2 if sum(map(len, labels)) * 8 > room else 1
    return Scale((low - margin, high + margin), positions[::step], labels[::step], legible(*name))


class Panel:
    limits: list[tuple[float, float]]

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
        self._draw(title, _scale(x, x_name, int(self.width / 50), self.width, origin), _scale(y, y_name, 5))

    def _draw(self, title: str, across: Scale, up: Scale) -> None:
        self.limits = [across.limits, up.limits]
        self._frame.draw(title, across, up)

    def listing(self, title: str, x: Array, x_name: tuple[str, str], rows: list[str] | int) -> None:
        """For rows at the heights 0, −1 and so on, with their names on the left if they have any."""
        names = (
            [] if isinstance(rows, int) else [legible(name, f"#{n}", _NAME_LENGTH) for n, name in enumerate(rows, 1)]
        )
        count = rows if isinstance(rows, int) else len(rows)
        size = min(TICK_SIZE, 0.8 * self.height / count)
        box = self._frame.box
        indent = max(max((display_width(name["text"]) for name in names), default=0) * 0.85 * size - _MARGINS[0] + 8, 0)
        self._frame.box = Bbox.from_extents(box.x0 + indent, box.y0, box.x1, box.y1)
        self.width -= indent
        up = Scale((0.4 - count, 0.6), np.zeros(0), [], legible("" if names else f"{count:,} in order", ""))
        title = legible(title, "", 24)["text"] if can_outline(title) else "Estimates"
        self._draw(title, _scale(x, x_name, max(int(self.width / 50), 3), self.width), up)
        left, right = self.limits[0]
        for height, name in enumerate(names):
            text = Text(left - 4 / self.width * (right - left), -height, fontsize=size, ha="right", va="center", **name)
            self._frame.add(text)
            text.set_clip_on(False)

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

    def tags(self, x: Sequence[float], y: Sequence[float], labels: Sequence[Any]) -> None:
        """Each label next to its point, where it covers neither another label nor another of these points."""
        (left, right), (bottom, top) = self.limits
        points = [((a - left) / (right - left), (b - bottom) / (top - bottom)) for a, b in zip(x, y, strict=True)]
        taken = [(across, across, up) for across, up in points]
        for (across, up), label in zip(points, labels, strict=True):
            text = legible(str(label).removesuffix(" 00:00:00"), "", 16)
            gap = 4 / self.width
            length = 6.5 * len(text["text"]) / self.width
            beside = [(across + gap, up), (across - gap - length, up)]
            centred = min(across - length / 2, 1 - length)
            for start, height in [*beside, (centred, up - _LINE), (centred, up + _LINE)]:
                clear = all(b < start or a > start + length or abs(height - c) > 0.9 * _LINE for a, b, c in taken)
                if clear and 0 < start < 1.02 - length and 0.02 < height < 1.02:
                    taken.append((start, start + length, height))
                    place = left + (start + length / 2) * (right - left), bottom + height * (top - bottom)
                    self._frame.add(Text(*place, fontsize=7, ha="center", va="center", clip_on=False, **text))
                    break
