/* Implicit im2col for the two operands of a convolution's matmul: where their numbers are, and how
 * a chunk of them gets from global to local memory. Part of conv.cl. */
#include "backend/gpu/pooled.cl"

enum { TALL, WIDE };
enum { MOST_QUADS = 4 }; /* of one operand's chunk, for each thread */

/* ---- Where the numbers are ---- */

/* An operand is stored as [depth][lines] if it is across, and else as [lines][depth]. */
FORMULA bool is_across(const Conv conv, const int operand) {
  return operand == TALL ? conv.matmul == UPDATE : conv.matmul != FORWARD;
}
FORMULA bool is_deltas(const Conv conv, const int operand) {
  return conv.matmul == (operand == TALL ? BACKWARD : UPDATE);
}

FORMULA Address just(int at) {
  Address address = {at, 0, 0};
  return address;
}

/* Element [major][minor] of an operand, as it is stored. */
FORMULA Address locate(const Conv conv, const int operand, unsigned rows, unsigned major,
                       unsigned minor) {
  const Window window = conv.window;
  const unsigned channels = window.channels, filters = window.out_channels, taps = taps_of(window);
  const unsigned places = window.height * window.width, results = results_of(window);
  if (operand == WIDE && conv.matmul == FORWARD)
    return just(major < filters && minor < taps * channels ? major * taps * channels + minor
                                                           : NOWHERE);
  if (operand == WIDE && conv.matmul == BACKWARD)
    return just(major < taps * filters && minor < channels
                    ? (major % filters * taps + major / filters) * channels + minor
                    : NOWHERE);
  if (operand == WIDE) {
    Address address = locate_delta(conv, major / results, major % results, minor);
    address.at = major < rows * results && minor < filters ? address.at : NOWHERE;
    return address;
  }
  if (conv.matmul == BACKWARD) {
    const int place = place_reading(window, major % places, minor / filters);
    Address address = locate_delta(conv, major / places, place, minor % filters);
    address.at =
        major < rows * places && minor < taps * filters && place >= 0 ? address.at : NOWHERE;
    return address;
  }
  const unsigned row = major / results, in_row = major % results, area = taps_of(conv.pool);
  const int place = place_read(window,
                               conv.matmul == FORWARD && conv.pooling
                                   ? place_read(conv.pool, in_row / area, in_row % area)
                                   : in_row,
                               minor / channels);
  const bool inside = row < rows && minor < taps * channels && place >= 0;
  return just(inside ? (row * places + place) * channels + minor % channels
              : conv.matmul == UPDATE && minor == taps * channels ? ALWAYS_ONE
                                                                  : NOWHERE);
}

/* ---- From global to local memory ---- */

/* An operand's chunk in local memory is [majors][pitch] quads. An odd pitch spreads lines over
 * banks.
 *
 * A place's channels, or filters, are neighbours in global memory too. Finding them costs more than
 * loading them, so a thread takes a bundle of quads from one such run, `apart` quads apart. */
typedef struct {
  unsigned majors, quads, pitch;
  bool whole; /* no quad is in two runs */
  unsigned bundle, apart;
} Chunk;

FORMULA Chunk chunk_of(const Conv conv, const int operand) {
  const unsigned lines = operand == TALL ? conv.tall : conv.wide;
  const unsigned run = is_deltas(conv, operand) ? conv.window.out_channels : conv.window.channels;
  const bool across = is_across(conv, operand);
  Chunk chunk;
  chunk.majors = across ? conv.deep : lines;
  chunk.quads = (across ? lines : conv.deep) / 4;
  chunk.pitch = across ? chunk.quads : chunk.quads | 1;
  chunk.whole = run % 4 == 0;
  const unsigned both = chunk.whole ? run / 4 | chunk.quads : 1, together = both & -both;
  const unsigned each = chunk.majors * chunk.quads / GROUP_SIZE;
  chunk.bundle = min(together, each >= 4 ? 4U : each >= 2 ? 2U : 1U);
  chunk.apart = together / chunk.bundle;
  return chunk;
}

