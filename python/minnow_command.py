"""The minnow command. It is outside the package so that it need not import scikit-learn."""

import os
import signal
import sys
from typing import NoReturn


def main() -> NoReturn:
    for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored_by_python, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(__file__), "minnow", "native", "minnow")
    os.execv(program, ["minnow", *sys.argv[1:]])
