#!/usr/bin/env python3
"""Fits a photograph as a function of its pixels' coordinates, with a net of sines (SIREN).

    photograph.py PHOTO FITTED.png

Prints the peak signal-to-noise ratio. It needs the minnow package and Pillow.
"""

import sys

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from minnow import MinnowRegressor

SIDE, WIDTH, DEPTH, FREQUENCY = 256, 128, 3, 30  # the longer side; sines in a layer; such layers
EPOCHS, BATCH, RATE = 50, 1024, 0.001

Floats = NDArray[np.float32]


def read_photo(path: str) -> tuple[Floats, Floats]:
    """Each pixel's two coordinates and three colours, from -1 to 1, as [height, width, ...]."""
    photo = ImageOps.contain(ImageOps.exif_transpose(Image.open(path)).convert("RGB"), (SIDE, SIDE))
    axes = np.linspace(-1, 1, photo.width), np.linspace(-1, 1, photo.height)
    colours = np.asarray(photo) / 127.5 - 1
    return np.stack(np.meshgrid(*axes), -1).astype(np.float32), colours.astype(np.float32)


def fit(places: Floats, colours: Floats, seed: int = 0) -> Floats:
    net = MinnowRegressor(
        f"dense({WIDTH}) sin({FREQUENCY}) " * DEPTH + "dense",
        scale="none",
        epochs=EPOCHS,
        batch=BATCH,
        lr=RATE,
        schedule="linear",
        random_state=seed,
    )
    rows = places.reshape(-1, 2)
    net.fit(rows, colours.reshape(-1, 3))
    return net.predict(rows).astype(np.float32).reshape(colours.shape)


def decibels(fitted: Floats, colours: Floats) -> float:
    return float(10 * np.log10(4 / np.mean((fitted - colours) ** 2)))


def main(photo: str, picture: str) -> None:
    places, colours = read_photo(photo)
    fitted = fit(places, colours)
    Image.fromarray(np.rint((fitted.clip(-1, 1) + 1) * 127.5).astype(np.uint8)).save(picture)
    print(f"PSNR: {decibels(fitted, colours):.2f} dB")


if __name__ == "__main__":
    if sys.argv[1:] == ["--help"]:
        print(__doc__)
    elif len(sys.argv) == 3:
        main(*sys.argv[1:])
    else:
        sys.exit(__doc__)
