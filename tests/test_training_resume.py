"""A run that is stopped, or shared among processes, ends as a plain one does."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import h5py
import pytest
from helpers import ROOT, refusal, run, write
from toy_data import records
from training_helpers import assert_same_weights, epochs_of, flags, interrupt, read_json

import vqabench
from vqabench.training.checkpoints import read_tensors


def test_a_run_killed_in_mid_epoch_resumes_to_the_same_weights(job):
    arguments = ["train-reference", *flags(job, batch=8)]
    command = [sys.executable, "-m", "vqabench", *arguments, "--set", "checkpoint_seconds=0"]
    process = subprocess.Popen([*command, "--out", "killed"], stderr=subprocess.DEVNULL)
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
    ("model", "settings"),
    [
        ("dlstm-qi", {"optimizer": "rmsprop"}),
        ("updn", {"optimizer": "adamax"}),
        ("san", {"optimizer": "sgd"}),
        ("dlstm-q", {"held_out": 0}),
    ],
)
def test_an_interrupted_run_resumes_exactly(job, model, settings):
    options = job | {"epochs": 2, "settings": settings | {"checkpoint_seconds": 0}}
    interrupt(lambda: vqabench.train(model, **options, out="stopped"), after_steps=4)
    vqabench.train(model, out="stopped", resume=True, device="cpu")
    assert_same_weights("stopped", vqabench.train(model, **options, out="whole"))


def test_a_resumed_run_remembers_its_val(job):
    options = job | {"epochs": 2, "val": write("val.jsonl", records("val")[120:180])}
    interrupt(lambda: vqabench.train("dlstm-q", **options, out="stopped"), after_steps=4)
    assert (
        "60 of val.jsonl" in run("train-baseline", "dlstm-q", "--out", "stopped", "--resume").stderr
    )
    assert_same_weights("stopped", vqabench.train("dlstm-q", **options, out="whole"))


@pytest.fixture(scope="module")
def resume(job, tmp_path_factory):
    """The arguments that resume a finished run."""
    folder = vqabench.train("san", **job, out=tmp_path_factory.mktemp("finished") / "run")
    return ("train-baseline", "san", "--out", folder, "--resume")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (("--seed", 5), "another seed: 0"),
        (("--epochs", 2), "another recipe: epochs is 1, not 2"),
        (("--val", "shapes-test"), "another val: none"),
        (("-b", "shapes-test"), "another benchmark"),
        (("--as", "docvqa"), "another --as: none"),
    ],
)
def test_resuming_needs_the_same_options(resume, change, cause):
    assert cause in refusal(*resume, *change)


def test_resuming_imports_no_code_that_only_the_run_folder_names(resume):
    folder = shutil.copytree(resume[3], "copy")
    info = read_json("copy/run.json")
    info["train"]["location"] = str(write("theirs.toml", 'metric = "theirs:Metric"'))
    write("copy/run.json", info)
    assert "would import theirs:Metric" in refusal(*resume[:3], folder, "--resume")


def test_a_run_that_lost_its_predictions_keeps_its_weights_and_predicts_again(resume):
    folder = shutil.copytree(resume[3], "copy")
    Path("copy/predictions.json").unlink()
    assert "Epoch" not in run(*resume[:3], folder, "--resume").stderr
    assert read_json("copy/predictions.json") == read_json(resume[3] / "predictions.json")


def test_a_blind_run_that_lost_its_predictions_gets_them_again(job):
    folder = vqabench.train("prior", train=job["train"], benchmark=job["benchmark"])
    predictions = read_json(folder / "predictions.json")
    (folder / "predictions.json").unlink()
    assert read_json(vqabench.train("prior", resume=True) / "predictions.json") == predictions


def test_resuming_may_change_what_changes_no_result(resume):
    assert "Epoch" not in run(*resume, "--set", "cuda_graphs=false").stderr


def test_resuming_needs_the_same_question_text(resume):
    reworded = write("val.jsonl", [r | {"question": "What?"} for r in records("val")[:120]])
    assert "other features or question text" in refusal(*resume, "-b", reworded)


def test_resuming_needs_the_same_features(job, resume):
    other = shutil.copy(job["features"], "other.h5")
    with h5py.File(other, "r+") as file:
        file["features"][0] += 1
    assert "other features or question text" in refusal(*resume, "--features", other)


def test_two_processes_started_in_the_repositorys_root_match_one(job, tmp_path):
    # Of 294 questions, batches of 293 leave a last one that gives the second process nothing.
    settings = {"dropout": 0, "batch": 293, "optimizer": "sgd", "learning_rate": 0.5}
    arguments = ["train-reference", *flags(job | {"epochs": 2}, **settings)]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
    torchrun += ["--local-addr", "127.0.0.1", "--nproc-per-node", "2"]
    done = subprocess.run(
        [*torchrun, "-m", "vqabench", *arguments, "--out", tmp_path / "double"],
        capture_output=True,
        text=True,
        cwd=ROOT,
        env=os.environ | ({"GLOO_SOCKET_IFNAME": "lo"} if sys.platform == "linux" else {}),
        timeout=240,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    assert done.stdout.count("Overall") == 1
    assert "294 questions" in run(*arguments, "--out", "single").stderr
    assert_same_weights("double", "single", 1e-5)
    losses = ([epoch["loss"] for epoch in epochs_of(name)] for name in ("double", "single"))
    assert next(losses) == pytest.approx(next(losses), abs=1e-4)
    double, single = (read_json(f"{name}/predictions.json") for name in ("double", "single"))
    assert double == [r | {"confidence": pytest.approx(r["confidence"], abs=1e-4)} for r in single]
