"""Self-contained HTML pages. Every function escapes the text that it is given."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from iriskit.api.images import png_bytes
from iriskit.support.arrays import Array

PAGE_START = '<!doctype html><html lang="en"><meta charset="utf-8">'
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1b2430; max-width: 1040px; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse }
td, th { padding: .25em 1.4em .25em 0; border-bottom: 1px solid #dde; text-align: left }
img { max-width: 100% } figure { display: inline-block; margin: 0 1em 1em 0; max-width: 490px; vertical-align: top }
figcaption { font-size: 13px; color: #556; overflow-wrap: anywhere }
"""


def page(title: str, parts: Iterable[str]) -> bytes:
    """Join the HTML that the other functions return into a page."""
    head = f'<meta name="viewport" content="width=device-width"><title>{escape(title)}</title>'
    body = f"<h1>{escape(title)}</h1>\n" + "\n".join(parts)
    return f"{PAGE_START}{head}<style>{_STYLE}</style>{body}</html>".encode(errors="replace")


def heading(text: str) -> str:
    return f"<h2>{escape(text)}</h2>"


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def table(rows: Iterable[Sequence[object]], header: bool = False) -> str:
    def line(number: int, row: Sequence[object]) -> str:
        tag = "th" if header and number == 0 else "td"
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in row) + "</tr>"

    return "<table>" + "\n".join(line(*row) for row in enumerate(rows)) + "</table>"


def pictures(images: Iterable[Array], caption: str) -> str:
    return _figure([png_bytes(image) for image in images], "png", caption)


def new_axes(x_label: str, y_label: str) -> Axes:
    axes = Figure((4.9, 3.7), layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.grid(alpha=0.25)
    return axes


def plot(axes: Axes, caption: str) -> str:
    return _figure([vector_file(axes, "svg")], "svg+xml", caption)


def vector_file(axes: Axes, kind: str) -> bytes:
    """Return a plot as `svg` or `pdf`. With no date and no random names, a repeated run gives the same file."""
    if axes.get_legend_handles_labels()[1]:
        for text in axes.legend(fontsize=8).get_texts():
            text.set_parse_math(False)
    buffer = io.BytesIO()
    assert isinstance(axes.figure, Figure)
    with matplotlib.rc_context({"svg.hashsalt": "iriskit", "pdf.fonttype": 42}):
        axes.figure.savefig(buffer, format=kind, metadata={"Date" if kind == "svg" else "CreationDate": None})
    return buffer.getvalue()


def _figure(files: Iterable[bytes], subtype: str, caption: str) -> str:
    tags = (
        f'<img alt="{escape(caption)}" src="data:image/{subtype};base64,{base64.b64encode(file).decode()}">'
        for file in files
    )
    return f"<figure>{' '.join(tags)}<figcaption>{escape(caption)}</figcaption></figure>"
