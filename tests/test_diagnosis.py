import json
from pathlib import Path

from helpers import as_json, refusal, run, write

import vqabench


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
