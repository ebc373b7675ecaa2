"""`python -m sandbox_cli`: the sandbox-cli command that comes with the package."""

import os
import signal
import sys

from ._native import BUNDLE


def main() -> None:
    program = BUNDLE / "sandbox-cli"
    # Python ignores these, and an ignored signal stays so across exec.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execv(program, [program.name, *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"{program}: {error.strerror}. Install the package from a wheel.")


if __name__ == "__main__":
    main()
