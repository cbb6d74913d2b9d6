/* Fits a model's encoding, and with it the robust scaling, to the training rows. */
#include "prepare/create.h"

#include "prepare/encode.h"
#include "prepare/preset.h"
#include "prepare/robust.h"
#include "prepare/settings.h"

#include <float.h>
#include <stdlib.h>

enum {
  USUAL_BINS = 32,
  ROWS_TO_A_BIN = 24,   /* at least, past the fewest bins */
  USUAL_ALL_BINS = 512, /* of all numbers together, which bounds the first layer's cost */
  FEWEST_BINS = 4,      /* that are worth their inputs */
  USUAL_ONE_HOT = 48,   /* categories, past which a column is embedded */
  /* Quantiles come from evenly spaced rows: these many in all columns, within bounds for each. */
  SAMPLED_CELLS = 1 << 22,
  MOST_SAMPLED = 1 << 15,
  FEWEST_SAMPLED = 1 << 11,
  /* New rows of a long tail often pass the farthest training row, so its input goes this many times
   * as far. That also bounds what a wild cell can do. */
  TAIL_ROOM = 3,
};

EncodingKind mn_encoding_kind(const minnow_options *options) {
  bool preset = has_table_preset(options);
  /* With bins, an autoencoder rebuilds its anomalies too. */
  bool binned = preset && !mn_option_is(options, OPTION_SCALE, "none") &&
                !mn_option_flag(options, OPTION_AUTOENCODER);
  return (EncodingKind){
      .bins = mn_option_given(options, OPTION_BINS) ? mn_option_count(options, OPTION_BINS)
              : binned                              ? BINS_BY_SIZE
                                                    : 0,
      .one_hot = mn_option_given(options, OPTION_EMBED) ? mn_option_count(options, OPTION_EMBED)
                 : preset                               ? USUAL_ONE_HOT
                                                        : 0,
      .indicators = mn_option_given(options, OPTION_INDICATORS)
                        ? mn_option_is(options, OPTION_INDICATORS, "yes")
                        : preset,
      .clips = mn_option_is(options, OPTION_SCALE, "robust") ||
               (preset && mn_option_is(options, OPTION_SCALE, "auto"))};
}

size_t mn_usual_bins(size_t rows, size_t numbers) {
  size_t by_rows = min_size(max_size(rows / ROWS_TO_A_BIN, FEWEST_BINS), USUAL_BINS);
  size_t bins = min_size(by_rows, USUAL_ALL_BINS / max_size(numbers, 1));
  return bins < FEWEST_BINS ? 0 : bins;
}

static size_t count_numbers(const minnow_model *model) {
  size_t numbers = 0;
  EACH_VARIABLE (variable, &model->schema, model->encoding.count) {
    numbers += !is_text(variable);
  }
  return numbers;
}

static size_t run_at(const double *sorted, size_t count, size_t first) {
  size_t end = first;
  while (end < count && sorted[end] == sorted[first])
    end++;
  return end - first;
}

/* Edges at quantiles, or at every value if there are few. A value that fills many rows counts as
 * half a bin, so that it leaves the bins to the others. Two values need none. */
static Status find_edges(Coding *coding, const double *sorted, size_t count, size_t bins) {
  const size_t most = divide_up(count, 2 * bins);
  size_t total = 0, distinct = 0, edges = 0, passed = 0, next = 0;
  for (size_t at = 0, run; at < count; at += run, distinct++)
    total += min_size(run = run_at(sorted, count, at), most);
  TRY(ALLOCATE(coding->edges, bins + 1));
  for (size_t at = 0, run; at < count; at += run) {
    passed += min_size(run = run_at(sorted, count, at), most);
    if ((distinct > bins + 1 && passed * bins < next * total) ||
        (edges && sorted[at] - coding->edges[edges - 1] < NARROWEST_BIN))
      continue;
    coding->edges[edges++] = sorted[at];
    next = passed * bins / max_size(total, 1) + 1;
  }
  coding->bins = edges > 2 ? edges - 1 : 0;
  if (!coding->bins) {
    free(coding->edges);
    coding->edges = NULL;
  }
  return MINNOW_OK;
}

typedef struct {
  minnow_model *model;
  const minnow_data *data;
  const Holdout *holdout;
  EncodingKind kind;
  bool follows_tails; /* as an amount may; a probability levels off anyway */
  size_t stride;      /* between sampled rows */
  double *sample;     /* room for a variable's */
} Fitting;

