"""UpDn with a question-only adversary, under the recipe of Ramakrishnan et al. (2018)."""

from typing import ClassVar

from vqabench.training.recipes import Recipe, Training

from .debiasing import Adversary
from .updn import UpDn, UpDnSettings


class AdversarialUpDn(Adversary, UpDn):
    recipes: ClassVar = Adversary.with_own_keys(
        UpDn.recipes | {"published": Recipe(Training(batch=150, cpu_bfloat16=True), UpDnSettings())}
    )
