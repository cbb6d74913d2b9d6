/* Random numbers with no state: each is a function of the seed and of what it is for, so every
 * backend, thread and member of a population gets the same ones in any order. */
#ifndef MN_RANDOM_H
#define MN_RANDOM_H

#include "formulas/kinds.h"

typedef unsigned long Key; /* 64 bits in OpenCL, and on every system that minnow builds for */

enum {
  RANDOM_WEIGHTS = 1,
  RANDOM_SHUFFLE = 2,
  RANDOM_DROPOUT = 3,
  RANDOM_SPLIT = 4,
  RANDOM_DRAW = 5
};

/* Number `index` of the SplitMix64 sequence that starts at `key`. */
FORMULA Key random_bits(Key key, Key index) {
  Key bits = key + (index + 1) * 0x9e3779b97f4a7c15UL;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9UL;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111ebUL;
  return bits ^ bits >> 31;
}

FORMULA Key random_key(Key seed, Key purpose, Key step, Key layer) {
  return random_bits(random_bits(random_bits(seed, purpose), step), layer);
}

/* From 0 up to, but not including, 1. */
FORMULA float random_fraction(Key key, Key index) {
  return (float)(unsigned)(random_bits(key, index) >> 40) * (1.0f / 16777216);
}

FORMULA Key shuffle_key(Key seed, Key epoch) {
  return random_key(seed, RANDOM_SHUFFLE, epoch, 0);
}

/* Where `position` goes in the permutation of 0 to count - 1 that `key` picks. A Feistel network
 * permutes the next power of two, and is applied again until the result is in range; so a shuffle
 * takes no memory, and a device finds its rows without the host. */
FORMULA unsigned shuffled(Key key, unsigned count, unsigned position) {
  unsigned bits = 4; /* narrower halves mix poorly */
  while ((count - 1) >> bits)
    bits++;
  do {
    unsigned low_bits = bits / 2;
    for (unsigned round = 0; round < 8; round++) {
      unsigned low = position & ((1U << low_bits) - 1), high_bits = bits - low_bits;
      unsigned noise = (low + (unsigned)key + round * 0x9e3779b9U) * 0x85ebca6bU;
      noise = (noise ^ noise >> 15 ^ (unsigned)(key >> 32)) * 0xc2b2ae35U;
      unsigned high = ((position >> low_bits) + (noise >> 16)) & ((1U << high_bits) - 1);
      position = low << high_bits | high;
      low_bits = high_bits;
    }
  } while (position >= count);
  return position;
}

#endif
