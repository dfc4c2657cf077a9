from .ik.solver import IkResult as IkResult
from .ik.solver import IkSolver as IkSolver
from .mobile import TrackedPlanner as TrackedPlanner
from .trajectories.plan import Front as Front
from .trajectories.plan import plan_front as plan_front
from .trajectories.plan import plan_move as plan_move
from .verifier import verify as verify
