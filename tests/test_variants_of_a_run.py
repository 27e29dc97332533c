"""One run, saved in many ways, gives its clean score or an error that names the cause."""

import random
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import write

import vqabench

VARIANTS = 120
QUESTIONS = 36
WORDS = ("yes", "no", "2", "3", "red", "cat", "left", "tennis ball", "café", "10")
SAVERS = {
    **{
        f"{orient}.json": lambda frame, path, orient=orient: frame.to_json(path, orient=orient)
        for orient in ("records", "columns", "index", "split", "table")
    },
    "lines.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "packed.json.gz": lambda frame, path: frame.to_json(path, orient="records"),
    "plain.csv": lambda frame, path: frame.to_csv(path, index=False),
    "indexed.csv": lambda frame, path: frame.to_csv(path),
    "packed.csv.zip": lambda frame, path: frame.to_csv(path, sep=";", index=False),
    "plain.tsv": lambda frame, path: frame.to_csv(path, sep="\t", index=False),
    "plain.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "indexed.xlsx": lambda frame, path: frame.to_excel(path),
    "frame.parquet": lambda frame, path: frame.to_parquet(path),
}
SAVES_THE_INDEX = re.compile(r"columns|index|split|table|frame")
ID_NAMES = ("question_id", "questionId", "Question ID", "qid", "id")
PREDICTION_NAMES = (
    *("answer", "prediction", "pred", "text", "response", "output", "completion", "model_output"),
    *("predicted_label", "pred_answers", "llama_answer", "Generated Text", "y_hat", "guess"),
)
TRUTH_NAMES = ("answer", "gt", "label", "target", "ground_truth", "annotation", "solution", "y")
NAMES_A_CAUSE = re.compile(r"--column|question_id")


def benchmark_records(first_id):
    chance = random.Random(0)
    return [
        {
            "question_id": first_id + n,
            "image_id": f"photo{n // 3}.jpg",
            "question": f"What is thing {n % 12}?",
            "answers": [answer] * 8 + [chance.choice(WORDS)] * 2,
        }
        for n, answer in enumerate(chance.choices(WORDS, k=QUESTIONS))
    ]


def predictions_for(records):
    chance = random.Random(1)
    return [r["answers"][0] if chance.random() < 0.5 else chance.choice(WORDS) for r in records]


def varied_frame(chance, records):
    given, truth = predictions_for(records), [record["answers"][0] for record in records]
    name = chance.choice(PREDICTION_NAMES)
    extras = {
        chance.choice(("image", "image_id", "image_path")): [r["image_id"] for r in records],
        chance.choice(("question", "prompt")): [r["question"] for r in records],
        chance.choice([other for other in TRUTH_NAMES if other != name]): truth,
        "gt_answers": [record["answers"] for record in records],
        chance.choice(("confidence", "latency", "score")): [chance.random() for _ in records],
        chance.choice(("model", "model_name", "split")): ["mine"] * len(records),
        chance.choice(("category", "question_type")): chance.choices("ab", k=len(records)),
        chance.choice(("correct", "is_right")): list(map(str.__eq__, given, truth)),
    }
    columns = [column for column in extras.items() if chance.random() < 0.4]
    columns.append((name, [[one] for one in given] if chance.random() < 0.2 else given))
    spell_id = chance.choice((int, int, str, float))
    id_name = chance.choice(ID_NAMES)
    columns.append((id_name, [spell_id(record["question_id"]) for record in records]))
    chance.shuffle(columns)
    frame = pd.DataFrame(dict(columns))
    if chance.random() < 0.6:
        frame = frame.sample(frac=1, random_state=chance.randrange(99))
        frame = frame.reset_index(drop=True) if chance.random() < 0.5 else frame
    if chance.random() < 0.3:
        frame.insert(0, chance.choice(("index", "idx", "row")), range(len(frame)))
    return frame, id_name


def save_variant(chance, records, folder):
    frame, id_name = varied_frame(chance, records)
    kind = chance.choice(list(SAVERS))
    if SAVES_THE_INDEX.match(kind) and chance.random() < 0.3:
        frame = frame.set_index(id_name)
    if kind == "table.json" and "index" in frame:  # pandas refuses a second `index` there
        kind = "split.json"
    folder.mkdir()
    shards = chance.choice((1, 1, 1, 2, 5))
    # A distributed sampler pads its last batch with the first rows.
    rows = np.resize(np.arange(len(frame)), -(-len(frame) // shards) * shards)
    for rank in range(shards):
        SAVERS[kind](frame.iloc[rows[rank::shards]], folder / f"rank{rank}_{kind}")
    return folder if shards > 1 else folder / f"rank0_{kind}"


@pytest.mark.parametrize("first_id", [0, 5_000], ids=["ids that are row numbers", "other ids"])
def test_every_variant_gives_the_clean_score_or_names_the_cause(first_id):
    records = benchmark_records(first_id)
    benchmark = vqabench.load_benchmark(write("benchmark.json", records))
    ids = [record["question_id"] for record in records]
    clean = benchmark.score(dict(zip(ids, predictions_for(records), strict=True))).overall
    assert 40 < clean.value < 80
    refusals = []
    for seed in range(first_id, first_id + VARIANTS):
        run = save_variant(random.Random(seed), records, Path(f"variant{seed}"))
        try:
            found = vqabench.score(run, benchmark).overall
        except vqabench.VqabenchError as error:
            refusals.append(str(error))
        else:
            assert (found.value, found.n) == (pytest.approx(clean.value), QUESTIONS), run
    assert [message for message in refusals if not NAMES_A_CAUSE.search(message)] == []
    assert len(refusals) <= 0.05 * VARIANTS, refusals


def shuffled_with_two_numberings(first_id):
    records = benchmark_records(first_id)
    frame = pd.DataFrame(
        {"answer": [record["answers"][0] for record in records]},
        index=[record["question_id"] for record in records],
    ).sample(frac=1, random_state=0)
    return frame.assign(index=range(QUESTIONS)), write("benchmark.json", records)


def test_an_unnamed_index_is_the_id_where_a_column_called_index_is_not():
    assert vqabench.score(*shuffled_with_two_numberings(5_000)).overall.value == 100


def test_two_numberings_that_both_fit_are_refused():
    with pytest.raises(vqabench.VqabenchError, match="numbers its rows twice"):
        vqabench.score(*shuffled_with_two_numberings(0))
