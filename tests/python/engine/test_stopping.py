"""Ctrl-C, cancelled tasks, closing, forks and exits."""

import asyncio
import concurrent.futures
import os
import signal
import threading

import pytest

from sandbox_cli import AsyncSandbox, Engine, SandboxGoneError


@pytest.mark.parametrize("backend", ["channel", "direct"])
def test_ctrl_c_stops_the_command(box, sleeper, program, eventually, backend):
    process = program(
        """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        box = Sandbox.attach(sys.argv[1], backend=sys.argv[3])
        try:
            box.exec(sys.argv[2], timeout=600)
        except KeyboardInterrupt:
            print("interrupted", box.exec("echo and usable").stdout, end="")
            input()
        """,
        box.id,
        sleeper.command,
        backend,
    )
    eventually(sleeper.is_running)
    # To the whole group, as a terminal sends it.
    os.killpg(process.pid, signal.SIGINT)
    assert process.stdout.readline() == "interrupted and usable\n"
    assert not sleeper.is_running()


def test_a_handler_that_does_not_raise_stops_nothing(box):
    previous = signal.signal(signal.SIGUSR1, lambda *_: box.write("go", ""))
    timer = threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGUSR1])
    timer.start()
    try:
        assert box.exec("until [ -e go ]; do sleep .05; done", timeout=60).ok
    finally:
        timer.join()
        signal.signal(signal.SIGUSR1, previous)


async def test_cancelling_a_task_stops_its_command(box, sleeper):
    started = asyncio.Event()
    task = asyncio.create_task(
        AsyncSandbox(box).exec(sleeper.command, timeout=600, on_output=lambda _: started.set())
    )
    await started.wait()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not sleeper.is_running()


async def test_a_cancelled_create_leaves_nothing(engine, busybox, name):
    task = asyncio.create_task(AsyncSandbox.create(busybox, engine=engine, name=name))
    await asyncio.sleep(0)
    # This blocks the loop, so the task cannot end before it is cancelled.
    while not engine.exists(name):
        pass
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not engine.exists(name)


async def test_a_create_that_is_cancelled_as_it_ends_leaves_nothing(engine, busybox, name):
    made = threading.Event()

    def tools():
        made.set()
        yield from ()

    task = asyncio.create_task(
        AsyncSandbox.create(busybox, engine=engine, name=name, require=tools())
    )
    await asyncio.sleep(0)
    assert made.wait(120)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not engine.exists(name)


async def test_async_with_removes_the_container(engine, busybox):
    async with AsyncSandbox.create(busybox, engine=engine) as box:
        await box.write("data.txt", "one\ntwo\n")
        assert (await box.exec(["wc", "-l", "data.txt"])).stdout == "2 data.txt\n"
    assert box.closed and not engine.exists(box.id)


def test_another_thread_may_close_the_sandbox(box, shared, sleeper, eventually):
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        call = pool.submit(box.exec, sleeper.command, timeout=600)
        eventually(sleeper.is_running)
        box.close()
    assert call.result().outcome == "cancelled"
    assert not shared.exec(["pgrep", "-xf", f"sleep {sleeper.word}"]).ok
    with pytest.raises(SandboxGoneError):
        box.exec("true")


def test_a_forked_child_leaves_the_sandbox_to_its_parent_which_removes_it_at_exit(program, name):
    process = program(
        """
        import threading
        engine = Engine()
        box = Sandbox.create(engine=engine, name=sys.argv[1], label=LABEL)
        box.exec("true")
        for closes in False, True:
            if (child := os.fork()) == 0:
                try:
                    box.exec("true")
                except ConflictError:
                    print(Sandbox.attach(box.id, engine=engine).exec("printf child").stdout)
                if closes:
                    box.close()
                sys.exit(7)
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), box.exec("echo alive").stdout)
        started = threading.Event()
        wait = lambda: box.exec("echo; sleep 600", on_output=lambda _: started.set())
        threading.Thread(target=wait, daemon=True).start()
        started.wait()
        """,
        name,
    )
    assert process.communicate(timeout=240) == ("child\n7 alive\n\n" * 2, "")
    assert process.returncode == 0
    assert not Engine().exists(name)


def test_the_container_goes_when_python_is_killed(engine, program, name, eventually):
    process = program(
        "box = Sandbox.create(name=sys.argv[1], label=LABEL); print('up'); input()", name
    )
    assert process.stdout.readline() == "up\n"
    process.kill()
    eventually(lambda: not engine.exists(name))
