"""One module for each kind of item."""

from collections.abc import Iterator

from vqabench.core.task import Task
from vqabench.io.records import Records
from vqabench.plugins import Plugins

# Where several would do, the first is taken.
TASKS = Plugins(
    "task",
    {
        "dialog": "vqabench.tasks.dialog:Dialog",
        "vcr": "vqabench.tasks.vcr:Vcr",
        "boxes": "vqabench.tasks.boxes:Boxes",
        "choice": "vqabench.tasks.choice:Choice",
        "yes-no": "vqabench.tasks.yes_no:YesNo",
        "open-ended": "vqabench.tasks.open_ended:OpenEnded",
    },
)
DEFAULT_TASK = "open-ended"


def task_named(name: str) -> type[Task]:
    task: type[Task] = TASKS.load(name)
    return task


def title_of(family: str | None) -> str:
    task = reader_of_family(family)
    return task.title if family in (None, task.family) else str(family)


def built_in_tasks() -> Iterator[type[Task]]:
    return map(task_named, TASKS.built_in)


def reader_of_family(family: str | None) -> type[Task]:
    """The most general task of a family, which reads all of its files."""
    default = task_named(DEFAULT_TASK)
    if family in (None, default.family):
        return default
    return next((task for task in map(task_named, TASKS.names()) if task.family == family), default)


def reader_of(records: Records) -> type[Task]:
    return next((t for t in built_in_tasks() if t.recognizes(records)), task_named(DEFAULT_TASK))
