"""`make gpu-checks` runs these. They are skipped without a CUDA device."""

import numpy as np
import pytest
import torch
from toy_data import VQA_MODELS, training_batch, untrained, write_job

import vqabench
from vqabench.training import feeding
from vqabench.training.stepping import Stepper

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device"),
]


@pytest.mark.parametrize("name", VQA_MODELS)
def test_the_gpu_gives_the_cpus_loss(name):
    pairs = [untrained(name, device=device, mixed_precision=False) for device in ("cpu", "cuda:0")]
    losses = [learner.model(training_batch(feeder)).cpu() for learner, feeder in pairs]
    torch.testing.assert_close(*losses, atol=0.02, rtol=0.01)


@pytest.mark.parametrize("optimizer", ["adam", "adamax", "rmsprop", "sgd"])
@pytest.mark.parametrize(
    "name", ["grounded-seq2seq", "dlstm-qi", "san", "mcb", "updn-adv", "vl-bert"]
)
def test_replayed_steps_equal_eager_ones(name, optimizer):
    totals = []
    for graphs in (False, True):
        learner, feeder = untrained(name, device="cuda:0", cuda_graphs=graphs, optimizer=optimizer)
        stepper, rng = (
            Stepper(learner.model, feeder, learner.recipe.training, learner.world),
            np.random.default_rng(0),
        )
        for step in range(40):
            stepper(
                rng.integers(len(feeder), size=64), rng.random(len(feeder)), 1e-3 / (1 + step), step
            )
        totals.append(stepper.loss_sum.item())
    assert totals[1] == pytest.approx(totals[0], rel=0.01)


def test_the_fast_path_reaches_the_plain_accuracy():
    plain = {"mixed_precision": False, "cuda_graphs": False}
    runs = [vqabench.train(device="cuda", settings=s, out=f"run{len(s)}") for s in ({}, plain)]
    fast, slow = (vqabench.score(run).overall.value for run in runs)
    assert fast > max(80, slow - 3)


def test_features_that_do_not_fit_are_streamed(tmp_path, monkeypatch):
    monkeypatch.setattr(feeding, "_SHARE_OF_FREE_MEMORY", 0)
    assert vqabench.score(vqabench.train(**write_job(tmp_path), device="cuda")).overall.value > 20


def test_the_dialog_model():
    assert (
        vqabench.score(vqabench.train("synergistic", epochs=3, device="cuda")).metrics["mrr"].value
        > 50
    )
