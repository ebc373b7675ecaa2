"""Fixtures for the engine and the image that SANDBOX_CLI_ENGINE and SANDBOX_CLI_IMAGE name."""

import os
import subprocess
import sys
import textwrap
import time
import uuid

import pytest

from sandbox_cli import Engine, Sandbox, Spec


@pytest.fixture(scope="session")
def engine():
    return Engine()


@pytest.fixture(scope="session")
def spec():
    return Spec(label=os.environ["LABEL"])


@pytest.fixture(scope="session")
def busybox(spec):
    return spec.replace(image=os.environ["SBX_TEST_IMAGE_BUSYBOX"])


@pytest.fixture(scope="session")
def shared(engine, spec):
    with Sandbox.create(spec, engine=engine) as box:
        yield box


@pytest.fixture
def box(engine, shared):
    """A handle of its own on the shared container, in a new directory."""
    workdir = f"/workspace/{uuid.uuid4().hex}"
    shared.exec(["mkdir", workdir]).check()
    with Sandbox.attach(shared.id, engine=engine, workdir=workdir) as box:
        yield box


@pytest.fixture
def name(engine):
    """A name for a container, which is removed afterwards."""
    name = f"sbx-python-{uuid.uuid4().hex[:12]}"
    yield name
    engine.remove(name)


@pytest.fixture
def sleeper(box):
    """A command that runs until it is stopped, and a way to ask whether it does."""

    class Sleeper:
        word = f"600.{uuid.uuid4().int % 10**9}"
        command = f"echo started; sleep {word} & wait"

        def is_running(self):
            return box.exec(["pgrep", "-xf", f"sleep {self.word}"]).ok

    return Sleeper()


@pytest.fixture
def eventually():
    def wait(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    return wait


@pytest.fixture
def program():
    """Starts a Python program that has a Sandbox and its arguments at hand."""
    started = []

    def start(text, *arguments):
        prelude = "import os, sys\nfrom sandbox_cli import *\nLABEL = os.environ['LABEL']\n"
        command = [sys.executable, "-uc", prelude + textwrap.dedent(text), *arguments]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        started.append(subprocess.Popen(command, **pipes, text=True, start_new_session=True))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()
