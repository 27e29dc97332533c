import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from helpers import as_json, questions, refusal, run, write
from PIL import Image
from safetensors.torch import load_file
from toy_data import records, write_job

import vqabench
from vqabench.catalog.run_info import read_run_info
from vqabench.shapes.drawing import picture_of
from vqabench.training import stepping
from vqabench.training.checkpoints import read_tensors


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return write_job(tmp_path_factory.mktemp("job")) | {"device": "cpu"}


def flags(job):
    return [str(part) for key, value in job.items() for part in (f"--{key}", value)]


def assert_same_weights(one, other, tolerance=0.0):
    torch.testing.assert_close(
        *(load_file(f"{run}/weights.safetensors") for run in (one, other)), atol=tolerance, rtol=0
    )


def test_a_run_folder_is_complete_reproducible_and_never_overwritten(job):
    arguments = ("train-reference", *flags(job), "--epochs", 2)
    first, again, other = as_json(*arguments), as_json(*arguments), as_json(*arguments, "--seed", 1)
    one, two, three = (Path(f"runs/grounded-seq2seq-{n}") for n in (1, 2, 3))
    assert {file.name for file in one.iterdir()} == {
        "run.json",
        "recipe.toml",
        "vocabulary.json",
        "weights.safetensors",
        "metrics.jsonl",
        "learning_curve.png",
        "predictions.json",
    }
    assert first["overall"] == again["overall"] == as_json("score", one)["overall"]
    assert_same_weights(one, two)
    assert other["overall"] != first["overall"]
    assert vqabench.predict(one) == json.loads((one / "predictions.json").read_text())
    assert "--resume" in refusal(*arguments, "--out", one)
    assert "another seed" in refusal(*arguments, "--out", three, "--resume", "--seed", 5)
    assert "another recipe" in refusal(*arguments, "--out", one, "--resume", "--set", "width=64")
    assert "part of a run" in refusal("predict", one, "--out", one / "weights.safetensors")
    run("train-reference", *flags(job), "--recipe", one / "recipe.toml", "--out", "copy")
    assert_same_weights(one, "copy")


def test_a_run_killed_in_mid_epoch_resumes_to_the_same_weights(job):
    arguments = [
        "train-reference",
        *flags(job),
        "--epochs",
        "2",
        "--set",
        "batch=8",
        "--set",
        "checkpoint_seconds=0",
    ]
    process = subprocess.Popen(
        [sys.executable, "-m", "vqabench", *arguments, "--out", "killed"], stderr=subprocess.DEVNULL
    )
    checkpoint = Path("killed/checkpoint.safetensors")
    while not checkpoint.exists():
        assert process.poll() is None
        time.sleep(0.005)
    process.kill()
    process.wait()
    assert json.loads(read_tensors(checkpoint)[1]["progress"])["batch"] > 0
    assert "--resume" in refusal("score", "killed")
    run("train-reference", "--out", "killed", "--resume", "--device", "cpu")
    run(*arguments, "--out", "whole")
    assert_same_weights("killed", "whole")


@pytest.mark.parametrize(
    ("model", "optimizer"), [("dlstm-qi", "rmsprop"), ("updn", "adamax"), ("san", "sgd")]
)
def test_every_optimizer_resumes_exactly(job, model, optimizer, monkeypatch):
    options = job | {
        "epochs": 3,
        "settings": {"optimizer": optimizer, "batch": 64, "checkpoint_seconds": 0},
    }
    step, calls = stepping.Stepper.__call__, iter(range(7))

    def interrupted(*arguments):
        if next(calls, None) is None:
            raise KeyboardInterrupt
        step(*arguments)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(stepping.Stepper, "__call__", interrupted)
        vqabench.train(model, **options, out="stopped")
    assert_same_weights(
        vqabench.train(model, **options, out="stopped", resume=True),
        vqabench.train(model, **options, out="whole"),
    )


