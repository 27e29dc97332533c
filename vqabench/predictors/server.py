"""A model behind any server that speaks the OpenAI chat protocol."""

import base64
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from io import BytesIO
from queue import SimpleQueue
from threading import Thread
from typing import Any
from urllib.parse import urlsplit

import msgspec
import openai
from PIL import ExifTags, Image

from vqabench.core.predictor import Reply
from vqabench.errors import ModelError, UsageError, a_few, shorten
from vqabench.predictors.vision_language import (
    CutOff,
    Failure,
    Outcome,
    Request,
    VisionLanguageModel,
    readable_requests,
)

KEY_VARIABLE = "OPENAI_API_KEY"
CONCURRENCY, TIMEOUT_SECONDS, RETRIES = 16, 300.0, 5
_OUTAGES_BEFORE_STOPPING = 16
_ENCODER_SETTINGS: dict[str, Any] = {
    "JPEG": {"quality": 95, "subsampling": 0},
    "PNG": {"compress_level": 1},
}


class _TokenProbability(msgspec.Struct):
    logprob: float


class _Probabilities(msgspec.Struct):
    content: list[_TokenProbability] | None = None


class _Message(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None
    logprobs: _Probabilities | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]


class _Outage(Failure):
    """The server was busy, slow or away, so the question itself is not at fault."""


class ServedModel(VisionLanguageModel):
    is_fixed_by_settings = True

    def __init__(
        self,
        address: str,
        *,
        served_model: str | None = None,
        request: Mapping[str, Any] | None = None,
        concurrency: int = CONCURRENCY,
        timeout: float = TIMEOUT_SECONDS,
        retries: int = RETRIES,
    ) -> None:
        self.address, self.concurrency = _base_address(address), concurrency
        self.request_fields = dict(request or {})
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        # Pictures go to this address alone: not where it redirects, nor in the clear to a proxy.
        is_encrypted = self.address.startswith("https:")
        connection = openai.DefaultHttpxClient(follow_redirects=False, trust_env=is_encrypted)
        self.client = openai.OpenAI(
            base_url=self.address,
            api_key=self._key or "none",
            timeout=timeout,
            max_retries=retries,
            http_client=connection,
        )
        self.name = served_model or self._only_model()
        self._refused_fields: set[str] = set()

    def settings(self) -> dict[str, Any]:
        return {
            "model": self.name,
            "address": self.address,
            "request": {"temperature": 0} | self.request_fields,
        }

    def _only_model(self) -> str:
        try:
            names = [model.id for model in self.client.models.list()]
        except (openai.OpenAIError, ValueError, AttributeError, TypeError) as error:
            raise ModelError(
                f"Cannot list the models at {self.address}: {self._reason(error)} "
                "If the server is running, name the model with --served-model."
            ) from None
        if len(names) != 1:
            raise UsageError(
                f"Name the model with --served-model. {self.address} has: "
                f"{a_few(names, 10) or 'none'}."
            )
        return str(names[0])

    def answer(self, batches: Iterable[list[Request]], new_tokens: int) -> Iterator[Outcome]:
        outages = 0
        for outcome in self._concurrently(batches, new_tokens):
            yield outcome
            if not isinstance(outcome.reply, _Outage):
                outages = 0
            elif (outages := outages + 1) == _OUTAGES_BEFORE_STOPPING:
                raise ModelError(
                    f"{outages} requests in a row to {self.address} failed: "
                    f"{outcome.reply.reason} Repeat the command when the server answers."
                )

    def _concurrently(self, batches: Iterable[list[Request]], new_tokens: int) -> Iterator[Outcome]:
        """A picture's questions are sent one after another, for the server's prefix cache."""
        done: SimpleQueue[Outcome | Exception] = SimpleQueue()
        in_flight = 0

        def send(image: str, picture: str | None, prompt: str) -> None:
            try:
                done.put(Outcome(image, prompt, self._reply(picture, prompt, new_tokens)))
            except Exception as error:
                done.put(error)

        def next_outcome() -> Outcome:
            if isinstance(outcome := done.get(), Exception):
                raise outcome
            return outcome

        for batch in batches:
            readable, failures = readable_requests(batch)
            yield from failures
            for request in readable:
                picture = _data_url(request)
                for prompt in request.prompts:
                    while in_flight == self.concurrency or not done.empty():
                        yield next_outcome()
                        in_flight -= 1
                    # A pool's threads would keep Ctrl-C waiting until their requests time out.
                    Thread(target=send, args=(request.image, picture, prompt), daemon=True).start()
                    in_flight += 1
        for _ in range(in_flight):
            yield next_outcome()

    def _reply(self, picture: str | None, prompt: str, new_tokens: int) -> Reply | Failure:
        content: list[Any] = [{"type": "text", "text": prompt}]
        if picture:
            content.insert(0, {"type": "image_url", "image_url": {"url": picture}})
        fields = self._fields(new_tokens)
        try:
            response = self.client.chat.completions.with_raw_response.create(
                model=self.name, messages=[{"role": "user", "content": content}], extra_body=fields
            )
        except openai.APIConnectionError as error:
            return _Outage(self._reason(error))
        except openai.APIStatusError as error:
            if self._refuses_an_optional_field(error, fields):
                return self._reply(picture, prompt, new_tokens)
            return self._failure(error)
        return _read_completion(response.content)

    def _fields(self, new_tokens: int) -> dict[str, Any]:
        fields: dict[str, Any] = {"temperature": 0}
        if "logprobs" not in self._refused_fields:
            fields["logprobs"] = True
        limit = "max_completion_tokens" if "max_tokens" in self._refused_fields else "max_tokens"
        fields |= {limit: new_tokens} | self.request_fields
        return {name: value for name, value in fields.items() if value is not None}

    def _refuses_an_optional_field(
        self, error: openai.APIStatusError, fields: dict[str, Any]
    ) -> bool:
        """Some servers give no probabilities, and some know the limit only by its newer name."""
        signs = {"logprobs": "logprobs", "max_tokens": "max_completion_tokens"}
        refused = {
            name
            for name, sign in signs.items()
            if name in fields and name not in self.request_fields and sign in error.message
        }
        if error.status_code not in (400, 403, 422) or not refused:
            return False
        self._refused_fields |= refused
        return True

    def _failure(self, error: openai.APIStatusError) -> Failure:
        status, reason = error.status_code, self._reason(error)
        if status in (408, 429) or status >= 500:
            return _Outage(reason)
        if status in (401, 403):
            advice = f"Set its key in the environment, as {KEY_VARIABLE}."
        elif status in (404, 405):
            advice = "Check --served-model, and the address, which usually ends in /v1."
        elif status < 400:
            advice = "Redirects are not followed. Give the final address."
        else:
            return Failure(reason)
        raise ModelError(f"{self.address} answered: {reason} {advice}") from None

    def _reason(self, error: Exception) -> str:
        """Servers quote a wrong key in their errors, and logs are shared."""
        text = str(error)
        if isinstance(error, openai.APIStatusError):
            body = error.body.get("message") if isinstance(error.body, dict) else None
            text = f"status {error.status_code}, {body or error.body or 'no reason given'}"
        if self._key:
            text = text.replace(self._key, "[key]")
        return " ".join(text[:300].split()).rstrip(".") + "."


