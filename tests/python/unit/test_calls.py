"""Threads, tasks and callbacks."""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import os
import subprocess
import sys
import threading

import pytest

import sandbox_cli
from sandbox_cli import AsyncSandbox, Engine, Fake, SandboxGoneError


def in_thread(function):
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


@pytest.fixture(params=[lambda function: function(), in_thread], ids=["main", "thread"])
def run(request):
    return request.param


def test_a_callback_may_raise_anything(run):
    def interrupt(_):
        raise KeyboardInterrupt

    box = Fake(on_exec=lambda _: "text").open()
    with pytest.raises(KeyboardInterrupt):
        run(lambda: box.exec("x", on_output=interrupt))
    with pytest.raises(ZeroDivisionError):
        run(lambda: Fake(on_exec=lambda _: 1 / 0).open().exec("x"))
    with pytest.raises(TypeError, match="on_exec must return"):
        run(lambda: Fake(on_exec=lambda _: 5).open().exec("x"))
    assert run(lambda: box.exec("x")).ok


def test_a_callback_may_use_its_sandbox_but_not_close_it(run):
    box = Fake({"f": "nested"}, on_exec=lambda _: box.read_text("f")).open()
    assert run(lambda: box.exec("x")).stdout == "nested"
    with pytest.raises(sandbox_cli.ConflictError):
        run(lambda: box.exec("x", on_output=lambda _: box.close()))
    assert not box.closed


def test_closing_under_busy_threads_gives_typed_errors():
    box = Fake({"f": "x"}).open()
    ready = threading.Barrier(5)

    def work():
        ready.wait()
        with contextlib.suppress(SandboxGoneError, sandbox_cli.CancelledError):
            while True:
                assert box.read_text("f") == "x" and box.backend == "fake"

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        workers = [pool.submit(work) for _ in range(4)]
        ready.wait()
        box.close()
        box.close()
    assert [worker.exception() for worker in workers] == [None] * 4
    for call in box.ls, lambda: box.add_secret("x"), lambda: box.download_files(["f"]):
        with pytest.raises(SandboxGoneError):
            call()


def test_calls_and_sandboxes_leak_no_descriptor():
    def cycle():
        with Fake(on_exec=lambda _: "text").open() as box, pytest.raises(ZeroDivisionError):
            box.exec("x", on_output=lambda _: 1 / 0)
        return box

    before = len(os.listdir("/proc/self/fd"))
    closed = [cycle() for _ in range(200)]
    assert len(os.listdir("/proc/self/fd")) - before < len(closed) / 10


async def test_async_callbacks_run_in_the_task():
    variable, seen = contextvars.ContextVar("variable"), []
    variable.set("mine")

    async def answer(command):
        await asyncio.sleep(0)
        return await box.read_text(command.argv[1])

    box = AsyncSandbox(Fake({"f": "text"}, on_exec=answer).open())
    await box.exec(["cat", "f"], on_output=lambda chunk: seen.append((chunk.text, variable.get())))
    assert seen == [("text", "mine")]
    with pytest.raises(sandbox_cli.PathNotFoundError):
        await box.exec(["cat", "nothing"])


def test_a_blocking_call_refuses_an_async_callback(run):
    async def take(_):
        pass

    with pytest.raises(TypeError, match="AsyncSandbox"):
        run(lambda: Fake(on_exec=lambda _: "text").open().exec("x", on_output=take))


async def test_more_tasks_than_an_executor_has_threads_run_at_once():
    waiting, everyone = [], asyncio.Event()

    async def answer(command):
        waiting.append(command)
        if len(waiting) == 50:
            everyone.set()
        await everyone.wait()

    box = AsyncSandbox(Fake(on_exec=answer).open())
    results = await asyncio.wait_for(asyncio.gather(*(box.exec("x") for _ in range(50))), 120)
    assert all(result.ok for result in results)


async def test_a_blocking_close_does_not_wait_for_the_loop_that_it_blocks():
    entered, release = asyncio.Event(), asyncio.Event()

    async def answer(_):
        entered.set()
        await release.wait()

    box = Fake(on_exec=answer).open()
    task = asyncio.create_task(AsyncSandbox(box).exec("x"))
    await entered.wait()
    box.close()
    release.set()
    assert (await task).outcome == "cancelled"


def test_idle_workers_end_before_a_fork():
    program = """
import atexit, os, threading
from sandbox_cli import Fake
box = Fake({"f": "read at exit"}).open()
box.ls()
print(threading.active_count(), flush=True)
if os.fork() == 0:
    os._exit(0)
print(threading.active_count())
atexit.register(lambda: print(box.read_text("f")))
"""
    assert subprocess.check_output([sys.executable, "-c", program]) == b"2\n1\nread at exit\n"


def test_engine_errors_are_typed_and_scrubbed():
    with pytest.raises(sandbox_cli.EngineNotFoundError, match=r"/no/\*\*\*"):
        Engine(["/no/hunter2"], secrets="hunter2").connect()
    with pytest.raises(sandbox_cli.EngineTimeoutError):
        Engine("sh -c 'exec sleep 600'", timeout=0.2).connect()
