import base64
import io
import math
import os
import subprocess
import sys
import threading
import time
from collections import Counter
from itertools import groupby
from pathlib import Path

import pytest
from colour_data import blind_answer, colour_benchmark, looking_answer, read_run
from helpers import ROOT, as_json, invoke, refusal, run
from mock_server import completion, failure, prompt_of, serving
from PIL import Image

import vqabench

pytest.importorskip("openai")
COLOURS = ("-b", "colours.json", "--images", "photos", "--out", "run.jsonl")


@pytest.fixture(autouse=True)
def _benchmark(_own_folder, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    colour_benchmark()


def picture_of(body):
    url = body["messages"][0]["content"][0]["image_url"]["url"]
    return base64.b64decode(url.partition(",")[2])


def looking(body):
    return completion(looking_answer(Image.open(io.BytesIO(picture_of(body))), prompt_of(body)))


def predict(server, **options):
    return vqabench.predict(server.address, "colours.json", images="photos", **options)


def test_a_served_model_is_run_and_scored():
    with serving(looking) as server:
        assert as_json("predict", server.address, *COLOURS)["overall"]["accuracy"] == 100
    body = server.requests[0]
    assert (body["model"], body["temperature"], body["max_tokens"]) == ("mock", 0, 16)


def test_a_pictures_questions_are_sent_together_with_the_files_own_bytes():
    with serving(looking) as server:
        predict(server, concurrency=1)
    sent = [picture for picture, _ in groupby(map(picture_of, server.requests))]
    assert sent == [path.read_bytes() for path in sorted(Path("photos").iterdir())]


def test_a_turned_photo_is_sent_upright():
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (40, 20)).save("turned.jpg", exif=exif)
    with serving(lambda _: completion("yes")) as server:
        assert run("ask", server.address, "turned.jpg", "Upright?").stdout == "yes\n"
    sent = Image.open(io.BytesIO(picture_of(server.requests[0])))
    assert (sent.size, sent.format) == ((20, 40), "JPEG")


def test_replies_that_were_cut_off_are_marked_and_counted():
    def wordy(body):
        return completion("The", "length") if prompt_of(body).startswith("what") else looking(body)

    with serving(wordy) as server:
        result = run("predict", server.address, *COLOURS, "--limit", 3)
    assert "1 of 3 replies were cut off at the limit of 16 tokens" in result.stderr
    assert [record.get("cut_off") for record in read_run("run.jsonl")[0]] == [True, None, None]


def test_confidence_is_the_probability_of_the_reply():
    with serving(lambda _: completion("a cat", logprobs=[-0.5, -0.25])) as server:
        [record] = predict(server, subset=[1])
    assert record["confidence"] == pytest.approx(math.exp(-0.75), rel=1e-5)


def test_rate_limits_and_time_outs_are_retried():
    tries = Counter()

    def unsteady(body):
        tries[key := (picture_of(body), prompt_of(body))] += 1
        if tries[key] == 1 and prompt_of(body).startswith("how"):
            time.sleep(1.5)
        return failure(429) if tries[key] < 3 else looking(body)

    with serving(unsteady) as server:
        records = predict(server, timeout=1, limit=9)
    assert records == vqabench.predict(looking_answer, "colours.json", images="photos", limit=9)


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (completion(""), "empty"),
        (completion(None), "empty"),
        (completion("", "length"), "--new-tokens"),
        (completion(None, refusal="I can't help"), "refused"),
        (completion("Tw", "content_filter"), "refused"),
        ((200, {"choices": []}), "no chat completion"),
        ((200, "<html>"), "no chat completion"),
        (failure(400, "too large"), "too large"),
        (failure(429), "429"),
        (failure(500), "500"),
    ],
)
def test_a_failed_request_is_missing_and_is_asked_again(bad, reason):
    with serving(lambda b: bad if "how many 3 " in prompt_of(b) else looking(b)) as server:
        result = invoke("predict", server.address, *COLOURS, "--retries", 1, "--subset", "31,32,33")
        assert (result.exit_code, result.stdout) == (1, "")
        assert reason in result.stderr
        assert [record["question_id"] for record in read_run("run.jsonl")[0]] == [31, 32]
        server.reply, server.requests = looking, []
        run("predict", server.address, *COLOURS, "--subset", "31,32,33")
    assert len(server.requests) == 1
    assert [record["answer"] for record in read_run("run.jsonl")[0]] == ["red", "yes", "2"]


