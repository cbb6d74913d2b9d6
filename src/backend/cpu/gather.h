/* Brings a batch's rows in and scales them: as a matrix, or as lists of what is not zero. */
#ifndef MN_GATHER_H
#define MN_GATHER_H

#include "backend/cpu/pass.h"
#include "backend/cpu/vector.h"

/* Up to LANES elements from number `first` on; the other lanes are zero. */
INLINE real load_some(const void *from, minnow_element element, size_t first, size_t count) {
  const uint8_t *bytes = (const uint8_t *)from + first * element_size(element);
  float padded[LANES] = {0};
  if (count < LANES)
    bytes = memcpy(padded, bytes, count * element_size(element));
  return element == MINNOW_UINT8 ? load_bytes(bytes) : load((const float *)bytes);
}

INLINE real scale_some(const void *raw, minnow_element element, Member member, size_t first,
                       size_t count) {
  real inputs = load_some(raw, element, first, count);
  if (!member.shifts)
    return scale_input(inputs, real_of(0), real_of(member.gain));
  return scale_input(inputs, load_some(member.shifts, MINNOW_FLOAT32, first, count),
                     load_some(member.gains, MINNOW_FLOAT32, first, count));
}

INLINE void scale_row(const void *raw, minnow_element element, Member member, size_t features,
                      float *out) {
  size_t i = 0;
  for (; i + LANES <= features; i += LANES)
    store(out + i, scale_some(raw, element, member, i, LANES));
  if (i < features)
    store(out + i, scale_some(raw, element, member, i, features - i));
}

/* With no shift, scaling is the product with the gain. Returns the list's length. */
static uint32_t list_bytes(const uint8_t *raw, size_t features, float gain, Entry *list) {
  Entry *end = list;
  for (size_t first = 0; first < features; first += 64) {
    size_t count = min_size(64, features - first), i = 0;
    uint64_t nonzero = 0;
    for (; i + 16 <= count; i += 16)
      nonzero |= nonzero_bytes(raw + first + i) << i;
    for (; i < count; i++)
      nonzero |= (uint64_t)(raw[first + i] != 0) << i;
    for (; nonzero; nonzero &= nonzero - 1) {
      size_t feature = first + (size_t)__builtin_ctzll(nonzero);
      *end++ = (Entry){(uint32_t)feature, (float)raw[feature] * gain};
    }
  }
  return (uint32_t)(end - list);
}

static uint32_t list_floats(const float *raw, size_t features, float gain, Entry *list) {
  uint32_t length = 0;
  for (size_t feature = 0; feature < features; feature++) {
    list[length] = (Entry){(uint32_t)feature, raw[feature] * gain};
    length += raw[feature] != 0;
  }
  return length;
}

static void gather(const Op *op, const Pass *pass) {
  enum { ROWS_AHEAD = 3, BYTES_AHEAD = 1024 };
  const Workspace *space = pass->space;
  const Dataset *data = pass->batch.data;
  const Member *member = pass->batch.member;
  const Lists *lists = &space->by_row;
  size_t features = op->outputs, row_size = features * element_size(data->element);
  Range rows = share_of(pass->worker, pass->batch.rows);
  for (size_t row = rows.first; row < rows.end; row++) {
    space->sources[row] = batch_row(&pass->batch, row);
    space->labels[row] = data->labels ? data->labels[space->sources[row]] : -1;
  }
  for (size_t row = rows.first; row < rows.end; row++) {
    const char *inputs = data->inputs;
    const char *ahead = inputs + space->sources[min_size(row + ROWS_AHEAD, rows.end - 1)] * row_size;
    for (size_t at = 0; at < min_size(row_size, BYTES_AHEAD); at += 64)
      __builtin_prefetch(ahead + at);

    const void *raw = inputs + space->sources[row] * row_size;
    bool bytes = data->element == MINNOW_UINT8;
    if (space->sparse) {
      Entry *list = lists->entries + row * lists->stride;
      lists->lengths[row] = bytes ? list_bytes(raw, features, member->gain, list)
                                  : list_floats(raw, features, member->gain, list);
      continue;
    }
    float *out = space->stages[0].values + row * space->stages[0].stride;
    if (bytes)
      scale_row(raw, MINNOW_UINT8, *member, features, out);
    else
      scale_row(raw, MINNOW_FLOAT32, *member, features, out);
  }
}

/* The update needs the lists turned round. Each thread makes those of some of the features. */
static void list_by_feature(const Op *op, const Pass *pass) {
  const Lists rows = pass->space->by_row, columns = pass->space->by_feature;
  Range features = share_of(pass->worker, op->outputs);
  memset(columns.lengths + features.first, 0, (features.end - features.first) * sizeof(uint32_t));
  for (size_t row = 0; row < pass->batch.rows; row++) {
    const Entry *entry = rows.entries + row * rows.stride, *end = entry + rows.lengths[row];
    for (size_t left = rows.lengths[row]; left && features.first; left /= 2)
      if (entry[left / 2].index < features.first) { /* a binary search for its first feature */
        entry += left / 2 + 1;
        left--;
      }
    for (; entry < end && entry->index < features.end; entry++) {
      Entry found = *entry;
      columns.entries[found.index * columns.stride + columns.lengths[found.index]++] =
          (Entry){(uint32_t)row, found.value};
    }
  }
}

#endif
