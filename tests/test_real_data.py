"""Figures from other tools' scorers, on real annotations and predictions."""

import gzip
import json

import pytest
from helpers import as_json, run

import vqabench

VQA, TEXTVQA = "vqa-v2/val2014_scored_annotations.json.gz", "textvqa/val_annotations.json.gz"
VIZWIZ, OK_VQA = "vizwiz/val_annotations.json.gz", "ok-vqa/val.csv.zip"
BAN, LLAVA = "vqa-v2/preds/ban_partial.json.gz", "textvqa/preds/llava-v1.5-13b.jsonl"
VILA, MINICPM = "textvqa/preds/vila_8b_TextVQA_VAL.xlsx", "textvqa/preds/minicpm.json.gz"
SCORES = [
    (VQA, "vqa-v2/preds/lstm_cnn.json", 11043, 46.244, 47.351, 46.244, 46.206, 46.256),
    (VQA, "vqa-v2/preds/vggpt2.json", 11043, 33.773, 34.607, 33.773, 33.699, 33.840),
    (VQA, "vqa-v2/preds/gpt2.json", 11043, 10.503, 10.942, 10.358, 10.435, 10.581),
    ("vqa-v2/val2014_annotations.json.gz", BAN, 6166, 62.264, 64.261, 62.264, 62.199, 62.264),
    ("vqa-cp-v2/vqacp_v2_test_annotations.json.gz", BAN, 452, 68.009, 70.280, *[68.009] * 3),
    (TEXTVQA, LLAVA, 5000, 61.254, 62.027, 49.094, 59.176, 61.254),
    *((b, VILA, 5000, 60.162, 60.900, 47.922, 58.204, 60.162) for b in (TEXTVQA, None)),
    *((b, MINICPM, 5000, 76.176, 77.053, 76.176, 72.824, 76.174) for b in (TEXTVQA, None)),
    (VIZWIZ, "vizwiz/preds/clip.json", 4319, 54.540, 55.877, *[54.540] * 3),
    (VIZWIZ, "vizwiz/preds/git_large.json", 4319, 29.113, 30.177, 29.090, 29.113, 29.113),
    (OK_VQA, "ok-vqa/preds/llama1_mcan.csv", 5046, 59.001, 60.015, *[59.001] * 3),
    (OK_VQA, "ok-vqa/preds/llama2_blip.csv", 5046, 58.791, 59.757, *[58.791] * 3),
]


def near(expected, within=0.00051):
    return pytest.approx(expected, abs=within)


@pytest.mark.parametrize("row", SCORES, ids=lambda row: f"{row[0]}-{row[1]}")
def test_every_protocol(data, row):
    benchmark, predictions, count, *expected = row
    missing = "skip" if predictions == BAN else "error"
    standard, *others = (
        vqabench.score(
            data / predictions, benchmark and data / benchmark, protocol=p, missing=missing
        )
        for p in ("standard", "official-2021", "official-2016", "mmf")
    )
    assert standard.overall.n == count
    assert [
        standard.overall.value,
        standard.details["plain"],
        *(r.overall.value for r in others),
    ] == near(expected)


@pytest.mark.parametrize(
    ("benchmark", "predictions", "expected"),
    [
        (VQA, "vqa-v2/preds/lstm_cnn.json", [70.343, 30.078, 43.480]),
        (VQA, "vqa-v2/preds/vggpt2.json", [72.647, 25.502, 26.114]),
        (VIZWIZ, "vizwiz/preds/clip.json", [38.000, 36.667, 37.462, 90.671]),
    ],
)
def test_answer_types(data, benchmark, predictions, expected):
    types = vqabench.score(data / predictions, data / benchmark).answer_types
    assert [estimate.value for estimate in types.values()] == near(expected)


@pytest.mark.parametrize(
    ("name", "standard", "exact"),
    [("llama1_mcan", 59.721, 59.535), ("llama2_blip", 60.527, 59.380)],
)
def test_a_okvqa(data, name, standard, exact):
    bench = vqabench.load_benchmark(data / "a-okvqa/val.csv.zip")
    results = [
        bench.score(data / f"a-okvqa/preds/{name}.csv", protocol=p).overall for p in (None, "exact")
    ]
    assert [results[0].n, *(r.value for r in results)] == near([1075, standard, exact])


@pytest.mark.parametrize(
    ("part", "score", "count"), [("head", 61.743, 1733), ("tail", 53.998, 1063)]
)
def test_gqa(data, part, score, count):
    result = vqabench.score(
        data / "gqa/preds/llava-v1.5-13b.jsonl.gz", data / f"gqa/ood_testdev_{part}.json.gz"
    )
    assert [result.overall.value, result.overall.n] == near([score, count])


def test_llava_is_told_about_the_official_script(data):
    output = run("score", data / LLAVA, "-b", data / TEXTVQA).stdout
    assert "61.25" in output
    assert "official 2021 script (--protocol official-2021) would give 49.09" in output


@pytest.mark.parametrize(
    ("benchmark", "a", "b", "difference", "ci", "p"),
    [
        (VQA, "vqa-v2/preds/lstm_cnn.json", "vqa-v2/preds/vggpt2.json", 12.471, [11.48, 13.45], 0),
        (TEXTVQA, LLAVA, VILA, 1.092, [-0.21, 2.41], 0.10),
        (
            OK_VQA,
            "ok-vqa/preds/llama1_mcan.csv",
            "ok-vqa/preds/llama2_blip.csv",
            0.210,
            [-0.89, 1.31],
            0.71,
        ),
    ],
)
def test_differences(data, benchmark, a, b, difference, ci, p):
    arguments = (data / a, data / b, "-b", data / benchmark)
    overall = as_json("compare", *arguments)["overall"]
    assert (overall["difference"], overall["ci"]) == (near(difference), near(ci, 0.06))
    assert overall["p_value"] == near(p, 0.015)
    assert as_json("leaderboard", *arguments)["pairs"][0]["p_value"] == near(p, 0.015)


def test_interval(data):
    assert vqabench.score(data / "vqa-v2/preds/lstm_cnn.json", data / VQA).overall.ci == near(
        (45.30, 47.17), 0.08
    )


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (1, [4.021, 10.309, 11.340, 47.308, 8.762, 15.233]),
        (-1, [0, 0.515, 10.309, 53.692, 3.332, 4.606]),
    ],
)
def test_visual_dialog(data, step, expected):
    bench = vqabench.load_benchmark(
        data / "visdial/val.json.gz", dense=data / "visdial/val_dense.json"
    )
    ranks = [
        {"image_id": image, "round_id": number, "ranks": list(range(1, 101))[::step]}
        for image, number in (map(int, key.split("/")) for key in bench.ids)
    ]
    assert [estimate.value for estimate in bench.score(ranks).metrics.values()] == near(expected)


def test_the_real_dialog_submission_validates(data):
    folder = data / "visdial"
    assert (
        vqabench.export(
            folder / "vdbert_test_ranks.json.gz", folder / "test.json.gz", "out.json"
        ).items
        == 50
    )


def test_refcoco_verdicts(data):
    files = [data / f"refcoco/refcocoplus_{name}.json.gz" for name in ("grpo500", "baseline")]
    for file in files:
        flags = [
            record["correct"]
            for record in json.loads(gzip.decompress(file.read_bytes()))["results"]
        ]
        assert vqabench.score(file).to_frame().accuracy.tolist() == flags
    overall = as_json("compare", *files)["overall"]
    assert [overall["a"], overall["b"]] == near([85.3, 85.0])
