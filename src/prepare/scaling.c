/* Fits the scaling of inputs and targets that the option "scale" asks for, and what else a model
 * records of them: the inputs' ranges, and the targets' levels, floors and mean counts. */
#include "prepare/create.h"

#include "prepare/autoencoder.h"
#include "prepare/encode.h"
#include "prepare/preset.h"
#include "prepare/robust.h"
#include "prepare/targets.h"

#include <math.h>
#include <stdlib.h>

/* Adds up each group's offsets from its `mean`, or their squares, and divides by their number. */
static void average(Encoder *encoder, const Holdout *holdout, const Scaling *spread, bool squared,
                    double *restrict averages) {
  size_t groups = spread->groups, size = encoder->width / groups;
  const double *mean = spread->mean;
  for (size_t i = 0; i < holdout->training; i++) {
    const double *values = mn_encoder_row(encoder, training_row(holdout, i));
    for (size_t at = 0; at < size; at++)
      for (size_t group = 0; group < groups; group++) {
        double offset = values[group * size + at] - mean[group];
        averages[group] += squared ? offset * offset : offset;
      }
  }
  for (size_t group = 0; group < groups; group++)
    averages[group] /= (double)(holdout->training * size);
}

/* Turns variances into deviations, with 0 for a constant. */
static void take_roots(Scaling *spread) {
  for (size_t i = 0; i < spread->groups; i++) {
    double deviation = sqrt(spread->deviation[i]);
    spread->deviation[i] = is_spread(deviation, spread->mean[i]) ? deviation : 0;
  }
}

/* Measures each group's mean and deviation. It sums offsets from the first row, so a large
 * constant's mean is exact. */
static Status measure(Scaling *spread, const Schema *schema, const minnow_data *data,
                      const Holdout *holdout, size_t groups) {
  Encoder encoder = {0};
  Status status = mn_encoder_open(&encoder, schema, data);
  if (!status && !(status = mn_scaling_allocate(spread, groups))) {
    const double *first = mn_encoder_row(&encoder, training_row(holdout, 0));
    for (size_t i = 0; i < groups; i++)
      spread->mean[i] = first[i * encoder.width / groups];
    average(&encoder, holdout, spread, false, spread->deviation);
    for (size_t i = 0; i < groups; i++)
      spread->mean[i] += spread->deviation[i], spread->deviation[i] = 0;
    average(&encoder, holdout, spread, true, spread->deviation);
    take_roots(spread);
  }
  mn_encoder_close(&encoder);
  return status;
}

Status mn_measure_spread(Scaling *spread, const float *values, size_t width, const Holdout *holdout,
                         size_t groups) {
  return measure(spread, NULL, &(minnow_data){.features = width, .inputs = values}, holdout,
                 groups);
}

/* As mn_measure_spread, but the median and a robust deviation stand for the mean and deviation. */
static Status measure_robustly(Scaling *spread, const float *values, size_t width,
                               const Holdout *holdout, size_t groups) {
  enum { MOST_VALUES = 1 << 20 }; /* of a group; more come from evenly spaced rows */
  size_t size = width / groups, rows = min_size(holdout->training, divide_up(MOST_VALUES, size));
  double *sample;
  TRY(mn_scaling_allocate(spread, groups));
  TRY(ALLOCATE(sample, rows * size));
  for (size_t group = 0; group < groups; group++) {
    for (size_t i = 0; i < rows; i++)
      for (size_t at = 0, row = training_row(holdout, i * holdout->training / rows); at < size;
           at++)
        sample[i * size + at] = values[row * width + group * size + at];
    RobustSpread found = mn_robust_spread(sample, rows * size);
    spread->mean[group] = found.median;
    spread->deviation[group] = found.deviation * found.deviation;
  }
  take_roots(spread);
  free(sample);
  return MINNOW_OK;
}

/* Gives each input of a measured image the mean and deviation of its whole column. */
static void pool_columns(Scaling *spread, size_t columns) {
  const double count = (double)spread->groups / (double)columns;
  for (size_t column = 0; column < columns; column++) {
    double mean = 0, variance = 0;
    for (size_t at = column; at < spread->groups; at += columns)
      mean += spread->mean[at] - spread->mean[column];
    mean = spread->mean[column] + mean / count;
    for (size_t at = column; at < spread->groups; at += columns)
      variance += (pow(spread->deviation[at], 2) + pow(spread->mean[at] - mean, 2)) / count;
    for (size_t at = column; at < spread->groups; at += columns)
      spread->mean[at] = mean, spread->deviation[at] = variance;
  }
  take_roots(spread);
}

