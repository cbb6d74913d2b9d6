/* Predicts one row at a time with a model and with its ONNX export, in turns. Prints each turn's
 * seconds for a row on both, and the widest gap between their outputs.
 *
 * Usage: bench_predict MODEL ONNX_FILE ONNX_RUNTIME_LIBRARY AXIS... (those of a row) */
#include "clock.h"
#include "onnx_runtime.h"

#include <err.h>
#include <math.h>
#include <minnow/minnow.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 16, TURNS = 21, MOST_NUMBERS = 4096 };
static const double turn_seconds = 0.02;

static float rows[ROWS][MOST_NUMBERS], input[MOST_NUMBERS], outputs[2][MOST_NUMBERS];
static size_t features;
static minnow_predictor *predictor;
static Runtime runtime;

static void run_minnow(void) {
  if (minnow_predictor_run(predictor, input, 1, outputs[0]))
    errx(1, "%s", minnow_error());
}

static void run_peer(void) {
  runtime_run(&runtime);
}

static double time_turn(void (*run)(void)) {
  double start = seconds(), elapsed;
  size_t calls = 0;
  do {
    for (int i = 0; i < ROWS; i++, calls++) {
      memcpy(input, rows[i], features * sizeof *input);
      run();
    }
  } while ((elapsed = seconds() - start) < turn_seconds);
  return elapsed / (double)calls;
}

int main(int count, char **words) {
  minnow_model *model;
  if (count < 5 || count > 7)
    errx(2, "usage: bench_predict MODEL ONNX_FILE ONNX_RUNTIME_LIBRARY AXIS...");
  if (minnow_model_load(words[1], &model) || minnow_predictor_create(model, &predictor))
    errx(1, "%s", minnow_error());
  size_t width = minnow_model_outputs(model);
  features = minnow_model_features(model);
  if (features > MOST_NUMBERS || width > MOST_NUMBERS)
    errx(1, "the limit is %d inputs and outputs", MOST_NUMBERS);
  Port in = {input, 1, {1}}, out = {outputs[1], 2, {1, (int64_t)width}};
  for (int i = 4; i < count; i++)
    in.axes[in.rank++] = strtol(words[i], NULL, 10);
  runtime = runtime_open(words[3], words[2], in, out);
  for (size_t i = 0; i < ROWS * features; i++)
    rows[i / features][i % features] = (float)drand48();
  for (int turn = 0; turn < TURNS; turn++) {
    double ours = time_turn(run_minnow), theirs = time_turn(run_peer), gap = 0;
    for (size_t i = 0; i < width; i++)
      gap = fmax(gap, fabsf(outputs[0][i] - outputs[1][i]));
    printf("%g %g %g\n", ours, theirs, gap);
  }
  minnow_predictor_free(predictor);
  minnow_model_free(model);
  return 0;
}