/* Finds every variable's range, and whether it has a missing cell. */
static void survey(const Fitting *fitting) {
  const minnow_model *model = fitting->model;
  for (size_t i = 0; i < model->encoding.count; i++)
    model->encoding.codings[i] = (Coding){.low = INFINITY, .high = -INFINITY};
  for (size_t i = 0; i < fitting->holdout->training; i++)
    EACH_VARIABLE (variable, &model->schema, model->encoding.count) {
      Coding *coding = &model->encoding.codings[variable.index];
      double value = variable_value(fitting->data, training_row(fitting->holdout, i), variable);
      coding->indicator |= fitting->kind.indicators && isnan(value);
      coding->low = value < coding->low ? value : coding->low;
      coding->high = value > coding->high ? value : coding->high;
    }
}

/* A month says something of later rows only once the training rows have gone through a year. The
 * earliest and latest hundredths do not count, as they may be placeholders. */
static bool spans_a_year(const Fitting *fitting, Variable variable) {
  enum { LEAST_DAYS = 320 };
  double *seconds = fitting->sample;
  size_t count = 0;
  for (size_t i = 0; i < fitting->holdout->training; i += fitting->stride) {
    seconds[count] = raw_input(fitting->data, training_row(fitting->holdout, i), variable.column);
    count += !isnan(seconds[count]);
  }
  qsort(seconds, count, sizeof *seconds, compare_doubles);
  const size_t outer = divide_up(count, 100);
  return count > 2 && seconds[count - 1 - outer] - seconds[outer] >= LEAST_DAYS * DAY_SECONDS;
}

/* The sample is sorted. */
static void find_tails(Coding *coding, const double *sample, size_t count, RobustSpread spread) {
  for (int sign = 1; sign >= -1; sign -= 2) {
    const double end =
        spread.median + sign * TAIL_ROOM * mn_tail_reach(sample, count, spread, sign);
    if (fabs(end - spread.median) >= NARROWEST_TAIL && fabs(end) <= FLT_MAX)
      coding->tails[coding->tail_count++] = (Tail){.start = spread.median, .end = end};
  }
}

/* The median stands for a missing cell too, since a wild cell would spoil the mean. A column that
 * varies only outside the sample is scaled by its range. */
static void scale_robustly(const Fitting *fitting, Variable variable, size_t count) {
  minnow_model *model = fitting->model;
  Coding *coding = &model->encoding.codings[variable.index];
  RobustSpread spread = count ? mn_robust_spread(fitting->sample, count) : (RobustSpread){0};
  double deviation = spread.deviation > 0 ? spread.deviation : coding->high - coding->low;
  model->scaling.mean[variable.feature] = spread.median;
  model->scaling.deviation[variable.feature] =
      is_spread(deviation, spread.median) ? fmin(deviation, FLT_MAX) : 0;
  if (variable.field)
    variable.field->means[variable.part] = spread.median;
  if (fitting->follows_tails && !is_date_part(variable) && is_spread(deviation, spread.median))
    find_tails(coding, fitting->sample, count, spread);
}

static Status fit_number(const Fitting *fitting, Variable variable) {
  Coding *coding = &fitting->model->encoding.codings[variable.index];
  const bool date = is_date_part(variable);
  coding->indicator &= !variable.part;
  if (coding->low > coding->high ||
      (date && variable.part == PART_MONTH && !spans_a_year(fitting, variable)))
    coding->low = coding->high = 0;
  size_t count = 0;
  for (size_t i = 0; i < fitting->holdout->training; i += fitting->stride) {
    fitting->sample[count] =
        variable_value(fitting->data, training_row(fitting->holdout, i), variable);
    count += !isnan(fitting->sample[count]);
  }
  if (fitting->kind.bins && is_spread(coding->high - coding->low, coding->low) && count) {
    qsort(fitting->sample, count, sizeof *fitting->sample, compare_doubles);
    TRY(find_edges(coding, fitting->sample, count, fitting->kind.bins));
  }
  if (fitting->kind.clips)
    scale_robustly(fitting, variable, count);
  return MINNOW_OK;
}

static Status fit_variables(const Fitting *fitting) {
  const minnow_model *model = fitting->model;
  survey(fitting);
  EACH_VARIABLE (variable, &model->schema, model->encoding.count) {
    Coding *coding = &model->encoding.codings[variable.index];
    bool embedded = fitting->kind.one_hot && variable.width > fitting->kind.one_hot;
    if (is_text(variable))
      *coding = (Coding){.embedded = embedded, .indicator = coding->indicator && !embedded};
    else
      TRY(fit_number(fitting, variable));
  }
  return MINNOW_OK;
}

