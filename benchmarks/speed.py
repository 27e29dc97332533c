"""Time every command and the Python API. docs/speed.md has the method and the figures."""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from speed_jobs import EMPTY, FULL, JOBS, REGISTERED, SIZES, TARGET_SIZES, TARGETS, VQA, Job

CLI, API = "cli", "api"
TIMED_CALL = """
import json, time, vqabench
{}
started = time.perf_counter(), time.process_time()
{}
print("seconds", time.perf_counter() - started[0], time.process_time() - started[1])
"""
# Loading a benchmark and its questions puts them in the cache.
FILL_CACHE = """
import vqabench
vqabench.load_benchmark({!r}, dense={!r}).column("question")
"""
IDLE_MODEL = "def answer(picture, prompt):\n    return 'yes'\n"
SETTLING_SECONDS = 2  # the cache reads a file again while it is this fresh


class Timing(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


class Bench:
    """The folder in which the jobs of one size run."""

    def __init__(self, root, size, source):
        self.folder, self.size, self.source = root / str(size), size, source
        self._cached = set()
        (self.folder / "data").mkdir(parents=True, exist_ok=True)
        (self.folder / "idle.py").write_text(IDLE_MODEL)

    def write_files(self, jobs):
        texts = (job.command + " " + job.call + job.setup + job.script for job in jobs)
        names = {name for text in texts for name in re.findall(r"data/([\w.]+)", text)}
        names |= {"annotations.json", "questions.json"}
        if missing := sorted(name for name in names if not (self.folder / "data" / name).exists()):
            print(f"{self.size:,}: writing {', '.join(missing)}", file=sys.stderr)
            script = Path(__file__).with_name("workloads.py")
            arguments = [self.folder / "data", str(self.size), self.source, *missing]
            subprocess.run([sys.executable, script, *arguments], check=True)
            time.sleep(SETTLING_SECONDS)

    def measure(self, job, way):
        self._prepare(job)
        if way == API:
            return self._python(TIMED_CALL.format(job.setup, job.call), job.home)
        return self._python(job.script, job.home) if job.script else self._vqabench(job)

    def _prepare(self, job):
        for maker in JOBS:
            is_needed = maker is not job and maker.makes in job.command.split()
            if is_needed and not (self.folder / maker.makes).exists():
                self.write_files([maker])
                self.measure(maker, CLI)
        for leftover in filter(None, ("out", EMPTY, job.makes)):
            shutil.rmtree(self.folder / leftover, ignore_errors=True)
            (self.folder / leftover).unlink(missing_ok=True)
        if job.home == REGISTERED:
            if not (self.folder / REGISTERED / "benchmarks" / "mine").exists():
                self._vqabench(Job("", f"data add mine {VQA}", home=REGISTERED))
                time.sleep(SETTLING_SECONDS)
            self._fill_cache("mine", None, REGISTERED)
        elif job.home != EMPTY:
            dense = re.search(r"--dense (\S+)", job.command)
            for file in re.findall(
                r"(?:-b |resplit |load_benchmark\(')([\w./]+)", job.command + job.setup
            ):
                if file not in self._cached:
                    self._fill_cache(file, dense and dense[1], job.home)
                    self._cached.add(file)

    def _fill_cache(self, benchmark, dense, home):
        self._python(FILL_CACHE.format(benchmark, dense), home)

    def _python(self, code, home):
        return self._run([sys.executable, "-c", code], home)

    def _vqabench(self, job):
        return self._run(
            [Path(sys.executable).with_name("vqabench"), *job.command.split()], job.home
        )

    def _run(self, program, home):
        settings = {"VQABENCH_HOME": str(self.folder / home), "PYTHONDONTWRITEBYTECODE": ""}
        with tempfile.TemporaryFile("w+") as output:
            started = time.perf_counter()
            process = subprocess.Popen(
                program, cwd=self.folder, env=os.environ | settings, stdout=output, stderr=output
            )
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
            output.seek(0)
            text = output.read()
        if status:
            sys.exit(f"{' '.join(map(str, program))} failed:\n{text}")
        if own := re.search(r"^seconds (\S+) (\S+)$", text, re.MULTILINE):
            seconds = map(float, own.groups())
        return Timing(*seconds, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024))


