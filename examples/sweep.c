/* Cross-validates six nets on arrays, and saves the best as an ensemble of its folds.
 * Usage: sweep [MODEL_FILE] */
#include <minnow/minnow.h>
#include <stdio.h>

enum { SIDE = 20, ROWS = SIDE * SIDE };

int main(int argc, char **argv) {
  float inputs[ROWS][2];
  int32_t labels[ROWS]; /* whether the point is inside a circle */
  for (int row = 0; row < ROWS; row++) {
    int x = row % SIDE - SIDE / 2, y = row / SIDE - SIDE / 2;
    inputs[row][0] = (float)x;
    inputs[row][1] = (float)y;
    labels[row] = x * x + y * y < 60;
  }
  minnow_options *options = NULL;
  minnow_data *data = NULL;
  minnow_sweep *sweep = NULL;
  minnow_cursor *cursor = NULL;
  minnow_model *model = NULL;
  bool failed = minnow_data_wrap(inputs, MINNOW_FLOAT32, ROWS, 2, &data) ||
                minnow_data_set_labels(data, labels) || minnow_options_create(&options) ||
                minnow_options_set(options, "layers", "dense({width}) relu dense") ||
                minnow_options_set(options, "grid", "width=2,16;lr=0.0003,0.003,0.03") ||
                minnow_options_set(options, "folds", "4") ||
                minnow_options_set(options, "epochs", "50") ||
                minnow_sweep_create(options, data, NULL, &sweep) || minnow_sweep_run(sweep) ||
                minnow_cursor_create(sweep, &cursor) || minnow_sweep_model(sweep, &model) ||
                minnow_model_save(model, argc > 1 ? argv[1] : "circle.safetensors");
  if (failed)
    fprintf(stderr, "sweep: %s\n", minnow_error());
  const minnow_candidate *candidate;
  for (size_t rank = 0; !failed && (candidate = minnow_cursor_candidate(cursor, rank)); rank++)
    printf("width %2s, lr %-6s  %s %.3f +- %.3f\n", candidate->values[0], candidate->values[1],
           minnow_sweep_describe(sweep)->measure, candidate->mean, candidate->spread);
  minnow_model_free(model);
  minnow_cursor_free(cursor);
  minnow_sweep_free(sweep);
  minnow_data_free(data);
  minnow_options_free(options);
  return failed;
}
