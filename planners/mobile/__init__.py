"""Motion that tracks can follow, with the arm in step."""

from motiond.planners.mobile.belts import with_belts
from motiond.planners.mobile.driving import plan_drive
from motiond.planners.mobile.planner import TrackedPlanner

__all__ = ["TrackedPlanner", "plan_drive", "with_belts"]
