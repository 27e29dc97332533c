"""A synthetic benchmark of plain pictures, for tests that run models."""

import json
from base64 import b64encode
from pathlib import Path

import numpy as np
from helpers import write
from PIL import Image

COLOURS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255)}
SIZES = [(64, 30), (30, 60), (50, 50), (48, 40)]


def colour_benchmark(folder=".", pictures=12):
    """Three questions a picture. Only the first needs the picture; the others are yes and 2."""
    folder, records = Path(folder), []
    (folder / "photos").mkdir(parents=True)
    for image in range(pictures):
        colour = list(COLOURS)[image % 3]
        photo = Image.new("RGB", SIZES[image % 4], COLOURS[colour])
        spots = np.random.default_rng(image).integers(0, 256, (2, 2, 3), np.uint8)
        photo.paste(Image.fromarray(spots).resize((20, 20)), (8, 8))
        photo.save(folder / "photos" / f"{500 + image}.png")
        kinds = [
            (f"what color is the {'big ' * (image % 3)}thing ?", "other", colour),
            (f"is the thing on the left {image} ?", "yes/no", "yes"),
            (f"how many {image} ?", "number", "2"),
        ]
        records += [
            {
                "question_id": 10 * image + number,
                "image_id": 500 + image,
                "question": question,
                "answer_type": kind,
                "answers": [answer] * 10,
            }
            for number, (question, kind, answer) in enumerate(kinds, 1)
        ]
    write(folder / "colours.json", records)
    return records


def with_pictures(records, file):
    """The benchmark as Hugging Face's Parquet or VLMEvalKit's TSV, with no image ids."""
    import pandas as pd

    rows = []
    for record in records:
        content = Path(f"photos/{record['image_id']}.png").read_bytes()
        row = {"question": record["question"], "answer": record["answers"][0]}
        if file.endswith(".tsv"):
            rows.append(
                {"index": record["question_id"], "image": b64encode(content).decode()} | row
            )
        else:
            rows.append({"image": {"bytes": content, "path": None}} | row)
    table = pd.DataFrame(rows)
    table.to_csv(file, sep="\t", index=False) if file.endswith(".tsv") else table.to_parquet(file)


def blind_answer(prompt):
    return {"what": "red", "is": "yes", "how": "2"}.get(prompt.partition(" ")[0], "nothing")


def looking_answer(picture, prompt):
    if not prompt.startswith("what"):
        return blind_answer(prompt)
    return {rgb: name for name, rgb in COLOURS.items()}.get(picture.getpixel((0, 0)), "red")


def read_run(path):
    """The predictions, and the description that the first record holds."""
    records = [json.loads(line) for line in Path(path).read_text().splitlines()]
    description = records[0].pop("vqabench")
    labels = ("image_id", "question", "picture_crc")
    return [{k: v for k, v in each.items() if k not in labels} for each in records], description
