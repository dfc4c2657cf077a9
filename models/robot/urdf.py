"""The chain between two links of a URDF or xacro file. Meshes are never opened."""

import os
from pathlib import Path

from motiond.models.errors import prefixed
from motiond.models.robot.chain_ends import arm_tip, makers_base, plain_tip
from motiond.models.robot.description import Description
from motiond.models.robot.link_tree import LinkTree
from motiond.models.robot.srdf import allowed_pairs, read_srdf
from motiond.models.robot.urdf_document import Arguments, read_document


class UrdfFile:
    """A file that has been read, and expanded if it is a xacro file."""

    def __init__(self, path: Path, arguments: Arguments | None = None) -> None:
        self.path = path
        with prefixed(str(path)):
            self.robot, self._expanded = read_document(path, arguments)
            self.tree = LinkTree(self.robot)

    def describe(
        self, base: str | None = None, tip: str | None = None, srdf: Path | None = None, *, need_ranges: bool = True
    ) -> Description:
        """The chain from `base` to `tip`; see `load_robot` for their defaults.

        Args:
            need_ranges: false if the caller goes on to replace every joint's range.
        """
        tree = self.tree
        may_touch = {*allowed_pairs(self.robot, tree.links), *(read_srdf(srdf, tree.links) if srdf else ())}
        with prefixed(str(self.path)):
            base = tree.root if base is None else tree.known(base, "base")
            if tip is None:
                tip = (not self._expanded and plain_tip(tree, base)) or arm_tip(tree, base)
            tree.known(tip, "tip")
            if not need_ranges:
                tree.open_missing_ranges(tip)
            joints = tree.chain(base, tip)
            return Description(
                self.robot.get("name") or self.path.stem,
                base,
                joints,
                links=tree.held_links([base, *(joint.link for joint in joints)]),
                side_joints=tree.side_joints(joints),
                source=os.path.realpath(self.path),
                may_touch=tuple(sorted(may_touch)),
            ).with_default_tracks()

    def makers_ends(self, base: str | None = None, tip: str | None = None) -> tuple[str, str]:
        """The base and the tip for a new cell, where they are not given."""
        tree = self.tree
        with prefixed(str(self.path)):
            top = tree.root if base is None else tree.known(base, "base")
            tip = arm_tip(tree, top) if tip is None else tree.known(tip, "tip")
            return base or makers_base(tree, tip), tip