static void leave_constants_alone(Scaling *scaling) {
  for (size_t i = 0; i < scaling->groups; i++)
    if (scaling->deviation[i] == 0)
      scaling->deviation[i] = 1;
}

/* The means and variances of the features from `first` on, given seconds[rows * stride]. */
static void measure_date(Scaling *spread, size_t first, const double *means, const double *seconds,
                         size_t stride, const Holdout *holdout) {
  memcpy(spread->mean + first, means, DATE_PARTS * sizeof *means);
  for (size_t row = 0; row < holdout->training; row++)
    for (int part = 0; part < DATE_PARTS; part++) {
      double offset = date_part(seconds[training_row(holdout, row) * stride], part) - means[part];
      spread->deviation[first + (size_t)part] +=
          isnan(offset) ? 0 : offset * offset / (double)holdout->training;
    }
}

/* Measures only a table's numeric columns, whose means the schema has. Standardising a one-hot
 * input would make a rare category's huge, and none of them zero. */
static Status measure_columns(Scaling *spread, const Schema *schema, const minnow_data *data,
                              const Holdout *holdout) {
  size_t columns = schema->input_count;
  double *means;
  TRY(mn_scaling_allocate(spread, mn_schema_width(schema)));
  TRY(ALLOCATE(means, 2 * columns));
  double *restrict squares = means + columns;
  for (size_t i = 0; i < columns; i++)
    means[i] = *schema->inputs[i].means;
  for (size_t row = 0; row < holdout->training; row++) {
    const double *cells = data->cells + training_row(holdout, row) * columns;
    for (size_t i = 0; i < columns; i++) {
      double square = (cells[i] - means[i]) * (cells[i] - means[i]);
      squares[i] += isnan(square) ? 0 : square;
    }
  }
  for (size_t i = 0, at = 0; i < columns; at += field_width(&schema->inputs[i++]))
    if (schema->inputs[i].is_date) {
      measure_date(spread, at, schema->inputs[i].means, data->cells + i, columns, holdout);
    } else if (!schema->inputs[i].about.categorical) {
      spread->mean[at] = means[i];
      spread->deviation[at] = squares[i] / (double)holdout->training;
    }
  take_roots(spread);
  free(means);
  return MINNOW_OK;
}

/* Warns of an outlier that holds most of the variance, such as a total or a typing error. */
static void warn_of_a_wild_target(const minnow_model *model, const minnow_data *data,
                                  const float *targets, const Holdout *holdout) {
  enum { FEWEST_ROWS = 20 };
  const Scaling *scaling = &model->target_scaling;
  size_t width = model->net.outputs;
  double farthest = sqrt((double)holdout->training / 2); /* in deviations */
  for (size_t at = 0; holdout->training >= FEWEST_ROWS && width == 1 && at < data->rows; at++)
    if (fabs(targets[at] - *scaling->mean) > farthest * *scaling->deviation &&
        has_weight(data->weights, at)) {
      const RowName name = target_row_name(data, at);
      mn_note(&model->options,
              "the target of row %zu of %s lies so far from the others that it outweighs them all; "
              "if it is a total or a slip, take it out",
              name.number, name.file);
      return;
    }
}

/* Where every count is 0, half a count in all keeps the logarithm of their mean finite. */
static Status measure_counts(minnow_model *model, const minnow_data *data, const Holdout *holdout,
                             const float *counts) {
  size_t width = model->net.outputs;
  double total = 0;
  TRY(ALLOCATE(model->mean_counts, width));
  for (size_t i = 0; i < holdout->training; i++) {
    size_t row = training_row(holdout, i);
    double weight = data->weights ? data->weights[row] : 1;
    total += weight;
    for (size_t o = 0; o < width; o++)
      model->mean_counts[o] += weight * counts[row * width + o];
  }
  for (size_t o = 0; o < width; o++)
    model->mean_counts[o] =
        model->mean_counts[o] > 0 ? model->mean_counts[o] / total : 0.5 / (double)holdout->training;
  return MINNOW_OK;
}

