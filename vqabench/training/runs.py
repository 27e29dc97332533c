"""`train` and `predict` for every model. Only those that learn go on to import torch."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from vqabench.catalog import loading
from vqabench.catalog.run_info import (
    FORMAT_VERSION,
    PREDICTIONS,
    RunInfo,
    has_run_info,
    read_run_info,
)
from vqabench.core.benchmark import Benchmark
from vqabench.errors import UsageError, VqabenchError, counted, require_choice
from vqabench.evaluation.protection import protect_inputs
from vqabench.io.storage import PathLike
from vqabench.launch import is_first_process, refuse_torchrun
from vqabench.progress import note
from vqabench.tasks.vqa import require_vqa
from vqabench.training import run_folder, sources
from vqabench.training.catalogue import REFERENCE, entry_of, require_training_extra
from vqabench.training.options import TrainOptions

_MOST_SEEDS = 2**32


def train(model: str = REFERENCE, **options: Any) -> Path:
    """Train a model and predict a benchmark. Returns the run folder. See `TrainOptions`."""
    entry, given = entry_of(model), TrainOptions(**options)
    if entry.is_trained:
        require_training_extra()
    elif any((given.recipe, given.epochs, given.glove, given.settings, given.init)):
        raise UsageError(f"{model} learns nothing, so it takes no recipe and no settings.")
    require_choice("missing policy", given.missing or "error", ("error", "skip"))
    if not 0 <= (given.seed or 0) < _MOST_SEEDS:
        raise UsageError(f"The seed runs from 0 to {_MOST_SEEDS - 1:,}.")
    if given.resume and given.out is None:
        if not (number := run_folder.last_number(model)):
            raise UsageError(f"There is no run of {model} under runs/. Name its folder with --out.")
        given = replace(given, out=run_folder.numbered(model, number))
    earlier = None
    if given.out is not None:
        folder = Path(given.out)
        if given.resume and has_run_info(folder):
            earlier = read_run_info(folder)
            given = _continuing(given, earlier)
        else:
            run_folder.refuse_taken(folder)
    train_split, test = sources.load_splits(entry, given)
    info = RunInfo(
        FORMAT_VERSION,
        model,
        given.seed or 0,
        sources.record_of(train_split),
        None if test is None else sources.record_of(test),
        task=train_split.task.family,
        missing=given.missing or "error",
        init=str(Path(given.init).resolve()) if given.init else None,
    )
    if earlier:
        _refuse_other_run(str(given.out), earlier, info)
    if entry.is_trained:
        from vqabench.training.fitting import fit_run

        return fit_run(info, earlier, given, train_split, test)
    refuse_torchrun(model)
    assert test is not None
    records = _untrained_records(info, train_split, test)
    folder = Path(given.out or run_folder.numbered(model, run_folder.claim_number(model)))
    if not earlier:
        run_folder.create(folder, info, {PREDICTIONS: msgspec.json.encode(records)})
    return folder


def check_data(models: list[str], in_domain: Benchmark | None, **options: Any) -> None:
    """Fail now if one of these models could not be trained and scored later."""
    given = TrainOptions(**options)
    train_split, test = sources.load_splits(entry_of(models[0]), given)
    if test is None or not test.has_truth:
        raise UsageError("A study needs a benchmark with ground truth. Name one with -b.")
    task = test.task.family
    if in_domain is not None:
        if in_domain.task.family != task:
            raise UsageError(f"{in_domain.name} and {test.name} are for different tasks.")
        if sources.seen_in_training(in_domain, train_split).mean() > 0.5:
            raise UsageError(
                f"{in_domain.name} is training data. --in-domain needs a held-out split."
            )
    for model in models:
        entry = entry_of(model)
        kind = entry.load(model, task)
        if entry.is_trained and kind.region_form(kind.recipes["small"].changed(entry.preset).model):
            sources.load_features(given.features, train_split)


def predict(
    run: PathLike,
    benchmark: PathLike | Benchmark | None = None,
    *,
    out: PathLike | None = None,
    features: PathLike | None = None,
    questions: PathLike | None = None,
    box_format: str | None = None,
    missing: str = "error",
    device: str | None = None,
) -> list[dict[str, Any]]:
    """A finished run's prediction records for a benchmark, or for a file of questions."""
    folder = Path(run)
    info = read_run_info(folder)
    if benchmark is not None:
        test = loading.load_to_answer(benchmark, questions, box_format=box_format)
    elif info.benchmark:
        test = loading.load_recorded(info.benchmark, run, loading.load_to_answer)
    else:
        raise UsageError(f"{run} only pretrains. Fine-tune it first, with --init {run}.")
    if test.task.family != info.task:
        raise UsageError(f"{run} was trained for another task than {test.name}.")
    protect_inputs([out], benchmarks=[test], others=[features, info.features])
    if benchmark is not None and info.train:
        with suppress(VqabenchError):  # the training split may be gone by now
            learned = loading.load_recorded(info.train, run)
            if seen := int(sources.seen_in_training(test, learned).sum()):
                note(f"{counted(seen, test.item_noun)} of {test.name} are in the training split.")
    if entry_of(info.model).is_trained:
        require_training_extra()
        from vqabench.training.trained import predict_run

        records = predict_run(folder, test, features, missing, device)
    else:
        assert info.train
        records = _untrained_records(info, loading.load_recorded(info.train, run), test)
    if out is not None and is_first_process():
        run_folder.write_predictions(Path(out), records)
    return records


def _untrained_records(info: RunInfo, train: Benchmark, test: Benchmark) -> list[dict[str, Any]]:
    answer = entry_of(info.model).load(info.model, info.task)
    learned = require_vqa(train, info.model).only(sources.items_to_learn(train, test))
    pairs = zip(test.ids.tolist(), answer(learned, test, info.seed).tolist(), strict=True)
    return [{"question_id": key, "answer": text} for key, text in pairs]


def _continuing(given: TrainOptions, earlier: RunInfo) -> TrainOptions:
    """What the user leaves unsaid comes from the run."""
    recorded: dict[str, Any] = {
        name: getattr(earlier, name) for name in ("seed", "features", "missing", "init")
    }
    if earlier.train and given.train is None:
        recorded |= {"train": earlier.train.location, "train_questions": earlier.train.questions}
        recorded["box_format"] = earlier.train.box_format
    if (test := earlier.benchmark) and given.benchmark is None:
        recorded |= {"benchmark": test.location, "questions": test.questions, "dense": test.dense}
    return replace(given, **{k: v for k, v in recorded.items() if getattr(given, k) is None})


def _refuse_other_run(folder: str, earlier: RunInfo, now: RunInfo) -> None:
    for name in ("model", "seed", "train", "benchmark", "missing", "init"):
        old, new = getattr(earlier, name), getattr(now, name)
        if getattr(old, "digest", old) != getattr(new, "digest", new):
            was = f"{old.location} as it was then" if hasattr(old, "location") else old
            raise UsageError(
                f"{folder} was started with another {name}: {was}. "
                "Resume it with the same, or choose another --out."
            )
