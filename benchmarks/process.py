"""Time and peak memory of whole processes."""

import os
import subprocess
import sys
import time

# A child starts with its parent's peak memory, so a small process in between does the measuring.
MEASURE = """
import resource, subprocess, sys
code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_maxrss, usage.ru_utime + usage.ru_stime)
sys.exit(code)
"""


def measure(*arguments, repeats=3, env=None):
    """Run Python with these arguments. Returns the least seconds, megabytes and CPU seconds."""
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        command = [sys.executable, "-S", "-c", MEASURE, sys.executable, *map(str, arguments)]
        output = subprocess.check_output(command, text=True, env=os.environ | (env or {}))
        kilobytes, cpu = map(float, output.split())
        runs.append((time.perf_counter() - start, kilobytes / 1024, cpu))
    return tuple(map(min, zip(*runs, strict=True)))


def read_only(path):
    """The same figures for a process that only reads a CSV file."""
    return measure("-c", "import pandas, sys; pandas.read_csv(sys.argv[1])", path)
