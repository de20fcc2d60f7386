"""Figures as small inline SVG, so that a report can be mailed."""

import base64
import io
import re
import warnings

import matplotlib as mpl
from matplotlib.figure import Figure
from PIL import Image

from ..plots.style import STYLE

_MOST_VECTOR_MARKS = 150
_MOST_VECTOR_POINTS = 300
_PIXELS_AN_INCH, _COLOURS = 140, 48


def inline_svg(figure: Figure, salt: str) -> str:
    """Text stays text, drawn by the reader's browser, so that every script shows; dense marks become pixels."""
    for ax in figure.axes:
        for line in ax.lines:
            most = _MOST_VECTOR_POINTS if line.get_marker() in ("None", "") else _MOST_VECTOR_MARKS
            line.set_rasterized(len(line.get_xydata()) > most)  # type: ignore[arg-type]
        for marks in ax.collections:
            n_marks = max(len(marks.get_paths()), len(marks.get_offsets()))  # type: ignore[arg-type]
            n_points = sum(map(len, marks.get_paths()))
            marks.set_rasterized(n_marks > _MOST_VECTOR_MARKS or n_points > _MOST_VECTOR_POINTS)
    with mpl.rc_context(STYLE | {"svg.fonttype": "none", "svg.hashsalt": salt}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support|constrained_layout")
        metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(text := io.StringIO(), format="svg", dpi=_PIXELS_AN_INCH, metadata=metadata)
    svg = text.getvalue()
    # Its one style rule would otherwise apply to the whole page.
    svg = re.sub(r"<style.*?</style>", "", svg[svg.index("<svg") :], count=1, flags=re.DOTALL)
    # A user's "<" is escaped, so only matplotlib's own tags are shortened.
    return re.sub(r"(<[^>]*>)(?:\n\s*)?", lambda found: _shortened(found[1]), svg)


def _shortened(tag: str) -> str:
    if tag.startswith("<image"):
        return re.sub(r'(?<=base64,)[^"]*', lambda found: _with_few_colours(found[0]), tag)
    tag = re.sub(r'^<g id="[^"]*"| font-family:[^;"]*;', lambda found: "<g" * found[0].startswith("<"), tag)
    return re.sub(r"(\.\d\d)\d+", r"\1", re.sub(r"\s+", " ", tag))


def _with_few_colours(encoded: str) -> str:
    image = Image.open(io.BytesIO(base64.b64decode(encoded)))
    image.quantize(_COLOURS, Image.Quantize.FASTOCTREE).save(png := io.BytesIO(), "png", optimize=True)
    return base64.b64encode(png.getvalue()).decode()
