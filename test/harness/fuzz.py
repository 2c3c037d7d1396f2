"""Runs the libFuzzer targets of test/fuzz, with the address and undefined-behaviour sanitizers.

Each target's corpus, and any input that fails, stay in the build folder from run to run.
"""

import argparse
import subprocess

from harness import cmake
from harness.project import ROOT, run_tool


def main() -> int:
    known = sorted(source.stem for source in (ROOT / "test/fuzz").glob("*.cpp"))
    parser = argparse.ArgumentParser(prog="make fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", default=known, help=f"of {', '.join(known)}")
    parser.add_argument("--seconds", type=int, default=10, help="for each target (default 10)")
    options = parser.parse_args()

    folder = cmake.configure("fuzz", WEIR_FUZZ="ON", CMAKE_CXX_COMPILER="clang++")
    cmake.build(folder, *options.targets)
    failed = 0
    for target in options.targets:
        print(f"Fuzzing {target} for {options.seconds} s", flush=True)
        corpus = folder / "corpus" / target
        corpus.mkdir(parents=True, exist_ok=True)
        result = subprocess.run([folder / target, corpus, f"-max_total_time={options.seconds}",
                                 f"-artifact_prefix={folder / target}-", "-timeout=10",
                                 "-verbosity=0", "-print_funcs=0"])
        failed += result.returncode != 0
    print(f"{len(options.targets) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    run_tool(main)