Status mn_encoding_fit(minnow_model *model, const minnow_data *data, const Holdout *holdout) {
  Fitting fitting = {.model = model,
                     .data = data,
                     .holdout = holdout,
                     .kind = mn_encoding_kind(&model->options),
                     .follows_tails =
                         !is_autoencoder(model) && !mn_learns_classes(&model->options, data)};
  const EncodingKind kind = fitting.kind;
  if (!kind.bins && !kind.one_hot && !kind.indicators && !kind.clips)
    return MINNOW_OK;
  if (!mn_is_tabular(&model->options, data))
    return FAIL(
        MINNOW_BAD_USAGE,
        "--preset table, --bins, --embed, --indicators and --scale robust are for columns, but "
        "%s holds images; leave them out",
        mn_data_name(data));
  size_t count = mn_variable_count(&model->schema, data->features);
  TRY(ALLOCATE(model->encoding.codings, count));
  model->encoding.count = count;
  model->encoding.clips = kind.clips;
  if (kind.clips)
    TRY(mn_scaling_allocate(&model->scaling, mn_data_shape(data, &model->schema).channels));
  if (kind.bins == BINS_BY_SIZE)
    fitting.kind.bins = mn_usual_bins(rows_to_split(&model->options, data), count_numbers(model));
  size_t sampled = max_size(min_size(SAMPLED_CELLS / count, MOST_SAMPLED), FEWEST_SAMPLED);
  fitting.stride = divide_up(holdout->training, sampled);
  TRY(ALLOCATE(fitting.sample, sampled));
  Status status = fit_variables(&fitting);
  free(fitting.sample);
  return status;
}

Status mn_encoding_inherit(minnow_model *model, const Origin *origin) {
  static const OptionId fixed[] = {OPTION_BINS, OPTION_EMBED, OPTION_INDICATORS};
  for (size_t i = 0; i < COUNT(fixed); i++)
    if (mn_option_given(&model->options, fixed[i]) &&
        !mn_options_agree(&model->options, &origin->parent->options, fixed[i]))
      return FAIL(MINNOW_BAD_USAGE, "%s keeps its own encoding; leave --%s out", origin->file,
                  minnow_option_at(fixed[i])->name);
  return mn_encoding_copy(&model->encoding, &origin->parent->encoding);
}

size_t mn_count_binnable(const minnow_data *data) {
  size_t numbers = data->features;
  for (size_t i = 0; i < data->schema.input_count; i++)
    numbers -= data->schema.inputs[i].about.categorical;
  return numbers;
}

static bool has_missing_input(const minnow_data *data) {
  for (size_t row = 0; row < data->rows; row++)
    for (size_t column = 0; column < data->features; column++)
      if (isnan(raw_input(data, row, column)))
        return true;
  return false;
}

static bool asks_for(const minnow_options *options, OptionId option) {
  return mn_option_given(options, option) && !mn_option_is(options, option, "no") &&
         !mn_option_is(options, option, "0");
}

/* It goes by all the rows, so that it holds for every fold. */
void mn_note_idle_encodings(const minnow_options *options, const minnow_data *data) {
  if (mn_option_init_file(options)) /* whose encoding may come from other rows */
    return;
  size_t most_categories = 0;
  bool dates = false;
  for (size_t i = 0; i < data->schema.input_count; i++) {
    const Field *field = &data->schema.inputs[i];
    dates |= field->is_date;
    most_categories = max_size(most_categories, field->categories.count);
  }
  if (asks_for(options, OPTION_BINS) && !mn_count_binnable(data))
    mn_note(options, "--bins does nothing, as no input is a number");
  if (asks_for(options, OPTION_EMBED) && most_categories <= mn_option_count(options, OPTION_EMBED))
    mn_note(options, "--embed %s does nothing, as no input has more categories than that",
            mn_option_text(options, OPTION_EMBED));
  if (asks_for(options, OPTION_INDICATORS) && !has_missing_input(data))
    mn_note(options, "--indicators does nothing, as no input has a missing cell");
  if (asks_for(options, OPTION_DATES) && !dates)
    mn_note(options, "--dates does nothing, as no input is a date or a time");
}
