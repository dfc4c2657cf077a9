"""Jobs that are mostly well formed and near what the robot can do, with a few extreme numbers and odd names."""

import re
import tomllib

from tests.shared import ROOT

EXTREMES = [0, -0.0, 5e-324, -1e-310, 1e-160, 1e-30, 1e-12, 1e-7, 1e-3, 90, 180, -180, 360, 3600, 1e6, 1e9, -1e9]
EXTREMES += [1e12, 1e18, 2**63, 2**64 + 1, 1e155, 10**300, 1e308, -1.7976931348623157e308]
ODD_NAMES = ["", " ", "0", "é", "e\u0301", "箱", "🦾", "\u202e", "a\0b", "a\nb", "%2F", "{x}", "'; --", "a.", "x" * 128]
# A refusal with one of these comes from a defect, or speaks to a Python programmer.
UNCLEAR = re.compile(r"planning failed|\b(nan|inf)\b|\d{25}|knot times|in metres")


def _example(name, program, start):
    folder = ROOT / "deploy" / name
    tables = tomllib.loads((folder / "cell.toml").read_text())
    return tables | {"programs": {"1": str(folder / program)}, "driver": {"kind": "sim", "start": start}}


def palletising():
    """The tables of the example cell, standing above its pick point."""
    return _example("palletising", "stack_box.toml", [-10, 0, 0, 0, 30, 0])


def tending():
    """The tables of the example cell, standing above its tray, with loads that its torque limits bear on."""
    tables = _example("machine_tending", "tend.toml", [-45, 0, 0, 0, 30, 0])
    tables["limits"]["torque"] = [900, 1500, 600, 60, 60, 30]
    tables["tools"] = {name: tool | {"mass": 3} for name, tool in tables["tools"].items()}
    return tables


