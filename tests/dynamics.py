"""Random inertials for URDF text, and Pinocchio and MuJoCo as the judges of torques."""

from xml.etree import ElementTree

import mujoco
import numpy as np
import pinocchio as pin
from msgspec.structs import replace

from motiond.models import Robot
from tests.chains import joint_xml, words
from tests.coupled import CoupledJudge


def inertial_xml(mass, center=(0, 0, 0), moments=(0, 0, 0), rpy=(0, 0, 0), products=(0, 0, 0)):
    numbers = zip(("ixx", "iyy", "izz", "ixy", "ixz", "iyz"), (*moments, *products), strict=True)
    inertia = " ".join(f'{key}="{value}"' for key, value in numbers)
    origin = f'<origin xyz="{words(center)}" rpy="{words(rpy)}"/>'
    return f'<inertial><mass value="{mass}"/>{origin}<inertia {inertia}/></inertial>'


def with_inertials(text, inertial_of):
    """`inertial_of` gives the XML for a link's name, in place of what it has."""
    robot = ElementTree.fromstring(text)
    for link in robot.findall("link"):
        link[:] = [each for each in link if each.tag != "inertial"]
        link.extend(ElementTree.fromstring(f"<link>{inertial_of(link.get('name'))}</link>"))
    return ElementTree.tostring(robot, encoding="unicode")


def with_random_inertials(text, rng):
    def inertial(_):
        moments, products = rng.uniform(0.05, 0.09, 3), rng.uniform(-0.003, 0.003, 3)
        return inertial_xml(rng.uniform(1, 9), rng.uniform(-0.2, 0.2, 3), moments, rng.uniform(-3, 3, 3), products)

    return with_inertials(text, inertial)


def without_inertials(robot):
    """Its energy is RMS acceleration."""
    links = tuple(replace(link, inertial=None) for link in robot.description.links)
    return Robot(replace(robot.description, links=links))


class TorqueJudge(CoupledJudge):
    """Pinocchio takes every joint of the file as free. Those that the robot's joints do not move stand at zero."""

    def __init__(self, text, robot, payload=None):
        super().__init__(text, robot)
        if payload:
            tip = self.model.frames[self.model.getFrameId(robot.description.tip, pin.BODY)]
            load = pin.Inertia(payload.mass, payload.center, payload.inertia + 1e-15 * np.eye(3))
            self.model.appendBodyToJoint(tip.parentJoint, load, tip.placement)
        self.offsets = self.values(np.zeros(robot.dof))
        self.ratios = self.values(np.eye(robot.dof)) - self.offsets  # (n, all joints)

    def value(self, name, q):
        if name in self.robot.joint_names:
            return q[..., self.robot.joint_names.index(name)]
        if (mimic := self.mimics.get(name)) is None:
            return 0 * q[..., 0]
        return float(mimic.get("multiplier", 1)) * self.value(mimic["joint"], q) + float(mimic.get("offset", 0))

    def states(self, q, qd, qdd):
        """Each (m, n), in Pinocchio's coordinates."""
        places = [pin.integrate(self.model, pin.neutral(self.model), values) for values in self.values(q)]
        return np.array(places), qd @ self.ratios, qdd @ self.ratios

    def torques(self, q, qd, qdd):
        states = zip(*self.states(q, qd, qdd), strict=True)
        return np.array([self.ratios @ pin.rnea(self.model, self.data, *state) for state in states])


class MujocoJudge(TorqueJudge):
    """MuJoCo reads the text for itself. It shares with Pinocchio's judge only which joint follows which."""

    def __init__(self, text, robot, payload=None):
        super().__init__(text, robot)
        document = ElementTree.fromstring(text)
        for part in document.findall("link") + document.findall("joint"):
            part[:] = [each for each in part if each.tag not in ("visual", "collision", "mimic", "dynamics")]
        if payload:
            moments, products = payload.inertia.diagonal() + 1e-13, payload.inertia[np.triu_indices(3, 1)]
            load = f'<link name="load">{inertial_xml(payload.mass, payload.center, moments, products=products)}</link>'
            fixed = joint_xml("holds_load", "fixed", robot.description.tip, "load", "")
            document.extend(map(ElementTree.fromstring, (load, fixed)))
        spec = mujoco.MjSpec.from_string(ElementTree.tostring(document, encoding="unicode"))
        spec.compiler.fusestatic = False
        spec.compiler.boundmass = spec.compiler.boundinertia = 1e-14  # it takes no massless link
        self._model = spec.compile()
        self._columns = [self._model.joint(name).dofadr[0] for name in list(self.model.names)[1:]]

    def torques(self, q, qd, qdd):
        model, data, columns = self._model, mujoco.MjData(self._model), self._columns
        torques = np.empty((len(q), model.nv))
        for row, *state in zip(torques, self.values(q), qd @ self.ratios, qdd @ self.ratios, strict=True):
            data.qpos[columns], data.qvel[columns], data.qacc[columns] = state
            for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_comVel):
                stage(model, data)
            mujoco.mj_rne(model, data, 1, row)
        return torques[:, columns] @ self.ratios.T
