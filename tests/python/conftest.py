"""Keeps the tests off the network, and reports them to the runner as TAP."""

import os

import pytest

for name in list(os.environ):
    if name.startswith(("LANGCHAIN_", "LANGSMITH_", "OTEL_")):
        del os.environ[name]
os.environ["LANGSMITH_TRACING"] = "false"


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter):
    verdicts = {"passed": "ok", "xfailed": "ok", "skipped": "ok", "failed": "not ok"}
    for category, verdict in {**verdicts, "error": "not ok"}.items():
        for report in terminalreporter.stats.get(category, []):
            name = report.nodeid.replace(" ", "_")
            note = " # SKIP" if category == "skipped" else ""
            terminalreporter.write_line(f"{verdict} - python/{name}{note}")