void mn_lift_floors(minnow_model *model, const float *targets, const double *origins,
                    const minnow_data *data) {
  size_t outputs = model->net.outputs;
  for (size_t at = 0; model->never_negative && targets && at < data->rows * outputs; at++)
    if (targets[at] + (origins ? origins[at % outputs] : 0) < 0 &&
        (!data->weights || data->weights[at / outputs] > 0))
      model->never_negative[at % outputs] = false;
}

/* Targets with a large offset are measured from their origins. They have no levels, and nor have
 * counts, logarithms or quantiles. */
static Status measure_targets(minnow_model *model, const minnow_data *data, const Holdout *holdout,
                              ScalingKind kind, const Targets *targets, const double *origins) {
  size_t groups = kind.target_groups;
  Scaling *scaling = &model->target_scaling;
  if (loss_target(model->net.loss) == TARGET_COUNT)
    return measure_counts(model, data, holdout, targets->values);
  if (!origins && !model->log_targets && !model->loss_arguments.quantiles && !is_autoencoder(model))
    model->levels = mn_find_levels(targets->values, model->net.outputs, holdout);
  if (has_table_preset(&model->options) && scales_targets(model->net.loss) && !model->log_targets) {
    TRY(ALLOCATE(model->never_negative, model->net.outputs));
    memset(model->never_negative, true, model->net.outputs);
    mn_lift_floors(model, targets->values, origins, data);
  }
  if (!groups)
    return MINNOW_OK;
  TRY((kind.robust ? measure_robustly : mn_measure_spread)(scaling, targets->values,
                                                           model->net.outputs, holdout, groups));
  leave_constants_alone(scaling);
  if (is_autoencoder(model))
    mn_autoencoder_scale_flags(model);
  if (!mn_resists_outliers(model->net.loss))
    warn_of_a_wild_target(model, data, targets->values, holdout);
  for (size_t i = 0; origins && i < groups; i++)
    scaling->mean[i] += origins[i * model->net.outputs / groups];
  return MINNOW_OK;
}

static Status fit_targets(minnow_model *model, const minnow_data *data, const Holdout *holdout,
                          ScalingKind kind) {
  size_t groups = kind.target_groups;
  Targets targets = {0};
  double *origins = NULL;
  if (model->log_targets)
    TRY(mn_check_logarithms(data, holdout));
  if (groups && !follows_format_1(&model->options))
    TRY(mn_find_target_origins(model, data, &origins));
  for (size_t i = 0; origins && groups < model->net.outputs && i < model->net.outputs; i++)
    origins[i] = origins[i - i % (model->net.outputs / groups)]; /* one for each channel */
  Status status = mn_targets_take(&targets, model, data, origins);
  if (!status)
    status = measure_targets(model, data, holdout, kind, &targets, origins);
  mn_targets_release(&targets);
  free(origins);
  return status;
}

static bool ends_linear(const Net *net) {
  return scales_targets(net->loss) && !mn_net_last_activation(net);
}

/* How many groups of inputs are standardised: one for each channel if a convolution or pool slides
 * over the image, and else one for each input. */
static size_t input_groups(const Net *net) {
  for (size_t i = 0; i < net->layer_count; i++)
    if (net->layers[i].window.size_y)
      return net->input.channels;
  return net->features;
}

/* Whether the columns of the image are the channels of a sequence, each in units of its own. */
static bool scales_by_column(const minnow_model *model) {
  const Net *net = &model->net;
  return has_image_preset(&model->options) && is_sequence_in_columns(net->input) &&
         (size_t)net->layers->window.size_x == net->input.width && !net->layers->frozen;
}

ScalingKind mn_scaling_kind(const minnow_model *model, const minnow_data *data) {
  const minnow_options *options = &model->options;
  const Net *net = &model->net;
  bool automatic = mn_option_is(options, OPTION_SCALE, "auto");
  bool foreign_weights = mn_option_init_file(options);
  bool all_bytes = foreign_weights || model->format == 1; /* count as pixels */
  bool pixels = automatic && (data->pixels ||
                              (data->element == MINNOW_UINT8 && (all_bytes || !data->small_bytes)));
  bool target_pixels = automatic && (is_autoencoder(model) ? pixels : data->target_pixels) &&
                       model->format != 1 && scales_targets(net->loss) && !model->log_targets;
  bool standard = automatic ? !foreign_weights : !mn_option_is(options, OPTION_SCALE, "none");
  bool by_column = standard && !pixels && scales_by_column(model);
  return (ScalingKind){.pixels = pixels,
                       .target_pixels = target_pixels,
                       .input_groups = by_column             ? net->features
                                       : standard && !pixels ? input_groups(net)
                                                             : 0,
                       .by_column = by_column,
                       .target_groups = standard && ends_linear(net) && !target_pixels
                                            ? output_shape(net).channels
                                            : 0,
                       .robust = (automatic || mn_option_is(options, OPTION_SCALE, "robust")) &&
                                 mn_resists_outliers(net->loss)};
}

