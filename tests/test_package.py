import ast
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import ROOT, as_json, run, write

from vqabench.cli import COMMANDS
from vqabench.training.catalogue import MODELS, Entry

OUTER = ("baselines", "leaderboard", "reference_model")
# A module imports only from its own layer and earlier ones.
LAYERS = (
    "",
    "data",
    "stats",
    "report",
    "scoring",
    "priors",
    "features",
    "diagnosis",
    "training",
    "cli",
)


def sources(folder):
    return [p for p in (ROOT / folder).rglob("*") if p.is_file() and "__pycache__" not in p.parts]


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_the_wheel_holds_every_file_under_one_package():
    for folder in ("vqabench", *OUTER):
        shutil.copytree(
            ROOT / folder, f"source/{folder}", ignore=shutil.ignore_patterns("__pycache__")
        )
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, "source")
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation", "source"],
        check=True,
        capture_output=True,
    )
    held = {
        name
        for name in zipfile.ZipFile(next(Path("source/dist").iterdir())).namelist()
        if ".dist-info" not in name
    }
    expected = {p.relative_to(ROOT).as_posix() for p in sources("vqabench")}
    assert held == expected | {
        f"vqabench/{p.relative_to(ROOT).as_posix()}" for f in OUTER for p in sources(f)
    }


def test_imports_run_one_way():
    for folder in ("vqabench", *OUTER):
        for path in (
            p for p in sources(folder) if p.suffix == ".py" and not p.stem.startswith("__")
        ):
            modules = [
                n.module
                for n in ast.walk(ast.parse(path.read_text("utf-8")))
                if isinstance(n, ast.ImportFrom) and not n.level
            ]
            used = {module.split(".")[1] for module in modules if module.startswith("vqabench.")}
            own = path.relative_to(ROOT).parts[1] if folder == "vqabench" else "cli"
            assert not used & {*OUTER, *LAYERS[LAYERS.index(own if own in LAYERS else "") + 1 :]}, (
                path
            )


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "pandas", "rich"}),
        (["score", str(ROOT / "examples/prior.json")], {"pandas", "scipy", "torch", "matplotlib"}),
    ],
)
def test_commands_import_only_what_they_need(arguments, unwanted):
    done = python(
        f"import sys; from vqabench.cli import cli; "
        f"cli({arguments}, standalone_mode=False); print(*sys.modules)"
    )
    assert done.returncode == 0
    assert not unwanted & set(done.stdout.split())


def test_without_torch_untrained_baselines_run_and_training_names_the_install_command():
    start = "import sys; sys.modules['torch'] = None; from vqabench.cli import cli; "
    assert "Overall" in python(start + "cli(['train-baseline', 'majority'])").stdout
    assert 'pip install ".[train]"' in python(start + "cli(['train-reference'])").stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_and_is_documented(command):
    assert f"{command} [OPTIONS]" in run(command, "--help").stdout
    assert f"vqabench {command}" in (ROOT / "docs/commands.md").read_text("utf-8")


def test_the_readmes_examples_give_its_output():
    shutil.copytree(ROOT / "examples", "examples")
    text = (ROOT / "README.md").read_text("utf-8")
    sessions = [
        part
        for block in re.findall(r"```console\n(.*?)```", text, re.S)
        for part in block.split("$ vqabench ")[1:]
    ]
    assert len(sessions) >= 2
    for command, _, shown in (session.partition("\n") for session in sessions):
        assert " ".join(shown.split()) in " ".join(run(*shlex.split(command)).stdout.split())
    [program] = re.findall(r"```python\n(.*?)```", text, re.S)
    assert python(program).stdout.splitlines() == re.findall(r"print\(.*\) +# (.*)", program)


def test_the_docs_link_to_files_that_exist():
    for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md")):
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page, target)


def test_the_model_in_the_docs_trains(monkeypatch):
    [code] = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text("utf-8"), re.S
    )
    module = runpy.run_path(str(write("bag_of_words.py", code)))
    monkeypatch.setitem(sys.modules, "vqabench.baselines.bag_of_words", SimpleNamespace(**module))
    monkeypatch.setitem(
        MODELS, "bag-of-words", Entry("baselines.bag_of_words", {"vqa": "BagOfWords"})
    )
    assert (
        as_json("train-baseline", "bag-of-words", "--epochs", 2, "-b", "shapes-val")["overall"][
            "accuracy"
        ]
        > 50
    )
