/* Each row's reconstruction error under an autoencoder, by which anomalies rank first. */
#include "predict/predict.h"

#include "prepare/autoencoder.h"

#include <math.h>
#include <stdlib.h>

/* The squared error of one variable, on the scale of the net's targets. A category that the model
 * does not know has a flag all the same, which no output gives back. */
static double squared_error(const minnow_model *net, Variable variable, const double *features,
                            const double *outputs) {
  const Scaling *scaling = &net->target_scaling;
  double sum = 0, flags = 0;
  for (size_t i = variable.feature; i < variable.feature + variable.width; i++) {
    const double gap = (outputs[i] - features[i]) /
                       scaling_spread(scaling, scaling_group(scaling, i, net->net.outputs));
    sum += gap * gap;
    flags += features[i];
  }
  const double flag = scaling->mean ? 1 / FLAG_DEVIATION : 1;
  return is_text(variable) && variable.width && flags == 0 ? sum + flag * flag : sum;
}

/* The mean over the variables that the row has, or NaN. Sets *worst to the column of the largest.
 */
static double row_error(const minnow_model *net, Encoder *encoder, size_t row,
                        const double *outputs, size_t *worst) {
  const minnow_data *data = encoder->data;
  const double *features = mn_encoder_row(encoder, row);
  double sum = 0, largest = -1;
  size_t count = 0;
  *worst = 0;
  EACH_VARIABLE (variable, &net->schema, mn_variable_count(&net->schema, net->net.features)) {
    if ((data->cells && isnan(raw_input(data, row, variable.column))) ||
        (net->encoding.count && is_unused_part(variable, &net->encoding.codings[variable.index])))
      continue;
    const double error = squared_error(net, variable, features, outputs);
    if (error > largest)
      largest = error, *worst = data->cells ? variable.column : variable.feature;
    sum += error;
    count++;
  }
  return count ? sum / (double)count : NAN;
}

static Status find_errors(const minnow_model *model, const minnow_data *part, const double *outputs,
                          double *errors, size_t *worst) {
  const minnow_model *net = model->members ? model->members : model;
  Encoder encoder = {0};
  Status status = mn_encoder_open(&encoder, &net->schema, part);
  for (size_t row = 0; !status && row < part->rows; row++)
    errors[row] = row_error(net, &encoder, row, outputs + row * model->net.outputs,
                            worst ? worst + row : &(size_t){0});
  mn_encoder_close(&encoder);
  return status;
}

minnow_status minnow_predict_errors(const minnow_model *model, const minnow_data *data,
                                    size_t first, size_t rows, double *errors, size_t *worst) {
  enum { BLOCK_NUMBERS = 1 << 22 }; /* of the outputs that are held at once */
  NEED(model);
  NEED(data);
  NEED(errors);
  if (!is_autoencoder(model))
    return FAIL(MINNOW_BAD_USAGE, "only an autoencoder has a reconstruction error; train one with "
                                  "--autoencoder");
  minnow_data part;
  TRY(mn_data_part(data, first, rows, &part));
  const size_t block = min_size(divide_up(BLOCK_NUMBERS, model->net.outputs), rows);
  double *outputs;
  TRY(ALLOCATE(outputs, block * model->net.outputs));
  Status status = MINNOW_OK;
  for (size_t done = 0; !status && done < rows; done += block) {
    if (!(status = mn_data_part(data, first + done, min_size(block, rows - done), &part)) &&
        !(status = minnow_predict_double(model, data, first + done, part.rows, outputs)))
      status = find_errors(model, &part, outputs, errors + done, worst ? worst + done : NULL);
  }
  free(outputs);
  return status;
}

bool minnow_model_is_autoencoder(const minnow_model *model) {
  return is_autoencoder(model);
}
