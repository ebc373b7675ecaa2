"""LangChain's own checks of a sandbox backend."""

import pytest
from langchain_tests.integration_tests import SandboxIntegrationTests

from sandbox_cli import Sandbox
from sandbox_cli.deepagents import SandboxBackend

ABSOLUTE = 'it expects relative paths; BackendProtocol.glob says "FileInfo.path is always absolute"'
CONTRADICT_THE_PROTOCOL = {
    "test_glob": ABSOLUTE,
    "test_glob_basic_pattern": ABSOLUTE,
    "test_glob_hidden_files_explicitly": ABSOLUTE,
    "test_glob_with_character_class": ABSOLUTE,
    "test_glob_with_question_mark": ABSOLUTE,
    "test_glob_with_directories": "BackendProtocol.glob returns only regular files",
    "test_write_existing_file_fails": "BackendProtocol.write overwrites a file that exists",
}


class TestSandboxBackend(SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    @classmethod
    def sandbox(cls, engine, spec):
        with Sandbox.create(spec, engine=engine) as box:
            # Two checks run `python` as a command of their own.
            box.exec("ln -s /usr/bin/python3 /usr/local/bin/python").check()
            yield SandboxBackend(box)

    @pytest.fixture(autouse=True)
    def expected_failures(self, request):
        if reason := CONTRADICT_THE_PROTOCOL.get(request.node.name):
            request.applymarker(
                pytest.mark.xfail(reason=reason, strict=True, raises=AssertionError)
            )
