"""Writes `format-1.zip` from synthetic data. It needs commit d18f713 to be installed:

    python write.py EMPTY_FOLDER format-1.zip

The archive holds a home of registered benchmarks, a feature store and run folders, with the
results that this commit gave for them in `expected.json`. Its own path reads `{folder}`.
"""

import base64
import importlib.util
import json
import os
import pickle
import shutil
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from click.testing import CliRunner
from vqabench.data.shapes import descriptions, dialogs
from vqabench.data.shapes.questions import vqa_records

import vqabench
from vqabench.cli import cli
from vqabench.features.built_in import shapes_store
from vqabench.features.store import open_store
from vqabench.training import stepping

assert importlib.util.find_spec("vqabench.scoring"), "this is not the code of d18f713"
TRAIN_IMAGES, VAL_IMAGES = 60, 8
TINY = {"width": 16, "word_width": 8, "learning_rate": 0.02, "batch": 32, "patience": 99}
BERT = {"layers": 1, "heads": 2, "inner_width": 16, "waves": 2, "learning_rate": 0.005}
MODELS = {
    "grounded-seq2seq": {},
    **{f"ablation-{letter}": {} for letter in "DEFGH"},
    "question-only": {},
    "dlstm-q": {"lstm_width": 8},
    "dlstm-qi": {"lstm_width": 8},
    "san": {"attention_width": 8},
    "mcb": {"attention_width": 8, "pooled_width": 64},
    "updn": {"min_answer_count": 1},
    "updn-adv": {"min_answer_count": 1, "adversary_width": 8},
    "vl-bert": BERT,
}


def command(*arguments):
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def write(name, content):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = path.suffix == ".jsonl"
    path.write_text("\n".join(map(json.dumps, content)) if lines else json.dumps(content))
    return path


def write_store(images):
    """Through LXMERT's TSV, which has labels too. Every other image loses a region."""
    source, lines = shapes_store(), []
    for number, image in enumerate(images):
        picture, kept = source.picture(source.image_ids.index(str(image))), 9 - number % 2
        labels, boxes, features = (
            base64.b64encode(np.asarray(array[:kept], kind).tobytes()).decode()
            for array, kind in (
                (picture.labels, "<i8"),
                (picture.boxes, "<f4"),
                (picture.features, "<f4"),
            )
        )
        cells = (image, *picture.size, labels, "-", "-", "-", kept, boxes, features)
        lines.append("\t".join(map(str, cells)))
    Path("source/features.tsv").write_text("\n".join(lines))
    vqabench.import_features("source/features.tsv", "store.h5")


