// A pool that is not fused into a convolution, as a source. Part of pointwise.cu.
#pragma once

constexpr int POOL_TAPS = WINDOW.size_y * WINDOW.size_x;

FORMULA Halves *choices_at(STAGE_PARAMETERS, int octet, unsigned pixel) {
  return AT(Halves, stages.own.choices) + octet * stages.own.pitch + pixel;
}

// Several lanes share the taps of a large window. Of equals the first tap wins.
template <> struct SourceOf<STAGE_POOL, FORWARD> : Source {
  static constexpr int SHARERS = pool_sharers(WINDOW);

  __device__ __forceinline__ Octet fetch(STAGE_PARAMETERS, unsigned pixel) const {
    const unsigned image = pixel / OWN.places * BEFORE.places;
    Octet pooled = {};
    unsigned argmax[OCTET] = {};
#pragma unroll(PARTS > 1 ? 4 : 9)
    for (int round = 0; round < divide_up(POOL_TAPS, SHARERS); round++) {
      const int tap = round * SHARERS + THREAD % SHARERS;
      const bool there = pixel != NO_PIXEL && tap < POOL_TAPS;
      const unsigned read = there ? image + place_read(WINDOW, pixel % OWN.places, tap) : NO_PIXEL;
      const Octet seen = join_parts(VALUE_OF(stages.before).load(octet, read));
      unrolled<OCTET>([&](int c) {
        if (OWN.averages)
          pooled.at[c] += seen.at[c];
        else if (!round || (there && BEATS(seen.at[c], pooled.at[c])))
          pooled.at[c] = seen.at[c], argmax[c] = tap;
      });
    }
    Halves choices = {};
    unrolled<OCTET>([&](int c) {
      if (OWN.averages)
        pooled.at[c] = warp_sum<SHARERS>(pooled.at[c]) / POOL_TAPS;
#pragma unroll
      for (int distance = 1; !OWN.averages && distance < SHARERS; distance *= 2) {
        const float other = from_lane_across(pooled.at[c], distance);
        const unsigned tap = from_lane_across(argmax[c], distance);
        if (BEATS(other, pooled.at[c]) || (other == pooled.at[c] && tap < argmax[c]))
          pooled.at[c] = other, argmax[c] = tap;
      }
      choices.pairs[c / 2] |= argmax[c] << c % 2 * 16;
    });
    if (OWN.trained && !OWN.averages && pixel != NO_PIXEL && THREAD % SHARERS == 0)
      *choices_at(STAGE_ARGUMENTS, octet, pixel) = choices;
    return pooled;
  }
};

template <> struct SourceOf<STAGE_POOL, BACKWARD> : Source {
  __device__ __forceinline__ Octet fetch(STAGE_PARAMETERS, unsigned pixel) const {
    const unsigned image = pixel / BEFORE.places * OWN.places, place = pixel % BEFORE.places;
    const int y = place / WINDOW.width, x = place % WINDOW.width;
    Octet sums = {};
    for (int down = y % WINDOW.stride_y; down < WINDOW.size_y; down += WINDOW.stride_y)
      for (int right = x % WINDOW.stride_x; right < WINDOW.size_x; right += WINDOW.stride_x) {
        const int tap = down * WINDOW.size_x + right, reader = reader_at(WINDOW, y, x, tap);
        if (pixel == NO_PIXEL || reader < 0)
          continue;
        const Octet deltas = join_parts(DELTAS_OF(stages.own).load(octet, image + reader));
        const Halves choices =
            OWN.averages ? Halves{} : *choices_at(STAGE_ARGUMENTS, octet, image + reader);
        unrolled<OCTET>([&](int c) {
          if (OWN.averages || (choices.pairs[c / 2] >> c % 2 * 16 & 0xffff) == tap)
            sums.at[c] += deltas.at[c];
        });
      }
    if (OWN.averages)
      unrolled<OCTET>([&](int c) { sums.at[c] /= POOL_TAPS; });
    return sums;
  }
};
