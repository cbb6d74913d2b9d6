/* Software prefetch from inside a matmul. A batch of images does not fit the caches, and a pass
 * over one waits for memory while the multipliers idle. So whoever knows which rows come next lists
 * them, and the matmul before that fetches a few cache lines at a time. */
#ifndef MN_LOOKAHEAD_H
#define MN_LOOKAHEAD_H

#include "backend/cpu/pass.h"

enum {
  LINE_BYTES = LINE * sizeof(float),
  MOST_SPANS = 8,
  WORK_PER_LINE = 48, /* multiply-adds of vectors, in which memory easily delivers a cache line */
  LONGEST_BURST = 64, /* cache lines that a core can wait for at once */
  MOST_PACE = 8,      /* cache lines for each call of look_ahead in a Winograd matmul */
  CACHED_MATRIX = 1 << 18, /* floats */
  LONGEST_SPAN = 1 << 16,  /* floats; more would leave L2 before their use */
};

typedef struct {
  uintptr_t at; /* not a pointer, since it may run past its buffer */
  size_t pace;  /* cache lines at a time */
} Cursor;

static inline void prefetch_some(Cursor *cursor) {
  for (size_t i = 0; i < cursor->pace; i++, cursor->at += LINE_BYTES)
    __builtin_prefetch((const void *)cursor->at, 0, 2);
}

struct Lookahead {
  Cursor cursor;
  uintptr_t end; /* of the span that the cursor is in */
  size_t taken, count;
  struct {
    uintptr_t start, end;
  } spans[MOST_SPANS];
};

/* Lists some rows of a value or a delta, unless they are listed already. */
static inline void expect_rows(Lookahead *ahead, const float *matrix, size_t stride, Range rows) {
  if (!matrix || rows.first >= rows.end || ahead->count == MOST_SPANS)
    return;
  const float *start = matrix + rows.first * stride;
  for (size_t i = 0; i < ahead->count; i++)
    if (ahead->spans[i].start == (uintptr_t)start)
      return;
  ahead->spans[ahead->count].start = (uintptr_t)start;
  ahead->spans[ahead->count++].end =
      (uintptr_t)(start + min_size((rows.end - rows.first) * stride, LONGEST_SPAN));
}

/* Some rows of a matrix that has a row for each of the batch's, unless all of it stays cached. */
static inline void expect_of_batch(Lookahead *ahead, const Pass *pass, const float *matrix,
                                   size_t value, Range rows) {
  const size_t stride = pass->space->stages[value].stride;
  if (stride * pass->batch.rows > CACHED_MATRIX)
    expect_rows(ahead, matrix, stride, rows);
}

static inline void expect_values(Lookahead *ahead, const Pass *pass, size_t value, Range rows) {
  expect_of_batch(ahead, pass, pass->space->stages[value].values, value, rows);
}

static inline void expect_deltas(Lookahead *ahead, const Pass *pass, size_t value, Range rows) {
  expect_of_batch(ahead, pass, pass->space->stages[value].deltas, value, rows);
}

static inline void expect_max_indices(Lookahead *ahead, const Pass *pass, const Op *op,
                                      Range rows) {
  const Conv *conv = &pass->space->stages[op->out].conv;
  if (conv->maximum)
    expect_of_batch(ahead, pass, conv->max_indices, op->out + 1, rows);
}

/* For a matmul, whose tiles need not stop for an empty list. */
static inline Lookahead *unless_empty(Lookahead *ahead) {
  return ahead->count ? ahead : NULL;
}

/* Spreads what is left of the list over that many calls of look_ahead. */
static inline void pace_lookahead(Lookahead *ahead, size_t calls) {
  size_t bytes = ahead->end - min_size(ahead->cursor.at, ahead->end);
  for (size_t i = ahead->taken; i < ahead->count; i++)
    bytes += ahead->spans[i].end - ahead->spans[i].start;
  ahead->cursor.pace = min_size(divide_up(bytes, calls * LINE_BYTES), MOST_PACE);
}

static inline void look_ahead(Lookahead *ahead) {
  if (ahead->cursor.at >= ahead->end) {
    if (ahead->taken == ahead->count)
      return;
    ahead->cursor.at = ahead->spans[ahead->taken].start;
    ahead->end = ahead->spans[ahead->taken++].end;
  }
  prefetch_some(&ahead->cursor);
}

/* Prefetches what memory can deliver during that many multiply-adds of vectors. */
static inline void look_ahead_for(Lookahead *ahead, size_t multiply_adds) {
  ahead->cursor.pace = min_size(multiply_adds / WORK_PER_LINE, LONGEST_BURST);
  look_ahead(ahead);
}

#endif
