"""The command line of a benchmark that has several parts."""

import argparse


def run_parts(parts, parser=None):
    """Call the parts that the command line names, or all, with the parser's options as keywords."""
    parser = parser or argparse.ArgumentParser()
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(parts)} (default: all)")
    options = vars(parser.parse_args())
    chosen = options.pop("parts") or parts
    if unknown := [name for name in chosen if name not in parts]:
        parser.error(f"no part {unknown[0]!r}; there are {', '.join(parts)}")
    for name in chosen:
        parts[name](**options)