def ways_of(job):
    code = {CLI: job.command or job.script, API: job.call}
    return [way for way in code if code[way]]


def measure_all(plan, root, source, repeats):
    """The medians for each size, job and way in `plan`. Repeats go round all the jobs in turn."""
    benches = {size: Bench(root, size, source) for size, _, _ in plan}
    for size, bench in benches.items():
        bench.write_files([job for own, job, _ in plan if own == size])
    timings = defaultdict(list)
    for size, job, way in plan * repeats:
        timing = benches[size].measure(job, way)
        timings[size, job.title, way].append(timing)
        shown = "{:.3f} s, {:.3f} s of CPU, {:.0f} MB".format(*timing)
        print(f"{size:,}: {way}: {job.title}: {shown}", file=sys.stderr)
    return {
        key: Timing(*map(statistics.median, zip(*own, strict=True))) for key, own in timings.items()
    }


def print_table(header, rows):
    print(f"\n| {' | '.join(header)} |\n|:--|{'--:|' * (len(header) - 1)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def targets(jobs, root, options):
    chosen = {job.title for job in jobs}
    goals = {title: (base, most) for title, base, most in TARGETS if title in chosen}
    titles = dict.fromkeys(each for title, (base, _) in goals.items() for each in (base, title))
    by_title = {job.title: job for job in JOBS}
    plan = [(TARGET_SIZES.get(t, FULL), by_title[t], ways_of(by_title[t])[0]) for t in titles]
    measured = measure_all(plan, root, options.source, options.repeats or 5)
    timings = {title: timing for (_, title, _), timing in measured.items()}
    rows = []
    for title, timing in timings.items():
        verdict = ["", ""]
        if title in goals:
            base, most = goals[title]
            ratio = getattr(timing, options.clock) / getattr(timings[base], options.clock)
            verdict = [f"{ratio:.3f}", f"{most}"]
        rows.append(
            [title, f"{timing.wall:.3f}", f"{timing.cpu:.3f}", f"{timing.megabytes:,.0f}", *verdict]
        )
    print_table(["Job", "Seconds", "CPU seconds", "Peak MB", "Ratio", "Target"], rows)


def growth(jobs, root, options):
    plan = [
        (size, job, way)
        for size in options.sizes
        for way in options.through
        for job in jobs
        if size <= job.largest and way in ways_of(job)
    ]
    timings = measure_all(plan, root, options.source, options.repeats or 1)

    def cell(*key):
        if timing := timings.get(key):
            return f"{getattr(timing, options.clock):.2f} s, {timing.megabytes:,.0f} MB"
        return ""

    for way in options.through:
        rows = [
            [job.title, *(cell(size, job.title, way) for size in options.sizes)] for job in jobs
        ]
        header = [f"Through the {way.upper()}", *(f"{size:,}" for size in options.sizes)]
        print_table(header, [row for row in rows if any(row[1:])])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--source", default="", help="a folder with annotations.json and questions.json"
    )
    parser.add_argument("--only", choices=("targets", "growth"))
    parser.add_argument("--jobs", default="", help="a pattern that the titles of the jobs match")
    parser.add_argument("--sizes", type=int, nargs="+", default=SIZES, help="for growth")
    parser.add_argument(
        "--through", choices=(CLI, API), nargs="+", default=(CLI, API), help="for growth"
    )
    parser.add_argument("--repeats", type=int, help="default: 5 for the targets and 1 for growth")
    parser.add_argument(
        "--clock", choices=("wall", "cpu"), default="wall", help="cpu suits a busy machine"
    )
    parser.add_argument("--keep", type=Path, help="a folder that keeps the files for the next time")
    options = parser.parse_args()
    jobs = [job for job in JOBS if re.search(options.jobs, job.title)]
    if not jobs:
        parser.error(f"no job's title matches {options.jobs}")
    with tempfile.TemporaryDirectory() as scratch:
        for table in (targets, growth):
            if options.only in (None, table.__name__):
                table(jobs, (options.keep or Path(scratch)).resolve(), options)


if __name__ == "__main__":
    main()
