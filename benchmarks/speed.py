"""Time every command and the Python API. docs/speed.md has the method and the figures."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

FULL_SIZE, SIZES = 214_354, (1_000, 214_354, 2_143_540)
FORMATS = ("json", "json.gz", "jsonl", "csv", "tsv", "parquet", "xlsx")
BENCH = "-b annotations.json"
JSON_LOAD = "import json; json.load(open({!r}))"
API = """
import json, time, vqabench
bench = vqabench.load_benchmark("annotations.json")
run = {{record["question_id"]: record["answer"] for record in json.load(open("run0.json"))}}
times = []
for _ in range(4):
    started = time.perf_counter()
    bench.score(run).{}
    times.append(time.perf_counter() - started)
print("seconds", sorted(times[1:])[1])
"""
SCIPY = """
import numpy, scipy.stats, time
scores = numpy.random.default_rng(0).random({})
started = time.perf_counter()
scipy.stats.bootstrap((scores,), numpy.mean, n_resamples=10_000, batch=100, method="percentile")
print("seconds", time.perf_counter() - started)
"""


def measure(folder, command, cold=False):
    """The seconds and peak MB of a whole process: a vqabench command, or Python code."""
    for leftover in ("out", *["home"] * cold):
        shutil.rmtree(folder / leftover, ignore_errors=True)
    is_code = command == "pass" or "import " in command.replace("features import", "")
    program = (
        [sys.executable, "-c", command]
        if is_code
        else [Path(sys.executable).with_name("vqabench"), *command.split()]
    )
    environment = os.environ | {
        "VQABENCH_HOME": str(folder / "home"),
        "PYTHONDONTWRITEBYTECODE": "",
    }
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            program, cwd=folder, env=environment, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        output.seek(0)
        text = output.read()
    if status:
        sys.exit(f"{command} failed:\n{text}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return float(text.split()[-1]) if text.startswith("seconds") else seconds, megabytes


def write_workload(folder, size, source, runs=3, extent="json"):
    script = Path(__file__).with_name("workloads.py")
    subprocess.run(
        [sys.executable, script, folder, str(size), source, str(runs), extent], check=True
    )
    time.sleep(2)  # the cache reads a file again while it is this fresh
    return folder


def print_table(header, rows):
    print(f"\n| {' | '.join(header)} |\n|:--|{'--:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def targets(root, source, repeats):
    folder = write_workload(root / "full", FULL_SIZE, source, runs=20)
    large = write_workload(root / "large", 650_000, source, runs=1)
    shutil.copy(folder / "annotations.json", folder / "train.json")
    load, ranks = JSON_LOAD.format("annotations.json"), JSON_LOAD.format("ranks.json")
    twenty = " ".join(f"run{n}.json" for n in range(20))
    # The command, what it is measured against, and the most that their ratio should be.
    jobs = {
        "`json.load` of the annotations": (load, None, None),
        "`score`, first use": (f"score run0.json {BENCH}", load, 0.5),
        "`resplit` of 650,000, first use": (f"resplit {large}/annotations.json --out out", load, 8),
        "`score`": (f"score run0.json {BENCH}", load, 0.15),
        "`bench.score(dict)`": (API.format("overall.value"), load, 0.04),
        "`compare`": (f"compare run0.json run1.json {BENCH}", load, 0.55),
        "`leaderboard` of 20": (f"leaderboard {twenty} {BENCH}", load, 2.5),
        "`priors` with one run": (f"priors run0.json --train train.json {BENCH}", load, 1),
        "`json.load` of VisDial ranks": (ranks, None, None),
        "`score`, 20,640 VisDial rounds": (
            "score ranks.json -b dialogs.json --dense dense.json",
            ranks,
            3,
        ),
        "`python -c pass`": ("pass", None, None),
        "`--help`": ("--help", "pass", 8),
    }
    rounds = []
    for _ in range(repeats):
        rounds.append({})
        for title, (command, _, _) in jobs.items():
            is_cold = "first use" in title
            if not is_cold and command != load:
                measure(folder, command)
            rounds[-1][title] = measure(folder, command, is_cold)
    seconds = {title: statistics.median(each[title][0] for each in rounds) for title in jobs}
    of_command = {command: seconds[title] for title, (command, _, _) in jobs.items()}
    rows = [
        [title, f"{seconds[title]:.3f}", f"{max(each[title][1] for each in rounds):.0f}"]
        + ([f"{seconds[title] / of_command[base]:.3f}", f"{most}"] if base else ["", ""])
        for title, (_, base, most) in jobs.items()
    ]
    print_table(["Job", "Seconds", "Peak MB", "Ratio", "Target"], rows)
    scipy = measure(folder, SCIPY.format(FULL_SIZE))[0]
    ratio = scipy / seconds["`compare`"]
    print(f"\nscipy.stats.bootstrap: {scipy:.1f} s, {ratio:.1f} times `compare`")


def jobs_at(folder, size):
    """Titles with their commands, in an order in which each finds what it needs."""
    for suffix in FORMATS:
        if (folder / f"annotations.{suffix}").exists():
            yield (
                f"`score`, first use, .{suffix} annotations",
                f"score run0.json -b annotations.{suffix}",
            )
    yield "`data add`", "data add mine annotations.json"
    yield "`data list`", "data list"
    yield None, "explain run0.json 1000 -b mine"  # fills the cache
    for suffix in FORMATS:
        if (folder / f"run0.{suffix}").exists():
            yield f"`score`, .{suffix} run", f"score run0.{suffix}"
    yield "`score`, all-different sentences", "score sentences.json"
    yield (
        "`score --by`, `--per-question`",
        "score run0.json --by question_type --per-question out/q.csv",
    )
    yield "`compare`", "compare run0.json run1.json"
    yield "`leaderboard` of 3", "leaderboard run0.json run1.json run2.json"
    yield "`priors`", "priors run0.json --train mine"
    yield "`explain`", "explain run0.json 1000"
    yield "`report` of 2", "report run0.json run1.json --images photos --out out/report.html"
    yield "`export`", "export run0.json --questions questions.json --out out/submission.json"
    yield "`resplit`", "resplit mine --out out"
    yield "`train-baseline prior`", "train-baseline prior --train mine -b mine --out out"
    yield "`reproduce majority`", "reproduce majority --seeds 1 --train mine -b mine --out out"
    yield "`features import`, 9 × 64 per image", "features import features.tsv --out store.h5"
    if find_spec("torch") and size <= FULL_SIZE:
        job = "--train mine -b mine --features store.h5 --recipe small --set vocabulary=2000"
        yield "`train-reference`, 1 small epoch", f"train-reference {job} --epochs 1 --out trained"
        yield "`predict`", "predict trained --out out/predictions.json"
        yield "`ask`", "ask trained 1 what"
        if size == SIZES[0]:
            yield "`features extract`, ResNet-50", "features extract photos --out out/store.h5"
    yield "`data remove`", "data remove mine"
    yield "`bench.score(dict)`", API.format("overall.value")
    yield "`bench.score(dict).to_frame()`", API.format("to_frame()")


def scaling(root, source, sizes):
    cells = {}
    for size in sizes:
        folder = write_workload(root / str(size), size, source, extent="formats")
        for title, command in jobs_at(folder, size):
            seconds, megabytes = measure(folder, command, cold="first use" in str(title))
            print(f"{size:,}: {title}: {seconds:.2f} s, {megabytes:,.0f} MB", file=sys.stderr)
            cells.setdefault(title, {})[size] = f"{seconds:.2f} s, {megabytes:,.0f} MB"
        shutil.rmtree(folder)
    rows = [
        [title, *(own.get(size, "") for size in sizes)] for title, own in cells.items() if title
    ]
    print_table(["Questions", *(f"{size:,}" for size in sizes)], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--source", default="", help="a folder with annotations.json and questions.json"
    )
    parser.add_argument("--only", choices=("targets", "scaling"))
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        if arguments.only != "scaling":
            targets(Path(root), arguments.source, arguments.repeats)
        if arguments.only != "targets":
            scaling(Path(root), arguments.source, arguments.sizes)


if __name__ == "__main__":
    main()
