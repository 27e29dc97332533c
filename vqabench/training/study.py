"""The whole study: train models over seeds, then write the tables of all its finished runs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from vqabench.catalog import loading
from vqabench.catalog.run_info import PREDICTIONS, has_run_info, read_recipe_keys, read_run_info
from vqabench.core.benchmark import Benchmark
from vqabench.core.run import BenchmarkRecord
from vqabench.errors import UsageError, listed
from vqabench.evaluation.scoring import score_runs
from vqabench.io.json_files import decode
from vqabench.io.source import read_content
from vqabench.io.storage import PathLike, write_file
from vqabench.launch import refuse_torchrun
from vqabench.progress import note
from vqabench.training import run_folder, splits
from vqabench.training.catalogue import (
    DEFAULT_IN_DOMAIN,
    DEFAULT_SPLITS,
    REFERENCE,
    entry_of,
    name_model,
    short_name,
)
from vqabench.training.options import TrainOptions
from vqabench.training.plan import (
    Plan,
    first_difference,
    load_val_split,
    plan_run,
    refuse_other_code,
)
from vqabench.training.runs import blind_records, run_plan
from vqabench.training.study_tables import ABLATED, Method, write_tables

COMPARED = (
    "prior",
    "dlstm-q",
    "dlstm-qi",
    "san",
    "mcb",
    "updn",
    "updn-adv",
    "rubi",
    "lmh",
    "gvqa",
    REFERENCE,
)
_IN_DOMAIN_RECORD = "in-domain/benchmark.json"
_ELSEWHERE = "or start another study with --out"


def reproduce(
    models: Sequence[str | type] | str | type = (),
    *,
    seeds: int = 3,
    out: PathLike = "runs/study",
    in_domain: PathLike | Benchmark | None = None,
    **options: Any,
) -> Any:
    """Train each model with several seeds. Returns the leaderboard of the whole study.

    Finished runs are kept and unfinished ones continue. `options` are those of `train`.
    """
    if seeds < 1:
        raise UsageError("Give at least one seed.")
    if "seed" in options:
        raise UsageError("A study's seeds count from 0. Say how many with `seeds`.")
    refuse_torchrun("reproduce")
    out, given = Path(out), TrainOptions.of(options)
    plans = _plan_models(list(map(name_model, listed(models) or (*COMPARED, *ABLATED))), given)
    domain = _load_in_domain(in_domain, out, plans[0])
    _refuse_other_data(out, plans[0])
    plans = _settle_recipes(out, plans, domain)

    for position, plan in enumerate(plans):
        name = short_name(plan.info.model)
        for seed in range(seeds):
            note(f"Run {position * seeds + seed + 1} of {len(plans) * seeds}: {name}, seed {seed}")
            own = replace(plan.options, out=out / name / f"seed-{seed}", seed=seed, resume=True)
            run_plan(plan_run(plan.info.model, own))

    if domain:
        write_file(out / _IN_DOMAIN_RECORD, msgspec.json.encode(domain.origin.record))
    methods = [
        _score_method(name, runs, plans[0], domain) for name, runs in _finished_runs(out).items()
    ]
    return write_tables(out, methods, plans[0].train, plans[0].info.missing)


def _plan_models(names: list[str], options: TrainOptions) -> list[Plan]:
    """Fail now if one of these models could not be trained and scored later."""
    entries = {name: entry_of(name) for name in names}
    if not set(DEFAULT_SPLITS).intersection(*(entry.by_task for entry in entries.values())):
        raise UsageError(f"{', '.join(entries)} can't all be scored on one benchmark.")
    if len(set(map(short_name, entries))) < len(entries):
        raise UsageError(f"Two of {', '.join(entries)} have one class name. Rename one of them.")
    plans: list[Plan] = []
    for name, entry in entries.items():
        plan = plan_run(name, options if entry.is_trained else options.for_a_blind_rule())
        if plan.test is None or not plan.test.has_truth:
            raise UsageError("A study needs a benchmark with ground truth. Name one with -b.")
        entry.load(name, plan.info.task)
        plans.append(plan)
        # A model for several tasks would otherwise choose its own default data.
        if options.train is None:
            options = replace(options, train=plan.train)
    return sorted(plans, key=lambda plan: not plan.entry.is_trained)  # the first knows --val


def _load_in_domain(given: PathLike | Benchmark | None, out: Path, plan: Plan) -> Benchmark | None:
    """Unless the user names one: that of the study's earlier calls, or of the built-in data."""
    assert plan.test
    if given is None and (path := out / _IN_DOMAIN_RECORD).is_file():
        return loading.load_recorded(decode(str(path), read_content(path), BenchmarkRecord), out)
    if given is None:
        given = DEFAULT_IN_DOMAIN.get((plan.train.name, plan.test.name))
    if given is None:
        return None
    domain = load_val_split(given, None, plan.options)
    if domain.task.family != plan.info.task:
        raise UsageError(f"{domain.name} and {plan.test.name} are for different tasks.")
    if splits.seen_in_training(domain, plan.train).mean() > 0.5:
        raise UsageError(f"{domain.name} is training data. --in-domain needs a held-out split.")
    if domain.annotations.digest == plan.test.annotations.digest:
        raise UsageError(f"{domain.name} is the test split. --in-domain needs another one.")
    if plan.val and plan.val.annotations.digest == domain.annotations.digest:
        note(f"{domain.name} also chooses the epochs, so the in-domain scores lean high.")
    return domain


