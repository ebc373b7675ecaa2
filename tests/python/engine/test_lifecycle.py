import logging
import os
import shlex
import subprocess

import pytest

import sandbox_cli
from sandbox_cli import AsyncEngine, Mount, Sandbox


def test_a_sandbox_has_its_spec_and_goes_when_the_block_raises(engine, busybox, tmp_path, caplog):
    (tmp_path / "a:b,c").mkdir()
    (tmp_path / "a:b,c" / "file").write_text("shared")
    fields = dict(memory="64m", env={"A": 1}, mount=Mount(tmp_path / "a:b,c", "/m", "ro"))
    caplog.set_level(logging.DEBUG, "sandbox_cli")
    with (
        pytest.raises(ZeroDivisionError),
        Sandbox.create(busybox, **fields, secret_env={"T": "hunter2"}, max_output=10) as box,
    ):
        assert box.container.info["limits"]["memory"] == 64 << 20
        assert box.exec("echo $A $T").stdout == "1 ***\n"
        assert box.exec("seq 100").truncated
        assert box.read_text("/m/file") == "shared"
        assert not box.exec("touch /m/new").ok
        raise ZeroDivisionError
    assert box.closed and not engine.exists(box.id)
    assert box.name in caplog.text and "hunter2" not in caplog.text


def test_a_failed_create_leaves_nothing(engine, busybox, name):
    with pytest.raises(sandbox_cli.MissingToolError):
        Sandbox.create(busybox, engine=engine, name=name, require="python3")
    assert engine.find(name) is None
    with pytest.raises(sandbox_cli.ImageNotFoundError) as caught:
        Sandbox.create(engine=engine, image="localhost/no-such-image", pull="never")
    assert caught.value.image == "localhost/no-such-image"


def test_a_sandbox_that_is_dropped_is_removed(engine, busybox):
    identity = Sandbox.create(busybox, engine=engine).id
    assert not engine.exists(identity)


def test_the_provisioner_reuses_only_what_matches(engine, busybox, name):
    spec = busybox.replace(name=name, label=[os.environ["LABEL"], f"test={name}"])
    container = engine.provision(spec)
    assert engine.get_or_create(spec).id == engine.find(name).id == container.id
    assert [found.id for found in engine.containers({"test": name})] == [container.id]
    assert engine.gc(f"test={name}") == []
    with pytest.raises(sandbox_cli.SpecMismatchError) as mismatch:
        engine.get_or_create(spec, pids=99)
    assert (mismatch.value.reason, mismatch.value.container.id) == ("different_spec", container.id)

    kill = [*shlex.split(os.environ["SANDBOX_CLI_ENGINE"]), "stop", "-t", "0", name]
    subprocess.run(kill, check=True, capture_output=True)
    with pytest.raises(sandbox_cli.NotRunningError) as stopped:
        engine.get_or_create(spec)
    assert stopped.value.status == "exited"
    engine.start(stopped.value.container)
    with Sandbox.attach(container, engine=engine) as box:
        assert box.exec("pwd").stdout == "/workspace\n"
    assert engine.inspect(name).status == "running"
    engine.remove(container)
    with pytest.raises(sandbox_cli.SandboxGoneError):
        Sandbox.attach(name, engine=engine)


async def test_the_async_engine_connects_and_finds(engine, shared):
    kind, version = await AsyncEngine(engine).connect()
    assert kind in os.environ["SANDBOX_CLI_ENGINE"] and version[0].isdigit()
    assert (await AsyncEngine(engine).find(shared.name)).id == shared.id


def test_doctor_reports_on_the_limits(engine, busybox):
    checks = {check.name: check for check in engine.doctor(busybox)}
    assert checks["engine"].status == "ok"
    assert checks["memory"].found
