"""Which declared benchmark a file is of, from its content or else from its name."""

import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from vqabench.catalog import declarations
from vqabench.core.annotations import Annotations
from vqabench.core.declaration import Declaration
from vqabench.io.records import column_key
from vqabench.tasks import task_named

_MOST_HASHED = 20_000  # questions; the benchmarks that are known by theirs are smaller
_NOT_A_WORD = re.compile(r"[\W_]+")
_FILE_ENDINGS = re.compile(r"(\.(jsonl?|ndjson|[ct]sv|xlsx|parquet|gz|zip))+$", re.IGNORECASE)
# Words that tools and people put after a benchmark's name.
_USUAL_ENDING = re.compile(
    r"val|validation|test|testcore|dev|testdev|train|en|cn|mini|lite|img|human|aug|augmented|rank"
    r"|idx|shard|part|chunk|seed|results?|predictions?|preds?|answers|annotations|questions|run"
    r"|random|popular|adversarial|balanced|all|full|outputs?|of|.*\d.*"
)


def question_hash(question: str) -> str:
    """The same for a question however it is spaced, and whatever instruction follows it."""
    first_line = question.replace("<image>", "").strip().partition("\n")[0]
    return f"{zlib.crc32(_NOT_A_WORD.sub('', first_line.lower()).encode(errors='replace')):08x}"


def recognize(items: Annotations, names: Sequence[str]) -> Declaration | None:
    """`names` are those of the benchmark and of its files."""
    return _recognize(items, names, declarations.built_in()) or _recognize(
        items, names, list(declarations.installed())
    )


def _recognize(
    items: Annotations, names: Sequence[str], known: Sequence[Declaration]
) -> Declaration | None:
    fitting = [each for each in known if _fits(each, items)]
    content = _Content(items)
    signs: list[Callable[[Declaration], bool]] = [
        content.has_columns,
        content.has_questions,
        content.has_categories,
        content.has_images,
    ]
    for has_sign in signs:
        if found := next(filter(has_sign, fitting), None):
            return found
    return next(filter(None, (named_in(name, fitting) for name in names)), None)


def _fits(declaration: Declaration, items: Annotations) -> bool:
    task = task_named(declaration.task) if declaration.task else None
    return task is None or (task.family == items.family and task.fits(items))


def named_in(file_name: str, known: Iterable[Declaration]) -> Declaration | None:
    """Tools put the benchmark's name after the model's, which may hold another benchmark's."""
    stem = _NOT_A_WORD.sub("_", _FILE_ENDINGS.sub("", file_name).lower())
    found = [
        (match.end(), len(match[0]), declaration)
        for declaration in known
        for pattern in declaration.recognize.file_names
        for match in re.finditer(rf"(?<![a-z0-9])(?:{pattern})(?![a-z0-9])", stem)
    ]
    if not found:
        return None
    end, _, declaration = max(found, key=lambda match: match[:2])
    others = [word for word in stem[end:].split("_") if word and not _USUAL_ENDING.fullmatch(word)]
    return declaration if len(others) < 2 else None


class _Content:
    def __init__(self, items: Annotations) -> None:
        self._items = items

    @cached_property
    def _hashes(self) -> set[str]:
        questions = self._items.columns.get("question")
        if questions is None or len(questions.labels) > _MOST_HASHED:
            return set()
        return set(map(question_hash, questions.labels))

    def has_columns(self, declaration: Declaration) -> bool:
        titles = set(self._items.titles)
        return any(titles.issuperset(map(column_key, own)) for own in declaration.recognize.columns)

    def has_questions(self, declaration: Declaration) -> bool:
        wanted = declaration.recognize.questions
        return bool(wanted) and 4 * len(self._hashes.intersection(wanted)) >= 3 * len(wanted)

    def has_categories(self, declaration: Declaration) -> bool:
        wanted = {name.lower() for name in declaration.recognize.categories}
        column = next(filter(None, map(self._items.column, declaration.categories)), None)
        if not wanted or column is None:
            return False
        separator = declaration.category_separator or "\n"
        found = {part.strip().lower() for label in column.labels for part in label.split(separator)}
        return found <= wanted and 2 * len(found) > len(wanted)

    def has_images(self, declaration: Declaration) -> bool:
        pattern, images = declaration.recognize.images, self._items.columns.get("image_id")
        if not pattern or images is None:
            return False
        sample = images.labels[:: 1 + len(images.labels) // 20]
        return all(re.search(pattern, name) for name in sample)
