import pytest
from helpers import as_json, refusal, run, write

import vqabench

BENCHMARK = [{"question_id": 7, "question": "How many?", "answers": ["2"] * 3 + ["3"] * 7}]


@pytest.fixture
def arguments():
    return (
        write("run.json", {7: "<think>Count.</think><answer>Two</answer>"}),
        7,
        "-b",
        write("b.json", BENCHMARK),
    )


def test_it_shows_the_extraction_and_the_arithmetic(arguments):
    output = run("explain", *arguments).stdout
    assert "extracted from" in output
    assert "(3 × min(2/3, 1) + 7 × min(3/3, 1)) / 10 = 0.9" in output


def test_other_tools_protocols_see_the_reply_as_written(arguments):
    protocols = as_json("explain", *arguments)["protocols"]
    assert [protocols[name]["matches"] for name in ("standard", "official-2021")] == [3, 0]


def test_an_unknown_id_is_refused(arguments):
    assert "has no question 8" in refusal("explain", arguments[0], 8, *arguments[2:])


def test_a_box_shows_its_overlap():
    records = [
        {
            "image": "a.jpg",
            "question": "it",
            "ground_truth": [0, 0, 10, 10],
            "extracted_answer": [0, 0, 10, 4],
        }
    ]
    explanation = vqabench.explain(records, 0)
    assert (explanation.accuracy, "IoU is 0.400" in str(explanation)) == (0, True)
