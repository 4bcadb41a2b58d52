"""Timing a whole process."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SCALEGATE = str(Path(sys.executable).with_name("scalegate"))
# A child starts with its parent's peak memory, so a small process in between does the measuring.
STOPWATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
code = subprocess.run(sys.argv[1:], stdout=sys.stderr).returncode
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(time.perf_counter() - start, peak, code)
"""


def timed(command, folder, expect=0):
    """Seconds, and peak memory in MB."""
    done = subprocess.run([sys.executable, "-c", STOPWATCH, *command], cwd=folder, capture_output=True, text=True)
    seconds, peak, code = map(float, done.stdout.split())
    if code != expect:
        sys.exit(f"{done.stderr[-2000:]}\n{' '.join(command)} exited {code:.0f}")
    return seconds, peak


def scalegate(job, data, folder, *options, expect=0, out="scaled"):
    """Each run starts without what the one before it wrote."""
    shutil.rmtree(Path(folder, {"fit": "artifacts"}.get(job, "out")), ignore_errors=True)
    return timed([SCALEGATE, job, data, *["--out", f"out/{out}"] * (job == "apply"), *options], folder, expect)


def scratch():
    return tempfile.TemporaryDirectory(prefix="scalegate-benchmark-")
