/* Gathers a batch's rows and scales or encodes them: as a dense matrix, or as sparse lists of
 * non-zeros. */
#ifndef MN_GATHER_H
#define MN_GATHER_H

#include "backend/cpu/partition.h"

INLINE real load_raw(const void *from, minnow_element element, size_t first, size_t count) {
  if (element != MINNOW_UINT8)
    return load_some((const float *)from + first, count);
  const uint8_t *bytes = (const uint8_t *)from + first;
  uint8_t padded[LANES] = {0};
  return load_bytes(count < LANES ? memcpy(padded, bytes, count) : bytes);
}

INLINE real scale_some(const void *raw, minnow_element element, Member member, size_t first,
                       size_t count) {
  real inputs = load_raw(raw, element, first, count);
  if (!member.shifts)
    return scale_input(inputs, real_of(0), real_of(member.scale));
  return scale_input(inputs, load_some(member.shifts + first, count),
                     load_some(member.scales + first, count));
}

INLINE void scale_row(const void *raw, minnow_element element, Member member, Range features,
                      float *out) {
  size_t i = features.first;
  for (; i + LANES <= features.end; i += LANES)
    store(out + i, scale_some(raw, element, member, i, LANES));
  if (i < features.end)
    store(out + i, scale_some(raw, element, member, i, features.end - i));
}

/* Each input first gets its cell, and then a vector of them goes through its rules. */
static void encode_row(const float *cells, const float *rules, size_t inputs, Range part,
                       float *out) {
  for (long i = (long)part.first; i < (long)part.end; i++) {
    const float cell = cells[(long)rules[RULE_CELL * (long)inputs + i]];
    out[i] = PLACED_CELL(rules, (long)inputs, i, cell);
  }
  for (size_t i = part.first; i < part.end; i += LANES) {
#define READ(field) load_some(rules + (field)*inputs + i, min_size(part.end - i, LANES))
    const InputRule rule = INPUT_RULE(READ);
#undef READ
    store(out + i, encode_input(rule, load(out + i)));
  }
}

/* Bit i says whether byte i of up to 64 is not zero. */
INLINE uint64_t nonzero_in(const uint8_t *raw, size_t count) {
  uint64_t nonzero = 0;
  size_t i = 0;
  for (; i + 16 <= count; i += 16)
    nonzero |= nonzero_bytes(raw + i) << i;
  for (; i < count; i++)
    nonzero |= (uint64_t)(raw[i] != 0) << i;
  return nonzero;
}

/* Lists a row's non-zeros, scaled; the sparse plan has no shifts. Returns the list's length. */
static uint32_t list_bytes(const uint8_t *raw, size_t features, float scale, Entry *list) {
  Entry *end = list;
  for (size_t first = 0; first < features; first += 64) {
    uint64_t nonzero = first + 64 <= features ? nonzero_in(raw + first, 64)
                                              : nonzero_in(raw + first, features - first);
    for (; nonzero; nonzero &= nonzero - 1) {
      size_t feature = first + (size_t)__builtin_ctzll(nonzero);
      *end++ = (Entry){(uint32_t)feature, (float)raw[feature] * scale};
    }
  }
  return (uint32_t)(end - list);
}

static uint32_t list_floats(const float *raw, size_t features, float scale, Entry *list) {
  uint32_t length = 0;
  for (size_t feature = 0; feature < features; feature++) {
    list[length] = (Entry){(uint32_t)feature, raw[feature] * scale};
    length += raw[feature] != 0;
  }
  return length;
}

static void gather_row(const Pass *pass, size_t row, const void *raw, Range features) {
  const Workspace *space = pass->space;
  const Member *member = pass->batch.member;
  bool bytes = pass->batch.data->element == MINNOW_UINT8;
  if (space->sparse) {
    Entry *list = space->by_row.entries + row * space->by_row.stride;
    space->by_row.lengths[row] = bytes ? list_bytes(raw, features.end, member->scale, list)
                                       : list_floats(raw, features.end, member->scale, list);
    return;
  }
  float *out = values_at(pass, 0, row);
  if (member->rules)
    encode_row(raw, member->rules, pass->job->graph->features, features, out);
  else if (bytes)
    scale_row(raw, MINNOW_UINT8, *member, features, out);
  else
    scale_row(raw, MINNOW_FLOAT32, *member, features, out);
}

/* What the rest of the pass needs to know of a row, beside its inputs. */
static void note_row(const Op *op, const Pass *pass, size_t row, size_t source) {
  const Dataset *data = pass->batch.data;
  const Member *member = pass->batch.member;
  pass->space->sources[row] = (uint32_t)source;
  pass->space->labels[row] = data->labels ? data->labels[source] : -1;
  if (data->targets)
    __builtin_prefetch(data->targets + source * pass->job->graph->outputs);
  for (size_t i = 0; op->keeps_derivatives && i < op->outputs; i++)
    deltas_at(pass, 0, row)[i] = member->shifts ? member->scales[i] : member->scale;
}

/* If threads share out the first layer's split-K sums, each gathers the features of its splits, and
 * else its own rows. */
static void gather(const Op *op, const Pass *pass) {
  enum { ROWS_AHEAD = 8, BYTES_AHEAD = 1024 };
  const Dataset *data = pass->batch.data;
  size_t size = element_size(data->element), splits = pass->space->stages[1].splits;
  Range noted = own_rows(pass), rows = noted;
  Range features = {0, op->outputs};
  if (!made_by_rows(pass, 0)) {
    rows = (Range){0, pass->batch.rows};
    features = inputs_in(worker_range(pass->worker, splits), splits, op->outputs);
  }
  const Range read = pass->batch.member->rules ? (Range){0, data->features} : features;
  size_t ahead = min_size((read.end - read.first) * size, BYTES_AHEAD);
  const char *coming[ROWS_AHEAD] = {0};
  for (size_t row = rows.first; row < rows.end + ROWS_AHEAD; row++) {
    const char **raw = &coming[row % ROWS_AHEAD];
    if (*raw)
      gather_row(pass, row - ROWS_AHEAD, *raw, features);
    if (row >= rows.end)
      continue;
    size_t source = batch_row(&pass->batch, row);
    *raw = (const char *)data->inputs + source * data->features * size;
    for (size_t at = 0; at < ahead; at += 64)
      __builtin_prefetch(*raw + read.first * size + at);
    if (row >= noted.first && row < noted.end)
      note_row(op, pass, row, source);
  }
}

/* Transposes the sparse batch for the update, from lists by row to lists by feature. Each thread
 * makes those of some features, whose lengths fill whole cache lines. */
static void list_by_feature(const Op *op, const Pass *pass) {
  const Lists rows = pass->space->by_row, columns = pass->space->by_feature;
  const size_t thread = pass->worker.thread;
  const Range features = inputs_in((Range){thread, thread + 1}, pass->worker.threads, op->outputs);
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
