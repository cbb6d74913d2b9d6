"""The minnow command, and what it shares with the package.

It is outside the package so that it need not import scikit-learn.
"""

import os
import signal
import sys
from typing import NoReturn

# Under OMP_PROC_BIND, importing scikit-learn binds the thread to one core. The package imports this
# module first, so that `python -m minnow` can give the command all of them back.
CORES = os.sched_getaffinity(0)
NVRTC_WHEELS = "nvidia/cu13/lib", "nvidia/cuda_nvrtc/lib"


def point_to_nvrtc() -> None:
    """Tells the library of the NVRTC wheels that this Python could import, and of conda's."""
    folders = [os.path.join(entry, wheel) for entry in sys.path for wheel in NVRTC_WHEELS]
    if os.path.isdir(os.path.join(sys.prefix, "conda-meta")):
        folders.append(os.path.join(sys.prefix, "lib"))
    given = os.environ.get("MINNOW_NVRTC_PATH", "").split(":")
    found = map(os.path.abspath, filter(os.path.isdir, folders))
    if listed := ":".join(dict.fromkeys(filter(None, [*given, *found]))):
        os.environ["MINNOW_NVRTC_PATH"] = listed


def main() -> NoReturn:
    for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored_by_python, signal.SIG_DFL)
    if os.sched_getaffinity(0) != CORES:
        os.sched_setaffinity(0, CORES)
    point_to_nvrtc()
    program = os.path.join(os.path.dirname(__file__), "minnow", "native", "minnow")
    os.execv(program, ["minnow", *sys.argv[1:]])