class RandomJobs:
    def __init__(self, daemon, rng):
        self._daemon, self._file, self._rng = daemon, daemon.cell.file, rng
        self._oddness = self._reach = 0.0
        watched = {zone.output for zone in self._file.zones.values()}
        self._switchable = [name for name in self._file.outputs if name not in watched]
        self.follow_robot()

    def follow_robot(self):
        """Later jobs are near where it stands now."""
        self._status = self._daemon.status()

    def __call__(self):
        rng, file = self._rng, self._file
        self._oddness, self._reach = rng.choice([0, 0, 0.02, 0.05, 0.2]), rng.choice([1e-9, 1e-4, 0.1, 1, 1, 1, 5])
        job = self._some(
            0.12,
            id=lambda: rng.choice(ODD_NAMES) + rng.choice(["", str(rng.random())]),
            prefer=lambda: rng.choice(["balanced", "time", "smooth", "energy"]),
            duration=lambda: self._size(30),
            path_tolerance=lambda: rng.choice([0.01, 1, 100]),
            method=lambda: "ga-cubic",
            seed=lambda: rng.choice([0, 1, 2**32 - 1]),
            effort=lambda: rng.choice(["quick", "thorough", "best"]),
            start=lambda: "replace",
        )
        job |= self._placing() | self._some(0.04, locked=self._locked, start_at=self._start_at)
        if file.programs and rng.random() < 0.1:
            job["program"] = rng.choice([1, 1, 1, 1, 0, -1, 2**64])
            if file.grids:
                return job | {"slot": self._slot()}
            return job | {"offset": [*self._around([100] * 3, 50), 0, 0, self._number(0)]}
        job["moves"] = [self._move() for _ in range(rng.choice([1, 1, 2, 3, 5]))]
        if any("with_offset" in move for move in job["moves"]):
            job["offset"] = self._around([0] * 6, 5)
            job |= self._some(
                0.4,
                turns=lambda: self._around([0, 90, 180][: rng.randint(1, 3)], 5),
                max_offset=lambda: [self._size(100) for _ in range(6)],
            )
        if any("grid" in move for move in job["moves"]):
            job["slot"] = self._slot()
        return job

    def _move(self):
        rng, status, file = self._rng, self._status, self._file
        kinds = ["joints", "pose", "position", "line", "line", "arc", "spline", "jog", "dwell", "point", "rows"]
        kind = rng.choice(kinds + ["drive"] * bool(self._daemon.robot.tracks))
        ending = self._some(0.15, outputs=self._outputs, safe=lambda: True)
        if kind == "jog":
            along = rng.choice(["joints", "frame", "tool"])
            axis = self._name(status["joint_names"] if along == "joints" else ["x", "y", "z", "rx", "ry", "rz"])
            placing = self._placing() if along == "frame" else {}
            return ending | {"jog": {axis: self._around([0], 2)[0]}, "along": along} | placing
        ending |= self._some(0.15 * bool(file.inputs), wait=self._inputs, timeout=lambda: self._size(5))
        ending |= self._some(0.1 * bool(file.parts), carry=self._part)
        if kind == "dwell":
            return ending | {"dwell": self._size(1)}
        move = ending | self._some(0.3, **{rng.choice(["blend", "blend", "dwell"]): lambda: self._size(20)})
        move |= self._some(0.03, locked=self._locked)
        if file.outputs:
            move |= self._some(0.15, switch=lambda: [{"at": self._around([0], 5)[0], "outputs": self._outputs()}])
        if kind == "drive":
            return move | {"drive": self._joints()[:3]} | self._some(0.3, path=lambda: "free")
        if kind == "joints":
            move["joints"] = self._joints()
        elif kind == "point" and file.points:
            move |= {"point": self._name(file.points), "shift": self._around([0, 0, 250], 20)}
            move |= self._some(0.3 * bool(file.grids), grid=lambda: self._name(file.grids))
        else:
            move |= {"position": self._pose()[:3]} if kind == "position" else {"pose": self._pose()}
            move |= self._placing() | self._some(0.1, with_offset=lambda: True)
            move |= self._some(0.2 if self._daemon.robot.tracks else 0.01, base=lambda: "parked")
        if kind in ("line", "arc", "spline", "rows"):
            return move | self._tool_path(kind)
        if kind != "joints":
            move |= self._some(0.15, near=self._joints, configuration=lambda: self._name(["any", "flip", "up"]))
        move |= self._some(0.2 * (kind == "pose"), free_spin=lambda: True)
        if rng.random() < 0.25:
            return move | {"path": "free"}
        return move | self._some(0.2, via=lambda: [self._joints() for _ in range(rng.randint(1, 3))])

    def _tool_path(self, kind):
        rng = self._rng
        count = {"line": 0, "arc": 1, "spline": rng.randint(1, 4), "rows": rng.randint(1, 6)}[kind]
        path = {"spline": "joint", "rows": rng.choice(["joint", "line"])}.get(kind, kind)
        keys = {"path": path, "through": [self._pose() for _ in range(count)]} | self._some(0.1, free_spin=lambda: True)
        if rng.random() < 0.6:
            keys |= {"speed": self._size(500), "constant_speed": rng.random() < 0.2}
        if kind != "rows":
            return keys
        keys["rows"] = self._some(
            0.4,
            speed=lambda: [self._size(500) for _ in range(count)],
            outputs=lambda: {name: [rng.random() < 0.5 for _ in range(count)] for name in self._outputs()},
            file=lambda: rng.choice(ODD_NAMES),
            lines=lambda: [rng.randint(1, 99) for _ in range(count)],
            rounding=lambda: rng.choice([0, 5e-324, 0.001, 0.1, 1]),
            unused=lambda: [rng.choice(["feed", *ODD_NAMES])[:80]],
        )
        keys |= self._some(0.4 * ("speed" in keys), lead_in=lambda: self._size(30), lead_out=lambda: self._size(30))
        return keys | self._some(0.15, lift_off=lambda: 1 + self._size(50))

    def _start_at(self):
        rng, points = self._rng, self._file.points
        place = {"point": self._name(points)} if points and rng.random() < 0.4 else {"joints": self._joints()}
        return place | self._some(
            0.7, tolerance=lambda: rng.choice([self._size(3000), [self._size(30) for _ in self._joints()]])
        )

    def _locked(self):
        return [self._name(self._status["joint_names"]) for _ in range(self._rng.choice([1, 1, 2, 6]))]

    def _slot(self):
        return self._rng.choice([1, 1, 2, 7, 10, 11, 65535])

    def _part(self):
        return self._rng.choice([False, self._name(self._file.parts)])

    def _inputs(self):
        return {self._name(self._file.inputs): self._rng.random() < 0.5}

    def _some(self, share, **makers):
        return {key: make() for key, make in makers.items() if self._rng.random() < share}

    def _placing(self):
        def frame():
            is_named = self._file.frames and self._rng.random() < 0.2
            return self._name(self._file.frames) if is_named else self._around([0] * 6, 2)

        return self._some(0.1, frame=frame) | self._some(0.1 * bool(self._file.tools), tool=self._tool)

    def _tool(self):
        return self._name(self._file.tools)

    def _outputs(self):
        return {self._name(self._switchable): self._rng.random() < 0.5} if self._switchable else {}

    def _joints(self):
        return self._around(self._status["joints"], 15)

    def _pose(self):
        return [*self._around(self._status["pose"][:3], 100), *self._around(self._status["pose"][3:], 10)]

    def _around(self, values, spread):
        return [self._number(value + self._rng.choice([0, 1, 1]) * self._step(spread)) for value in values]

    def _step(self, spread):
        return self._rng.uniform(-spread, spread) * self._reach

    def _size(self, largest):
        if self._rng.random() < 2 * self._oddness:
            return self._rng.choice([value for value in EXTREMES if 0 < value <= 1e9])
        return self._rng.uniform(0.1, 1) * largest

    def _number(self, usual):
        return self._rng.choice(EXTREMES) if self._rng.random() < self._oddness else usual

    def _name(self, known):
        return self._rng.choice(ODD_NAMES if not known or self._rng.random() < self._oddness else list(known))


