"""A prompt is a template, in which {question} stands for a question with its hint and options."""

from vqabench.core.benchmark import Benchmark
from vqabench.errors import FileError, a_few, counted
from vqabench.io.columns import Column, Ints
from vqabench.progress import note
from vqabench.tasks.vqa import require_vqa

QUESTION = "{question}"


def benchmark_template(benchmark: Benchmark) -> str:
    declared = benchmark.declaration.prompt
    usual = require_vqa(benchmark, "A prompt").task.instruction
    return QUESTION + (usual if declared is None else declared)


def as_template(prompt: str) -> str:
    """Text that does not place the question is an instruction, and follows it on a new line."""
    if QUESTION in prompt:
        return prompt
    return QUESTION + "\n" + prompt.removeprefix("\n") if prompt.strip() else QUESTION


def require_questions(benchmark: Benchmark, rows: Ints) -> None:
    """A model would be asked nothing but the instruction, and be scored on its guess."""
    questions = benchmark.task.prompts("").take(rows).map(str.strip)
    blank = benchmark.ids[rows[questions.codes_in([""]) == 0]]
    if len(blank) == len(rows):
        raise FileError(
            f"The questions of {benchmark.name} are empty. Write them in, or give one for all "
            "pictures with --prompt."
        )
    if len(blank):
        note(f"{benchmark.name} has no text for {counted(len(blank), 'question')}: {a_few(blank)}.")


def prompts_of(benchmark: Benchmark, template: str) -> Column:
    if template.startswith(QUESTION) and template.count(QUESTION) == 1:
        return benchmark.task.prompts(template.removeprefix(QUESTION))
    return benchmark.task.prompts("").map(lambda question: template.replace(QUESTION, question))
