from .errors import ErrorCode as ErrorCode
from .errors import MotionError as MotionError
from .limits import Limits as Limits
from .loading import load_robot as load_robot
from .mobile import Tracks as Tracks
from .robot import Robot as Robot
from .trajectory import Trajectory as Trajectory
