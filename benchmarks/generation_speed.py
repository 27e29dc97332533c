"""Time `vqabench.predict` against a plain `generate` loop, and compare their answers.

    python benchmarks/generation_speed.py Salesforce/blip-vqa-base -b ANNOTATIONS --images PHOTOS

Both sides use the same loaded model, so loading is left out; reading and preparing the pictures
is counted. They take turns, a few pictures at a time, so that a busy machine slows both alike.
"""

import argparse
import json
import time

import torch
from PIL import Image

import vqabench
from vqabench.predictors.assignment import assign


def plain_generate(model, processor, photos, prompts, new_tokens):
    """One batch, as the models' own documentation does it."""
    is_blip = model.config.model_type == "blip"
    if is_blip:
        inputs = processor(images=photos, text=prompts, padding=True, return_tensors="pt")
    elif not processor.chat_template:
        inputs = processor(
            images=photos, text=prompts, padding=True, padding_side="left", return_tensors="pt"
        )
        inputs.pop("labels", None)
    else:
        contents = [
            [{"type": "image", "image": photo}, {"type": "text", "text": prompt}]
            for photo, prompt in zip(photos, prompts, strict=True)
        ]
        inputs = processor.apply_chat_template(
            [[{"role": "user", "content": content}] for content in contents],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs={"padding": True, "padding_side": "left"},
        )
    inputs = inputs.to(model.device, model.dtype)
    output = model.generate(**inputs, max_new_tokens=new_tokens, do_sample=False)
    replies = output if is_blip else output[:, inputs["input_ids"].shape[1] :]
    return [text.strip() for text in processor.batch_decode(replies, skip_special_tokens=True)]


def plain_loop(assignment, questions, batch_size):
    """`questions` are tuples of id, image id and prompt."""
    loaded, answers = assignment.model.loaded, {}
    for start in range(0, len(questions), batch_size):
        ids, images, prompts = zip(*questions[start : start + batch_size], strict=True)
        photos = [Image.open(assignment.pictures[image].name).convert("RGB") for image in images]
        replies = plain_generate(
            loaded.model, loaded.processor, photos, list(prompts), assignment.new_tokens
        )
        answers.update(zip(ids, replies, strict=True))
    return answers


def with_vqabench(assignment, questions):
    records = vqabench.predict(
        assignment.model,
        assignment.benchmark,
        images=assignment.picture_folder,
        subset=[key for key, _, _ in questions],
    )
    return {record["question_id"]: record["answer"] for record in records}


def timed(function, *arguments):
    start = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - start, result


def best_batch_size(assignment, questions, sizes):
    if len(sizes) == 1:
        return sizes[0]
    sample = questions[: max(sizes)]
    seconds = {size: timed(plain_loop, assignment, sample, size)[0] for size in sizes}
    for size, taken in seconds.items():
        print(f"Plain, batch size {size}: {taken / len(sample):.3f} s a question", flush=True)
    return min(seconds, key=seconds.get)


def race(assignment, questions, batch_size, turns):
    images = list(dict.fromkeys(image for _, image, _ in questions))
    plain_seconds = our_seconds = same = 0
    for turn in range(turns):
        part = [question for question in questions if question[1] in images[turn::turns]]
        seconds, plain = timed(plain_loop, assignment, part, batch_size)
        plain_seconds += seconds
        seconds, ours = timed(with_vqabench, assignment, part)
        our_seconds += seconds
        same += sum(ours[key] == answer for key, answer in plain.items())
    print(
        f"{len(questions)} questions on {len(images)} pictures: plain {plain_seconds:.1f} s at "
        f"batch size {batch_size}, vqabench {our_seconds:.1f} s, {plain_seconds / our_seconds:.2f} "
        f"times as fast; {same} answers are the same.",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model")
    parser.add_argument("-b", "--benchmark", required=True)
    parser.add_argument("--images", required=True)
    parser.add_argument("--dtype", default="auto")
    parser.add_argument("--processor", type=json.loads, help="The processor's settings, as JSON.")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[1, 2, 4, 8, 16])
    parser.add_argument("--one-each", action="store_true", help="Ask one question a picture.")
    parser.add_argument("--turns", type=int, default=3)
    given = parser.parse_args()

    options = {name: getattr(given, name) for name in ("images", "dtype", "processor", "limit")}
    assignment = assign(given.model, given.benchmark, missing="skip", **options)
    columns = assignment.ids(), assignment.images().tolist(), assignment.prompts().tolist()
    questions = list(zip(*columns, strict=True))
    if given.one_each:
        questions = list({image: (key, image, prompt) for key, image, prompt in questions}.values())
    print(f"{given.model}, {assignment.model.dtype}, {torch.get_num_threads()} threads")
    plain_loop(assignment, questions[:1], 1)  # loads the model and warms both sides up
    with_vqabench(assignment, questions[:1])
    race(
        assignment,
        questions,
        best_batch_size(assignment, questions, given.batch_sizes),
        given.turns,
    )


if __name__ == "__main__":
    main()
