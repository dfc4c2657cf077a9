"""A library, and what the service has found out so far about each of its programs."""

from dataclasses import dataclass, field

from motiond.daemon.jobs.catalog import EXPLAINED, Catalog
from motiond.daemon.jobs.library import program_refusal
from motiond.daemon.workers.tasks import PickledLibrary
from motiond.models.errors import MotionError


@dataclass
class CheckedLibrary:
    pickled: PickledLibrary
    catalog: Catalog
    unchecked: set[int]
    refused: dict[int, MotionError] = field(default_factory=dict)
    reasons: dict[int, str] = field(default_factory=dict)  # of `refused`, for the status

    def passed_as_in(self, other: Catalog) -> set[int]:
        """The programs that have passed, and whose numbers are just the same in the other library."""
        passed = self.catalog.readable - self.unchecked - self.refused.keys()
        return {number for number in passed if other.digests.get(number) == self.catalog.digests[number]}

    def note(self, number: int, error: MotionError | None) -> None:
        self.unchecked.discard(number)
        if error:
            self.refused[number] = program_refusal(number, error)
            self.reasons[number] = error.message if len(self.reasons) < EXPLAINED else error.code.name