/* The number in its chunk of the quad that begins the bundle with a thread's quad `i`. */
FORMULA unsigned bundle_start(Chunk chunk, unsigned i) {
  const unsigned bundle = i / chunk.bundle * GROUP_SIZE + THREAD;
  return bundle / chunk.apart * chunk.bundle * chunk.apart + bundle % chunk.apart;
}

FORMULA bool has_quad(Chunk chunk, unsigned i) {
  const unsigned bundles = chunk.majors * chunk.quads / chunk.bundle,
                 first = i / chunk.bundle * GROUP_SIZE;
  return first + GROUP_SIZE <= bundles || (first < bundles && first + THREAD < bundles);
}

/* A quad prefetched into registers. Nothing is computed from it until it is put in local memory. */
typedef struct {
  float numbers[4], choices[4], taps[4];
} PrefetchedQuad;

FORMULA void fetch(PARAMETERS, const Conv conv, const int operand, unsigned rows,
                   unsigned first_line, unsigned first_depth, PrefetchedQuad *prefetched) {
  const Chunk chunk = chunk_of(conv, operand);
  const bool across = is_across(conv, operand), deltas = is_deltas(conv, operand);
  const bool weights = operand == WIDE && !deltas, pooled = deltas && conv.pooling;
  const bool aligned =
      chunk.whole && (!weights || (MEMBER * op.state.stride / 4 + op.weights) % 4 == 0);
  GLOBAL const float *choices = MINE(float, choices);
  GLOBAL const float *from = weights  ? MINE(float, state) + op.weights
                             : deltas ? MINE(float, out_deltas)
                                      : MINE(float, in);
#pragma unroll
  for (unsigned i = 0; i < MOST_QUADS; i++) {
    if (!has_quad(chunk, i))
      continue;
    const unsigned first = bundle_start(chunk, i), on = i % chunk.bundle * chunk.apart * 4;
    const unsigned major = (across ? first_depth : first_line) + first / chunk.quads;
    const unsigned minor = (across ? first_line : first_depth) + first % chunk.quads * 4;
    Address address = locate(conv, operand, rows, major, minor);
    Quad numbers = {{address.at == ALWAYS_ONE && !on ? 1.0f : 0.0f}}, chosen = {{0}};
    if (address.at >= 0 && aligned) {
      numbers = *(GLOBAL const Quad *)(from + address.at + on);
      if (pooled)
        chosen = *(GLOBAL const Quad *)(choices + address.choice + on);
    }
#pragma unroll
    for (unsigned j = 0; j < 4; j++) {
      if (!chunk.whole) {
        address = locate(conv, operand, rows, major, minor + j);
        numbers.at[j] = address.at == ALWAYS_ONE;
        chosen.at[j] = pooled && address.at >= 0 ? choices[address.choice] : 0;
      }
      if (address.at >= 0 && !aligned)
        numbers.at[j] = (from + address.at)[chunk.whole ? on + j : 0];
      prefetched[i].numbers[j] = numbers.at[j];
      prefetched[i].choices[j] = chosen.at[j];
      prefetched[i].taps[j] = (float)address.tap;
    }
  }
}

FORMULA void put(const Conv conv, const int operand, const PrefetchedQuad *prefetched,
                 LOCAL Quad *to) {
  const Chunk chunk = chunk_of(conv, operand);
#pragma unroll
  for (unsigned i = 0; i < MOST_QUADS; i++) {
    if (!has_quad(chunk, i))
      continue;
    Quad quad;
#pragma unroll
    for (int j = 0; j < 4; j++)
      quad.at[j] =
          unpooled(is_deltas(conv, operand) ? conv.pooling : NOT_POOLED, prefetched[i].numbers[j],
                   prefetched[i].choices[j], prefetched[i].taps[j]);
    const unsigned first = bundle_start(chunk, i);
    to[first / chunk.quads * chunk.pitch + first % chunk.quads + i % chunk.bundle * chunk.apart] =
        quad;
  }
}
