"""Model-written inputs that mirror faults met with real files."""

import json
import shlex

import pytest
from helpers import ROOT, as_json, refusal, run

FOLDER = ROOT / "tests/data/reported-cases"
CASES = list(map(json.loads, (FOLDER / "cases.jsonl").read_text("utf-8").splitlines()))
# What the message must say, in each case that has no right score.
CAUSES = {
    "other_dataset.json": "does not line up",
    "crashed.json": "no prediction for 2 of 4",
    "nested.json": "repeats the id 0",
    "list.json": "repeats the id 0",
    "samples.jsonl": "vqabench export",
    "unit.json": "another scale",
    "run.jsonl": "does not line up",
    "per_question_scores.json": "per-question scores",
    "ranks.json": "all 100 options",
}


@pytest.mark.parametrize("case", CASES, ids=lambda c: f"{c['folder']}-{c['command'].split()[1]}")
def test_reported_case(case, home, monkeypatch):
    monkeypatch.chdir(FOLDER / case["folder"])
    if "before" in case:
        run(*shlex.split(case["before"]))
    command = shlex.split(case["command"])
    if case["score"] is None:
        assert CAUSES[command[1]] in refusal(*command)
    else:
        assert as_json(*command)["headline"]["value"] == pytest.approx(case["score"], abs=0.001)
