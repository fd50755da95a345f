"""Run every benchmark, or those named, and print Markdown tables: `make bench ONLY=bandits`."""

import importlib
import os
import platform
import sys
from pathlib import Path


def main(only):
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for path in sorted(Path(__file__).parent.glob("bench_*.py")):
        study = path.stem.removeprefix("bench_")
        if only and study not in only:
            continue
        module = importlib.import_module(path.stem)
        print(f"\n## {study}")
        if hasattr(module, "workloads"):
            print("\n| Workload | Baseline | choicelab | Baseline | Ratio | Target |")
            print("|---|---|--:|--:|--:|--:|")
            for race in module.workloads():
                times = f"{race.seconds:.3g} s | {race.baseline_seconds:.3g} s"
                ratios = f"{race.baseline_seconds / race.seconds:,.1f}× | {race.target:g}×"
                print(f"| {race.workload} | {race.baseline} | {times} | {ratios} |", flush=True)
        if hasattr(module, "timings"):
            print("\n| Work | Seconds |\n|---|--:|")
            for work, seconds in module.timings():
                print(f"| {work} | {seconds:.3g} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
