import json
from pathlib import Path

import pandas as pd
import pytest
from helpers import questions, refusal, run, write

import vqabench

ASKED = [{"question_id": n, "image_id": n, "question": f"What {n}?"} for n in (1, 2)]


def exported(given, asked, *options, out="out.json"):
    run("export", write("run.json", given), "--questions", asked, "--out", out, *options)
    return json.loads(Path(out).read_text())


def test_answers_are_extracted_and_normalized_unless_raw():
    given, asked = {1: "Yes.", 2: "<answer>Two</answer>"}, write("q.json", {"questions": ASKED})
    assert exported(given, asked) == [
        {"question_id": 1, "answer": "yes"},
        {"question_id": 2, "answer": "2"},
    ]
    assert [row["answer"] for row in exported(given, asked, "--raw", out="raw.json")] == list(
        given.values()
    )


def test_a_gap_is_padded_only_on_request():
    asked = write("q.json", ASKED)
    assert "--pad" in refusal(
        "export", write("run.json", {1: "a1"}), "-b", asked, "--out", "o.json"
    )
    assert [row["answer"] for row in exported({1: "a1", 9: "x"}, asked, "--pad")] == ["a1", ""]


def test_gqa_keeps_its_ids_as_text_and_its_hyphens():
    asked = {
        key: {"imageId": "n1", "question": "What?", "isBalanced": key == "07"}
        for key in ("07", "8")
    }
    assert exported({7: "T-shirt.", 8: "Two"}, write("q.json", asked)) == [
        {"questionId": "07", "prediction": "t-shirt"},
        {"questionId": "8", "prediction": "two"},
    ]


def test_a_okvqa_takes_either_answer_or_both():
    asked = write(
        "q.json",
        [
            {
                "question_id": "x1",
                "question": "Why?",
                "choices": ["Sun", "Rain"],
                "difficult_direct_answer": True,
            }
        ],
    )
    both = {"x1": {"direct_answer": "Wet.", "multiple_choice": "B"}}
    assert exported(both, asked) == {"x1": {"direct_answer": "wet", "multiple_choice": "Rain"}}
    assert exported({"x1": "Wet"}, asked, out="b.json") == {"x1": {"direct_answer": "wet"}}
    assert exported({"x1": "A"}, asked, "--as", "a-okvqa-mc", out="c.json") == {
        "x1": {"multiple_choice": "Sun"}
    }


def test_llavas_question_file_gives_vizwizs_images():
    asked = write(
        "q.jsonl", [{"question_id": 0, "image": "VizWiz_test_00000000.jpg", "text": "What?"}]
    )
    assert exported({0: "Red"}, asked) == [{"image": "VizWiz_test_00000000.jpg", "answer": "red"}]


def test_a_parquet_split_with_null_answers_serves_as_questions():
    pd.DataFrame(ASKED).assign(answers=None).to_parquet("test.parquet")
    assert len(exported({1: "a1", 2: "b"}, "test.parquet")) == 2


def test_vcr_gets_its_table():
    asked = write(
        "q.jsonl", [{"annot_id": "t-0", "answer_choices": [["x"]] * 4, "img_fn": "0.jpg"}]
    )
    names = [f"answer_{i}" for i in range(4)]
    names += [f"rationale_conditioned_on_a{i}_{j}" for i in range(4) for j in range(4)]
    row = {"annot_id": "t-0"} | {name: n / 20 for n, name in enumerate(names)}
    vqabench.export([row], asked, "out.csv")
    assert pd.read_csv("out.csv").to_dict("records") == [row]
    with pytest.raises(vqabench.VqabenchError, match=r"ending \.csv"):
        vqabench.export([row], asked, "out.json")


def test_a_benchmark_whose_server_is_unknown_is_refused():
    asked = write("docvqa_test.json", ASKED)
    assert "no server" in refusal(
        "export", write("r.json", {1: "a", 2: "b"}), "-b", asked, "--out", "o.json"
    )


def test_another_submission_is_replaced_only_on_request():
    asked = write("q.json", ASKED)
    exported({1: "a1", 2: "b"}, asked)
    exported({1: "a1", 2: "b"}, asked)  # the same content
    assert "--overwrite" in refusal(
        "export", write("run.json", {1: "c", 2: "d"}), "-b", asked, "--out", "out.json"
    )
    assert exported({1: "c", 2: "d"}, asked, "--overwrite")[0]["answer"] == "c"


@pytest.mark.parametrize(
    "command",
    [
        "leaderboard --out kept.json a.json b.json",
        "compare a.json b.json --out kept.json",
        "score a.json --out kept.json",
        "score a.json --per-question kept.json",
        "explain a.json 1 --out kept.json",
        "priors a.json --train bench.json --out kept.json",
    ],
)
def test_no_command_replaces_predictions_unasked(command):
    records = questions()
    for name in ("a", "b", "kept"):
        write(f"{name}.json", {record["question_id"]: name for record in records})
    before, arguments = (
        Path("kept.json").read_bytes(),
        [*command.split(), "-b", write("bench.json", records)],
    )
    assert "--overwrite" in refusal(*arguments)
    assert Path("kept.json").read_bytes() == before
    run(*arguments, "--overwrite")
    run(*arguments)  # its own table is replaced freely


@pytest.mark.parametrize("ending", ["csv", "md", "tex", "txt"])
@pytest.mark.parametrize(
    "command", ["score a.json", "leaderboard a.json", "explain a.json 1", "priors --train b.json"]
)
def test_own_tables_are_replaced_freely(command, ending):
    write("a.json", {record["question_id"]: "yes" for record in questions()})
    for _ in range(2):
        run(*command.split(), "-b", write("b.json", questions()), "--out", f"table.{ending}")


def test_an_outputs_ending_must_fit_its_format():
    arguments = ("score", write("a.json", {1: "yes"}), "-b", write("b.json", questions(1)))
    assert "ending" in refusal(*arguments, "--format", "latex", "--out", "table.json")


def test_a_okvqa_choices_that_are_texts_already_need_no_extraction():
    asked = [{"question_id": "q1", "question": "Which?", "choices": ["cat", "dog", "cow", "hen"]}]
    given = write("run.json", {"q1": {"multiple_choice": "dog"}})
    questions_file = write("asked.json", asked)
    vqabench.export(given, questions_file, "out.json", as_="a-okvqa", extract="none")
    assert json.loads(Path("out.json").read_text()) == {"q1": {"multiple_choice": "dog"}}
