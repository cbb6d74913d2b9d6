/* The updates of a step's dense layers: the optimiser is the epilogue of the matmul
 * gradient[inputs][outputs] = in^T * delta[out]. Its sums run down the batch, across both operands'
 * rows, so the operands of a large batch are first copied to lie along the sums.
 *
 * A net whose weights are few beside a batch's values uses split-K over the batch: each split's
 * gradients are stored, and then added up. Threads that own whole splits exchange those partial
 * sums, and not their rows. */
#ifndef MN_DENSE_UPDATE_H
#define MN_DENSE_UPDATE_H

#include "backend/cpu/bfloat16.h"
#include "backend/cpu/scatter.h"

enum { FEWEST_TRANSPOSING = 8 }; /* panels that repay transposing the values */

static void copy_deltas(const Op *op, const Matmul *matmul, Panel panel) {
  const float *deltas = deltas_at(matmul->pass, op->out, matmul->first_term) + panel.first;
  const size_t stride = matmul->pass->space->stages[op->out].stride;
  for (size_t row = 0; row < matmul->depth; row++)
    for (size_t at = 0; at < panel.width; at += LANES)
      store(panel.copy + row * panel.width + at, load(deltas + row * stride + at));
}

/* Makes the left operand a copy of some inputs, as [input][row]. */
static void transpose_values(const Op *op, Matmul *matmul, Range inputs) {
  const Pass *pass = matmul->pass;
  float *transposed = own_scratch(pass, pass->space->halos);
  matmul->left_row = odd_stride(matmul->depth, LINE);
  matmul->left_step = 1;
  matmul->left = transposed;
  matmul->first_left = inputs.first;
  for (size_t row = 0; row < matmul->depth; row += 4) {
    const float *rows[4];
    find_four(values_at(pass, op->in, matmul->first_term) + inputs.first,
              pass->space->stages[op->in].stride, row, matmul->depth, rows);
    transpose_four(rows, inputs.end - inputs.first, transposed + row, matmul->left_row);
  }
}

/* Where the matmul writes for these parameters: in their partial sums under split-K, or in
 * place. */
static float *target_of(const Matmul *matmul, float *parameters) {
  return matmul->gradients ? matmul->gradients + (parameters - matmul->pass->state) : parameters;
}

/* Updates some whole vectors of the parameters from the sum of the splits' gradients. */
static void update_from_splits(const Pass *pass, Range floats) {
  enum { AT_A_TIME = 32 };
  const Workspace *space = pass->space;
  for (size_t first = floats.first; first < floats.end; first += AT_A_TIME * LANES) {
    const size_t vectors = min_size((floats.end - first) / LANES, AT_A_TIME);
    real gradients[AT_A_TIME];
    for (size_t v = 0; v < vectors; v++)
      gradients[v] = column_sum(space->gradients + first + v * LANES, space->packed_count,
                                space->batch_splits);
    apply_update(pass, pass->state + first, gradients, vectors);
  }
}

/* Updates the parameters whose partial sums the matmul has just stored, if those were the last. */
static void update_if_complete(const Matmul *matmul, const float *left, size_t count) {
  if (!matmul->updates_at_once)
    return;
  const size_t first = (size_t)(left - matmul->gradients);
  update_from_splits(matmul->pass, (Range){first, first + count});
}

static void update_biases(const Matmul *matmul, float *biases, const float *deltas, size_t stride,
                          size_t vectors) {
  real gradients[SPARSE_WIDTH];
  for (size_t v = 0; v < vectors; v++)
    gradients[v] = column_sum(deltas + v * LANES, stride, matmul->depth);
  if (matmul->gradients)
    memcpy(biases, gradients, vectors * sizeof(real));
  else
    apply_update(matmul->pass, biases, gradients, vectors);
  update_if_complete(matmul, biases, vectors * LANES);
}

/* The thread that has a panel's last row of weights has its biases too. */
static void update_panel(const Op *op, Matmul *matmul, Panel panel, Range rows) {
  const Pass *pass = matmul->pass;
  const float *deltas = deltas_at(pass, op->out, matmul->first_term) + panel.first;
  const size_t stride = pass->space->stages[op->out].stride;
  matmul->right = panel.copy ? panel.copy : deltas;
  matmul->right_step = panel.copy ? panel.width : stride;
  matmul->out = target_of(matmul, panel_weights(op, pass, panel.number));
  matmul->out_row = panel.width;
  if (matmul->lists && pass->scatters) /* then `rows` are all of them */
    scatter(matmul, op->inputs);
  else
    multiply(matmul, rows);
  update_if_complete(matmul, matmul->out + rows.first * panel.width,
                     (rows.end - rows.first) * panel.width);
  if (rows.end == op->inputs && op->bias != NO_TENSOR)
    update_biases(matmul, matmul->out + op->inputs * panel.width,
                  matmul->paired ? deltas : matmul->right,
                  matmul->paired ? stride : matmul->right_step, matmul->width);
}

/* For transposed weights the operands swap. The thread with the last input has the biases. */
static void update_transposed(const Op *op, Matmul matmul, Range vectors) {
  const Pass *pass = matmul.pass;
  const Stage *out = &pass->space->stages[op->out];
  const Panels panels = fewest_panels(vectors.end - vectors.first, TILE_WIDTH);
  float *weights = target_of(&matmul, pass->state + out->weights);
  matmul.right_step = matmul.left_step;
  matmul.left_step = out->stride;
  matmul.left = deltas_at(pass, op->out, matmul.first_term);
  matmul.out_row = out->pitch;
  for (size_t panel = 0; panel < panels.count; panel++) {
    const size_t first = (vectors.first + panel_start(panels, panel)) * LANES;
    matmul.width = panel_width(panels, panel);
    matmul.right = values_at(pass, op->in, matmul.first_term) + first;
    matmul.out = weights + first;
    multiply(&matmul, (Range){0, op->outputs});
  }
  for (size_t output = 0; output < op->outputs; output++)
    update_if_complete(&matmul, weights + output * out->pitch + vectors.first * LANES,
                       (vectors.end - vectors.first) * LANES);
  if (vectors.end * LANES >= op->inputs && op->bias != NO_TENSOR)
    update_biases(&matmul, weights + op->outputs * out->pitch, matmul.left, out->stride,
                  out->panels.vectors);
}