def test_two_processes_match_one(job):
    # Of 294 questions, batches of 293 leave a last one that gives the second process nothing.
    changes = (
        "--set",
        "dropout=0",
        "--set",
        "batch=293",
        "--set",
        "optimizer=sgd",
        "--set",
        "learning_rate=0.5",
    )
    arguments = ["train-reference", *flags(job), "--epochs", "3", *changes]
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr",
        "127.0.0.1",
        "--nproc-per-node",
        "2",
    ]
    environment = os.environ | ({"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {})
    done = subprocess.run(
        [*torchrun, "-m", "vqabench", *arguments],
        capture_output=True,
        text=True,
        env=environment,
        timeout=240,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    assert done.stdout.count("Overall") == 1
    assert "294 questions" in run(*arguments, "--out", "single").stderr
    [double] = Path("runs").iterdir()
    assert_same_weights(double, "single", 1e-5)
    predicted = json.loads((double / "predictions.json").read_text())
    assert [p["question_id"] for p in predicted] == [r["question_id"] for r in records("val")[:120]]


def test_stopping_early_keeps_the_best_epoch_whatever_the_test_split(job):
    options = job | {"epochs": 40, "settings": {"patience": 2, "schedule": "steps"}}
    log = (vqabench.train("dlstm-q", **options, out="a") / "metrics.jsonl").read_text().splitlines()
    scores = [json.loads(line)["held_out"] for line in log]
    assert len(scores) == np.argmax(scores) + 3 < 40
    other = write("other.jsonl", [r | {"answers": ["secret"]} for r in records("val")[:120]])
    assert_same_weights("a", vqabench.train("dlstm-q", **options | {"benchmark": other}, out="b"))


def test_questions_of_the_test_split_are_not_learned():
    shared = [r | {"answers": ["leaked"] * 10} for r in records("val")[:120]]
    files = (
        "--train",
        write("train.jsonl", records("train")[:60] + shared),
        "-b",
        write("val.jsonl", shared),
    )
    for model in (("majority",), ("dlstm-q", "--recipe", "small", "--epochs", 1)):
        assert as_json("train-baseline", *model, *files)["overall"]["accuracy"] == 0


def test_questions_without_answers_are_predicted(job):
    asked = [
        {key: r[key] for key in ("question_id", "image_id", "question")}
        for r in records("val")[:12]
    ]
    options = job | {"benchmark": write("test.json", {"questions": asked})}
    assert (
        "no ground truth"
        in run("train-reference", *flags(options), "--epochs", 1, "--out", "run").stderr
    )
    assert vqabench.export("run", "test.json", "submission.json").items == 12


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        ("[model]\nwidht = 8", "unknown key 'model.widht'"),
        ("[training]\nbatch = 0", "batch"),
        ("[model]\nwidth = 7", "even"),
        ("batch = ", "not valid TOML"),
    ],
)
def test_bad_recipes(job, recipe, cause):
    assert cause in refusal("train-reference", *flags(job), "--recipe", write("mine.toml", recipe))
    assert not Path("runs").exists()


def test_glove_sets_the_vectors_and_their_width(job):
    glove = write("glove.txt", "red 1 2 3\nunused 4 5 6\n")
    result = run(
        "train-reference",
        *flags(job),
        "--glove",
        glove,
        "--epochs",
        1,
        "--set",
        "learning_rate=1e-12",
        "--out",
        "run",
    )
    assert "GloVe covers 1 of" in result.stderr
    row = json.loads(Path("run/vocabulary.json").read_text())["words"].index("red")
    assert load_file("run/weights.safetensors")["words.weight"][row].tolist() == [1, 2, 3]


def test_format_1_of_run_json_opens():
    record = {"location": "shapes-test", "digest": "c6ac23cdfd"}
    write("run/run.json", {"format_version": 1, "model": "prior", "seed": 0, "benchmark": record})
    assert read_run_info(Path("run")).benchmark.location == "shapes-test"
    write(
        "run/predictions.json",
        [{"question_id": r["question_id"], "answer": "x"} for r in records("test")],
    )
    assert as_json("score", "run")["benchmark"] == "shapes-test"


def test_the_reference_model_learns_to_look():
    folder = vqabench.train(epochs=7, out="run")
    assert vqabench.score(folder).overall.value > 60  # the question alone gives under 25
    moved = records("test")[6:] + records("test")[:6]
    shuffled = write(
        "shuffled.jsonl",
        [r | {"image_id": m["image_id"]} for r, m in zip(records("test"), moved, strict=True)],
    )
    bench = vqabench.load_benchmark(shuffled)
    assert bench.score(vqabench.predict(folder, bench)).overall.value < 30
    Image.fromarray(picture_of("9300000000")).save("scene.png")
    question, expected = records("test")[0]["question"], vqabench.predict(folder)[0]["answer"]
    assert (
        run("ask", folder, "scene.png", question, "--plot", "look.svg").stdout.strip() == expected
    )
    reply = vqabench.ask(folder, "9300000000", question)
    assert reply.attention.sum(axis=1) == pytest.approx([1] * len(expected.split()), abs=0.01)


def test_the_dialog_model_trains_on_real_dialogs_with_stand_in_features(data):
    splits = [
        vqabench.load_benchmark(data / f"visdial/{split}.json.gz") for split in ("val", "test")
    ]
    Path("noise").mkdir()
    for image in (label for split in splits for label in split.column("image_id").labels):
        np.save(f"noise/{image}.npy", np.random.default_rng(int(image)).random((4, 16)))
    vqabench.import_features(["noise"], "store.h5")
    vqabench.train(
        "synergistic",
        train=splits[0],
        benchmark=splits[1],
        features="store.h5",
        recipe="small",
        epochs=2,
        out="run",
    )
    assert vqabench.export("run", splits[1], "submission.json").items == 50
    assert splits[0].score(vqabench.predict("run", splits[0])).metrics["mean_rank"].value < 45


def test_reproduce_writes_its_tables_and_keeps_finished_runs(job):
    arguments = (
        "reproduce",
        "prior",
        "reference",
        "C",
        "--seeds",
        2,
        "--epochs",
        1,
        *flags(job),
        "--out",
        "study",
    )
    board = as_json(*arguments, "--in-domain", job["benchmark"])
    assert {(row["name"], row["seeds"]) for row in board["rows"]} == {
        ("prior", 2),
        ("grounded-seq2seq", 2),
        ("question-only", 2),
    }
    assert "| C | question-only |" in Path("study/ablations.md").read_text("utf-8")
    assert "prior" in Path("study/comparison.tex").read_text()
    assert [
        entry["drop"] for entry in json.loads(Path("study/priors.json").read_text())["runs"]
    ] == [0] * 3
    again = run(*arguments, "--format", "json")
    assert "Epoch" not in again.stderr
    assert json.loads(again.stdout) == board


@pytest.mark.parametrize(
    "change",
    [
        lambda r: {"question": r["question"].upper().rstrip("?"), "question_id": -r["question_id"]},
        lambda r: {"question": "Reworded?", "image_id": f"COCO_val2014_{r['image_id']:012}.jpg"},
    ],
)
def test_a_test_question_is_known_under_another_spelling(change):
    shared = [r | {"answers": ["leaked"] * 10} for r in records("val")[:120]]
    train = write("train.jsonl", records("train")[:60] + shared)
    test = write("val.jsonl", [r | change(r) for r in shared])
    assert (
        "Left 120 questions"
        in run("train-baseline", "majority", "--train", train, "-b", test).stderr
    )


def test_resuming_needs_the_same_inputs(job):
    arguments = ("train-reference", *flags(job), "--epochs", 1, "--out", "run", "--resume")
    run(*arguments)
    run(*arguments, "--set", "cuda_graphs=false")
    reworded = write("val.jsonl", [r | {"question": "What?"} for r in records("val")[:120]])
    assert "other features or question text" in refusal(*arguments, "-b", reworded)
    other = shutil.copy(job["features"], "other.h5")
    with h5py.File(other, "r+") as file:
        file["features"][0] += 1
    assert "other features or question text" in refusal(*arguments, "--features", other)


def test_run_folders_are_safe_from_outputs_and_not_pooled_across_models():
    first, _ = (vqabench.train(name) for name in ("prior", "majority"))
    assert "different models" in refusal("score", "runs")
    assert "part of a run" in refusal("score", first, "--out", first / "run.json")
    with pytest.raises(vqabench.VqabenchError, match="is an input"):
        vqabench.write_report(vqabench.score(first), first / "predictions.json")
    for _ in range(2):
        run("predict", first, "-b", "shapes-val", "--out", first / "val.json")
    assert (
        "also the training data"
        in run("predict", first, "-b", "shapes-train", "--out", "t.json").stderr
    )


def test_a_study_checks_its_data_before_it_trains():
    real = [
        write(f"{n}.json", [r | {"image_id": r["image_id"] + n} for r in questions()])
        for n in (0, 100)
    ]
    assert "--features" in refusal("reproduce", "prior", "san", "--train", real[0], "-b", real[1])
    assert "training data" in refusal("reproduce", "prior", "--in-domain", "shapes-train")
    assert not Path("runs").exists()
