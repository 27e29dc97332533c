import numpy as np
import pytest
from helpers import questions, write

import vqabench

RECORDS = questions(6)


@pytest.fixture
def accumulator():
    return vqabench.Accumulator(RECORDS)


def test_batches_with_a_samplers_repeats_score_as_the_whole(accumulator):
    accumulator.update(np.array([1, 2, 3, 4]), ["yes", "2", "cat", "no"])
    accumulator.update(["5", "6", "1"], ["2", "dog", "no"])
    assert accumulator.compute().scores[0].tolist() == [1, 1, 1, 0, 1, 0]


def test_a_second_epoch_needs_a_reset(accumulator):
    for answer in ("no", "yes"):
        accumulator.update(range(1, 7), [answer] * 6)
    with pytest.raises(vqabench.VqabenchError, match="reset"):
        accumulator.compute()
    accumulator.reset()
    accumulator.update(range(1, 7), ["yes"] * 6, confidences=[0.9, 0.1, 0.1] * 2)
    assert accumulator.compute().selective.figures["coverage@1"].value == pytest.approx(100 / 3)


def test_a_part_of_the_benchmark_is_no_score(accumulator):
    accumulator.update([1], ["yes"])
    with pytest.raises(vqabench.VqabenchError, match="5 of 6"):
        accumulator.compute()


def test_a_batch_needs_an_answer_for_each_id(accumulator):
    with pytest.raises(vqabench.VqabenchError, match="as many"):
        accumulator.update([1, 2], ["yes"])


def test_the_questions_file_reaches_the_benchmark():
    bare = [{key: record[key] for key in ("question_id", "answers")} for record in RECORDS]
    asked = [{key: record[key] for key in ("question_id", "question")} for record in RECORDS]
    for benchmark in (bare, write("truth.json", bare)):
        accumulator = vqabench.Accumulator(benchmark, questions=write("asked.json", asked))
        accumulator.update(range(1, 7), ["yes"] * 6)
        assert accumulator.compute().benchmark.questions()[0] == RECORDS[0]["question"]
