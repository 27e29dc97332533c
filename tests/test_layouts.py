import gzip
import io
import json
import zipfile

import pandas as pd
import pytest
from helpers import as_json, questions, refusal, write

import vqabench

TRUTH = {1: "None", 2: "2", 3: "N/A", 4: "café, please"}
GIVEN = {1: "None", 2: 2.0, 3: "N/A", 4: "tea"}
ROWS = [{"question_id": key, "image_id": key + 10, "question": f"What {key}?"} for key in TRUTH]
OFFICIAL = [row | {"answers": [{"answer": TRUTH[row["question_id"]]}] * 10} for row in ROWS]
LISTED = [row | {"answers": [TRUTH[row["question_id"]]] * 10} for row in ROWS]
RUN = [{"question_id": key, "answer": answer} for key, answer in GIVEN.items()]


def zipped(content):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("folder/data.json", content)
        archive.writestr("__MACOSX/._data.json", "clutter")
    return packed.getvalue()


def table(rows, kind, **options):
    frame, content = pd.DataFrame(rows), io.BytesIO()
    getattr(frame.astype(str) if kind == "parquet" else frame, f"to_{kind}")(
        content, index=False, **options
    )
    return content.getvalue()


def lines(rows):
    return "\n".join(map(json.dumps, rows))


BENCHMARKS = {
    "official": {"info": {}, "annotations": OFFICIAL},
    "vqa-cp": OFFICIAL,
    "textvqa": {"data": LISTED},
    "a-okvqa": [
        row | {"direct_answers": [TRUTH[row["question_id"]]] * 10, "difficult_direct_answer": False}
        for row in ROWS
    ],
    "gqa": {
        k: {"imageId": "n1", "answer": a, "isBalanced": k < 5}
        for k, a in (TRUTH | {5: "x"}).items()
    },
    "lines": lines(LISTED),
    "python lists in csv": table(LISTED, "csv"),
    "python dicts in tsv": table(OFFICIAL, "csv", sep="\t"),
    "xlsx": table(LISTED, "excel"),
    "parquet": table(LISTED, "parquet"),
    "gzip": gzip.compress(json.dumps(LISTED).encode()),
    "zip": zipped(json.dumps(LISTED)),
}
RUNS = {
    "official": RUN,
    "mapping": GIVEN,
    "a-okvqa": {key: {"multiple_choice": "x", "direct_answer": a} for key, a in GIVEN.items()},
    "vizwiz": [{"image": f"{key + 10}.jpg", "answer": a} for key, a in GIVEN.items()],
    "gqa": [{"questionId": str(key), "prediction": a} for key, a in GIVEN.items()],
    "llava": lines(
        {"question_id": k + 10, "prompt": f"WHAT {k}?\nBe brief.", "text": a}
        for k, a in GIVEN.items()
    ),
    "lmms-eval": lines(
        {"doc_id": k - 1, "input": f"What {k}? Short.", "filtered_resps": [a]}
        for k, a in GIVEN.items()
    ),
    "vlmevalkit": table(
        [
            {"index": k, "question": f"What {k}?", "answer": str([TRUTH[k]] * 10), "prediction": a}
            for k, a in GIVEN.items()
        ],
        "excel",
    ),
    "own column": table(
        [{"question_id": k, "llama_answer": str(a).removesuffix(".0")} for k, a in GIVEN.items()],
        "csv",
    ),
    "as people save it": "\ufeffMy run\r\n\r\nQuestion ID;ANSWER\r\n"
    "1;None\r\n;\r\n2.0;2\r\n3;N/A\r\n4;tea\r\n\r\n",
}


@pytest.mark.parametrize("layout", BENCHMARKS)
def test_annotation_layouts(layout):
    result = vqabench.score(GIVEN, write("benchmark", BENCHMARKS[layout]))
    assert result.to_frame().accuracy.tolist() == [1, 1, 1, 0]


@pytest.mark.parametrize("layout", RUNS)
def test_prediction_layouts(layout):
    result = vqabench.score(
        write("run", RUNS[layout]), write("benchmark", LISTED), protocol="exact"
    )
    assert result.to_frame().accuracy.tolist() == [1, 1, 1, 0]


def test_a_run_may_carry_its_references():
    records = [row | {"gt_answers": [TRUTH[row["question_id"]]] * 10} for row in RUN]
    assert as_json("score", write("run.json", records))["overall"]["accuracy"] == 75


def test_a_long_file_scores_the_same_wrapped_as_lines_or_with_a_late_key():
    records = [row | {"answers": [{"answer": a} for a in row["answers"]]} for row in questions(900)]
    given = {row["question_id"]: "yes" for row in records}
    late_key = [*records[:-1], records[-1] | {"surprise": 1}]
    for name, content in (
        ("a.json", {"annotations": records}),
        ("b.jsonl", records),
        ("c.json", late_key),
    ):
        assert vqabench.score(given, write(name, content)).overall.value == pytest.approx(100 / 3)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("[]", "no records"),
        (json.dumps(RUN)[:-9], "truncated"),
        (lines(RUN)[:-3], "line 4"),
        (gzip.compress(json.dumps(RUN).encode())[:-12], "truncated"),
        (table(RUN, "excel")[:-40], "truncated"),
        (json.dumps(RUN).encode("utf-16"), "UTF-8"),
        (json.dumps(OFFICIAL), "swapped"),
        ('{"77": "yes"}', "no id in common"),
        ('{"1": "yes", "1": "no"}', "repeats the id 1"),
        ("question_id,first,second\n1,a,b", "--column"),
        ("question_id,answer\n1,red, white", "line 2"),
        (lines([{"doc_id": 0, "input": "Another?", "filtered_resps": "x"}]), "does not line up"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_bad_runs_name_the_file_and_the_cause(content, cause):
    message = refusal("score", write("run", content), "-b", write("benchmark", LISTED))
    assert message.startswith("Error: run")
    assert cause in message


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (RUN, "swapped"),
        ({"questions": ROWS}, "no human answers"),
        (LISTED * 2, "is repeated"),
        ("question_id,answers\n1,\"[__import__('os').getcwd()]\"", "expected a list"),
    ],
)
def test_bad_benchmarks(content, cause):
    assert cause in refusal("score", write("run", RUN), "-b", write("benchmark", content))
