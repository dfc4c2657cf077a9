"""The IK papers' comparisons, the policy against fixed F and CR, and the ablation: `python -m benchmarks.ik_papers`."""

import os

os.environ.setdefault("OMP_NUM_THREADS", "1")

import argparse
from pathlib import Path

from benchmarks import bee_colony, rl_de_ablation, rl_de_paper

PARTS = {
    "poses": rl_de_paper.single_poses,
    "curves": rl_de_paper.tracking,
    "policy": rl_de_ablation.policy_against_fixed,
    "ablation": rl_de_ablation.ablation,
    "bees": lambda args: bee_colony.main(),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--policy", type=Path, help="an ONNX file in place of the built-in policy")
    parser.add_argument("--poses", type=int, default=500, help="for each robot, in the parts policy and ablation")
    parser.add_argument("--modes", nargs="+", choices=("first", "nearest"), default=("first", "nearest"))
    parser.add_argument("--baseline-poses", type=int, choices=range(1, 201), default=200, metavar="1..200")
    args = parser.parse_args()
    for part in args.parts:
        PARTS[part](args)


if __name__ == "__main__":
    main()
