"""Each walk-through's commands run in order, with tiny models in place of real ones."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from doc_examples import as_the_shell_reads, assert_shows, sessions, write_files
from helpers import ROOT, as_json, run, write
from PIL import Image
from tiny_models import save_tiny_model

from vqabench.shapes.questions import vqa_records

PAGE = "docs/walkthroughs.md"
ADDED = {
    "reproduce": ["--seeds", "2", "--epochs", "1", "--set", "width=16", "--set", "batch=512"],
    "features": ["--model", "backbone", "--size", "32"],
}


@pytest.fixture(autouse=True)
def _in_a_clone(home, monkeypatch):
    shutil.copytree(ROOT / "examples", "examples")
    monkeypatch.setattr(sys, "path", [*sys.path])
    write_files(PAGE)
    yield
    sys.modules.pop("mine", None)


def follow(heading):
    for command, shown in sessions(PAGE, heading):
        words = as_the_shell_reads(command.replace("Salesforce/blip-vqa-base", "./tiny-blip"))
        assert_shows(run(*words, *ADDED.get(words[0], [])).output, shown)


def save_photos(names):
    Path("photos").mkdir()
    for seed, name in enumerate(names):
        pixels = np.random.default_rng(seed).integers(0, 256, (32, 32, 3), np.uint8)
        Image.fromarray(pixels).save(f"photos/{name}.jpg")


def test_from_result_files_to_a_papers_table():
    follow("From result files")
    assert "Ours" in Path("table.tex").read_text()
    assert "Is there a cross?" in Path("report.html").read_text()


def test_from_a_model_and_photos_to_a_score():
    save_photos(["kitchen", "street"])
    save_tiny_model("blip", Path("tiny-blip"))
    follow("From a Hugging Face model")
    assert as_json("score", "blip.jsonl")["overall"]["n"] == 4
    assert "data:image/" in Path("blip.html").read_text()


def test_from_a_new_method_to_a_study():
    from transformers import ResNetConfig, ResNetModel

    ResNetModel(ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1])).save_pretrained(
        "backbone"
    )
    records = [each | {"image_id": each["image_id"] % 1000} for each in vqa_records("val")[:600]]
    write("annotations.json", records)
    save_photos(range(100))
    follow("From a new debiasing method")
    for study in ("runs/study", "runs/cp"):
        assert "Reweighted" in Path(study, "against-base.md").read_text()
