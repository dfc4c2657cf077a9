"""How often one job is planned."""

from motiond.daemon.jobs import planning
from motiond.models.errors import ErrorCode, MotionError
from motiond.planners.sequence.choice.search import Choice
from motiond.planners.sequence.sequencer import Sequencer
from tests.daemon.cell_work import Bench, down


def test_a_job_that_needs_every_retry_gets_its_plan_within_the_budget_each_time(tmp_path, monkeypatch):
    bench, verified, plannings = Bench(tmp_path), planning.JobPlanner._verified, []

    def only_the_last_retry_works(*arguments):
        plannings.append(None)
        if len(plannings) % 18:
            raise MotionError(ErrorCode.COLLISION, "it would hit").in_move(1)
        return verified(*arguments)

    monkeypatch.setattr(planning.JobPlanner, "_verified", only_the_last_retry_works)
    monkeypatch.setattr(Sequencer, "choices", lambda _, job, start: [Choice(job.moves, [])] * 2)
    monkeypatch.setattr(planning, "choice_may_help", lambda *_: True)
    monkeypatch.setattr(planning, "needless_zones", lambda *_: {"door"})
    for y in (100, -100):
        plannings.clear()
        bench.run({"pose": down(1000, y, 800), "path": "free"})
        assert len(plannings) == 24
