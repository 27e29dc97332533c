"""Models that live in the user's own code."""

import shutil
import sys
from importlib import import_module, invalidate_caches
from pathlib import Path

import pytest
from helpers import as_json, refusal, run, write
from training_helpers import assert_same_weights, flags, interrupt, read_json

import vqabench
from vqabench import plugins
from vqabench.training import outside_models

SOURCE = """
from pathlib import Path

from torch import nn

from vqabench.training.model import Classifier
from vqabench.training.recipes import ClassifierSettings, Recipe, quick_training

Path("imported").touch()


class MyModel(Classifier):
    recipes = {"mine": Recipe(quick_training(), ClassifierSettings(width=16))}

    def __init__(self, settings, sizes):
        super().__init__(settings, sizes)
        self.words = nn.Embedding(len(sizes.vocabulary.words), settings.width, padding_idx=0)
        self.image = nn.Linear(sizes.feature_width, settings.width)
        self.output = nn.Linear(settings.width, len(sizes.vocabulary.answers))

    def logits(self, batch):
        question = self.words(batch["question"]).sum(dim=1)
        return self.output(question * self.image(batch.regions()[:, 0]))
"""


def new_process():
    """Forget what this process has imported."""
    sys.modules.pop("mine", None)
    outside_models._adopted.clear()
    plugins._entry_points.cache_clear()
    invalidate_caches()
    Path("imported").unlink(missing_ok=True)


def new_user(home):
    new_process()
    shutil.rmtree(home / "named-models")


@pytest.fixture
def options(job, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(outside_models, "data_home", lambda: tmp_path)
    write("mine.py", SOURCE)
    new_process()
    yield {key: value for key, value in job.items() if key != "recipe"}
    new_process()


@pytest.fixture
def folder(options):
    run("train-baseline", "mine:MyModel", *flags(options))
    new_process()
    return Path("runs/MyModel-1").resolve()


def test_the_class_and_its_name_train_the_same_run(options, folder):
    sys.path.append(str(Path.cwd()))
    assert_same_weights(folder, vqabench.train(import_module("mine").MyModel, **options))


def test_whoever_trained_a_model_can_predict_from_its_run(folder):
    run("predict", folder, "--out", "again.json")
    assert (
        as_json(
            "score", "again.json", "-b", read_json(folder / "run.json")["benchmark"]["location"]
        )["overall"]
        == as_json("score", folder)["overall"]
    )


def test_a_class_without_a_module_can_be_predicted_from_in_its_process(options):
    class Local(plugins.import_object("mine:MyModel")):
        pass

    folder = vqabench.train(Local, **options)
    assert folder.name == "Local-1"
    assert vqabench.predict(folder) == read_json(folder / "predictions.json")


def test_its_run_resumes(options):
    options |= {"epochs": 2}
    interrupt(lambda: vqabench.train("mine:MyModel", **options), after_steps=4)
    new_process()
    run("train-baseline", "mine:MyModel", "--resume", "--device", "cpu")
    assert_same_weights("runs/MyModel-1", vqabench.train("mine:MyModel", **options))


def test_it_takes_part_in_a_study(options):
    board = as_json("reproduce", "prior", "mine:MyModel", "--seeds", 2, *flags(options))
    assert {row["name"]: row["seeds"] for row in board["rows"]} == {"prior": 2, "MyModel": 2}


def test_someone_elses_run_folder_imports_nothing(folder, tmp_path):
    new_user(tmp_path)
    assert "--model-class" in refusal("predict", folder, "--out", "out.json")
    assert "--model-class" in refusal("ask", folder, "9100000000", "What?")
    assert "another model" in refusal("train-baseline", "san", "--out", folder, "--resume")
    assert "--model-class" in refusal("train-baseline", "san", "--init", folder)
    assert as_json("score", folder)["overall"]["n"] == 120
    assert not Path("imported").exists()


def test_a_module_of_the_same_name_in_another_place_is_not_imported(folder, monkeypatch):
    sys.path.remove(str(Path.cwd()))
    monkeypatch.chdir(write("download/mine.py", SOURCE).parent)
    assert "--model-class" in refusal("predict", folder, "--out", "out.json")
    assert not Path("imported").exists()


def test_naming_the_class_opens_someone_elses_run(folder, tmp_path):
    new_user(tmp_path)
    predicted = vqabench.predict(folder, model_class="mine:MyModel")
    assert predicted == read_json(folder / "predictions.json")


def test_an_entry_point_needs_no_naming(options, tmp_path):
    write("site/mine-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: mine\nVersion: 1\n")
    write("site/mine-1.dist-info/entry_points.txt", "[vqabench.models]\nmy-model = mine:MyModel\n")
    shutil.move("mine.py", "site")
    sys.path.append(str(tmp_path / "site"))
    new_process()
    run("train-baseline", "my-model", *flags(options))
    new_process()
    assert vqabench.predict("runs/my-model-1") == read_json("runs/my-model-1/predictions.json")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("mine:Other", "Cannot import mine:Other"),
        ("mine:Path", "not a model class"),
        ("mine:Classifier", "needs `recipes`"),
        ("mine", "module:Object"),
    ],
)
def test_what_is_no_model_is_refused_with_the_reason(options, name, cause):
    assert cause in refusal("train-baseline", name, *flags(options))
