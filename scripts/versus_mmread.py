#!/usr/bin/env python3
"""Times the example single_cell and SciPy's mmread on one generated Matrix Market file.

The two take turns, and each one's median is printed. Both use every core. The exit status is 1 if
single_cell takes more than twice as long.
"""

import argparse
import gzip
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import scipy.io

GENES, PER_CELL = 20_000, 1000


def write(path, cells):
    """As Cell Ranger does: cell after cell, each one's genes backwards, and mostly small counts."""
    rng = np.random.default_rng(0)
    run = GENES // PER_CELL
    # A hundred different cells, repeated, are quick to write and no quicker to read.
    templates = []
    for _ in range(100):
        genes = GENES - run * np.arange(PER_CELL) - rng.integers(0, run, PER_CELL)
        pairs = zip(genes, rng.geometric(0.4, PER_CELL))
        templates.append("".join(f"{gene} CELL {count}\n" for gene, count in pairs).encode())
    with gzip.open(path, "wb", 1) if path.suffix == ".gz" else open(path, "wb") as file:
        file.write(b"%%MatrixMarket matrix coordinate integer general\n")
        file.write(f"{GENES} {cells} {cells * PER_CELL}\n".encode())
        for cell in range(cells):
            file.write(templates[cell % len(templates)].replace(b"CELL", b"%d" % (cell + 1)))


def time_ours(program, path):
    """The step `read`, which includes the checks of the counts. The program is ended after it."""
    command = [program, path, path.with_name("output")]
    environment = {**os.environ, "WARPKIT_DEVICE": "cpu"}
    before = os.times()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as child:
        line = next((line for line in child.stdout if line.startswith("read ")), None)
        child.terminate()
    if line is None:
        sys.exit("single_cell did not read the file")
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return float(line.split()[1]), cpu


def time_scipy(path):
    wall, cpu = time.perf_counter(), time.process_time()
    matrix = scipy.io.mmread(path)
    times = time.perf_counter() - wall, time.process_time() - cpu
    del matrix
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the example, built with --release")
    parser.add_argument("--entries", type=int, default=10**8)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    is_slow = False
    print(f"{arguments.entries} entries, {os.cpu_count()} cores, SciPy {scipy.__version__}")
    print("file,reader,wall_s,cpu_s")
    for name in ["matrix.mtx", "matrix.mtx.gz"]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, name)
            write(path, arguments.entries // PER_CELL)
            rounds = [(time_ours(arguments.program, path), time_scipy(path)) for _ in range(arguments.rounds)]
        ours, theirs = ([statistics.median(clock) for clock in zip(*side)] for side in zip(*rounds))
        for reader, (wall, cpu) in [("single_cell", ours), ("mmread", theirs)]:
            print(f"{name},{reader},{wall:.2f},{cpu:.2f}", flush=True)
        is_slow |= ours[0] > 2 * theirs[0]
    return int(is_slow)


if __name__ == "__main__":
    sys.exit(main())
