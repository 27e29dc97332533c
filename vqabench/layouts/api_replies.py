"""The text inside what a model's API, or a pipeline, returned and a script saved whole."""

from typing import Any

from vqabench.io.records import Records
from vqabench.layouts.roles import Role, role_by_name

# The keys that lead inwards, in chat completions, messages, batch results and pipelines' outputs.
_INWARDS = (
    *("body", "choices", "candidates", "output", "outputs", "message", "content", "parts"),
    *("text", "generated_text", "answer"),
)
_DEEPEST = 12
_SAMPLE = 20


def with_replies_unwrapped(records: Records) -> Records:
    """A request that failed leaves no record, so that it is missing and not wrong."""
    for title in list(records.titles.values()):
        if role_by_name(title) is not Role.PREDICTION or records.is_binary(title):
            continue
        sample = [cell for cell in records.sample(title, _SAMPLE) if cell is not None]
        if all(map(_is_wrapper, sample)) and any(_text_in(cell) for cell in sample):
            replies = list(map(_text_in, records.values(title)))
            records = records.with_column(title, replies)
            if "custom_id" in records and None in replies:
                records = records.take([n for n, text in enumerate(replies) if text is not None])
    return records


def _is_wrapper(cell: Any) -> bool:
    return isinstance(cell[0] if isinstance(cell, list) and cell else cell, dict)


def _text_in(cell: Any) -> str | None:
    for _ in range(_DEEPEST):
        if isinstance(cell, dict):
            cell = next((cell[key] for key in _INWARDS if cell.get(key) is not None), None)
        elif isinstance(cell, list):
            said = [part for part in cell if _is_said_by_the_model(part)]
            # Of a chat the last turn is the reply, and of several candidates the first.
            cell = said[-1 if "role" in said[0] else 0] if said else None
    return cell if isinstance(cell, str) else None


def _is_said_by_the_model(part: Any) -> bool:
    return (
        isinstance(part, dict)
        and part.get("role") not in ("user", "system")
        and part.get("type") not in ("thinking", "redacted_thinking", "reasoning")
        and not part.get("thought")
    )
