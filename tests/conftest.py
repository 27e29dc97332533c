import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests already run side by side
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def require(is_present, what):
    if not is_present:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{what} is absent")


@pytest.fixture(scope="session", autouse=True)
def _shared_home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VQABENCH_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty home, for tests that register or damage things."""
    monkeypatch.setenv("VQABENCH_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("../shared is absent")
    return folder


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    require(program, "Chromium")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture
def open_page(browser):
    """Opens a file, and fails the test if the page errs, alerts or loads anything else."""
    page, problems = browser.new_page(), []
    page.on("pageerror", problems.append)
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on(
        "request",
        lambda r: r.is_navigation_request() or r.url.startswith("data:") or problems.append(r.url),
    )

    def open_(path):
        page.goto(Path(path).resolve().as_uri())
        return page

    yield open_
    page.close()
    assert not problems


@pytest.fixture(scope="session")
def job(tmp_path_factory):
    """The options of a one-epoch run: 330 questions to learn from, and 120 to predict."""
    from toy_data import write_job

    return write_job(tmp_path_factory.mktemp("job")) | {"device": "cpu", "epochs": 1}


@pytest.fixture
def bfloat16_on_any_cpu(monkeypatch):
    """Without the instructions oneDNN's LSTM fails, and PyTorch's own kernels emulate them."""
    import torch

    if not torch.cpu._is_avx512_bf16_supported():
        monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
