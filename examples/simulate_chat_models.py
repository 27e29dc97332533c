"""Write outputs/: two simulated chat models on three synthetic benchmarks, as VLMEvalKit would."""

import csv
import random
from pathlib import Path

from vqabench.shapes.questions import vqa_records
from vqabench.shapes.scenes import COLORS

QUESTIONS = 300
# How often each model is right on each benchmark.
SKILL = {
    "model-a": {"ShapesChoice": 0.85, "ShapesVQA": 0.75, "ShapesYesNo": 0.80},
    "model-b": {"ShapesChoice": 0.65, "ShapesVQA": 0.72, "ShapesYesNo": 0.83},
}


def truth_of(record):
    return max(record["answers"], key=record["answers"].count)


def row_of(record, **columns):
    return {"image_path": f"{record['image_id']}.png", "question": record["question"], **columns}


def open_ended(record, is_right, reasons):
    answer = truth_of(record) if is_right else "unclear"
    reply = f"<think>I look at each object.</think><answer>{answer}</answer>"
    return row_of(record, answer=record["answers"], prediction=reply if reasons else answer.title())


def yes_or_no(record, is_right, reasons):
    truth = truth_of(record).title()
    answer = truth if is_right else {"Yes": "No", "No": "Yes"}[truth]
    reply = f"{answer}, going by the picture." if reasons else answer
    return row_of(record, answer=truth, prediction=reply)


def multiple_choice(record, is_right, reasons):
    dice, truth = random.Random(record["question_id"]), truth_of(record)
    options = [truth, *dice.sample([color for color in COLORS if color != truth], 3)]
    dice.shuffle(options)
    place = options.index(truth)
    letter = "ABCD"[place if is_right else place - 1]
    reply = f"I compared the four colors. The answer is ({letter})." if reasons else letter
    lettered = dict(zip("ABCD", options, strict=True))
    return row_of(record, **lettered, answer="ABCD"[place], prediction=reply)


def main():
    records = vqa_records("val")
    benchmarks = {
        "ShapesChoice": (multiple_choice, [r for r in records if truth_of(r) in COLORS]),
        "ShapesVQA": (open_ended, [r for r in records[1800:] if r["answer_type"] != "yes/no"]),
        "ShapesYesNo": (yes_or_no, [r for r in records if truth_of(r) in ("yes", "no")]),
    }
    for model, skills in SKILL.items():
        folder = Path(__file__).parent / "outputs" / model
        folder.mkdir(parents=True, exist_ok=True)
        reasons = model == "model-a"
        for name, (answer, asked) in benchmarks.items():
            dice = random.Random(f"{model} {name}")
            rows = [
                {"index": index, **answer(record, dice.random() < skills[name], reasons)}
                for index, record in enumerate(asked[:QUESTIONS])
            ]
            with (folder / f"{model}_{name}.csv").open("w", newline="") as file:
                writer = csv.DictWriter(file, rows[0], lineterminator="\n")
                writer.writeheader()
                writer.writerows(rows)


if __name__ == "__main__":
    main()