def _base_address(address: str) -> str:
    try:
        parts = urlsplit(address)
        parts.port  # noqa: B018, raises if it is no number
    except ValueError:
        raise UsageError("Cannot read the server's address. Write http://HOST:PORT/v1.") from None
    if parts.username or parts.password or parts.query or not parts.hostname:
        raise UsageError(
            "The address is stored with the run, so write it as http://HOST:PORT/v1, with no "
            f"password or query. A key goes in the environment, as {KEY_VARIABLE}."
        )
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return f"{parts.scheme}://{parts.netloc}{path or '/v1'}"


def _data_url(request: Request) -> str | None:
    """The file's own bytes, unless a server might turn or colour it otherwise than we do."""
    if request.picture is None:
        return None
    content = request.picture.read()
    with Image.open(BytesIO(content)) as stored:
        is_upright = stored.getexif().get(ExifTags.Base.Orientation, 1) == 1
        is_plain = stored.mode in ("RGB", "L") and not stored.has_transparency_data
        # A phone's photo would be tens of megabytes as a PNG. MPO is JPEG with extra frames.
        sent_as = "JPEG" if stored.format in ("JPEG", "MPO") else "PNG"
    if not (is_upright and is_plain and stored.format == sent_as):
        converted = BytesIO()
        request.photo_or_blank().save(converted, sent_as, **_ENCODER_SETTINGS[sent_as])
        content = converted.getvalue()
    return f"data:image/{sent_as.lower()};base64,{base64.b64encode(content).decode()}"


def _read_completion(body: bytes) -> Reply | Failure:
    try:
        [choice, *_] = msgspec.json.decode(body, type=_Completion).choices
    except (msgspec.DecodeError, ValueError):
        return Failure("The server's reply is no chat completion.")
    text = (choice.message.content or "").strip()
    if choice.message.refusal or choice.finish_reason == "content_filter":
        return Failure(f"The server refused: {shorten(choice.message.refusal or 'filtered')}.")
    if not text and choice.finish_reason == "length":
        return Failure("The reply used up its tokens before it answered. Raise --new-tokens.")
    if not text:
        return Failure("The reply was empty.")
    tokens = choice.logprobs.content if choice.logprobs else None
    confidence = math.exp(min(0.0, sum(token.logprob for token in tokens))) if tokens else None
    kind = CutOff if choice.finish_reason == "length" else Reply
    return kind(text, confidence)
