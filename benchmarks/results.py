"""The table that a benchmark prints."""


class Results:
    def __init__(self):
        self.missed = 0
        print("| What | Target | Measured | |\n|---|---|---|---|", flush=True)

    def add(self, what, measured, target="", met=None):
        """`met` is None for a figure that is only reported."""
        self.missed += met is not None and not met
        print(f"| {what} | {target} | {measured} | {'' if met is None else 'met' if met else 'MISSED'} |", flush=True)

    def at_most(self, what, value, limit, unit="", digits=3):
        self.add(what, f"{value:.{digits}g} {unit}".strip(), f"≤ {limit:g} {unit}".strip(), value <= limit)
