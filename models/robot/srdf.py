"""The pairs of links that may touch, from an SRDF file or from the same elements in a URDF file."""

import os
from collections.abc import Collection
from pathlib import Path
from xml.etree.ElementTree import Element

from motiond.models.errors import prefixed
from motiond.models.robot.urdf_document import read_document
from motiond.models.robot.urdf_elements import refuse

Pairs = tuple[tuple[str, str], ...]


def read_srdf(path: Path, links: Collection[str]) -> Pairs:
    """The pairs among `links`. A file may name other links too, such as those of a hand that is not mounted."""
    with prefixed(str(path)):
        if not os.path.isfile(path):
            refuse("there is no such file; give the path of an SRDF file")
        return allowed_pairs(read_document(path)[0], links) or refuse(
            "it has no <disable_collisions> for two links of this robot; name the SRDF file that belongs to it"
        )


def allowed_pairs(robot: Element, links: Collection[str]) -> Pairs:
    def named(tag: str) -> set[frozenset[str | None]]:
        return {frozenset((element.get("link1"), element.get("link2"))) for element in robot.findall(tag)}

    exempt = {element.get("link") for element in robot.findall("disable_default_collisions")}.intersection(links)
    by_default = {frozenset((one, other)) for one in exempt for other in links}
    pairs = by_default - named("enable_collisions") | named("disable_collisions")
    known = (sorted(name for name in pair if name is not None and name in links) for pair in pairs)
    return tuple(sorted((pair[0], pair[1]) for pair in known if len(pair) == 2))
