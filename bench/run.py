"""Times minnow and its peers on the same training, one after another, and prints a table."""

import argparse
import json
import math
import os
import platform
import statistics
import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from command import events_of, output_of, usable_devices
from layers import Dropout
from peer import Result
from workloads import NEIGHBOURS, USUAL, Workload, find_workload

PEERS = ["jax", "torch"]  # each is a peer_NAME.py, as is "vmap", the peer of every sweep
# Rounding differences grow through ReLU, so that two sound runs end a little apart.
LOSS_TOLERANCE = 0.05
# With dropout, each program also draws masks of its own.
DROPOUT_LOSS_TOLERANCE = 0.2


@dataclass(frozen=True)
class Row:
    """One workload on one device."""

    device: str
    device_name: str
    plan: str
    minnow: Result
    peers: list[Result]

    def float32_peers(self) -> list[Result]:
        return [peer for peer in self.peers if peer.float32]

    def speed(self, result: Result) -> float:
        """As a multiple of the fastest float32 peer's."""
        return min(peer.step_us for peer in self.float32_peers()) / result.step_us

    def same_loss(self) -> bool:
        drops = find_workload(self.minnow.workload).has(Dropout)
        tolerance = DROPOUT_LOSS_TOLERANCE if drops else LOSS_TOLERANCE
        return any(
            math.isclose(self.minnow.loss, peer.loss, rel_tol=tolerance)
            for peer in self.float32_peers()
        )


def sweep_words(workload: Workload, device: str) -> list[object]:
    rates = workload.rates(device)
    if workload.top_rate:
        return ["sweep", "--validation", 0, "--grid", f"lr={','.join(map(str, rates))}"]
    return ["sweep", "--validation", 0, "--lr", workload.rate, "--seeds", len(rates)]


def time_minnow(args: argparse.Namespace, device: str, name: str) -> Row:
    print(f"minnow on {device}: {name}", file=sys.stderr)
    workload = find_workload(name)
    data = workload.data(args.data, device)
    epochs = args.epochs or workload.epochs
    words = sweep_words(workload, device) if workload.nets else ["train", "--lr", workload.rate]
    with tempfile.TemporaryDirectory() as folder:
        inputs, targets, weights = (Path(folder, file) for file in ("x.npy", "y.npy", "start"))
        np.save(inputs, data.raw)
        np.save(targets, data.targets)
        save_file(workload.start(), weights)
        begun = time.perf_counter()
        events = events_of(
            *(args.minnow, *words, inputs, "--labels", targets, "--device", device),
            *("--layers", " ".join(map(str, workload.layers))),
            *(["--scale", "none"] if workload.own_weights else ["--init", weights]),
            *([] if workload.bias else ["--no-bias"]),
            *("--loss", workload.loss, "--optimizer", workload.optimizer),
            *(["--momentum", workload.momentum] if workload.momentum else []),
            *("--batch", workload.batch, "--epochs", epochs * workload.passes(device)),
            *([] if workload.shuffle else ["--no-shuffle"]),
            *("--eval-every", 0),
        )
        whole = time.perf_counter() - begun
    (start,) = events["start"]
    if workload.nets:
        each = events["done"][0]["train_seconds"] / epochs
        seconds = [whole - each * (epochs - 1)] + [each] * (epochs - 1)
        loss = statistics.median(net.get("train_loss") or math.inf for net in events["member"])
    else:
        seconds = [epoch["seconds"] for epoch in events["epoch"]]
        loss = events["epoch"][-1]["train_loss"]
    result = Result(
        program="minnow",
        version=output_of(args.minnow, "--version").strip(),
        workload=name,
        float32=True,
        steps=workload.steps(len(data.targets), device),
        seconds=seconds,
        loss=loss,
    )
    return Row(device, start["device_name"], start["plan"], result, peers=[])


def time_device(args: argparse.Namespace, device: str) -> list[Row]:
    rows = {name: time_minnow(args, device, name) for name in args.workloads}
    for peer in [*args.peers, "vmap"]:
        names = [name for name in rows if bool(find_workload(name).nets) == (peer == "vmap")]
        if not names:
            continue
        print(f"{peer} on {device}: {' '.join(names)}", file=sys.stderr)
        program = Path(__file__).with_name(f"peer_{peer}.py")
        flags = ["--compile"] if args.compile else []
        flags += [f"--epochs={args.epochs}"] if args.epochs else []
        output = output_of(sys.executable, program, *flags, args.data, device, *names)
        for line in output.splitlines():
            result = Result(**json.loads(line))
            rows[result.workload].peers.append(result)
    return list(rows.values())


def print_table(args: argparse.Namespace, rows: list[Row]) -> None:
    """The rows of one device."""
    first = rows[0]
    versions = dict.fromkeys(result.version for result in [first.minnow, *first.peers])
    cores = len(os.sched_getaffinity(0))
    print(f"## {first.device}: {first.device_name}\n")
    print(f"{cores} {platform.machine()} cores; {', '.join(versions)}; data: {args.data}.")
    print("A step is the median over all epochs but the first.", end=" ")
    if any(find_workload(row.minnow.workload).nets for row in rows):
        print("A sweep's is that of all its nets, and its loss their median;", end=" ")
        print("minnow's is the mean, and its first epoch has the rest of the process.", end=" ")
    print("Speed is a multiple of the fastest float32 peer's.\n")
    print("| Workload | Program | µs a step | First epoch, s | Final loss | Speed |")
    print("|---|---|--:|--:|--:|--:|")
    for row in rows:
        for result in [row.minnow, *row.peers]:
            program = f"**minnow** ({row.plan})" if result is row.minnow else result.program
            print(
                f"| {result.workload} | {program} | {result.step_us:.2f} "
                f"| {result.seconds[0]:.3f} | {result.loss:#.4g} | {row.speed(result):.2f}× |"
            )
    print(flush=True)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--minnow", type=Path, default="build/minnow", help="the tool to time")
    add("--data", type=Path, default="data/mnist", help="a folder of IDX files")
    add("--device", nargs="+", choices=["cpu", "cuda"], help="if none, each that is usable")
    others = f"also {', '.join(NEIGHBOURS)}, or any WIDTHS,BATCH"
    add("--workloads", nargs="+", default=list(USUAL), metavar="NAME", help=others)
    add("--peers", nargs="+", choices=PEERS, default=PEERS, help="to compare a single net with")
    add("--epochs", type=int, help="of each program; if none, the workload's own")
    add("--compile", action="store_true", help="also time torch.compile, which is slow to start")
    add("--json", type=Path, metavar="FILE", help="also write every epoch's time to this file")
    args = parser.parse_args()
    if args.epochs is not None and args.epochs < 2:
        parser.error("--epochs must be at least 2, as the first is not warm")
    for name in args.workloads:
        find_workload(name)
    return args


def main() -> None:
    args = parse_arguments()
    rows: list[Row] = []
    for device in args.device or usable_devices(args.minnow):
        measured = time_device(args, device)
        print_table(args, measured)
        rows += measured
        if args.json:
            args.json.write_text(json.dumps([asdict(row) for row in rows], indent=1) + "\n")
    if wrong := [f"{row.minnow.workload} on {row.device}" for row in rows if not row.same_loss()]:
        sys.exit(f"minnow's loss is not that of the peers: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