/* An update's parts are the rows of all panels, or for transposed weights the vectors of inputs. */
static size_t parts_of(const Op *op, const Stage *out) {
  return out->weights_transposed ? divide_up(op->inputs, LANES) : out->panels.count * op->inputs;
}

/* A thread updates the weights that it read in the forward pass. */
static Range own_parts(const Op *op, const Stage *out, Worker worker) {
  if (!out->weights_transposed || !out->splits)
    return worker_range(worker, parts_of(op, out));
  const Range inputs = inputs_in(worker_range(worker, out->splits), out->splits, op->inputs);
  return (Range){divide_up(inputs.first, LANES), divide_up(inputs.end, LANES)};
}

/* Whether each thread takes whole splits of the batch. Those are then its own rows, since
 * worker_range cuts both. Otherwise it takes some of the weights through all the splits. */
static bool has_own_splits(const Pass *pass) {
  const size_t splits = pass->space->batch_splits;
  return pass->stepping && splits > 1 && splits % pass->worker.threads == 0;
}

static void dense_update(const Op *op, const Pass *pass, Range part, size_t split) {
  const Workspace *space = pass->space;
  const Stage *in = &space->stages[op->in], *out = &space->stages[op->out];
  const Range rows = worker_range((Worker){NULL, split, space->batch_splits}, pass->batch.rows);
  const bool sparse = space->sparse && op->in == 0, cut = space->batch_splits > 1;
  Matmul matmul = {.pass = pass,
                   .left = sparse ? NULL : values_at(pass, op->in, rows.first),
                   .lists = sparse ? &space->by_feature : NULL,
                   .left_row = 1,
                   .left_step = in->stride,
                   .first_term = rows.first,
                   .depth = rows.end - rows.first,
                   .paired = in_bfloat16(op, pass),
                   .epilogue = cut ? EPILOGUE_STORE : EPILOGUE_UPDATE,
                   .biases = no_biases,
                   .gradients = cut ? space->gradients + split * space->packed_count : NULL,
                   .updates_at_once =
                       cut && split + 1 == space->batch_splits && !has_own_splits(pass)};
  const Partition partition = {out->panels, op->inputs, part, false};
  const size_t panels = panels_of(partition).end - panels_of(partition).first;
  if (matmul.paired)
    run_partition(op, &matmul, partition,
                  (PanelCallbacks){.copy_panel = pack_deltas,
                                   .begin_block = pack_inputs,
                                   .work = update_panel,
                                   .block = paired_block_height(pass->job->batch)});
  else if (out->weights_transposed)
    update_transposed(op, matmul, part);
  else
    run_partition(
        op, &matmul, partition,
        (PanelCallbacks){.copy_panel = out->copies_deltas ? copy_deltas : NULL,
                         .begin_block = out->transposes_values && panels >= FEWEST_TRANSPOSING
                                            ? transpose_values
                                            : NULL,
                         .work = update_panel,
                         .block = out->update_block});
}

/* The vectors that an operation updates, if every thread reads them all anyway. */
static size_t common_vectors(const Op *op, const Pass *pass) {
  if (op->kind != OP_DENSE_UPDATE || !made_by_rows(pass, op->out))
    return 0;
  const Stage *out = &pass->space->stages[op->out];
  return out->weights_transposed ? op->outputs * parts_of(op, out)
                                 : op->inputs * out->panels.vectors;
}

/* Layers that are partitioned by rows are laid end to end and partitioned as one, so that a thread
 * fetches the others' rows for as few of them as it can. */
static void update_own_weights(const OpList *list, const Pass *pass) {
  const Op *end = list->ops + list->count;
  size_t total = 0, done = 0;
  for (const Op *op = list->ops; op < end; op++)
    total += common_vectors(op, pass);
  const Range mine = worker_range(pass->worker, total);
  for (const Op *op = list->ops; op < end; op++) {
    if (op->kind != OP_DENSE_UPDATE)
      continue;
    const Stage *out = &pass->space->stages[op->out];
    const size_t vectors = common_vectors(op, pass), parts = parts_of(op, out);
    Range part = part_of(mine, done, vectors);
    done += vectors;
    part = vectors ? (Range){part.first * parts / vectors, part.end * parts / vectors}
                   : own_parts(op, out, pass->worker);
    time_op(pass, list, op);
    for (size_t split = 0; part.first < part.end && split < pass->space->batch_splits; split++)
      dense_update(op, pass, part, split);
  }
}

/* The update where each thread has whole splits. Absent biases and their gradients stay zero. */
static void update_by_splits(const OpList *list, const Pass *pass) {
  const Workspace *space = pass->space;
  const Range splits = worker_range(pass->worker, space->batch_splits);
  for (const Op *op = list->ops; op < list->ops + list->count; op++)
    for (size_t split = splits.first; op->kind == OP_DENSE_UPDATE && split < splits.end; split++) {
      time_op(pass, list, op);
      dense_update(op, pass, (Range){0, parts_of(op, &space->stages[op->out])}, split);
    }
  mn_team_wait(pass->worker);
  const Range lines = worker_range(pass->worker, space->packed_count / LINE);
  update_from_splits(pass, (Range){lines.first * LINE, lines.end * LINE});
}

#endif
