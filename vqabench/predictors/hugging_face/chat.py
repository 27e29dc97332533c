"""Any image-text-to-text model, by plain batched generation."""

from typing import Any

from PIL import Image
from torch import Tensor

from vqabench.core.predictor import Reply
from vqabench.predictors.hugging_face.decoding import Draft, add_likeliest, end_tokens_of
from vqabench.predictors.vision_language import Request

Question = tuple[Image.Image | None, str]


class ChatGenerator:
    def __init__(self, model: Any, processor: Any) -> None:
        self.model, self.processor = model, processor
        self.tokenizer = processor.tokenizer
        if self.tokenizer.pad_token is None:
            self.tokenizer.pad_token = self.tokenizer.eos_token

    def replies(self, batch: list[Request], new_tokens: int, batch_size: int) -> list[Reply]:
        questions: list[Question] = []
        for request in batch:
            photo = self.photo(request)
            questions += [(photo, prompt) for prompt in request.prompts]
        replies: dict[int, Reply] = {}
        for has_photo in (False, True):  # few processors take both kinds in one call
            rows = [n for n, (photo, _) in enumerate(questions) if (photo is not None) == has_photo]
            for start in range(0, len(rows), batch_size):
                part = rows[start : start + batch_size]
                written = self._generate([questions[row] for row in part], new_tokens)
                replies.update(zip(part, written, strict=True))
        return [replies[row] for row in range(len(questions))]

    def photo(self, request: Request) -> Image.Image | None:
        """Only a chat model can be asked without a picture."""
        if request.picture is None and self.processor.chat_template:
            return None
        return request.photo_or_blank()

    def inputs(self, questions: list[Question]) -> Any:
        padding = {"padding": True, "padding_side": "left"}
        if not self.processor.chat_template:
            photos, prompts = map(list, zip(*questions, strict=True))
            return self.processor(images=photos, text=prompts, return_tensors="pt", **padding)
        return self.processor.apply_chat_template(
            [self._conversation(photo, prompt) for photo, prompt in questions],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs=padding,
        )

    def _conversation(self, photo: Image.Image | None, prompt: str) -> list[dict[str, Any]]:
        # LLaVA's question files mark the picture's place themselves, and the template does too.
        for mark in ("<image>", str(getattr(self.processor, "image_token", "<image>"))):
            prompt = prompt.replace(f"{mark}\n", "").replace(mark, "")
        content: list[dict[str, Any]] = [{"type": "text", "text": prompt}]
        if photo is not None:
            content.insert(0, {"type": "image", "image": photo})
        return [{"role": "user", "content": content}]

    def _generate(self, questions: list[Question], new_tokens: int) -> list[Reply]:
        inputs = self.inputs(questions).to(self.model.device, self.model.dtype)
        inputs.pop("labels", None)
        settings, tokens = self.model.generation_config, inputs["input_ids"]
        if settings.repetition_penalty not in (None, 1) or settings.no_repeat_ngram_size:
            # These would count padding as written, so it repeats a token that the row has anyway.
            inputs["input_ids"] = tokens.where(inputs["attention_mask"].bool(), tokens[:, -1:])
        drafts, end_tokens = [Draft() for _ in questions], end_tokens_of(self.model)

        def write_down(_: Tensor, logits: Tensor) -> Tensor:
            add_likeliest(drafts, logits, end_tokens)
            return logits

        self.model.generate(
            **inputs,
            max_new_tokens=new_tokens,
            do_sample=False,
            num_beams=1,
            logits_processor=[write_down],
        )
        return [draft.reply(self.tokenizer) for draft in drafts]
