"""BLIP's question answering: an image encoder, a question encoder and an answer decoder."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from vqabench.core.predictor import Reply
from vqabench.predictors.hugging_face.decoding import decode_greedily, pictures_at_once
from vqabench.predictors.vision_language import Request


class BlipGenerator:
    def __init__(self, model: Any, processor: Any) -> None:
        self.model, self.processor = model, processor

    def replies(self, batch: list[Request], new_tokens: int, batch_size: int) -> list[Reply]:
        together = pictures_at_once(self.model.device, batch_size)
        regions = torch.cat(
            [self._encode_pictures(batch[n : n + together]) for n in range(0, len(batch), together)]
        )
        if all(len(request.prompts) == 1 for request in batch):
            questions = self._encode_questions([request.prompts[0] for request in batch], regions)
        else:
            questions = []
            for request, picture in zip(batch, regions.split(1), strict=True):
                # Attention broadcasts the one picture, so its keys and values are computed once.
                questions += self._encode_questions(request.prompts, picture)
        return [
            reply
            for start in range(0, len(questions), batch_size)
            for reply in self._decode(questions[start : start + batch_size], new_tokens)
        ]

    def _encode_pictures(self, requests: list[Request]) -> Tensor:
        photos = [request.photo_or_blank() for request in requests]
        pixels = self.processor.image_processor(photos, return_tensors="pt")["pixel_values"]
        regions: Tensor = self.model.vision_model(pixels.to(self.model.device, self.model.dtype))[0]
        return regions

    def _encode_questions(self, prompts: list[str], regions: Tensor) -> list[Tensor]:
        """A vector for each token of each prompt, without padding."""
        text = self.processor.tokenizer(
            prompts,
            padding=True,
            padding_side="right",
            truncation=True,
            max_length=self.model.config.text_config.max_position_embeddings,
            return_tensors="pt",
        )
        states = self.model.text_encoder(
            input_ids=text["input_ids"].to(regions.device),
            attention_mask=text["attention_mask"].to(regions.device),
            encoder_hidden_states=regions,
        )[0]
        lengths = text["attention_mask"].sum(dim=1).tolist()
        return [state[:length] for state, length in zip(states, lengths, strict=True)]

    def _decode(self, questions: list[Tensor], new_tokens: int) -> list[Reply]:
        states = pad_sequence(questions, batch_first=True)
        zeros = [question.new_zeros(len(question)) for question in questions]
        mask = pad_sequence(zeros, batch_first=True, padding_value=-torch.inf)[:, None, None]
        cache: Any = None

        def step(kept: Tensor | None, tokens: Tensor) -> Tensor:
            nonlocal states, mask, cache
            if kept is not None:
                states, mask = states[kept], mask[kept]
                cache.batch_select_indices(kept)
            with _masking_cross_attention(self.model.text_decoder, mask):
                output = self.model.text_decoder(
                    tokens[:, None], encoder_hidden_states=states, cache=cache, use_cache=True
                )
            cache = output.cache
            logits: Tensor = output.logits[:, -1]
            return logits

        config = self.model.config.text_config
        start = torch.full((len(questions),), config.bos_token_id, device=states.device)
        drafts = decode_greedily(step(None, start), step, {config.sep_token_id}, new_tokens)
        return [draft.reply(self.processor.tokenizer) for draft in drafts]


@contextmanager
def _masking_cross_attention(decoder: Any, mask: Tensor) -> Iterator[None]:
    """transformers drops this mask on its way, so a question's padding would change its answer."""

    def add_mask(_: Any, arguments: Any, named: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        return arguments, named | {"encoder_attention_mask": mask}

    with ExitStack() as hooks:
        for layer in decoder.bert.encoder.layer:
            attention = layer.crossattention.self
            hooks.enter_context(attention.register_forward_pre_hook(add_mask, with_kwargs=True))
        yield
