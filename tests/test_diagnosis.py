import json
from pathlib import Path

import pytest
from helpers import answers, as_json, questions, refusal, run, write
from PIL import Image

import vqabench

SCRIPT = "</script><img src=x onerror=alert(1)> $\\frac$"


def test_explain_shows_the_strings_the_arithmetic_and_each_protocol():
    bench = write(
        "bench.json",
        [
            {"question_id": 7, "answers": ["2"] * 3 + ["3"] * 7},
            {"question_id": 8, "answers": ["x"]},
        ],
    )
    arguments = ("explain", write("run.json", {7: "Two."}), 7, "-b", bench)
    protocols = as_json(*arguments)["protocols"]
    assert (protocols["standard"]["prediction"], protocols["standard"]["matches"]) == ("2", 3)
    assert protocols["exact"]["scores"] == {"leave-one-out": 0, "plain": 0}
    assert "(3 × min(2/3, 1) + 7 × min(3/3, 1)) / 10 = 0.9" in run(*arguments).stdout
    assert "no question 9" in refusal("explain", "run.json", 9, "-b", bench)
    assert "no prediction" in refusal("explain", "run.json", 8, "-b", bench)


def test_export_checks_and_pads_only_on_request():
    asked = {
        "questions": [{"question_id": n, "image_id": 1, "question": "Why?"} for n in (1, 2, 3)]
    }
    arguments = (
        "export",
        write("run.csv", "question_id,answer\n2,None\n1,4\n9,x"),
        "--questions",
        write("q.json", asked),
        "--out",
        "out.json",
    )
    assert "1 of 3" in refusal(*arguments)
    assert not Path("out.json").exists()
    run(*arguments, "--pad")
    assert json.loads(Path("out.json").read_text()) == [
        {"question_id": n, "answer": a} for n, a in ((1, "4"), (2, "None"), (3, ""))
    ]


def test_export_keys_vizwiz_by_image():
    vqabench.export(
        {"a.jpg": "yes"}, write("q.json", [{"image": "a.jpg", "question": "Is it?"}]), "out.json"
    )
    assert json.loads(Path("out.json").read_text()) == [{"image": "a.jpg", "answer": "yes"}]


@pytest.fixture
def arguments():
    records = questions()
    records[0] |= {"question": SCRIPT, "answers": [SCRIPT] * 2 + ["yes"] * 8}
    a, b = (
        answers(records, [n < 40 for n in range(60)]),
        answers(records, [n < 30 for n in range(60)]),
    )
    Path("photos").mkdir()
    Image.new("CMYK", (600, 400)).save("photos/COCO_val2014_000000000500.jpg")
    return (
        "report",
        write("a.json", a),
        write("b.json", b),
        "-b",
        write("bench.json", records),
        "--images",
        "photos",
        "--out",
        "report.html",
    )


def test_the_report_filters_in_a_browser(arguments, open_page):
    run(*arguments, "--train", "bench.json")
    page = open_page("report.html")

    def matching(**choices):
        page.evaluate("document.getElementById('filters').reset()")
        for name, label in choices.items():
            page.select_option(f"[name={name}]", label=label)
        return int(page.inner_text("#count").split()[0])

    assert page.locator(".card img").count() == 3
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
    assert [matching(credit=credit) for credit in ("full", "partial", "none")] == [39, 1, 20]
    assert matching(beats="b") == 10
    assert matching(run="b", beats="a") == 0
    assert matching(run="b", credit="full", answerType="number") == 10
    assert matching(type="what is") == 20
    matching(run="a")
    page.click("#more")
    assert page.locator(".card").count() == 48
    page.fill("[name=text]", "ONERROR")
    assert page.locator(".card .question").all_inner_texts() == [SCRIPT]


def test_a_sample_is_called_one(arguments):
    run(*arguments, "--examples", 5)
    assert "These 5 of the 60 questions are a random sample" in Path("report.html").read_text(
        "utf-8"
    )


def test_long_answers_do_not_swell_the_page():
    records = questions(3_000)
    runs = [
        {r["question_id"]: f"{n} {r['question']} " + "é<" * 500 for r in records} for n in range(4)
    ]
    vqabench.write_report(runs, "report.html", write("bench.json", records))
    assert Path("report.html").stat().st_size < 6 * 2**20
