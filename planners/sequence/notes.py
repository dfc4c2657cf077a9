"""Where a plan differs from what was asked for, with the numbers of its moves kept apart from the words."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(init=False, unsafe_hash=True)
class Note:
    """Words and numbers of moves, in order. `Note(2, " slows down")` reads "move 2 slows down"."""

    parts: tuple[str | int, ...]

    def __init__(self, *parts: str | int) -> None:
        self.parts = parts

    @property
    def move(self) -> int | None:
        """The one that it begins with."""
        return None if isinstance(first := self.parts[0], str) else first


def worded(notes: Iterable[Note], lead: int = 0) -> list[str]:
    """For a job that was planned behind `lead` moves of others: those about its own moves, with its own numbers."""
    return [
        "".join(part if isinstance(part, str) else f"move {part - lead}" for part in note.parts)
        for note in notes
        if all(isinstance(part, str) or part > lead for part in note.parts)
    ]
