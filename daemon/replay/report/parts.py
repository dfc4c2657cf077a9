"""The pieces that a report is built of."""

from collections.abc import Container, Iterable, Iterator, Sequence

from motiond.daemon.graphics.markup import Markup, joined, tag
from motiond.daemon.history.text import event_time
from motiond.daemon.status.events import Event, place_of

EVENT_HEADINGS = ("UTC", "event", "during")


def heading(level: str, title: str, note: str = "") -> Markup:
    return tag(level, title, " ", tag("small", note))


def notice(lines: Iterable[str], kind: str = "") -> Markup:
    """`kind` is "good", "bad" or, for a remark, empty."""
    return tag("div", *(tag("div", text) for text in lines), class_=f"notice {kind}")


def remark(text: str) -> Markup:
    """What stands between backticks is set as code."""
    parts = (tag("code", part) if number % 2 else part for number, part in enumerate(text.split("`")))
    return tag("p", *parts, class_="note")


def badge(text: str, kind: str) -> Markup:
    return tag("span", text, class_=f"badge {kind}")


def row(cells: Sequence[str], texts: Container[int] = (), numbers: Container[int] = (), kind: str = "") -> Markup:
    """The cells at the places in `texts` may wrap, and those in `numbers` are set to the right."""
    styles = ("text" if place in texts else "number" * (place in numbers) for place in range(len(cells)))
    return tag("tr", *(tag("td", cell, class_=style) for cell, style in zip(cells, styles, strict=True)), class_=kind)


def table(headings: Sequence[str], rows: Iterable[str], numbers: Container[int] = (), kind: str = "") -> Markup:
    """On paper, the headings repeat on each page."""
    head = tag("tr", *(tag("th", text, class_="number" * (place in numbers)) for place, text in enumerate(headings)))
    return tag("div", tag("table", tag("thead", head), tag("tbody", *rows), class_=kind), class_="scroll")


def divider(text: str, columns: int = len(EVENT_HEADINGS)) -> Markup:
    return tag("tr", tag("td", text, colspan=columns), class_="divider")


def event_rows(events: Iterable[Event], own_job: str | None = None) -> Iterator[str]:
    for event in events:
        code = f"[{event.error.code} {event.error.name}]" if event.error else ""
        place = place_of(event)
        if own_job and event.job == own_job:
            place = f"move {event.move}" if event.move else ""
        cells = [event_time(event)[11:], joined([event.text, " ", tag("small", code)]), place]
        yield row(cells, texts=(1, 2), kind="" if event.severity == "notice" else event.severity)
