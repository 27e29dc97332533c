"""The examples of a report: a seeded sample that holds some of everything that a link leads to."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from jinja2.utils import htmlsafe_json_dumps

from vqabench.answers.extraction.cut_off import looks_cut_off
from vqabench.answers.extractors import LETTERS
from vqabench.diagnosis.by_type import Grouping
from vqabench.diagnosis.confusions import Confusion, credit_of
from vqabench.diagnosis.selections import EXTRACTED, UNREAD, Selection, cut, reply_states
from vqabench.diagnosis.thumbnails import Thumbnails
from vqabench.errors import counted
from vqabench.evaluation.result import Result
from vqabench.io.columns import Ints
from vqabench.progress import progress
from vqabench.tasks.choice import Choice
from vqabench.tasks.vqa import VqaBenchmark

TEXT_BYTES = 4 * 2**20
_OF_EACH = 3
_LONG_TEXT_CHARACTERS = 800
_REFERENCES_SHOWN = 12


class Cards:
    """What the page shows of one question. A run with several seeds shows its first."""

    def __init__(
        self,
        benchmark: VqaBenchmark,
        results: Sequence[Result],
        grouping: Grouping,
        confusions: Sequence[Sequence[Confusion]],
    ) -> None:
        self._benchmark, self._results = benchmark, results
        self._questions = benchmark.column("question")
        self._type_labels = list(grouping.groups)
        members = np.concatenate(list(grouping.groups.values()))
        types = np.repeat(np.arange(len(grouping.groups)), list(map(len, grouping.groups.values())))
        order = np.argsort(members, kind="stable")
        self._types = types[order]
        self._type_starts = np.searchsorted(members[order], np.arange(len(results[0].rows) + 1))
        self._texts = [(result.outputs[0].text(), result.outputs[0].replies) for result in results]
        self._states = [reply_states(result.outputs[0]) for result in results]
        self._credits = [credit_of(result) for result in results]
        self._confusions = np.full((len(results), len(results[0].rows)), -1)
        for run, own in enumerate(confusions):
            for place, confusion in enumerate(own):
                self._confusions[run, confusion.selection.items] = place

    def of(self, item: int) -> dict[str, Any]:
        task, row = self._benchmark.task, int(self._results[0].rows[item])
        types = self._types[self._type_starts[item] : self._type_starts[item + 1]]
        references = Counter(map(cut, task.humans.of_question(row)))
        card = {
            "id": cut(str(self._benchmark.ids[row])),
            "question": cut(self._questions[row], _LONG_TEXT_CHARACTERS) if self._questions else "",
            "types": [cut(self._type_labels[code]) for code in types],
            "answerType": cut(task.answer_types[row]),
            "references": references.most_common(_REFERENCES_SHOWN),
            "replies": [self._reply(run, item) for run in range(len(self._results))],
        }
        if isinstance(task, Choice):
            offered = zip(LETTERS, task.offered[row], strict=False)
            card["options"] = [(letter, cut(text)) for letter, text in offered if text]
            card["answerType"] = ""
        return card

    def _reply(self, run: int, item: int) -> dict[str, Any]:
        result, outputs = self._results[run], self._results[run].outputs[0]
        answer, written = (column[item] for column in self._texts[run])
        score, credit = float(result.scores[0, item]), self._credits[run][item]
        reply: dict[str, Any] = {"answer": cut(answer), "score": None}
        if not np.isnan(score):
            reply["score"] = round(score, 4)
            reply["credit"] = "full" if credit == 1 else "partial" if credit else "none"
        if state := str(self._states[run][item]):
            reply["state"] = state
        if state in (UNREAD, EXTRACTED):
            reply["written"] = cut(written, _LONG_TEXT_CHARACTERS)
        if state == UNREAD:
            reply |= {"answer": "", "cutOff": looks_cut_off(written)}
        if outputs.confidence is not None and outputs.answered[item]:
            reply["confidence"] = float(f"{outputs.confidence[item]:.3g}")
        if (place := int(self._confusions[run, item])) >= 0:
            reply["confusion"] = place
        return reply


class Sample:
    """Some of each selection first, and then questions at random, for as long as there is room."""

    def __init__(
        self,
        first: Result,
        cards: Cards,
        thumbnails: Thumbnails,
        selections: Sequence[Selection],
        most: int,
    ) -> None:
        self._seed, self._pictured = first.settings.resampling.seed, thumbnails.exist
        order: Ints = np.argsort(first.benchmark.ids[first.rows])
        order = order[np.random.default_rng(self._seed).permutation(len(order))]
        order = order[np.argsort(~self._pictured[order], kind="stable")]
        place = np.argsort(order)
        wanted = _some_of_each(selections, place)
        chosen = list(dict.fromkeys([*wanted, *order[:most].tolist()]))[:most]

        kept, size = {}, 0
        with progress("Collecting examples", len(chosen)) as advance:
            for item in chosen:
                card = cards.of(item)
                if (size := size + len(htmlsafe_json_dumps(card))) > TEXT_BYTES:
                    break
                if self._pictured.any():
                    card |= {"image": thumbnails.images[item], "noPhoto": thumbnails.add(item)}
                kept[item] = card
                advance(1)
        shown = sorted(kept, key=lambda item: (bool(kept[item].get("noPhoto")), place[item]))
        self.cards = [kept[item] for item in shown]
        self._is_kept = np.zeros(len(order), bool)
        self._is_kept[shown] = True
        # Those that the random order reaches would have been drawn in any case.
        self._at_random = int(np.append(self._is_kept[order], False).argmin())

    def link_of(self, selection: Selection) -> str:
        """Nothing if the sample had no room for the selection."""
        return selection.link if self._is_kept[selection.items].any() else ""

    @property
    def description(self) -> str:
        total, pictured = len(self._is_kept), int(self._pictured.sum())
        if len(self.cards) == total:
            return f"All {counted(total, 'question')} are here, in random order."
        sentence = f"These are {len(self.cards):,} of the {total:,} questions. "
        sentence += f"{self._at_random:,} are a random sample (seed {self._seed})"
        if 0 < pictured < total:
            sentence += f", drawn first from the {pictured:,} that have a photo"
        if added := len(self.cards) - self._at_random:
            sentence += f", and {added:,} were added so that the links above have examples"
        return f"{sentence}. The tables count all questions."


def _some_of_each(selections: Sequence[Selection], place: Ints) -> list[int]:
    """Every selection's first item in the random order, then every one's second, and so on."""
    firsts = [s.items[np.argsort(place[s.items])[:_OF_EACH]].tolist() for s in selections]
    return [items[turn] for turn in range(_OF_EACH) for items in firsts if turn < len(items)]
