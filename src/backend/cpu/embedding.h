/* Category embeddings (OP_EMBED in graph.h). The weights are one panel, so a category's lie
 * together. */
#ifndef MN_CPU_EMBEDDING_H
#define MN_CPU_EMBEDDING_H

#include "backend/cpu/epilogue.h"

static void embed(const Op *op, const Pass *pass) {
  const Stage *stage = &pass->space->stages[op->out];
  const size_t numbers = numbers_before_embedded(op), pitch = stage->panels.vectors * LANES;
  const Range rows = own_rows(pass);
  for (size_t row = rows.first; row < rows.end; row++) {
    const float *in = values_at(pass, op->in, row);
    float *out = mempcpy(values_at(pass, op->out, row), in, numbers * sizeof *in);
    for (size_t i = numbers; i < op->inputs; i++, out += EMBEDDING_UNITS)
      memcpy(out, pass->state + stage->weights + (size_t)in[i] * pitch,
             EMBEDDING_UNITS * sizeof *out);
  }
  rows_epilogue(op, pass, rows);
}

static void embed_backward(const Op *op, const Pass *pass) {
  const size_t numbers = numbers_before_embedded(op);
  const Range rows = own_rows(pass);
  for (size_t row = rows.first; row < rows.end; row++)
    for (size_t i = 0; i < op->inputs; i++)
      deltas_at(pass, op->in, row)[i] *= i < numbers ? deltas_at(pass, op->out, row)[i] : 0;
}

/* A thread has some of the categories, and adds up their rows' deltas in order. */
static void embedding_gradient(const Op *op, const Pass *pass) {
  const Stage *stage = &pass->space->stages[op->out];
  const size_t numbers = numbers_before_embedded(op), pitch = stage->panels.vectors * LANES;
  const Range mine = worker_range(pass->worker, op->fan_in);
  memset(stage->gradients + mine.first * pitch, 0, (mine.end - mine.first) * pitch * sizeof(float));
  for (size_t row = 0; row < pass->batch.rows; row++) {
    const float *restrict deltas = deltas_at(pass, op->out, row) + numbers;
    for (size_t i = numbers; i < op->inputs; i++, deltas += EMBEDDING_UNITS) {
      const size_t category = (size_t)values_at(pass, op->in, row)[i];
      if (category < mine.first || category >= mine.end)
        continue;
      float *restrict sums = stage->gradients + category * pitch;
      for (size_t unit = 0; unit < EMBEDDING_UNITS; unit++)
        sums[unit] += deltas[unit];
    }
  }
}

#endif
