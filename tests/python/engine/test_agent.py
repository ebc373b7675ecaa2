"""A real agent, with a scripted model, on an image that has no python3."""

import asyncio
import json

import pytest
from deepagents import create_deep_agent
from deepagents_code.integrations.sandbox_config import SandboxConfig
from deepagents_code.integrations.sandbox_registry import SandboxRegistry
from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage, ToolMessage

from sandbox_cli import Sandbox
from sandbox_cli.deepagents import SandboxBackend

FILE = "/workspace/greet.sh"
STEPS = [
    ("write_file", {"file_path": FILE, "content": "echo helo $TOKEN\nexit 1\n"}),
    ("execute", {"command": "sh greet.sh"}),
    ("edit_file", {"file_path": FILE, "old_string": "helo $TOKEN\nexit 1", "new_string": "hello"}),
    ("execute", {"command": "sh greet.sh"}),
    ("read_file", {"file_path": FILE}),
    ("grep", {"pattern": "hello"}),
    ("glob", {"pattern": "*.sh"}),
    ("ls", {"path": "/workspace"}),
]


class ScriptedModel(FakeMessagesListChatModel):
    def bind_tools(self, tools, **_):
        return self


@pytest.fixture(scope="module")
def bare(engine, busybox):
    with Sandbox.create(busybox, engine=engine, secret_env={"TOKEN": "hunter2"}) as box:
        assert not box.exec("command -v python3").ok
        yield box


@pytest.mark.parametrize("is_async", [False, True])
def test_an_agent_writes_runs_edits_and_runs_again(bare, is_async):
    calls = [
        AIMessage("", tool_calls=[{"name": tool, "args": args, "id": f"call-{index}"}])
        for index, (tool, args) in enumerate(STEPS)
    ]
    model = ScriptedModel(responses=[*calls, AIMessage("done")])
    agent = create_deep_agent(model=model, backend=SandboxBackend(bare))
    request = {"messages": [{"role": "user", "content": "Greet me."}]}
    state = asyncio.run(agent.ainvoke(request)) if is_async else agent.invoke(request)

    replies = [message for message in state["messages"] if isinstance(message, ToolMessage)]
    assert [reply.status for reply in replies] == ["success"] * len(STEPS)
    _, first, _, second, read, *searches = replies
    assert first.content.startswith("helo ***\n") and first.artifact["exit_code"] == 1
    assert second.content.startswith("hello\n") and second.artifact["exit_code"] == 0
    assert "echo hello" in read.content
    assert all(FILE in search.content for search in searches)
    assert bare.read_text(FILE) == "echo hello\n"


def test_execute_merges_times_out_and_caps(box):
    backend = SandboxBackend(box)
    assert backend.execute("echo 1; echo 2 >&2; echo 3").output == "1\n2\n3\n"
    late = backend.execute("sleep 600", timeout=1)
    assert late.exit_code == 124 and "timed out" in late.output
    assert not backend.execute("head -c 512000 /dev/zero").truncated
    assert backend.execute("head -c 512001 /dev/zero").truncated


def test_odd_names_and_times_can_be_sent_to_a_model(box):
    box.exec(r"echo x >$(printf 'a\377'); touch -d @-99999999 a*").check()
    backend = SandboxBackend(box)
    answers = [backend.ls(box.workdir).entries, backend.grep("x").matches]
    assert json.dumps(answers, ensure_ascii=False).encode().count(rb"a\\xff") == 2


async def test_cancelling_aexecute_stops_the_command(box, sleeper, eventually):
    task = asyncio.create_task(SandboxBackend(box).aexecute(sleeper.command, timeout=600))
    await asyncio.sleep(0)
    eventually(sleeper.is_running)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not sleeper.is_running()


def test_the_provider_creates_attaches_and_deletes(engine, busybox):
    registry = SandboxRegistry(config=SandboxConfig())
    params = {"image": busybox["image"], "label": busybox["label"], "max_output": 10}
    provider = registry.create_provider("sandbox-cli")
    backend = provider.get_or_create(sandbox_id=None, **params)
    backend.write("/workspace/note", "kept")
    again = registry.create_provider("sandbox-cli").get_or_create(sandbox_id=backend.id, **params)
    assert again.execute("cat note").output == "kept"
    assert again.execute("seq 100").truncated
    provider.delete(sandbox_id=backend.id)
    assert not engine.exists(backend.id)
    gone = again.execute("true")
    assert gone.exit_code == 125 and gone.output.startswith("Sandbox error: ")
