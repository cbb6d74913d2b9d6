// Packs every convolution's weights, for the passes that follow. A thread has one octet of a
// Packing (format.h). The host defines the list of those as PACKINGS.
#pragma once

#include "backend/cuda/planes/planes.cuh"

FORMULA void pack_weights(STAGE_PARAMETERS) {
  constexpr Packing ALL[] = PACKINGS;
  Packing mine = ALL[0];
  for_each_constant<sizeof ALL / sizeof *ALL>([&](auto i) {
    constexpr Packing PACKING = ALL[i];
    if (BLOCK >= PACKING.first_block)
      mine = PACKING;
  });
  const unsigned item = (BLOCK - mine.first_block) * POINTWISE_THREADS + THREAD;
  const unsigned each = CHUNK_OCTETS * mine.chunks * mine.wide, slot = item / each;
  const unsigned slabs = octets_in(mine.channels) / mine.deep;
  const int term = item % each / mine.wide, column = item % mine.wide;
  const int first_filter = slot / slabs * mine.wide, tap = term / mine.deep;
  if (first_filter >= mine.filters)
    return;
  const int filter = first_filter + column / COLUMN_GROUP * COLUMN_GROUP + column % 8 / 2 * OCTET +
                     column / 8 % 4 * 2 + column % 2;
  const int first_channel = (slot % slabs * mine.deep + term % mine.deep) * OCTET;
  const float *weights = MINE(float, state) + mine.from;
  Octet octet;
  unrolled<OCTET>([&](int c) {
    const int channel = first_channel + c;
    const int at = mine.pass == FORWARD
                       ? (filter * mine.taps + tap) * mine.channels + channel
                       : (channel * mine.taps + mine.taps - 1 - tap) * mine.filters + filter;
    const bool there = filter < mine.filters && channel < mine.channels && tap < mine.taps;
    octet.at[c] = there ? weights[at] : 0;
  });
  Planes{AT(Halves, stages.own.packed[FORWARD]) + mine.to, each}.store(slot, item % each,
                                                                       split_octet(octet));
}
