"""10,000 random plans, judged by dense sampling outside the planner, and then by the verifier."""

from tqdm import tqdm

from benchmarks.results import Results
from motiond.models import MotionError
from motiond.planners import verify
from tests.planners.random_plans import plan_and_judge

if __name__ == "__main__":
    failed, greatest = [], 0.0
    for seed in tqdm(range(10_000), unit="plan", mininterval=2):
        try:
            robot, limits, move, share = plan_and_judge(seed)
            verify(robot, move, limits)
            greatest = max(greatest, share)
        except (AssertionError, MotionError):
            failed.append(seed)
    figure = f"{len(failed)} failed{failed[:10] or ''}; greatest share of a limit {greatest:.7f}"
    Results().add("Random plans", figure, "10,000 break no limit", not failed)