def test_a_finished_run_asks_nothing_again():
    with serving(looking) as server:
        assert predict(server, out="run.jsonl") == predict(server, out="run.jsonl")
    assert len(server.requests) == 36


def test_a_server_that_is_down_stops_the_run():
    with serving(lambda _: failure(503)) as server:
        message = refusal("predict", server.address, *COLOURS, "--retries", 0, "--concurrency", 2)
    assert "16 requests in a row" in message
    assert len(server.requests) < 20


@pytest.mark.parametrize(
    ("field", "message", "limit"),
    [
        ("logprobs", "logprobs is not supported", "max_tokens"),
        ("max_tokens", "Use 'max_completion_tokens' instead", "max_completion_tokens"),
    ],
)
def test_an_optional_field_that_the_server_refuses_is_left_out(field, message, limit):
    with serving(lambda b: failure(400, message) if field in b else looking(b)) as server:
        assert len(predict(server, limit=6, concurrency=1)) == 6
    assert (len(server.requests), server.requests[-1][limit]) == (7, 16)


def test_request_fields_can_be_set_and_removed():
    with serving(looking) as server:
        fields = ("--request", "temperature=null", "--request", 'extra={"think": false}')
        run("predict", server.address, *COLOURS, "--limit", 1, *fields)
    assert "temperature" not in server.requests[0]
    assert server.requests[0]["extra"] == {"think": False}


def test_one_of_several_served_models_must_be_named():
    with serving(looking, models=("small", "large")) as server:
        assert "small, large" in refusal("predict", server.address, *COLOURS)


def test_the_key_is_sent_and_never_written_down(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-key")
    with serving(looking) as server:
        run("predict", server.address, *COLOURS)
        server.reply = lambda _: failure(401, "made-up-key has expired")
        message = refusal("predict", server.address, *COLOURS, "--overwrite")
    assert server.keys == {"Bearer made-up-key"}
    assert "[key] has expired" in message
    assert "made-up-key" not in message + Path("run.jsonl").read_text()


def test_an_address_with_a_password_is_refused_and_not_shown():
    with serving(looking) as server:
        message = refusal("predict", server.address.replace("//", "//me:made-up@"), *COLOURS)
    assert "no password" in message
    assert "made-up" not in message


def test_pictures_follow_no_redirect():
    with serving(looking) as other:
        moved = (307, {}, {"Location": f"{other.address}/chat/completions"})
        with serving(lambda _: moved) as server:
            assert "Redirects are not followed" in refusal("predict", server.address, *COLOURS)
    assert not other.requests


def test_pictures_go_to_no_proxy_in_the_clear(monkeypatch):
    with serving(looking) as proxy, serving(looking) as server:
        for name in ("http_proxy", "HTTP_PROXY"):
            monkeypatch.setenv(name, proxy.address.removesuffix("/v1"))
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        predict(server, limit=3)
    assert (len(server.requests), len(proxy.requests)) == (3, 0)


WITHOUT_TORCH = (
    "import sys; sys.modules.update(torch=None, transformers=None); "
    "from vqabench.cli import main; main()"
)


def test_a_killed_run_continues_with_nothing_twice_and_needs_no_torch():
    stalled, released = threading.Event(), threading.Event()

    def stalling(body):
        if len(server.requests) == 11:
            stalled.set()
            released.wait(60)
        return looking(body)

    with serving(stalling) as server:
        arguments = ("predict", server.address, *COLOURS, "--concurrency", "1")
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        process = subprocess.Popen(
            [sys.executable, "-c", WITHOUT_TORCH, *arguments], env=environment
        )
        assert stalled.wait(60)
        process.kill()
        process.wait(30)
        released.set()
        assert not Path("run.jsonl").exists()
        assert as_json(*arguments)["overall"]["accuracy"] == 100
    assert len(read_run("run.jsonl")[0]) == 36
    assert len(server.requests) == 37  # the one that was under way is asked again


def test_the_question_only_control_sends_no_picture():
    with serving(lambda body: completion(blind_answer(prompt_of(body)))) as server:
        vqabench.probe(server.address, "colours.json", images="photos", limit=6)
    parts = Counter(len(body["messages"][0]["content"]) for body in server.requests)
    assert parts[1] in (5, 6)  # two pictures may share their first question
