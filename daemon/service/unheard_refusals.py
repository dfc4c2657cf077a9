"""Refusals that came after their job's 202, and of which its client has not heard yet.

With the robot at rest, such a refusal finds the queue empty. The client's next job may count on the refused one.
"""

from functools import partial

from motiond.daemon.service.job_handle import JobHandle, after_refusal
from motiond.daemon.service.job_queue import Gap
from motiond.daemon.status.outcomes import Outcome
from motiond.daemon.status.views import JobView
from motiond.models.errors import MotionError


class UnheardRefusals:
    def __init__(self) -> None:
        self._gaps: dict[str, Gap] = {}  # by client

    def note_answer(self, client: str, handle: JobHandle) -> None:
        """The client is about to get the job's record as it is now."""
        if handle.view.outcome:
            self.clear(client)
        else:
            handle.on_end = partial(self._note_end, client, handle.retry_if_refused)

    def clear(self, client: str) -> None:
        self._gaps.pop(client, None)

    def cause_to_drop(self, client: str, handle: JobHandle) -> MotionError | None:
        """Only a replacement can take the place of a refused replacement."""
        gap = self._gaps.get(client)
        if gap and gap.retry == handle.job.retry_key:
            self.clear(client)
            return None
        return gap.reason if gap else None

    def _note_end(self, client: str, retry: str | None, view: JobView) -> None:
        if view.outcome is Outcome.REFUSED and view.error:
            self._gaps[client] = Gap(after_refusal(view.id, view.error.message), retry)