class RandomOrders(RandomJobs):
    """The bodies of the other routes, as odd as the last job."""

    def inputs(self):
        return self._inputs()

    def carry(self):
        return {"carry": self._part()} | self._some(0.5, tool=self._tool)

    def pose_fix(self):
        return dict(zip(("x", "y", "yaw"), self._joints(), strict=False)) | self._some(0.5, age=lambda: self._size(1))

    def manual(self):
        rng = self._rng
        if rng.random() < 0.3:
            job = {key: value for key, value in self().items() if key not in ("id", "start")}
            return {"job": job, "override": rng.choice([1, 25, 100])}
        along, axes = rng.choice(list(self._daemon.http("GET", "/cell")[1]["jog_axes"].items()))
        jog = {"along": along, "axis": self._name(axes), "direction": rng.choice([-1, 1])}
        return {"jog": jog | self._some(0.3, distance=lambda: self._size(5)) | self._names()}

    def teach(self):
        return {"name": self._taught(), "replace": self._rng.random() < 0.8} | self._names()

    def calibrate(self):
        rng, known = self._rng, list(self._daemon.http("GET", "/cell")[1]["points"])
        points = rng.sample(known, min(rng.choice([0, 3, 4, 5]), len(known)))
        if self._file.points and rng.random() < 0.5:
            points = list(self._file.points)[:3]  # those of the pallet's frame
        order = {"kind": rng.choice(["tool", "frame"]), "name": self._taught(), "points": points}
        return order | self._some(
            0.5, max_residual=lambda: self._size(1000), replace=lambda: False, dry_run=lambda: True
        )

    def page_query(self):
        joints = ",".join(map(str, self._joints()))
        return {"joints": joints, "after": self._number(0)} | self._names()

    def _taught(self):
        return self._rng.choice([*"abcdef", self._rng.choice(ODD_NAMES)])

    def _names(self):
        return self._some(0.2, tool=self._tool, frame=lambda: self._name(self._file.frames))
