"""fit, check and apply as whole processes, taking turns with the two rivals in rivals.py.

python benchmarks/speed.py [small csv jsonl files wide tall huge] [--runs 3] [--rivals polars] [--out x.csv]
"""

import argparse
import subprocess
import sys
from pathlib import Path
from statistics import median

from timing import scalegate, scratch, timed

HERE = Path(__file__).resolve().parent
RIVAL = [sys.executable, str(HERE / "rivals.py")]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("shapes", nargs="*", default=["small", "csv", "jsonl", "files", "wide", "tall"])
parser.add_argument("--runs", type=int, default=3)
parser.add_argument("--rivals", nargs="*", default=["polars", "usual"])
parser.add_argument("--out", default="scaled", help="what apply writes: a folder, x.parquet or x.csv")
arguments = parser.parse_args()

print(f"| Table | Job | scalegate | {' | '.join(arguments.rivals)} |\n|{'---|' * (3 + len(arguments.rivals))}")
for shape in arguments.shapes:
    with scratch() as folder:
        subprocess.run([sys.executable, HERE / "tables.py", shape, folder], check=True)
        for job in ("fit", "check", "apply"):
            data = next(Path(folder).glob("train.*" if job == "fit" else "batch.*")).name
            turns = [
                [scalegate(job, data, folder, out=arguments.out)]
                + [timed([*RIVAL, who, job, data, f"rival-{arguments.out}"], folder) for who in arguments.rivals]
                for _ in range(arguments.runs)
            ]
            cells = [
                f"{median(turn[who][0] for turn in turns):.2f} s, {max(turn[who][1] for turn in turns):,.0f} MB"
                + f" (**{median(turn[who][0] / turn[0][0] for turn in turns):.1f}x**)" * (who > 0)
                for who in range(len(turns[0]))
            ]
            print(f"| {shape} | {job} | {' | '.join(cells)} |", flush=True)
