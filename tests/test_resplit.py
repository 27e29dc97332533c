import json
from pathlib import Path

import numpy as np
import pytest
from helpers import as_json, questions, refusal, run, write
from hypothesis import given, settings
from hypothesis import strategies as st

import vqabench
from vqabench.priors.assignment import Groups, assign_to_test


def test_resplit_keeps_each_question_once_and_no_group_on_both_sides():
    summary = as_json("resplit", "shapes-train", "shapes-val", "shapes-val", "--out", "cp")
    parts = {
        s: json.loads(Path(f"cp/{s}_annotations.json").read_text())["annotations"]
        for s in summary["questions"]
    }
    groups = {
        s: {(r["question_type"], r["multiple_choice_answer"]) for r in rows}
        for s, rows in parts.items()
    }
    assert groups["val"] <= groups["train"]
    assert not groups["train"] & groups["test"]
    written = sorted(
        (r["question_id"], [a["answer"] for a in r["answers"]])
        for rows in parts.values()
        for r in rows
    )
    sources = map(vqabench.load_benchmark, ("shapes-train", "shapes-val"))
    assert written == [
        (key, b.task.humans.of_question(row))
        for b in sources
        for row, key in enumerate(b.ids.tolist())
    ]
    assert len(parts["test"]) / len(written) == pytest.approx(1 / 3, abs=0.03)
    assert "not empty" in refusal("resplit", "shapes-val", "--out", "cp")


def test_resplit_depends_on_the_seed_and_not_on_the_order():
    def made(name, benchmarks, seed):
        return (
            (vqabench.resplit(benchmarks, name, seed=seed).folder / "test_questions.json")
            .read_text()
            .partition('"questions"')[2]
        )

    both = ["shapes-val", "shapes-test"]
    assert made("a", both, 1) == made("b", both[::-1], 1) != made("c", both, 2)


def test_the_printed_shares_are_those_of_the_files():
    summary = as_json("resplit", "shapes-val", "--out", "cp")
    written = json.loads(Path("cp/test_annotations.json").read_text())["annotations"]
    share = 100 * np.mean([record["answer_type"] == "number" for record in written])
    assert summary["answer_types"]["test"]["number"] == pytest.approx(share)
    assert f"{share:.1f}%" in run("resplit", "shapes-val", "--out", "again").stdout


def test_multiple_choice_is_refused():
    rows = "index,question,A,B,answer\n1,What is it?,cat,dog,A\n2,What is that?,cat,dog,B"
    assert "is multiple choice" in refusal("resplit", write("bench.csv", rows), "--out", "cp")


def test_a_pool_that_cannot_be_balanced_says_so():
    printed = run("resplit", write("bench.json", questions()), "--out", "cp").stdout
    assert "is 100.0% of test and 33.3% of the pool" in printed


@settings(max_examples=20)
@given(st.integers(0, 10**6))
def test_the_walk_covers_the_test_words_and_keeps_the_answer_types(seed):
    rng = np.random.default_rng(seed)
    pairs = [(t, a) for t in range(12) for a in range(30 if t % 3 else 4)]
    sizes = np.zeros((len(pairs), 3), int)
    for row, (t, _) in enumerate(pairs):
        sizes[row, t % 3] = rng.integers(1, 20 if t % 3 else 150)
    groups = Groups([[f"type{t}", f"answer{a}"] for t, a in pairs], sizes)
    in_test = assign_to_test(groups, 1 / 3, seed)
    train, test = (
        {word for n in np.flatnonzero(side) for word in groups.concepts[n]}
        for side in (~in_test, in_test)
    )
    assert test <= train
    assert sizes[in_test].sum() / sizes.sum() == pytest.approx(1 / 3, abs=0.04)
    shares = sizes[in_test].sum(axis=0) / sizes[in_test].sum()
    assert shares == pytest.approx(sizes.sum(axis=0) / sizes.sum(), abs=0.05)


@pytest.mark.parametrize(
    ("benchmark", "seeds"),
    [
        ("vqa-v2/val2014_annotations.json.gz", 10),
        ("textvqa/val_annotations.json.gz", 1),
        ("vizwiz/val_annotations.json.gz", 1),
        ("ok-vqa/val.csv.zip", 1),
        ("gqa/ood_testdev_tail.json.gz", 1),
    ],
)
def test_real_pools_keep_their_answer_types_and_concepts(data, benchmark, seeds):
    pool = vqabench.load_benchmark(data / benchmark)
    for seed in range(seeds):
        made = vqabench.resplit(pool, f"cp{seed}", seed=seed)
        assert made.coverage >= 0.95
        assert made.answer_types["test"] == pytest.approx(made.answer_types["pool"], abs=5)
        assert made.questions["test"] / len(pool) == pytest.approx(1 / 3, abs=0.02)
