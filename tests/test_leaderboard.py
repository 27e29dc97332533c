import csv
import io
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import require
from helpers import answers_at, as_json, questions, refusal, run, write

import vqabench

RECORDS = questions(900)
NAMES = [
    "a_b & 100% $x^2$ \\input{x} é 模型",
    "=cmd|pipe [bold]",
    "<b>bold</b><script>alert(1)</script>",
]


@pytest.fixture
def arguments():
    files = [
        write(f"{n}.json", answers_at(RECORDS, level, n))
        for n, level in enumerate((0.7, 0.69, 0.4))
    ]
    return (
        "leaderboard",
        *(f"{name}={file}" for name, file in zip(NAMES, files, strict=True)),
        "-b",
        write("bench.json", RECORDS),
    )


def test_ties_share_a_rank(arguments):
    board = as_json(*arguments)
    assert [row["rank"] for row in board["rows"]] == [1, 1, 3]
    assert board["rows"][2]["name"] == NAMES[2]
    assert sorted(pair["p_adjusted"] < 0.05 for pair in board["pairs"]) == [False, True, True]


def test_fifty_runs_are_still_told_apart():
    bench = vqabench.load_benchmark(write("bench.json", RECORDS))
    board = vqabench.rank(
        {f"run {n}": bench.score(answers_at(RECORDS, 0.4 + 0.4 * (n % 2), n)) for n in range(50)}
    )
    assert [row.rank for row in board.rows] == [1] * 25 + [26] * 25


def test_names_stay_text(arguments):
    rows = list(csv.DictReader(io.StringIO(run(*arguments, "--format", "csv").stdout)))
    assert {row["name"] for row in rows} == {NAMES[0], "'" + NAMES[1], NAMES[2]}
    markdown = run(*arguments, "--format", "markdown").stdout
    assert r"=cmd\|pipe \[bold\]" in markdown
    assert r"\<b\>bold" in markdown
    assert NAMES[1] in run(*arguments).stdout


def test_the_latex_compiles(arguments):
    require(shutil.which("pdflatex"), "pdflatex")
    tables = [
        run(*command, "--format", "latex").stdout
        for command in (arguments, ("leaderboard", "-b", "vqa-cp-v2"))
    ]
    assert r"a\_b \& 100\%" in tables[0]
    assert r"\textbf" in tables[0]
    write(
        "paper.tex",
        "\\documentclass{article}\\usepackage{booktabs}\\begin{document}\n"
        + "".join(tables)
        + "\\end{document}",
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"], capture_output=True
    )
    assert done.returncode == 0, done.stdout[-1500:]
    assert Path("paper.pdf").exists()


def test_the_page_sorts_and_shows_names_as_text(arguments, open_page):
    run(*arguments, "--out", "board.html")
    page = open_page("board.html")
    names = page.locator("tbody td.name")
    assert set(names.all_inner_texts()) == set(NAMES)
    assert page.locator(".plot .interval").count() == 3
    page.get_by_text("Overall", exact=True).dblclick()
    assert names.first.inner_text() == NAMES[2]


def test_published_results_need_no_runs():
    rows = as_json("leaderboard", "-b", "vqa-cp-v2-test")["rows"]
    reference = next(row for row in rows if row["name"] == "Grounded Seq2Seq")
    assert (reference["overall"]["accuracy"], reference["answer_types"]["number"]["accuracy"]) == (
        36.42,
        12.07,
    )
    assert all(row["quoted"] and row["source"] and row["rank"] is None for row in rows)
    assert "vqa-v2-val" in refusal("leaderboard")


def test_published_results_stand_only_beside_the_whole_split(arguments):
    assert len(as_json(*arguments, "--published")["rows"]) == 3
    rows = "".join(f"{n}000,{n},yes\n" for n in range(1, 214_355))
    bench = vqabench.load_benchmark(write("val.csv", "question_id,image_id,answer\n" + rows))
    given = dict.fromkeys(bench.ids.tolist(), "yes")
    board = vqabench.rank([bench.score(given)], published=True)
    assert "d-LSTM Q + I" in board.render("markdown")
    assert board.pairs == []
    assert vqabench.rank([bench.score(given, subset=[1000])], published=True).published is None
