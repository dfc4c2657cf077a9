"""A serial chain as Pinocchio reads it: the judge of every IK answer, and the model that peers are built from."""

import math
import tempfile
import xml.etree.ElementTree as ET
from pathlib import Path

import numpy as np
import pinocchio as pin


class Unsupported(Exception):
    """The library cannot model this chain."""


def chain_xml(urdf, base, tip):
    """The joints from base to tip as a bare URDF; continuous joints get limits of +-pi."""
    by_child = {j.find("child").get("link"): j for j in ET.parse(urdf).findall("joint")}
    links = [tip]
    while links[0] != base:
        links.insert(0, by_child[links[0]].find("parent").get("link"))
    robot = ET.Element("robot", name="chain")
    for link in links:
        ET.SubElement(robot, "link", name=link)
    robot.extend(bare_joint(by_child[link]) for link in links[1:])
    return ET.tostring(robot, encoding="unicode")


def bare_joint(source):
    joint = ET.Element("joint", name=source.get("name"), type=source.get("type"))
    joint.extend(e for e in source if e.tag in ("parent", "child"))
    origin = source.find("origin")
    given = {} if origin is None else origin.attrib
    ET.SubElement(joint, "origin", {"xyz": "0 0 0", "rpy": "0 0 0", **given})
    if source.get("type") != "fixed":
        joint.extend(source.findall("axis"))
    if source.get("type") == "continuous":
        joint.set("type", "revolute")
        ET.SubElement(joint, "limit", lower=str(-math.pi), upper=str(math.pi), effort="0", velocity="1")
    elif source.get("type") != "fixed":
        joint.extend(source.findall("limit"))
    return joint


class Chain:
    """A serial chain in Pinocchio, also written out as a URDF that every peer can read."""

    def __init__(self, urdf, base, tip):
        self.base, self.tip = base, tip
        xml = chain_xml(urdf, base, tip)
        self._folder = tempfile.TemporaryDirectory()
        self.path = Path(self._folder.name) / "chain.urdf"
        self.path.write_text(xml)
        self.model = pin.buildModelFromXML(xml)
        self.data = self.model.createData()
        self.frame = self.model.getFrameId(tip, pin.BODY)
        self.n = self.model.nq
        self.lower = self.model.lowerPositionLimit.copy()
        self.upper = self.model.upperPositionLimit.copy()
        self.mid = (self.lower + self.upper) / 2
        self.home = self.fk(np.zeros(self.n))
        self.points = np.array([m.translation for m in self.data.oMi][1:])
        twists = pin.computeJointJacobians(self.model, self.data, np.zeros(self.n)).T
        self.revolute = twists[:, 3:].any(axis=1)
        self.axes = np.where(self.revolute[:, None], twists[:, 3:], twists[:, :3])

    def fk(self, q):
        pin.framesForwardKinematics(self.model, self.data, q)
        return self.data.oMf[self.frame].homogeneous

    def error(self, pose, q):
        """The larger of position error (m) and angle error (rad); infinite outside the limits."""
        if q is None:
            return math.inf
        q = np.asarray(q, dtype=float)
        if not np.all((self.lower <= q) & (q <= self.upper)):
            return math.inf
        gap = self.fk(q) - pose
        angle = 2 * math.asin(min(1.0, np.linalg.norm(gap[:3, :3]) / math.sqrt(8)))
        return max(float(np.linalg.norm(gap[:3, 3])), angle)

    def poses(self, count, seed=0):
        rng = np.random.default_rng(seed)
        return [self.fk(q) for q in rng.uniform(self.lower, self.upper, (count, self.n))]

    def offsets(self):
        """Base to joint 1, joint to joint, last joint to tip: at zero, in the base frame."""
        return np.diff([np.zeros(3), *self.points, self.home[:3, 3]], axis=0)

    def require_revolute(self, *sizes):
        if self.n not in sizes or not self.revolute.all():
            raise Unsupported(f"needs {' or '.join(map(str, sizes))} revolute joints")
