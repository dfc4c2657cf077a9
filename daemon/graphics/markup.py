"""HTML and SVG from Python. All text passes through `tag`, which escapes it."""

import html
from collections.abc import Iterable


class Markup(str):
    """Text that is escaped already."""

    __slots__ = ()


def tag(element: str, /, *children: str, **attributes: object) -> Markup:
    """`class_` gives `class`, and `data_x` gives `data-x`. An attribute that is None or empty is left out."""
    opening = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{html.escape(str(value))}"'
        for key, value in attributes.items()
        if value not in (None, "")
    )
    return Markup(f"<{element}{opening}>{joined(children)}</{element}>")


def joined(parts: Iterable[str]) -> Markup:
    return Markup("".join(part if isinstance(part, Markup) else html.escape(part, quote=False) for part in parts))
