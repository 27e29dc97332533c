"""A prompt is a template, in which {question} stands for a question with its hint and options."""

from vqabench.core.benchmark import Benchmark
from vqabench.io.columns import Column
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


def prompts_of(benchmark: Benchmark, template: str) -> Column:
    if template.startswith(QUESTION) and template.count(QUESTION) == 1:
        return benchmark.task.prompts(template.removeprefix(QUESTION))
    return benchmark.task.prompts("").map(lambda question: template.replace(QUESTION, question))
