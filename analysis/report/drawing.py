"""Figures as SVG and PDF. The same figure gives the same bytes."""

import io
import textwrap
import threading
import warnings
from typing import Any

from analysis.report.document import Figure

INK, MUTED, LINE, ACCENT, CONTRAST = "#1c2326", "#566167", "#d9dcd8", "#0d6470", "#a85a14"
STYLE: Any = {
    "font.size": 9.5,
    "text.color": INK,
    "text.parse_math": False,  # names are users' text, and may hold dollar signs
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.frameon": False,
    "svg.hashsalt": "clinstudy",
    "svg.fonttype": "none",  # the viewer's fonts cover every script
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "pdf.fonttype": 42,
}
METADATA: Any = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None, "Creator": None}}
_one_at_a_time = threading.Lock()  # Matplotlib's settings are global, and a web server has threads


def figure_bytes(figure: Figure, file_format: str) -> bytes:
    import matplotlib.figure

    stream = io.BytesIO()
    with _one_at_a_time, matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        width, height = figure.size
        warning = textwrap.wrap(figure.warning, int(15 * width))
        canvas = matplotlib.figure.Figure((width, height + 0.17 * len(warning)), layout="constrained")
        figure.draw(canvas)
        if warning:
            canvas.supxlabel("\n".join(warning), fontsize=8, color=CONTRAST)
        canvas.savefig(stream, format=file_format, metadata=METADATA.get(file_format))
    return stream.getvalue()
