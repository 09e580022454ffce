import gc
import os
import shutil
import signal
import sys
import tempfile
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests import forked
from tests.support import AGENTS, ModelServer, Sandbox, clis, platforms
from tests.support.probes import copy_probes, probe_once
from tests.support.sandbox import make_tools, scratch_environment

IN_CI = bool(os.environ.get("CI"))
PROBE_AFRESH = ("agents", "core", "faults", "guide")
FORKS = sys.platform == "linux" and not os.environ.get("AAHUB_TEST_NO_FORKS")
START_AFRESH = ("core", "faults", "guide")
SAMPLES = Path(__file__).parents[2] / "shared" / "samples"
NUMBERS = count()

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("quick")


def pytest_configure(config):
    gc.set_threshold(100_000)  # as in `aahub`: imports and drawing make many objects and little garbage
    config.addinivalue_line("markers", "posix(need): skipped on Windows, which lacks `need`")
    # Under `nohup` or `&` these are ignored, and every process that a test starts would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        signal.signal(signal.SIGQUIT, signal.SIG_DFL)


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("real_cli"):
            item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    gc.freeze()


def pytest_runtest_setup(item):
    if os.name == "nt" and (need := platforms.posix_need(item)):
        platforms.require_posix(need)
    if item.get_closest_marker("real_cli") and (reason := clis.why_missing()):
        if IN_CI:
            pytest.fail(f"CI must run the real CLIs, but {reason}", pytrace=False)
        pytest.skip(reason)


@pytest.fixture(scope="session")
def _tools(tmp_path_factory):
    return make_tools(tmp_path_factory.mktemp("bin"))


@pytest.fixture
def _folder(request, tmp_path_factory):
    """Kept only if the test fails, since a run's folders come to gigabytes."""
    folder = tmp_path_factory.mktemp(f"t{next(NUMBERS)}", numbered=False)
    failed = request.session.testsfailed
    yield folder
    if request.session.testsfailed == failed:
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(autouse=True)
def _scratch_environment(_folder, _tools):
    """No test sees this machine's variables, home folder or agents."""
    saved = dict(os.environ)
    scratch = scratch_environment(_folder / "env", _tools)
    scratch["SSL_CERT_DIR"] = scratch["TMPDIR"]  # or each HTTP client here loads the machine's certificates
    tempfile.gettempdir()  # it is cached at first use, and must not be one test's folder
    os.environ.clear()
    os.environ.update(scratch | {name: value for name, value in saved.items() if name.startswith("PYTEST_")})
    yield
    os.environ.clear()
    os.environ.update(saved)


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture(scope="session")
def _probed(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    return probe_once((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "probed")


@pytest.fixture
def sandbox(request, _folder):
    with Sandbox(_folder / "box") as box:
        if request.node.get_closest_marker("real_cli") and request.path.parent.name not in PROBE_AFRESH:
            copy_probes(request.getfixturevalue("_probed"), box)
        if FORKS and request.path.parent.name not in START_AFRESH:
            forked.start_server()
            box.forks = True
        yield box


@pytest.fixture
def inside(sandbox, monkeypatch):
    """Call it, after `sandbox.install`, to move this process into the sandbox's environment and project."""

    def enter():
        os.environ.update(sandbox.env)
        monkeypatch.chdir(sandbox.project)

    return enter


@pytest.fixture(params=[pytest.param(agent, marks=pytest.mark.real_cli) for agent in AGENTS])
def agent(request, sandbox, model):
    """The id of each real CLI in turn, installed in `sandbox`."""
    sandbox.install(request.param, model)
    return request.param


@pytest.fixture
def samples():
    if not SAMPLES.is_dir():
        pytest.skip("the sample sessions are not beside this checkout")
    return SAMPLES


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"
