"""motiond replay"""

import argparse
from pathlib import Path

from motiond.daemon.cli.options import add_period, chosen_period
from motiond.daemon.system.quick_start import quick_start
from motiond.models.errors import ErrorCode, MotionError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("logs", type=Path, nargs="+", metavar="RUN.mcap", help="run logs, or folders of them")
    parser.add_argument("--job", action="append", metavar="ID", help="only this job; may be repeated")
    add_period(parser)
    parser.add_argument("--json", action="store_true", help="print the result as JSON, with each job's tracking error")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="write commanded and measured joints, tick by tick")
    parser.add_argument("--report", type=Path, metavar="FILE.html", help="write a self-contained report")
    parser.add_argument(
        "--require",
        action="append",
        choices=("identical", "sound", "same-plan"),
        help="exit 0 only if this answer is yes, in place of `identical`; may be repeated",
    )
    what_if = parser.add_argument_group("what if", "Run the logged jobs on the simulator, and compare with the log.")
    what_if.add_argument("--config", "--what-if", type=Path, metavar="CELL.toml", help="under another cell file")
    what_if.add_argument("--prefer", choices=("balanced", "time", "smooth", "energy"), help="with another preference")
    parser.epilog = "Exits 0 if identical, or as --require says; a what-if, unless it refuses a job that ran."


def run(args: argparse.Namespace) -> int:
    with quick_start(collect_seldom=True):
        from motiond.daemon.cli.commands.replay.output import run_replay
        from motiond.daemon.cli.commands.replay.what_if import run_what_if
        from motiond.daemon.cli.log_output import check_outputs
        from motiond.daemon.replay.reading.logs import Logs
        from motiond.daemon.system.compilation import compile_progress

    logs = Logs(args.logs, ids=args.job)
    check_outputs(logs.files, args.csv, args.report)
    logs.keep_to(*chosen_period(args))
    with compile_progress():
        if not (args.config or args.prefer):
            result = run_replay(logs, args.json, args.csv, args.report)
            answers = {"identical": result.identical, "sound": result.sound, "same-plan": result.same_plan}
            return 0 if all(answers[name] for name in args.require or ["identical"]) and not logs.flaws else 1
        if args.csv or args.report:
            raise MotionError(
                ErrorCode.INVALID_REQUEST, "--csv and --report show what was logged; a what-if has --json"
            )
        if args.require:
            raise MotionError(ErrorCode.INVALID_REQUEST, "--require is for a replay; a what-if judges no log")
        return run_what_if(logs, args.json, args.config, args.prefer)
