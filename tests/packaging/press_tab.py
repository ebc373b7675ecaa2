"""press_tab.py bash|zsh DATADIR

Types `sandbox-cli`, each line of stdin and a tab into the shell, and prints what the line became.
"""

import os
import pty
import re
import signal
import sys
import termios
import time

SHELLS = {
    "bash": (["bash", "--norc", "-i"], ". {}/bash-completion/completions/sandbox-cli"),
    "zsh": (
        ["zsh", "-f", "-i"],
        "bindkey -e; fpath+={}/zsh/site-functions; autoload compinit; compinit -u -D",
    ),
}


def answer(terminal: int, keys: str) -> str:
    os.write(terminal, keys.encode())
    seen = b""
    while not (found := re.search(rb"<<(.*)>>\r\n", seen)):
        seen += os.read(terminal, 4096)
    return found[1].decode()


def main() -> None:
    argv, setup = SHELLS[sys.argv[1]]
    # Ctrl-A goes to the start of the line, which becomes the text of a here-document.
    show = "\x01sed 's/.*/<''<&>''>/' <<'END'\x16\n\x05\x16\nEND\n"
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvpe(argv[0], argv, {**os.environ, "TERM": "dumb", "HISTFILE": "", "INPUTRC": "/"})
    signal.alarm(300)
    answer(terminal, setup.format(sys.argv[2]) + "; echo '<''<>''>'\n")
    for line in sys.stdin.read().splitlines():
        wait_for_editor(terminal)
        print(answer(terminal, f"sandbox-cli {line}\t{show}").removeprefix("sandbox-cli ").rstrip())
    os.close(terminal)
    os.waitpid(pid, 0)


def wait_for_editor(terminal: int) -> None:
    """Until the line editor has the terminal, the kernel would take the control keys."""
    while termios.tcgetattr(terminal)[3] & termios.ICANON:
        time.sleep(0.01)


main()
