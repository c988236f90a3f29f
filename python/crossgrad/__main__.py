"""Starts the `crossgrad` command, a C program that is installed in this folder."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    command = Path(__file__).with_name("crossgrad")
    # Python ignores SIGPIPE, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(command, [str(command), *sys.argv[1:]])


if __name__ == "__main__":
    main()
