import json
from pathlib import Path

import numpy as np
from click.testing import CliRunner

from vqabench.cli import cli

ROOT = Path(__file__).resolve().parents[1]


def invoke(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)


def run(*arguments):
    result = invoke(*arguments)
    assert result.exit_code == 0, result.output
    return result


def as_json(*arguments):
    return json.loads(run(*arguments, "--format", "json").stdout)


def refusal(*arguments):
    """The message of a command that must fail and print no result."""
    result = invoke(*arguments)
    assert result.exit_code != 0
    assert result.stdout == ""
    return " ".join(result.stderr.split())


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        lines = path.suffix == ".jsonl"
        content = (
            "".join(json.dumps(row) + "\n" for row in content) if lines else json.dumps(content)
        )
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def questions(count=60, per_image=3):
    """Ten agreeing humans each. The answers cycle through yes, 2 and cat."""
    kinds = [("is the", "yes/no", "yes"), ("how many", "number", "2"), ("what is", "other", "cat")]
    return [
        {
            "question_id": n + 1,
            "image_id": 500 + n // per_image,
            "question": f"{kinds[n % 3][0]} thing {n}?",
            "question_type": kinds[n % 3][0],
            "answer_type": kinds[n % 3][1],
            "answers": [kinds[n % 3][2]] * 10,
        }
        for n in range(count)
    ]


def answers(records, is_right):
    """A run that is right where `is_right` is true."""
    return {
        record["question_id"]: record["answers"][0] if right else "wrong"
        for record, right in zip(records, is_right, strict=True)
    }


def answers_at(records, accuracy, seed=0):
    return answers(records, np.random.default_rng(seed).random(len(records)) < accuracy)
