"""Times the classic exercises on minnow's own backends: a step on each, and whole jobs."""

import argparse
import os
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np

from command import events_of, output_of, warm_runs
from data import read_images

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"
BACKENDS = ["plain", "cpu", "openacc", "opencl", "cuda"]
PLAIN_SGD = ["--no-bias", "--optimizer", "sgd", "--lr", "0.2", "--no-shuffle"]
CONVNET = "conv(32,3) relu maxpool(2) conv(64,3) relu maxpool(2) dropout(0.5) dense(10)"
# The batch, and the other options.
NETS = {
    "softmax": (100, ["--layers", "dense(10)", *PLAIN_SGD]),
    "mlp400": (100, ["--layers", "dense(400) relu dense(10)", *PLAIN_SGD]),
    "convnet": (128, ["--layers", CONVNET, "--optimizer", "adam"]),
}
EPOCHS, EPOCH_SECONDS = 4, 0.5


def step_seconds(args: argparse.Namespace, net: str, device: str) -> float:
    """On as many rows as the device takes in about EPOCH_SECONDS, which two steps tell."""
    batch, options = NETS[net]
    data = read_images(args.data, (1, 28, 28))

    def over(steps: int) -> float:
        rows = max(steps, 2) * batch
        with tempfile.TemporaryDirectory() as folder:
            inputs, labels = Path(folder, "x.npy"), Path(folder, "y.npy")
            np.save(inputs, data.raw[:rows])
            np.save(labels, data.targets[:rows])
            events = events_of(
                *(args.minnow, "train", inputs, "--labels", labels, "--device", device, *options),
                *("--batch", batch, "--epochs", EPOCHS, "--eval-every", 0),
            )
        return statistics.median(float(e["seconds"]) for e in events["epoch"][1:]) / (rows // batch)

    first = over(2)
    steps = min(int(EPOCH_SECONDS / first), len(data.targets) // batch)
    return float(over(steps) if steps > 2 else first)


def print_steps(args: argparse.Namespace, devices: list[str]) -> None:
    print(f"## Microseconds for a step, and the speed-up over {devices[0]}\n")
    print(f"| Net | {' | '.join(devices)} |\n|---|{'--:|' * len(devices)}")
    for net in NETS:
        times = [step_seconds(args, net, device) for device in devices]
        cells = (f"{1e6 * seconds:,.1f} ({times[0] / seconds:,.1f}×)" for seconds in times)
        print(f"| {net} | {' | '.join(cells)} |", flush=True)
    print()


def job_seconds(command: list[object], device: str) -> float:
    def run() -> float:
        begun = time.perf_counter()
        output_of(*command, "--device", device)
        return time.perf_counter() - begun

    if device != "cpu":
        run()  # fills the cache
    return statistics.median(warm_runs(run))


def print_jobs(args: argparse.Namespace, devices: list[str]) -> None:
    batch, options = NETS["mlp400"]
    jobs: dict[str, list[object]] = {
        "softmax": [EXAMPLES / "softmax.sh", args.data],
        "mlp400": [args.minnow, "train", args.data, *options, "--batch", batch, "--epochs", 20],
        "convnet": [EXAMPLES / "convnet.sh", args.data],
        "beginner": [EXAMPLES / "beginner.sh", args.data],
        "gates": [EXAMPLES / "gates.sh"],
    }
    os.environ["MINNOW"] = str(args.minnow)
    print("## Seconds for a whole job, with the kernels cached\n")
    print(f"| Job | {' | '.join(devices)} |\n|---|{'--:|' * len(devices)}")
    for name, command in jobs.items():
        wanted = [d for d in devices if name == "mlp400" or d in ("auto", "cpu", "cuda")]
        cells = (f"{job_seconds(command, d):.2f}" if d in wanted else "–" for d in devices)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    print()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--minnow", type=Path, default="build/minnow", help="the tool to time")
    add("--data", type=Path, default="data/mnist", help="a folder of IDX files")
    add("--device", nargs="+", choices=BACKENDS, default=BACKENDS, help="those that are usable")
    add("--only", choices=["steps", "jobs"], help="one of the two tables")
    args = parser.parse_args()
    usable = [d for d in reversed(events_of(args.minnow, "devices")["device"]) if d["usable"]]
    names = {d["device_id"].split(":")[0]: d["device_name"] for d in usable}  # each backend's first
    devices = [device for device in args.device if device in names]
    print("".join(f"- {device}: {names[device]}\n" for device in devices))
    if args.only != "jobs":
        print_steps(args, devices)
    if args.only != "steps":
        print_jobs(args, ["auto", *(device for device in devices if device != "plain")])


if __name__ == "__main__":
    main()