def register_training_data():
    images = {}
    for split, count in (("train", TRAIN_IMAGES), ("val", VAL_IMAGES)):
        questions = vqa_records(split)
        own = images[split] = sorted({record["image_id"] for record in questions})[:count]
        for task, records in (
            ("vqa", [r for r in questions if r["image_id"] in own]),
            ("vcr", [r for r in descriptions.vcr_records(split) if r["annot_id"] // 100 in own]),
            ("refexp", [r for r in descriptions.refexp_records(split) if r["image"] in own]),
        ):
            command("data", "add", f"{task}-{split}", write(f"source/{task}.jsonl", records))
        file = dialogs.dialog_file(split)
        talks = [talk for talk in file["data"]["dialogs"] if talk["image_id"] in own]
        file["data"]["dialogs"] = talks[: 8 if split == "train" else 2]
        dense = write("source/dense.json", dialogs.dense_records(file))
        talks = write("source/dialogs.json", file)
        command("data", "add", f"dialog-{split}", talks, "--dense", dense)
    write_store(images["train"] + images["val"])
    captions = descriptions.caption_records("train")
    write("captions.jsonl", [r for r in captions if r["image_id"] in images["train"]])


def register_other_layouts():
    """Each with a prediction file that is right for two questions in three."""
    records = vqa_records("val")[100:130]
    text = [[a if isinstance(a, str) else a["answer"] for a in r["answers"]] for r in records]
    asked = [{key: r[key] for key in ("question_id", "image_id", "question")} for r in records]
    rows = list(enumerate(zip(asked, text, strict=True)))
    official = [
        {key: r[key] for key in ("question_id", "image_id", "question_type", "answer_type")}
        | {"answers": [{"answer": a, "answer_id": n} for n, a in enumerate(humans)]}
        for r, humans in zip(records, text, strict=True)
    ]
    files = {
        "official": {"info": {}, "annotations": official},
        "gqa": {
            f"0{q['question_id']}": {"imageId": f"n{q['image_id']}", "question": q["question"]}
            | {"answer": humans[0], "isBalanced": n > 2, "types": {"structural": f"s{n % 2}"}}
            for n, (q, humans) in rows
        },
        "a-okvqa": [
            q
            | {"direct_answers": humans, "difficult_direct_answer": n < 3}
            | {"choices": [humans[0], "a", "b", "c"], "correct_choice_idx": 0}
            for n, (q, humans) in rows
        ],
        "vizwiz": [
            {"image": f"VizWiz_val_{n:08}.jpg", "question": q["question"], "answers": humans}
            for n, (q, humans) in rows
        ],
        "mapping": {q["question_id"]: humans for _, (q, humans) in rows},
    }
    questions = write("source/asked.json", {"questions": asked})
    for name, content in files.items():
        more = ("--questions", questions) if name == "official" else ()
        command("data", "add", name, write(f"source/{name}.json", content), *more)
    frame = pd.DataFrame(asked)
    frame.assign(answers=text).to_csv("source/table.csv.gz")
    frame.assign(answers=text).to_parquet("source/table.parquet")
    frame.assign(answer=[humans[0] for humans in text]).to_excel("source/table.xlsx", index=False)
    tables = {"csv": "table.csv.gz", "parquet": "table.parquet", "xlsx": "table.xlsx"}
    for name, file in tables.items():
        command("data", "add", name, f"source/{file}")
    for name in (*files, *tables):
        ids = {"gqa": "0{question_id}", "vizwiz": "VizWiz_val_{n:08}.jpg"}.get(name)
        answers = {
            (ids or "{question_id}").format(n=n, **q): humans[0] if n % 3 else "wrong"
            for n, (q, humans) in rows
        }
        write(f"predictions/{name}.json", answers)

    boxes = [{"id": n, "bbox": [n, n, 20, 10]} for n in range(9)]
    write("source/refcoco/instances.json", {"images": [{"id": 1}], "annotations": boxes})
    refs = [
        {"ann_id": n, "image_id": n // 2, "split": "val"}
        | {"sentences": [{"sent_id": n, "sent": f"thing {n}"}]}
        for n in range(9)
    ]
    Path("source/refcoco/refs(unc).p").write_bytes(pickle.dumps(refs, protocol=2))
    command("data", "add", "refcoco", "source/refcoco/refs(unc).p")
    own = [{"sent_id": n, "image_id": n, "sent": "it", "bbox": [n, n, 20, 10]} for n in range(9)]
    command("data", "add", "own-boxes", write("source/boxes.json", own), "--box-format", "xywh")
    guesses = [{"sent_id": n, "pred_box": [n if n % 3 else 50, n, 20, 10]} for n in range(9)]
    for name in ("refcoco", "own-boxes"):
        write(f"predictions/{name}.json", {"predictions": guesses})


def train(model, name=None, task="vqa", settings=None, **options):
    data = {"train": f"{task}-train", "benchmark": f"{task}-val"}
    if settings is not None:
        data |= {"features": "store.h5", "recipe": "small", "epochs": 12, "device": "cpu"}
        data["settings"] = TINY | settings
    return vqabench.train(model, out=f"runs/{name or model}", **data | options)


def train_and_interrupt(model, settings):
    step, calls = stepping.Stepper.__call__, iter(range(45))

    def interrupted(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        step(*arguments)

    stepping.Stepper.__call__ = interrupted
    settings = settings | {"checkpoint_seconds": 0, "dropout": 0}
    with suppress(KeyboardInterrupt):
        train(model, f"unfinished-{model}", settings=settings, epochs=6)
    stepping.Stepper.__call__ = step
    shutil.copytree(f"runs/unfinished-{model}", f"source/{model}")
    folder = vqabench.train(model, out=f"source/{model}", resume=True, device="cpu")
    return {
        "model": model,
        "predictions": json.loads((folder / "predictions.json").read_text()),
        "metrics": list(map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())),
    }


def score(*arguments):
    return json.loads(command("score", *arguments, "--format", "json"))


def main(folder, archive):
    os.chdir(folder)
    os.environ["VQABENCH_HOME"] = str(folder / "home")
    register_training_data()
    register_other_layouts()
    for model in ("random", "majority", "prior"):
        train(model)
    for model, settings in MODELS.items():
        train(model, settings=settings)
    for task in ("vcr", "refexp"):
        train("vl-bert", f"vl-bert-{task}", task, BERT, epochs=3)
    train("synergistic", task="dialog", settings={"fused_width": 8, "factors": 2}, epochs=2)
    train("vl-bert-pretrain", settings=BERT, train="captions.jsonl", benchmark=None, epochs=1)
    built_in = {"train": "shapes-train", "benchmark": "shapes-val", "features": None}
    train("san", "built-in", settings=MODELS["san"] | {"batch": 256}, epochs=1, **built_in)
    unfinished = {m: train_and_interrupt(m, MODELS[m]) for m in ("grounded-seq2seq", "dlstm-qi")}

    store = open_store("store.h5")
    arrays = ("counts", "sizes", "features", "boxes", "labels")
    names = sorted(path.name for path in Path("home/benchmarks").iterdir())
    expected = {
        "digests": {name: vqabench.load_benchmark(name).annotations.digest for name in names},
        "files": {p.stem: score(p, "-b", p.stem) for p in sorted(Path("predictions").iterdir())},
        "runs": {p.parent.name: score(p.parent) for p in sorted(Path().glob("runs/*/predic*"))},
        "unfinished": {f"unfinished-{model}": found for model, found in unfinished.items()},
        "store": {"source": store.source, "image_ids": store.image_ids}
        | {name: getattr(store, name).sum(dtype=float) for name in arrays},
    }
    write("expected.json", expected)
    shutil.rmtree("source")
    shutil.rmtree("home/cache")
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=9) as packed:
        for path in sorted(Path().rglob("*.*")):
            if path.is_file() and path.name != "learning_curve.png":  # large, and never read
                content = path.read_bytes()
                if path.suffix == ".json":
                    content = content.replace(os.fsencode(folder), b"{folder}")
                assert os.fsencode(folder) not in content, path
                packed.writestr(str(path), content)


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