def _runs(out: Path) -> list[Path]:
    folders = filter(has_run_info, out.glob("*/seed-*"))
    return sorted(folders, key=lambda folder: (folder.parent.name, read_run_info(folder).seed))


def _finished_runs(out: Path) -> dict[str, list[Path]]:
    by_model: dict[str, list[Path]] = {}
    for folder in _runs(out):
        if (folder / PREDICTIONS).is_file():
            by_model.setdefault(folder.parent.name, []).append(folder)
        else:
            note(f"{folder} is not finished, so the tables leave it out.")
    return by_model


def _refuse_other_data(out: Path, plan: Plan) -> None:
    for folder in _runs(out):
        fields: tuple[str, ...] = ("train", "benchmark", "missing")
        if plan.entry.is_trained and read_recipe_keys(folder):
            fields += ("val",)
        if other := first_difference(read_run_info(folder), plan.info, fields):
            raise UsageError(
                f"{folder} was started with {other}, and the runs of a study share their data. "
                f"Repeat that run's options, {_ELSEWHERE}."
            )


def _settle_recipes(out: Path, plans: list[Plan], domain: Benchmark | None) -> list[Plan]:
    """All seeds of a model get one recipe, and all models hold out the same share of images."""
    if not (trained := [plan for plan in plans if plan.entry.is_trained]):
        return plans
    from vqabench.devices import choose_device
    from vqabench.training.learner import stored_recipe
    from vqabench.training.starting import choose_recipe, recipe_change

    device = choose_device(trained[0].options.device)
    trained = _with_own_settings(trained)
    recipes = {plan.info.model: choose_recipe(plan, device) for plan in trained}
    share = _held_out_share(out, trained, recipes)
    settled = [plan for plan in plans if not plan.entry.is_trained]
    seeing = None
    for plan in trained:
        recipe = recipes[plan.info.model].changed({"held_out": share})
        if plan.model_class.region_form(recipe.model):
            seeing = plan
        for folder in _runs(out):
            if folder.parent.name != short_name(plan.info.model):
                continue
            earlier = read_run_info(folder)
            if other := first_difference(earlier, plan.info, ("model", "init")):
                raise UsageError(f"{folder} was started with {other}. Remove it, {_ELSEWHERE}.")
            refuse_other_code(folder, earlier, plan.info)
            if change := recipe_change(stored_recipe(folder, plan.model_class), recipe):
                raise UsageError(
                    f"{folder} was trained with another recipe than this command's: its {change}. "
                    "Seeds of one model must share their recipe. Repeat that run's options, "
                    f"remove {folder.parent}, {_ELSEWHERE}."
                )
        settings = {**plan.options.settings, "training.held_out": share}
        settled.append(replace(plan, options=replace(plan.options, settings=settings)))
    if seeing:
        _check_features(out, seeing, domain)
    return settled


