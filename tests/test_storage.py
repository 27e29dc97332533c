"""Writes leave nothing behind, even when their process is killed."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import refusal, run, write
from test_features import bottom_up, bottom_up_line

from vqabench.io.scratch import scratch_folder
from vqabench.io.storage import refuse_occupied, write_file
from vqabench.progress import printable

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="folders can't be locked there")


def hidden(folder="."):
    return list(Path(folder).glob(".*"))


def killed_in(statement):
    """Runs a program that is killed where it calls `die()`."""
    program = (
        "import os, pathlib, vqabench\nfrom vqabench.io.storage import *\n"
        f"def die(*_): os.kill(os.getpid(), 9)\n{statement}"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == -9


def test_the_next_write_clears_what_a_killed_one_left():
    killed_in("with atomic_file('a.json') as file: file.write_text('half'); die()")
    assert len(hidden()) == 1
    write_file("b.json", "whole")
    assert [path.name for path in Path().iterdir()] == ["b.json"]


def test_a_killed_write_does_not_make_a_folder_occupied():
    Path("out").mkdir()
    killed_in("with atomic_folder(pathlib.Path('out')): die()")
    assert hidden("out")
    refuse_occupied(Path("out"))
    assert not hidden("out")


def test_the_spool_of_a_killed_import_is_cleared():
    files = list(map(str, bottom_up()))
    killed_in(
        "from vqabench.features.writing import Spool\nSpool.finish = die\n"
        f"vqabench.import_features({files}, 'store.h5')"
    )
    assert hidden()
    run("features", "import", *files, "--out", "store.h5")
    assert not hidden()


def test_work_in_progress_is_left_alone():
    with scratch_folder(Path()) as folder:
        half = write(folder / "half", "half")
        for path in (half, folder):
            os.utime(path, (0, 0))
        write_file("other.json", "whole")
        assert half.exists()
    assert not hidden()


def test_another_machines_scratch_goes_only_when_it_is_old():
    half = write(".elsewhere-1.vqabench-partial/half", "half")
    write_file("a.json", "whole")
    assert half.exists()
    for path in (half, half.parent):
        os.utime(path, (0, time.time() - 8 * 24 * 3600))
    write_file("a.json", "whole")
    assert not hidden()


@pytest.mark.parametrize(
    ("old", "new"),
    [(b"(3, 8)", b"(3, 8 "), (b"'<f4'", b"'<f4 "), (b"}", b"\0"), (b"(3, 8), }  ", b"(9**99,8),}")],
)
def test_a_damaged_npy_header(old, new):
    np.save("1.npy", np.zeros((3, 8), "<f4"))
    write("1.npy", Path("1.npy").read_bytes().replace(old, new))
    assert "1.npy is damaged" in refusal("features", "import", "1.npy", "--out", "store.h5")


def test_a_nul_in_an_image_id():
    file = write("all.tsv", "a\0" + bottom_up_line(0))
    assert r"image id 'a\x0042'" in refusal("features", "import", file, "--out", "store.h5")


@pytest.mark.parametrize("code", [0x202E, 0x202A, 0x2066, 0x2069, 0x200F, 0x061C, 0x2028])
def test_characters_that_reorder_text_are_spelled_out(code):
    assert printable(f"a{chr(code)}b") == f"a\\u{code:04x}b"


def test_other_text_prints_as_it_is():
    text = "שלום\tمی\u200cشود\n👩\u200d🔬 是"
    assert printable(text) == text
