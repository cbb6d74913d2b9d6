/* Scores the constant answer that training would settle on: the weighted mean of the targets. */
#include "train/guess.h"

#include <math.h>
#include <stdlib.h>

/* Of one output's targets, as the loss sees them. A class's target is 1 in its own rows. */
typedef struct {
  double sum, squares, weighted;
} Column;

static void add(Column *column, double target, double weight) {
  column->sum += target;
  column->squares += target * target;
  column->weighted += weight * target;
}

/* Returns the rows' total weight. */
static double gather(const Engine *engine, const Dataset *data, Column *columns) {
  const Member *member = &engine->member;
  size_t width = engine->graph.outputs;
  double total = 0;
  for (size_t i = 0; i < member->training; i++) {
    size_t row = training_row(&engine->holdout, i);
    double weight = data->weights ? data->weights[row] : 1;
    total += weight;
    if (!data->targets)
      add(&columns[data->labels[row]], 1, weight);
    for (size_t o = 0; data->targets && o < width; o++)
      add(&columns[o],
          ((double)data->targets[row * width + o] - member->target_shifts[o]) *
              member->target_scales[o],
          weight);
  }
  return total;
}

static double surprise(double share, double probability) {
  return share > 0 ? -share * log(probability) : 0;
}

Status mn_beats_a_guess(const Engine *engine, const Dataset *data, const minnow_score *score,
                        bool *better) {
  const Graph *graph = &engine->graph;
  *better = true; /* the score counts rows that the net was not asked to learn */
  for (size_t i = 0; data->weights && i < engine->member.training; i++)
    if (data->weights[training_row(&engine->holdout, i)] == 0)
      return MINNOW_OK;
  Column *columns;
  TRY(ALLOCATE(columns, graph->outputs));
  double total = gather(engine, data, columns), rows = (double)score->rows,
         width = (double)graph->outputs;
  double loss = 0, commonest = 0;
  for (const Column *column = columns; column < columns + graph->outputs; column++) {
    double mean = column->sum / rows, guess = column->weighted / total;
    if (graph->loss == LOSS_CROSS_ENTROPY)
      loss += surprise(mean, guess);
    else if (graph->loss == LOSS_BINARY_CROSS_ENTROPY)
      loss += (surprise(mean, guess) + surprise(1 - mean, 1 - guess)) / width;
    else
      loss += (column->squares / rows - 2 * guess * mean + guess * guess) / width;
    commonest = fmax(commonest, graph->outputs == 1 ? fmax(mean, 1 - mean) : mean);
  }
  free(columns);
  /* Where the guess is perfect there is nothing to learn. */
  *better = loss <= 0 || score->loss < 0.99 * loss ||
            (engine->model->classes.count && score->error <= 0.95 * (1 - commonest));
  return MINNOW_OK;
}
