"""The Markdown tables that benchmarks print."""


def verdict(met):
    """`met` is None for a figure that is only reported."""
    return "" if met is None else "met" if met else "MISSED"


def _print_row(cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_table(title, header, rows=()):
    print(f"\n{title}:\n" if title else "")
    for cells in (header, ["---"] * len(header), *rows):
        _print_row(cells)


class Results:
    """A table of targets, printed row by row as the figures come."""

    def __init__(self):
        print_table("", ["What", "Target", "Measured", ""])

    def add(self, what, measured, target="", met=None):
        _print_row([what, target, measured, verdict(met)])

    def at_most(self, what, value, limit, unit="", digits=3):
        self.add(what, f"{value:.{digits}g} {unit}".strip(), f"≤ {limit:g} {unit}".strip(), value <= limit)

    def at_least(self, what, value, limit, unit="", digits=3):
        self.add(what, f"{value:.{digits}g} {unit}".strip(), f"≥ {limit:g} {unit}".strip(), value >= limit)
