"""Pieces of HTML. Every function escapes the text that it is given."""

from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files

import pandas as pd

from bayesreg.results import display

# Should any text ever slip through unescaped, the browser still runs and fetches nothing.
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def page(title: str, body: Iterable[str]) -> str:
    style = files(__package__).joinpath("fit.css").read_text(encoding="utf-8")
    return "\n".join(
        [
            '<!DOCTYPE html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            f"{tag('title', title)}\n<style>\n{style}</style>\n</head>\n<body>\n<main>",
            *body,
            "</main>\n</body>\n</html>\n",
        ]
    )


def tag(name: str, text: str, kind: str = "") -> str:
    opening = f'{name} class="{kind}"' if kind else name
    return f"<{opening}>{escape(text)}</{name}>"


def paragraph(*sentences: str, kind: str = "") -> str:
    text = " ".join(filter(None, sentences))
    return tag("p", text, kind) if text else ""


def bullets(items: Iterable[str]) -> str:
    return f"<ul>{''.join(tag('li', item) for item in items)}</ul>"


def section(title: str, parts: Iterable[str], kind: str = "plain") -> str:
    """`parts` are HTML already."""
    return "\n".join([f'<section class="{kind}">', tag("h2", title), *parts, "</section>"])


def image(png: bytes, description: str) -> str:
    source = f"data:image/png;base64,{b64encode(png).decode()}"
    return f'<img alt="{escape(description)}" src="{source}">'


def table(frame: pd.DataFrame, corner: str, strong: Sequence[bool] = ()) -> str:
    """The rows under `strong` stand out. On a narrow screen the table scrolls sideways."""
    shown = display.formatted(frame)
    names = [name.removesuffix(": ") for name in display.labels(shown.index)]
    head = "".join(tag("th", str(name)) for name in [corner, *shown.columns])
    rows = [
        ('<tr class="strong">' if i < len(strong) and strong[i] else "<tr>")
        + f'<th scope="row">{escape(name)}</th>{"".join(tag("td", cell) for cell in cells)}</tr>'
        for i, (name, cells) in enumerate(zip(names, shown.to_numpy(), strict=True))
    ]
    opening = f'<div class="scroll" tabindex="0"><table><thead><tr>{head}</tr></thead><tbody>'
    return "\n".join([opening, *rows, "</tbody></table></div>"])
