"""The `strata` command, within Python so that it can load Python plugins."""

import os
import signal
import sys

from . import _native

# -P keeps the working folder's files from standing in for modules.
PROGRAM = [sys.executable, "-P", "-m", "strata"]


def main() -> int:
    for number in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)
    sys.stdout = sys.stderr  # What a plugin prints is no part of the command's output.
    return _native.main(PROGRAM, [os.fsencode(word) for word in sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