/* Each number's range over the training rows; 0 to 0 if it has no value. */
static void measure_ranges(minnow_model *model, const minnow_data *data, const Holdout *holdout) {
  const Scaling *scaling = &model->scaling;
  for (size_t i = 0; i < scaling->ranged; i++)
    scaling->lowest[i] = INFINITY, scaling->highest[i] = -INFINITY;
  for (size_t i = 0; i < holdout->training; i++)
    EACH_VARIABLE (variable, &model->schema, scaling->ranged) {
      if (is_text(variable) || is_date_part(variable))
        continue;
      const double value = variable_value(data, training_row(holdout, i), variable);
      double *low = scaling->lowest + variable.index, *high = scaling->highest + variable.index;
      *low = value < *low ? value : *low;
      *high = value > *high ? value : *high;
    }
  for (size_t i = 0; i < scaling->ranged; i++)
    if (scaling->lowest[i] > scaling->highest[i])
      scaling->lowest[i] = scaling->highest[i] = 0;
}

/* Among very many inputs some are always out of range, and the ranges would swell the file. */
static Status fit_ranges(minnow_model *model, const minnow_data *data, const Holdout *holdout) {
  enum { MOST_RANGES = 512 };
  Scaling *scaling = &model->scaling;
  const size_t variables = mn_variable_count(&model->schema, model->net.features);
  if (model->encoding.count || model->format == 1 || model->net.input.height ||
      !mn_is_tabular(&model->options, data) || variables > MOST_RANGES ||
      mn_option_init_file(&model->options)) /* whose training rows are unknown */
    return MINNOW_OK;
  TRY(ALLOCATE(scaling->lowest, variables));
  TRY(ALLOCATE(scaling->highest, variables));
  scaling->ranged = variables;
  measure_ranges(model, data, holdout);
  return MINNOW_OK;
}

Status mn_scaling_fit(minnow_model *model, const minnow_data *data, const Holdout *holdout) {
  ScalingKind kind = mn_scaling_kind(model, data);
  if (mn_option_init_file(&model->options) && mn_option_is(&model->options, OPTION_SCALE, "auto") &&
      (!kind.pixels || ends_linear(&model->net)))
    mn_note(&model->options, "the weights do not say how their data was scaled, so nothing is "
                             "standardised; --scale standard asks for it");
  if (kind.pixels)
    model->scaling.divisor = 255;
  if (kind.target_pixels)
    model->target_scaling.divisor = 255;
  if (kind.input_groups && !model->encoding.clips)
    TRY(data->cells && kind.input_groups == model->net.features
            ? measure_columns(&model->scaling, &model->schema, data, holdout)
            : measure(&model->scaling, &model->schema, data, holdout, kind.input_groups));
  if (kind.by_column)
    pool_columns(&model->scaling, model->net.input.width);
  leave_constants_alone(&model->scaling);
  TRY(fit_ranges(model, data, holdout));
  if (model->classes.count || !has_targets(&model->options, data))
    return MINNOW_OK;
  return fit_targets(model, data, holdout, kind);
}

Status mn_scaling_inherit(minnow_model *model, const minnow_model *parent) {
  const Scaling *scaling = &parent->scaling;
  const char *asked = mn_option_text(&model->options, OPTION_SCALE);
  const char *kept = parent->encoding.clips  ? "robust"
                     : scaling->mean         ? "standard"
                     : scaling->divisor == 1 ? "none"
                                             : "auto";
  if (strcmp(asked, "auto") != 0 && strcmp(asked, kept) != 0)
    return FAIL(MINNOW_BAD_USAGE,
                "a minnow model keeps its own scaling, which is not that of --scale %s", asked);
  return mn_scaling_copy(model, parent);
}
