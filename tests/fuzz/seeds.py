"""Writes the first inputs of each fuzz target into FOLDER/TARGET, using the tool ($MINNOW)."""

import gzip
import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))

import onnx_writer  # noqa: E402

ROOT = Path(__file__).resolve().parents[2]
MINNOW = os.path.abspath(os.environ.get("MINNOW", ROOT / "build/minnow"))

Seeds = Iterator[tuple[str | bytes, ...]]  # the parts of each

TABLE = """size,weight,town,kind
1.5,2,Oslo,a
-2.25,1,"Lake, North",b
3e2,NA,Oslo,a
4,3,"Lake, North",b
0.5,1,,a
7,2,Oslo,b
8.5,1,Oslo,a
9,4,"Lake, North",b
"""
NUMBERS = "".join(f"{i} {i * i % 7}.5  {1700000000 + i} {i % 3}\n" for i in range(9))
PIXELS = [7 * i % 100 for i in range(4 * 12)]
LABELS = [0, 1, 2, 1]


def minnow(*words: str) -> None:
    done = subprocess.run([MINNOW, *words, "--device", "plain"], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stderr}minnow {' '.join(words)}: failed")


def idx(kind: int, letter: str, shape: tuple[int, ...], values: list[int]) -> bytes:
    return struct.pack(
        f">4B{len(shape)}I{len(values)}{letter}", 0, 0, kind, len(shape), *shape, *values
    )


def npy(kind: str, letter: str, shape: tuple[int, ...], values: list[int], by: str = "C") -> bytes:
    """From its header on, as the target then adds what comes before."""
    header = {"descr": kind, "fortran_order": by == "F", "shape": shape}
    return f"{header}\n".encode() + struct.pack(f"{kind[0]}{len(values)}{letter}", *values)


def from_header(path: str) -> bytes:
    """A model file in the same way, without the checksum that would stop every mutation."""
    content = Path(path).read_bytes()
    end = 8 + int.from_bytes(content[:8], "little")
    header, count = re.subn(rb',"minnow_crc32":"\w+"', b"", content[8:end].rstrip())
    assert count == 1
    return header + b"\n" + content[end:]


def table_seeds() -> Seeds:
    yield "", TABLE
    yield "target=size,weight drop=4 scale=none", TABLE
    yield "target=kind keep=town text=weight", TABLE, 'TOWN,x,weight,size\nRome,1,2,3\n"a""\nb",,,?'
    yield "sample-weight=weight loss=binary-cross-entropy", TABLE.replace("NA", "0")
    yield "", "\ufeffA title\r\n\r\n" + TABLE.replace(",", ";").replace(".", ",")
    yield "separator=tab header=yes decimal=point", TABLE.replace(",", "\t").replace("\n", "\r\n")
    yield "encoding=UTF-16", TABLE.replace("Oslo", "Tromsø").encode("utf-16")
    yield "encoding=windows-1252", TABLE.replace("Oslo", "Tromsø").encode("windows-1252")
    yield "", gzip.compress(TABLE.encode(), mtime=0)
    days = "".join(f"{i},0{i % 4},1/{i + 1}/2024,{i}%,{'Aa'[i % 2]}b,{i}.5\n" for i in range(14))
    messy = f"id,weight,day,rate,kind,y\n{days}Total,,1/1/2024,91%,-,98\n"
    for words in "group=weight time=day", "missing=-,3.5 time=rows folds=2 fold=1", "numbers=1,2":
        yield words, messy
    yield "header=no shape=1x3", NUMBERS, "1 2 3\n4 5 6"
    yield "target=2 loss=mse validation=0.3", NUMBERS.replace("  ", " ").replace(" ", " , ")


def idx_seeds() -> Seeds:
    for kind, letter in zip((8, 9, 11, 12, 13, 14), "Bbhifd", strict=True):
        yield "", idx(kind, letter, (4, 3, 4), PIXELS), idx(kind, letter, (4,), LABELS)
    labels = idx(8, "B", (4,), LABELS)
    yield "shape=3x2x2 scale=standard", gzip.compress(idx(8, "B", (4, 12), PIXELS), mtime=0), labels
    yield "channels-last=true loss=mse", idx(8, "B", (4, 2, 2, 3), PIXELS), labels


def npy_seeds() -> Seeds:
    types = {"<u1": "B", "<b1": "?", ">i2": "h", "<u4": "I", "<i8": "q", "<f2": "e", ">f8": "d"}
    for kind, letter in types.items():
        yield "", npy(kind, letter, (4, 12), PIXELS), npy(kind, letter, (4,), LABELS)
    targets = npy("<f4", "f", (4, 2), PIXELS[:8], "F")
    yield "channels-last=true", npy("<f4", "f", (4, 2, 2, 3), PIXELS, "F"), targets
    Path("table.csv").write_text(TABLE)
    minnow("train", "table.csv", "--epochs", "1", "-o", "model")
    minnow("predict", "model", "table.csv", "-o", "out.npy")
    written = Path("out.npy").read_bytes()
    yield "scale=none", written, gzip.compress(written, mtime=0)


