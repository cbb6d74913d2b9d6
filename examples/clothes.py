#!/usr/bin/env python3
"""Writes a tenth of Fashion-MNIST as PNG files, with a folder for each class, as photos would come.

    clothes.py FASHION_MNIST_FOLDER NEW_FOLDER

The files are NEW_FOLDER/train/sneaker/0.png and so on, and the same under test/.
Fashion-MNIST is by Zalando Research.
"""

import gzip
import struct
import sys
import zlib
from collections import Counter
from pathlib import Path

CLASSES = "t-shirt trouser pullover dress coat sandal shirt sneaker bag boot"
PARTS = [("train", "train", 600), ("t10k", "test", 100)]  # IDX prefix, folder, images of a class
SIDE = 28


def read(path: Path) -> bytes:
    if path.exists():
        return path.read_bytes()
    return gzip.decompress(path.with_suffix(".gz").read_bytes())


def grey_png(pixels: bytes) -> bytes:
    lines = b"".join(b"\0" + pixels[start : start + SIDE] for start in range(0, SIDE**2, SIDE))
    head = struct.pack(">2I5B", SIDE, SIDE, 8, 0, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (b"IHDR" + head, b"IDAT" + zlib.compress(lines), b"IEND")
    )


def main(source: Path, target: Path) -> None:
    names = CLASSES.split()
    for prefix, part, limit in PARTS:
        pixels = read(source / f"{prefix}-images-idx3-ubyte")[16:]
        written: Counter[int] = Counter()
        for row, label in enumerate(read(source / f"{prefix}-labels-idx1-ubyte")[8:]):
            if written[label] < limit:
                path = target / part / names[label] / f"{written[label]}.png"
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(grey_png(pixels[row * SIDE**2 : (row + 1) * SIDE**2]))
                written[label] += 1
        print(f"{target / part}: {written.total()} images in {len(written)} folders")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
