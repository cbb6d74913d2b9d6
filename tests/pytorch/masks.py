"""minnow's dropout masks, restated from src/math/random.h and activations.h."""

import struct

RANDOM_DROPOUT = 3


def random_bits(key: int, index: int) -> int:
    bits = (key + (index + 1) * 0x9E3779B97F4A7C15) % 2**64
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
    return bits ^ bits >> 31


def step_key(seed: int, epoch: int, step: int) -> int:
    return random_bits(random_bits(random_bits(seed, RANDOM_DROPOUT), epoch), step)


def is_kept(share: float, key: int, mask: int, index: int) -> bool:
    """`mask` counts the net's dropout layers, and `index` the batch's values."""
    bits = (index * 0x9E3779B1 + key + mask * 0x632BE5AB) % 2**32
    bits = (bits ^ bits >> 16) * 0x21F0AAAD % 2**32
    bits = (bits ^ bits >> 15 ^ ((key >> 32) + mask * 0x85EBCA6B)) * 0x735A2D97 % 2**32
    (share_in_float32,) = struct.unpack("f", struct.pack("f", share))
    return bits >> 8 >= int(share_in_float32 * 2**24)
