"""Starts each peer as a process, and takes its results. peer.py is the other side."""

import argparse
import json
import os
import pickle
import subprocess
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from case import Case
from minnow_driver import Trial, time_trial
from peer import Request
from recorder import Recorder, log
from results import Result, fastest

# Each is a peer_NAME.py. Those that may be cut short come after those that they must beat.
PEERS = {"jax": "JAX", "torch": "PyTorch", "onnx": "ONNX Runtime", "fann": "FANN"}
CPU_PEERS, FANN_LIBRARY = ["onnx", "fann"], "bench/libbench_fann.so"


def record_event(
    args: argparse.Namespace, case: Case, event: dict[str, Any], recorder: Recorder
) -> None:
    """The speed of a shared processor drifts by a third within a minute. So on one, whenever a
    peer is the fastest of the peers so far, minnow runs again at once, and that run counts, be it
    faster or slower."""
    for what, why in event.get("failures", {}).items():
        recorder.fail(case.name, what, why)
    row = recorder.rows[case.name]
    if "untuned" in event:
        row.untuned.append(event["untuned"])
    for precision, what in event.get("skipped", {}).items():
        row.skipped.setdefault(precision, []).append(what)
    if "result" not in event:
        return
    result = Result(**event["result"])
    recorder.add(case.name, result)
    leads, earlier = result is fastest(row.peers(result.precision)), row.minnow(result.precision)
    if case.device == "cpu" and leads and earlier:
        log(f"{case.name}: minnow again, beside the fastest peer so far")
        row.results.remove(earlier)
        trial = Trial(args.minnow, case, result.precision, limit=args.process_limit)
        recorder.attempt(case.name, str(trial), partial(time_trial, trial, earlier.first_seconds))


def absence(args: argparse.Namespace, peer: str) -> str | None:
    """Why an optional peer cannot run."""
    if peer == "onnx" and not find_spec("onnxruntime"):
        return "this Python has no onnxruntime"
    if peer == "fann" and not (library := args.build / FANN_LIBRARY).exists():
        return f"there is no {library}, which is built if libfann-dev is installed"
    return None


def time_peer(args: argparse.Namespace, peer: str, cases: list[Case], recorder: Recorder) -> None:
    """If the peer's process dies, another takes the cases after the one that it was on."""
    while cases:
        log(f"starting {PEERS[peer]}")
        file, names, begun = cases[0].folder / "request", [case.name for case in cases], 0
        to_beat = {
            c.name: {p: recorder.step_to_beat(c.name, p) for p in c.precisions} for c in cases
        }
        file.write_bytes(pickle.dumps(Request(cases, to_beat, args.compile_limit, args.skip)))
        command = [sys.executable, str(Path(__file__).with_name(f"peer_{peer}.py")), str(file)]
        command += [str((args.build / FANN_LIBRARY).resolve())] if peer == "fann" else []
        # JAX would otherwise fall back on the CPU, or take a GPU that was not asked for.
        environment = os.environ | {"JAX_PLATFORMS": cases[0].device}
        pipe = subprocess.PIPE
        with subprocess.Popen(
            command, stdin=pipe, stdout=pipe, text=True, env=environment
        ) as child:
            try:
                for line in child.stdout or ():
                    if not line.startswith('{"case"'):
                        continue
                    event = json.loads(line)
                    begun = names.index(event["case"]) + 1
                    record_event(args, cases[begun - 1], event, recorder)
                    print(file=child.stdin, flush=True)
            except BaseException:
                child.kill()
                raise
        if not child.returncode:
            return
        for name in [names[begun - 1]] if begun else names:
            recorder.fail(name, PEERS[peer], f"its process ended with status {child.returncode}")
        cases = cases[begun:] if begun else []