def layers_seeds() -> Seeds:
    for page in sorted([*ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.sh")]):
        for layers in re.findall(r'--layers "([^"]+)"', page.read_text()):
            yield "shape=1x28x28", layers
    yield "loss=mse no-bias=true", "dense(4), leaky_relu(0.2) gelu silu tanh identity dense softmax"
    yield "shape=3x9x7", "conv(2,3x1,stride=2,pad=1) avgpool(2,stride=1) conv(1,2,pad=same) flatten"
    yield "loss=mse", "dense(3) residual(layernorm residual(dense(3) sin(30)) mish dense)"
    yield "shape=2x4x4", "residual(conv(2,3,pad=same) layernorm elu) selu softplus dense"


def model_seeds() -> Seeds:
    Path("table.csv").write_text(TABLE)
    Path("images").write_bytes(idx(8, "B", (4, 3, 4), PIXELS))
    Path("labels").write_bytes(idx(8, "B", (4,), LABELS))
    images = ("images", "--labels", "labels", "--layers")
    for table, words in [
        (TABLE, ("table.csv", "--layers", "dense(2) tanh dense")),
        (TABLE, ("table.csv", "--layers", "dense", "--target", "size", "--optimizer", "sgd")),
        ("", (*images, "conv(1,2) maxpool(2) dropout(0.5) dense", "--scale", "standard")),
        ("", (*images, "dense(2) residual(layernorm sin(2)) dense")),
        ("", (*images, "dense sigmoid", "--loss", "mse", "--no-bias")),
    ]:
        minnow("train", *words, "--epochs", "1", "-o", "model", "--checkpoint", "checkpoint")
        yield table, from_header("model")
    yield "", Path("model").read_bytes()
    yield "", from_header("checkpoint")
    for target in "kind", "size":
        sweep = ("sweep", "table.csv", "--target", target, "--layers", "dense", "--folds", "2")
        minnow(*sweep, "--epochs", "1", "--seeds", "2", "--top", "2", "-o", "model")
        yield TABLE, from_header("model")


def checkpoint_seeds() -> Seeds:
    """Of the run in checkpoint.c: half-way and at its end, and of its sweep."""
    Path("table.csv").write_text(TABLE)
    run = ("table.csv", "--layers", "dense", "--validation", "0.3", "--patience", "3")
    for epochs in "2", "4":
        minnow("train", *run, "--epochs", epochs, "--checkpoint", "checkpoint")
        yield TABLE, from_header("checkpoint")
    minnow("sweep", *run, "--epochs", "4", "--seeds", "2", "--log", "log", "--checkpoint", "sweep")
    yield TABLE, from_header("sweep")


def onnx_seeds() -> Seeds:
    for _, content in onnx_writer.examples().values():
        yield "", content
        yield "loss=cross-entropy divide=255 mean=0.5", content
    Path("images").write_bytes(idx(8, "B", (4, 3, 4), PIXELS))
    Path("rows").write_bytes(idx(13, "f", (24, 2), PIXELS))
    Path("amounts").write_bytes(idx(13, "f", (24,), [1 + value for value in PIXELS[:24]]))
    Path("labels").write_bytes(idx(8, "B", (4,), LABELS))
    images, rows = ("images", "--labels", "labels"), ("rows", "--labels", "amounts")
    for words in [
        (*images, "--layers", "conv(2,2,pad=same) mish avgpool(2) residual(layernorm gelu) dense"),
        (*rows, "--layers", "dense(2) sin(2) batchnorm dense", "--loss", "quantile(0.2,0.8)"),
        (*rows, "--layers", "dense", "--bins", "2", "--scale", "robust", "--loss", "poisson"),
    ]:
        minnow("train", *words, "--epochs", "1", "-o", "model")
        subprocess.run([MINNOW, "export", "model", "-o", "a.onnx"], check=True, capture_output=True)
        yield "", Path("a.onnx").read_bytes()
    minnow("train", *rows, "--layers", "dense(2) batchnorm dense", "--epochs", "1", "-o", "model")
    bare = re.sub(rb'"__metadata__":.*?}"},', b"", from_header("model"))
    for prefix in rb'"module.\1.', rb'"fc\1.':
        yield "", re.sub(rb'"(\d)\.', prefix, bare)


def main() -> None:
    folder = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        of_data = table_seeds, idx_seeds, npy_seeds
        for seeds in *of_data, layers_seeds, model_seeds, checkpoint_seeds, onnx_seeds:
            target = folder / seeds.__name__.removesuffix("_seeds")
            shutil.rmtree(target, ignore_errors=True)
            target.mkdir(parents=True)
            for number, parts in enumerate(seeds()):
                content = (part.encode() if isinstance(part, str) else part for part in parts)
                (target / f"seed-{number}").write_bytes(b"@@@@".join(content))


if __name__ == "__main__":
    main()
