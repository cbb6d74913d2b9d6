/* Random numbers with no state: each is a function of the seed and of what it is for, so every
 * backend, thread and member of a population gets the same ones in any order. */
#ifndef MN_RANDOM_H
#define MN_RANDOM_H

#include "math/tables.h"

typedef unsigned long Key; /* 64 bits in OpenCL, and on every system that minnow builds for */

enum {
  RANDOM_WEIGHTS = 1,
  RANDOM_SHUFFLE = 2,
  RANDOM_DROPOUT = 3,
  RANDOM_SPLIT = 4,
  RANDOM_DRAW = 5,
  RANDOM_AUGMENT = 6
};

/* Number `index` of the SplitMix64 sequence that starts at `key`. */
FORMULA Key random_bits(Key key, Key index) {
  Key bits = key + (index + 1) * 0x9e3779b97f4a7c15UL;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9UL;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111ebUL;
  return bits ^ bits >> 31;
}

/* `major` and `minor` tell a purpose's uses apart: for dropout, they are the epoch and the step. */
FORMULA Key random_key(Key seed, Key purpose, Key major, Key minor) {
  return random_bits(random_bits(random_bits(seed, purpose), major), minor);
}

/* From 0 up to, but not including, 1. */
FORMULA float random_fraction(Key key, Key index) {
  return (float)(unsigned)(random_bits(key, index) >> 40) * (1.0f / 16777216);
}

FORMULA Key shuffle_key(Key seed, Key epoch) {
  return random_key(seed, RANDOM_SHUFFLE, epoch, 0);
}

/* A shuffle is a Feistel network that permutes the next power of two, and is applied again until
 * the result is in range; so it takes no memory, and a device finds its rows without the host. */
enum { SHUFFLE_ROUNDS = 8, FEWEST_SHUFFLE_BITS = 4 /* narrower halves mix poorly */ };

FORMULA unsigned shuffle_bits(unsigned count) {
  unsigned bits = FEWEST_SHUFFLE_BITS;
  while ((count - 1) >> bits)
    bits++;
  return bits;
}

/* Defines one Feistel round, for unsigned numbers or for vectors of them. */
#define DEFINE_SHUFFLE_ROUND(name, Number)                                                         \
  FORMULA Number name(Number key_low, Number key_high, Number bits, unsigned round,                \
                      Number position) {                                                           \
    const Number low_bits = (bits + round % 2) / 2, high_bits = bits - low_bits;                   \
    const Number low = position & ((1U << low_bits) - 1);                                          \
    Number noise = (low + (key_low + round * 0x9e3779b9U)) * 0x85ebca6bU;                          \
    noise = (noise ^ noise >> 15 ^ key_high) * 0xc2b2ae35U;                                        \
    return low << high_bits |                                                                      \
           (((position >> low_bits) + (noise >> 16)) & ((1U << high_bits) - 1));                   \
  }
DEFINE_SHUFFLE_ROUND(shuffle_round, unsigned)

/* Where `position` goes in the permutation of 0 to count - 1 that `key` picks. */
FORMULA unsigned shuffled(Key key, unsigned count, unsigned position) {
  const unsigned bits = shuffle_bits(count);
  do {
    for (unsigned round = 0; round < SHUFFLE_ROUNDS; round++)
      position = shuffle_round((unsigned)key, (unsigned)(key >> 32), bits, round, position);
  } while (position >= count);
  return position;
}

#endif
