"""Run the benchmarks and print the tables of performance.md: `python -m benchmarks [SECTION ...] [--write]`."""

import argparse
import fcntl
import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.results import print_table

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/methods/performance.md"


class Section(NamedTuple):
    command: str  # a module of this package, and its arguments
    minutes: float  # roughly, on two idle cores
    busy: bool = True  # else it mostly waits for motion in real time


SECTIONS = {
    "service": Section("service", 4),
    "interfaces": Section("interfaces", 5),
    "responsiveness": Section("responsiveness", 3),
    "commissioning": Section("commissioning", 3, busy=False),
    "queued-blends": Section("flow blends", 1, busy=False),
    "replacing-joints": Section("flow joints", 1.2, busy=False),
    "replacing-lines": Section("flow lines", 1.3, busy=False),
    "faults": Section("faults", 6),
    "conformance": Section("conformance", 70),
    "soak": Section("soak", 60, busy=False),
    "http-fuzz": Section("http_fuzz", 3),
    "ik-speed": Section("ik_peers --parts speed", 3),
    "ik-nearest": Section("ik_peers --parts nearest", 1),
    "ik-command": Section("ik_peers --parts command", 0.5),
    "postures": Section("postures", 1.5),
    "rl-de-poses": Section("ik_papers --parts poses", 7),
    "rl-de-curves": Section("ik_papers --parts curves", 0.5),
    "rl-de-policy": Section("ik_papers --parts policy", 4),
    "rl-de-ablation": Section("ik_papers --parts ablation", 0.7),
    "bee-colony": Section("bee_colony", 0.3),
    "fronts": Section("trajectory_speed fronts", 0.2),
    "point-to-point": Section("trajectory_speed point_to_point", 0.1),
    "waypoints": Section("trajectory_speed waypoints", 0.2),
    "moving-start": Section("trajectory_speed moving_start", 0.1),
    "cycle-times": Section("trajectory_speed cycle_times", 0.1),
    "front-quality": Section("trajectory_quality", 1.5),
    "limits": Section("trajectory_limits", 1),
    "imgjo-paper": Section("trajectory_papers imgjo", 1),
    "genetic-paper": Section("trajectory_papers genetic", 0.1),
    "cell-work": Section("cell_work", 0.3),
    "cam-lists": Section("cam_lists sizes", 1.5),
    "output-leads": Section("cam_lists leads", 2.5, busy=False),
    "picks": Section("picks", 2),
    "routes": Section("routes", 5),
    "route-search": Section("route_search problems", 1),
    "route-scenes": Section("route_search scenes", 4),
    "route-methods": Section("route_methods", 1.2),
    "tracked-routes": Section("tracked_routes", 4),
    "torques": Section("dynamics torques", 0.3),
    "torque-timing": Section("dynamics timing", 0.5),
    "torque-limits": Section("dynamics limits", 3),
    "joules": Section("dynamics joules", 1),
    "joule-fronts": Section("dynamics fronts", 3),
    "descriptions": Section("descriptions", 1),
    "freedom": Section("freedom", 0.5),
    "collision-speed": Section("collision speed", 0.6),
    "collision-scenes": Section("collision scenes", 1),
    "shapes": Section("shapes", 1.5),
    "replay": Section("replay", 1.5),
    "replay-outputs": Section("replay --outputs", 1),
    "log-size": Section("log_size", 0.7),
    "page": Section("page", 1.5),
    "nx100-job": Section("yaskawa job", 5, busy=False),
    "nx100-ring": Section("yaskawa ring", 6, busy=False),
    "nx100-speeds": Section("yaskawa speeds", 1, busy=False),
    "motoros": Section("yaskawa motoros", 10),
    "motoros-palletising": Section("palletising", 2, busy=False),
    "tending": Section("tending", 2.2, busy=False),
    "tracked-planning": Section("tracked planning", 0.3),
    "tracked-tick": Section("tracked tick", 0.5, busy=False),
    "tracked-arrival": Section("tracked arrival", 2, busy=False),
    "tracked-curves": Section("tracked curves punctual_curves", 1.5, busy=False),
    "wall-coat": Section("process_paths coat", 2, busy=False),
    "whole-paths": Section("process_paths solved", 3),
    "whole-path-times": Section("process_paths speed", 0.2),
    "tracked-failures": Section("tracked ports kills", 2, busy=False),
}


def vector_unit():
    flags = Path("/proc/cpuinfo").read_text()
    return "AVX-512" if "avx512f" in flags else "AVX2" if "avx2" in flags else "neither AVX2 nor AVX-512"


def measure(name, options):
    """Run a section, echoing its tables. Return them with a line on the run, or None if it failed."""
    module, *arguments = shlex.split(SECTIONS[name].command)
    command = ["-m", f"benchmarks.{module}", *arguments, *options]
    began, load, lines = time.monotonic(), os.getloadavg()[0], []
    with subprocess.Popen([sys.executable, *command], cwd=ROOT, stdout=subprocess.PIPE, encoding="utf-8") as process:
        for line in process.stdout:
            print(line, end="", flush=True)
            lines.append(line)
    if process.returncode:
        return None
    account = (
        f"`python {shlex.join(command)}` took {time.monotonic() - began:.0f} s on {time.strftime('%Y-%m-%d')}, "
        f"with {vector_unit()}, at a load average of {load:.1f} before and {os.getloadavg()[0]:.1f} after."
    )
    print(f"\n{account}", flush=True)
    return f"{''.join(lines).strip()}\n\n{account}"


def write(name, tables, page=PAGE):
    """Replace what stands between a section's markers. The lock lets several runs share the page."""
    with page.open("r+", encoding="utf-8") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        begin, end = f"<!-- begin {name} -->", f"<!-- end {name} -->"
        text, count = re.subn(f"{begin}.*?{end}", lambda _: f"{begin}\n\n{tables}\n\n{end}", file.read(), flags=re.S)
        if count != 1:
            raise LookupError(f"{page} must hold {begin} and {end} once")
        file.seek(0)
        file.write(text)
        file.truncate()


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "sections", nargs="*", metavar="SECTION", help="default: all. Options go in its quotes: 'soak --minutes 5'"
    )
    parser.add_argument("--write", action="store_true", help="put the tables into docs/methods/performance.md")
    parser.add_argument("--list", action="store_true", help="name the sections, and run nothing")
    args = parser.parse_args()
    if args.list:
        rows = [
            (name, f"benchmarks.{command}", minutes, "computes" if busy else "waits")
            for name, (command, minutes, busy) in SECTIONS.items()
        ]
        print_table("", ["Section", "Runs", "Minutes, about", "Mostly"], rows)
        return 0
    chosen, failed = [shlex.split(section) or [""] for section in args.sections or SECTIONS], []
    if unknown := [name for name, *_ in chosen if name not in SECTIONS]:
        parser.error(f"no section {unknown[0]!r}; --list names them")
    for name, *options in chosen:
        print(f"\n## {name}", flush=True)
        if (tables := measure(name, options)) is None:
            failed.append(name)
        elif args.write:
            write(name, tables)
    return f"Failed, and left as they were: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
