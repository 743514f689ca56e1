"""The choice of GPU for the gated delta benchmarks, which must be made before torch is imported."""

import argparse

import kvet


def parse_and_start(parser: argparse.ArgumentParser) -> argparse.Namespace:
    parser.add_argument("--arch", default="sm_90", help="of the virtual GPU")
    parser.add_argument("--real", action="store_true", help="use this machine's GPU")
    arguments = parser.parse_args()
    if not arguments.real:
        kvet.use_virtual_gpu(arguments.arch)
    return arguments
