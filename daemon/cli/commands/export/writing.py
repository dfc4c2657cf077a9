"""Plan the job, and write it as CSV setpoints or as a controller's program."""

import argparse
import dataclasses
import sys

import numpy as np

from motiond.daemon.cell.loading import Cell
from motiond.daemon.cli.commands.plan.motion_input import chosen_parts, read_job_and_start
from motiond.daemon.cli.commands.plan.output import write_setpoints
from motiond.daemon.cli.options import chosen_cell
from motiond.daemon.cli.output_file import writing_to
from motiond.daemon.jobs.output_leads import led_switches
from motiond.daemon.jobs.planning import JobPlanner, Plan
from motiond.daemon.system.compilation import compile_progress
from motiond.daemon.system.progress import progress
from motiond.drivers.export import Output
from motiond.drivers.registry import PROGRAM_FORMATS, program_exporter
from motiond.models.errors import ErrorCode, MotionError
from motiond.models.files import replace_file
from motiond.models.trajectory import JointState, Trajectory


def export(args: argparse.Namespace) -> int:
    output = args.output
    kind = args.format or (output.suffix[1:].lower() if output else "csv")
    if kind not in ("csv", *PROGRAM_FORMATS):
        endings = " or ".join([".csv", *(f".{ending.upper()}" for ending in PROGRAM_FORMATS)])
        raise MotionError(ErrorCode.INVALID_REQUEST, f"name {output} {endings}, or give --format")
    summary, notes = _export_csv(args) if kind == "csv" else _export_program(args, kind)
    if output:
        print(f"Wrote {output}: {summary}")
    for note in notes:
        print(f"note: {note}", file=sys.stderr)
    return 0


def _plan(args: argparse.Namespace, cell: Cell) -> Plan:
    job, start = read_job_and_start(args, cell)
    if start is None:  # a CSV of waypoints begins with its start
        raise MotionError(
            ErrorCode.INVALID_REQUEST,
            "the robot will go to the exported motion's start, and a job does not say where that is; "
            f"give the joints {' '.join(cell.robot.joint_names)} with --start",
        )
    with progress("Planning"), compile_progress():
        plan = JobPlanner(cell).plan(job, JointState.at_rest(start), chosen_parts(args, cell))
    if plan.gates:
        gate = plan.gates[0]
        what = f"enters zone {gate.zone!r}" if gate.zone else "waits"
        raise MotionError(
            ErrorCode.UNSUPPORTED,
            f"move {gate.move} {what}, and an exported motion has none of the cell's signals to guard that; "
            "run the job through the daemon" + ", or export it with a cell file that lacks the zone" * bool(gate.zone),
        )
    return plan


def _export_csv(args: argparse.Namespace) -> tuple[str, list[str]]:
    cell = chosen_cell(args)
    plan = _plan(args, cell)
    trajectory = plan.prepared.trajectory
    outputs = _output_columns(cell, trajectory)
    with writing_to(args.output) as file:
        write_setpoints(file, cell.robot, trajectory, outputs)
    return f"{len(trajectory.tick_times())} setpoints over {trajectory.duration:.2f} s", plan.notes


def _output_columns(cell: Cell, trajectory: Trajectory) -> dict[str, list[str]]:
    """For each output that is switched, its state at every tick: 1, 0, or nothing before the first switch."""
    times, columns, switches = trajectory.tick_times(), {}, led_switches(trajectory, cell.file.outputs)
    for name, output in cell.file.outputs.items():
        events = [event for event in switches if event.value == output.bit]
        if not events:
            continue
        states = np.array(["", *("1" if event.kind == "on" else "0" for event in events)])
        rows = np.searchsorted(times[:-1], [event.time - 1e-9 for event in events])
        if len(hidden := np.flatnonzero((np.diff(rows) == 0) & (states[1:-1] != states[2:]))):
            raise MotionError(
                ErrorCode.UNSUPPORTED,
                f"{name!r} switches twice in the tick at {times[rows[hidden[0]]]:.2f} s, which one row cannot show; "
                "put a dwell of 0.01 s, or as much travel, between the two",
            )
        columns[name] = states[np.searchsorted(rows, np.arange(len(times)), "right")].tolist()
    return columns


def _export_program(args: argparse.Namespace, program_format: str) -> tuple[str, list[str]]:
    cell = chosen_cell(args)
    exporter = program_exporter(program_format, cell.driver, args.output.stem if args.output else "MOTION")
    plan = _plan(args, dataclasses.replace(cell, driver=exporter.settings))
    outputs = [
        Output(name, output.bit, output.controller_output, output.on_stop == "off" and not output.controller_cuts_off)
        for name, output in cell.file.outputs.items()
    ]
    switches = led_switches(plan.prepared.trajectory, cell.file.outputs)
    program = exporter.program(cell.robot, plan.prepared, plan.trajectory.duration, outputs, switches)
    if args.output:
        replace_file(args.output, program.content)
    else:
        sys.stdout.buffer.write(program.content)
    return program.summary, [*plan.notes, *program.notes]
