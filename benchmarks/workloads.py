"""Write one size of the speed workload, in every input format. Runs are simulated."""

import base64
import gzip
import random
import sys
from itertools import cycle, islice
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
from PIL import Image

from vqabench.shapes.drawing import draw
from vqabench.shapes.questions import vqa_records
from vqabench.shapes.scenes import scenes

QUESTIONS_PER_IMAGE = (3, 3, 3, 3, 3, 4, 4, 5, 6, 7, 9, 14)
XLSX_ROWS = 1_000_000


def source_records(folder):
    """Pairs of annotation and question text: from official files, or from `shapes`."""
    if not folder:

        def human(n, answer):
            return {"answer": answer, "answer_confidence": "yes", "answer_id": n + 1}

        return [
            (r | {"answers": list(map(human, range(10), r["answers"]))}, r.pop("question"))
            for r in vqa_records("train")
        ]
    annotations, questions = (
        msgspec.json.decode(Path(folder, f"{kind}.json").read_bytes())[kind]
        for kind in ("annotations", "questions")
    )
    text = {question["question_id"]: question["question"] for question in questions}
    return [(record, text[record["question_id"]]) for record in annotations]


def write_json(path, content):
    path.write_bytes(msgspec.json.format(msgspec.json.encode(content), indent=0))


def write_formats(stem, records, flat):
    encoded = msgspec.json.Encoder().encode_lines(records)
    stem.with_suffix(".jsonl").write_bytes(encoded)
    stem.with_suffix(".json.gz").write_bytes(
        gzip.compress(stem.with_suffix(".json").read_bytes(), 1)
    )
    frame = pd.DataFrame(flat)
    frame.to_parquet(stem.with_suffix(".parquet"))
    frame.to_csv(stem.with_suffix(".csv"), index=False)
    frame.to_csv(stem.with_suffix(".tsv"), index=False, sep="\t")
    if len(frame) <= XLSX_ROWS:
        frame.astype({"answers": str} if "answers" in frame else {}).to_excel(
            stem.with_suffix(".xlsx"), index=False
        )


def write_vqa(out, size, source, runs, formats):
    rng, ids, image = random.Random(0), [], 0
    while len(ids) < size:
        image += 1
        ids += [
            {"image_id": image, "question_id": image * 1000 + n}
            for n in range(rng.choice(QUESTIONS_PER_IMAGE))
        ]
    pairs = list(zip(islice(cycle(source_records(source)), size), ids, strict=False))
    records = [
        {k: v for k, v in (record | own).items() if k != "question"} for (record, _), own in pairs
    ]
    write_json(out / "annotations.json", {"annotations": records})
    write_json(
        out / "questions.json",
        {"questions": [own | {"question": text} for (_, text), own in pairs]},
    )

    def simulated(skill):
        for record in records:
            about = record if rng.random() < skill else rng.choice(records)
            yield {
                "question_id": record["question_id"],
                "answer": rng.choice(about["answers"])["answer"],
            }

    for number in reversed(range(runs)):
        write_json(out / f"run{number}.json", run := list(simulated(0.6 + 0.005 * number)))
    sentence = (
        "Looking at picture {}, I would say that it's {}, though the left-hand side is blurry."
    )
    write_json(out / "sentences.json", [r | {"answer": sentence.format(*r.values())} for r in run])
    if formats:
        write_formats(out / "run0", run, run)
        write_formats(
            out / "annotations",
            records,
            [r | {"answers": [a["answer"] for a in r["answers"]]} for r in records],
        )
    return image


def write_dialogs(out, rounds):
    rng = np.random.default_rng(0)
    dialogs, ranks = [], []
    for image in range(rounds // 10):
        turns = [
            {"question": 0, "answer": 0, "answer_options": list(range(100)), "gt_index": int(n)}
            for n in rng.integers(100, size=10)
        ]
        dialogs.append({"image_id": image, "dialog": turns})
        ranks += [
            {"image_id": image, "round_id": n + 1, "ranks": (rng.permutation(100) + 1).tolist()}
            for n in range(10)
        ]
    relevance = rng.choice(
        [0, 0.2, 0.6, 1], (len(dialogs), 100), p=[0.87, 0.07, 0.04, 0.02]
    ).tolist()
    write_json(
        out / "dialogs.json",
        {"data": {"questions": ["q"], "answers": ["a"] * 100, "dialogs": dialogs}},
    )
    write_json(
        out / "dense.json",
        [{"image_id": n, "round_id": 1, "gt_relevance": row} for n, row in enumerate(relevance)],
    )
    write_json(out / "ranks.json", ranks)


def write_pictures(out, images):
    rng = np.random.default_rng(0)
    with (out / "features.tsv").open("w") as file:
        for image in range(1, images + 1):
            boxes, features = (
                base64.b64encode(rng.random(9 * width, "f4")).decode() for width in (4, 64)
            )
            file.write(f"{image}\t1\t1\t9\t{boxes}\t{features}\n")
    (out / "photos").mkdir()
    for image, scene in enumerate(scenes("train")[: min(images, 200)], 1):
        Image.fromarray(draw(scene)).save(out / "photos" / f"{image}.png")


if __name__ == "__main__":
    folder, count, origin, run_count, extent = sys.argv[1:]
    Path(folder).mkdir()
    last_image = write_vqa(Path(folder), int(count), origin, int(run_count), extent == "formats")
    write_dialogs(Path(folder), 20_640)
    write_pictures(Path(folder), last_image)