def _with_own_settings(plans: list[Plan]) -> list[Plan]:
    """A key that only some of the models have, such as a loss's strength, is set for those."""
    given = plans[0].options.settings
    recipes = [next(iter(plan.model_class.recipes.values())) for plan in plans]
    known = {key for key in given if any(_has_key(recipe, key) for recipe in recipes)}
    changed = []
    for plan, recipe in zip(plans, recipes, strict=True):
        own = {key: given[key] for key in given if key not in known or _has_key(recipe, key)}
        changed.append(replace(plan, options=replace(plan.options, settings=own)))
    return changed


def _has_key(recipe: Any, key: str) -> bool:
    table, _, name = key.rpartition(".")
    return any(table in ("", title) and hasattr(part, name) for title, part in vars(recipe).items())


def _check_features(out: Path, plan: Plan, domain: Benchmark | None) -> None:
    """Before anything trains: they cover the in-domain split, and are those of earlier runs."""
    store = splits.load_features(plan.options.features, plan.train)
    splits.refuse_namesakes([*plan.splits, domain] if domain else plan.splits)
    if domain and plan.info.missing == "error":
        splits.feature_rows(store, domain, splits.items_to_answer(domain), "error")
    inputs = splits.digest_of_inputs(plan.splits, store)
    for folder in _runs(out):
        if (earlier := read_run_info(folder)).feature_width and earlier.inputs != inputs:
            raise UsageError(
                f"{folder} was started with other features or question text, and the runs of a "
                f"study share their data. Repeat that run's options, {_ELSEWHERE}."
            )


def _held_out_share(out: Path, plans: list[Plan], recipes: dict[str, Any]) -> float:
    """The user's, or else that of the study's earlier runs, or else the recipes' largest."""
    shares = {model: recipe.training.held_out for model, recipe in recipes.items()}
    first = plans[0]
    own_shares = {recipe.training.held_out for recipe in first.model_class.recipes.values()}
    is_set = not first.options.settings.keys().isdisjoint(("held_out", "training.held_out"))
    is_set = is_set or shares[first.info.model] not in own_shares  # by a recipe file
    share: float = max(shares.values())
    for folder in _runs(out):
        earlier = read_recipe_keys(folder).get("training.held_out")
        if earlier is not None and is_set and earlier != share:
            raise UsageError(
                f"{folder} has held_out={earlier}, and the models of a study hold out the same "
                f"images. Keep that share, {_ELSEWHERE}."
            )
        if earlier is not None:
            return float(earlier)
    return share


def _score_method(name: str, runs: list[Path], plan: Plan, domain: Benchmark | None) -> Method:
    missing = plan.info.missing
    at_home = None
    if domain:
        files = [_predict_in_domain(run, domain, plan) for run in runs]
        at_home = score_runs(files, domain, missing=missing)
    info = read_run_info(runs[0])
    return Method(name, info.model, runs, score_runs(runs, plan.test, missing=missing), at_home)


def _predict_in_domain(run: Path, domain: Benchmark, plan: Plan) -> Path:
    out, digest = run.parent.parent, domain.annotations.digest
    file = out / "in-domain" / digest / run.parent.name / f"{run.name}.json"
    if file.exists() and file.stat().st_mtime_ns >= (run / PREDICTIONS).stat().st_mtime_ns:
        return file
    info = read_run_info(run)
    if (entry := entry_of(info.model)).is_trained:
        from vqabench.devices import join_world
        from vqabench.training.learner import Learner

        kind = entry.load(info.model, info.task)
        learner = Learner.load(run, kind, join_world(plan.options.device))
        store = splits.load_features(info.features, domain) if learner.sees_images else None
        split = splits.Split.of(domain, splits.items_to_answer(domain), store, info.missing)
        records = learner.records(split, store)
    else:
        records = blind_records(info, plan.train, domain)
    run_folder.write_predictions(file, records)
    return file
