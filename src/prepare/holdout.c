/* Picks the kind of split that the options and the data ask for, and lists its rows. */
#include "prepare/holdout.h"

#include "prepare/settings.h"
#include "prepare/split.h"

#include <stdlib.h>

/* Sets *sides to [rows] before any is held out, for free(). */
static Status start_sides(const float *weights, size_t rows, uint8_t **sides) {
  TRY(ALLOCATE(*sides, rows));
  for (size_t row = 0; row < rows; row++)
    (*sides)[row] = has_weight(weights, row) ? SIDE_TRAINING : SIDE_UNUSED;
  return MINNOW_OK;
}

static Status list_rows(const uint8_t *sides, size_t rows, Holdout *holdout) {
  size_t training = 0;
  for (size_t row = 0; row < rows; row++) {
    training += sides[row] == SIDE_TRAINING;
    holdout->held_out += sides[row] == SIDE_HELD_OUT;
  }
  if (!holdout->held_out)
    return MINNOW_OK;
  holdout->training = training;
  TRY(ALLOCATE(holdout->rows, rows));
  uint32_t *next[] = {[SIDE_TRAINING] = holdout->rows,
                      [SIDE_HELD_OUT] = holdout->rows + holdout->training,
                      [SIDE_UNUSED] = holdout->rows + holdout->training + holdout->held_out};
  for (uint32_t row = 0; row < rows; row++)
    *next[sides[row]]++ = row;
  return MINNOW_OK;
}

static Status count_scarce_classes(const SplitRequest *split, size_t *scarce) {
  uint32_t *counts;
  TRY(ALLOCATE(counts, split->classes));
  for (size_t row = 0; row < split->rows; row++)
    counts[split->labels[row]] += has_weight(split->weights, row);
  for (size_t i = 0; i < split->classes; i++)
    *scarce += counts[i] < split->folds;
  free(counts);
  return MINNOW_OK;
}

/* Duplicate rows stay on one side, unless they are too few to fill the split. */
static Status choose_sides(const minnow_options *options, const minnow_data *data,
                           SplitRequest split, uint8_t *sides) {
  if (goes_by_time(options, data))
    return mn_split_by_time(&split, sides);
  split.copies = !split.groups;
  if (split.copies && !follows_format_1(options))
    TRY(mn_find_duplicates(data, &split.groups));
  if (split.groups)
    TRY(mn_split_groups(&split, sides));
  return data->groups || memchr(sides, SIDE_HELD_OUT, data->rows) ? MINNOW_OK
                                                                  : mn_split_rows(&split, sides);
}

static Status check_sides(const minnow_options *options, const minnow_data *data, bool classes,
                          const Holdout *holdout) {
  bool timed = goes_by_time(options, data);
  if (!holdout->training)
    return FAIL(MINNOW_BAD_USAGE,
                "every group of %s has rows among the latest, so none is left to train on; leave "
                "--group or --time out",
                mn_data_name(data));
  if (holdout->held_out)
    return MINNOW_OK;
  if (timed || data->groups)
    return FAIL(MINNOW_BAD_USAGE, "%s has too few different %s%s for --%s to %s",
                mn_data_name(data), timed ? "times" : "groups",
                rows_to_split(options, data) < data->rows ? " of a weight above 0" : "",
                timed ? "time" : "group",
                holdout->is_fold ? "fill that many --folds" : "hold any out");
  return mn_option_given(options, OPTION_VALIDATION)
             ? FAIL(MINNOW_BAD_USAGE,
                    "there are too few rows%s to hold any out; leave --validation out",
                    classes ? " of each class" : "")
             : MINNOW_OK;
}

static Status split(const minnow_options *options, const minnow_data *data, const int32_t *labels,
                    size_t classes, double fraction, Holdout *holdout) {
  const size_t folds = mn_option_count(options, OPTION_FOLDS);
  const SplitRequest split = {
      .rows = data->rows,
      .labels = labels,
      .classes = max_size(classes, 1),
      .groups = data->groups,
      .times = data->times,
      .weights = rows_to_split(options, data) < folds ? NULL : split_weights(options, data),
      .fraction = fraction,
      .folds = folds,
      .fold = mn_option_count(options, OPTION_FOLD),
      .key = random_key(mn_option_count(options, split_seed_option(options)), RANDOM_SPLIT, 0, 0)};
  holdout->is_fold = split.folds;
  if (labels && split.folds)
    TRY(count_scarce_classes(&split, &holdout->scarce));
  uint8_t *sides;
  TRY(start_sides(split.weights, data->rows, &sides));
  Status status = choose_sides(options, data, split, sides);
  if (!status)
    status = list_rows(sides, data->rows, holdout);
  free(sides);
  return status ? status : check_sides(options, data, labels, holdout);
}

static Status hold_out_validation_set(const minnow_options *options, const minnow_data *data,
                                      Holdout *holdout) {
  static const OptionId others[] = {OPTION_VALIDATION, OPTION_FOLDS, OPTION_FOLD, OPTION_TIME};
  for (size_t i = 0; i < COUNT(others); i++)
    if (mn_option_given(options, others[i]))
      return FAIL(
          MINNOW_BAD_USAGE,
          "--%s and a validation set both say which rows to hold out; leave one of them out",
          minnow_option_at(others[i])->name);
  uint8_t *sides;
  TRY(start_sides(split_weights(options, data), data->rows, &sides));
  memset(sides + data->rows - data->validation_rows, SIDE_HELD_OUT, data->validation_rows);
  Status status = list_rows(sides, data->rows, holdout);
  free(sides);
  return status;
}

/* The options that name columns and files act as the rows are read. */
static Status check_read_with(const minnow_options *options, const minnow_data *data) {
  OptionId lost = mn_option_given(options, OPTION_GROUP) && !data->groups ? OPTION_GROUP
                  : mn_option_given(options, OPTION_TIME) && !goes_by_time(options, data)
                      ? OPTION_TIME
                  : mn_option_given(options, OPTION_VALIDATION_DATA) && !data->validation_rows
                      ? OPTION_VALIDATION_DATA
                      : OPTION_COUNT;
  if (lost == OPTION_COUNT)
    return MINNOW_OK;
  return FAIL(MINNOW_BAD_USAGE, "--%s %s names a column or a file, but %s was not read with it",
              minnow_option_at(lost)->name, mn_option_shown(options, lost).text,
              mn_data_name(data));
}

static Status check_folds(const minnow_options *options, const minnow_data *data) {
  size_t folds = mn_option_count(options, OPTION_FOLDS);
  if (!folds)
    return FAIL(MINNOW_BAD_USAGE, "--fold needs --folds N, to say how many there are");
  if (mn_option_given(options, OPTION_VALIDATION))
    return FAIL(MINNOW_BAD_USAGE,
                "--folds and --validation both say which rows to hold out; leave one of them out");
  if (!mn_option_given(options, OPTION_FOLD))
    return FAIL(MINNOW_BAD_USAGE,
                "--folds %zu takes a net for each fold; train them all with minnow sweep, or pick "
                "one with --fold N",
                folds);
  if (mn_option_count(options, OPTION_FOLD) >= folds)
    return FAIL(MINNOW_BAD_USAGE, "there is no --fold %s: the %zu folds are numbered from 0 to %zu",
                mn_option_text(options, OPTION_FOLD), folds, folds - 1);
  if (folds > data->rows)
    return FAIL(MINNOW_BAD_USAGE, "%s has %zu row%s, too few for --folds %zu; each fold needs one",
                mn_data_name(data), data->rows, plural(data->rows), folds);
  return MINNOW_OK;
}

static Status split_as_asked(const minnow_options *options, const minnow_data *data,
                             Holdout *holdout) {
  if (data->validation_rows)
    return hold_out_validation_set(options, data, holdout);
  const bool folded =
      mn_option_given(options, OPTION_FOLDS) || mn_option_given(options, OPTION_FOLD);
  double fraction = 0;
  TRY(folded ? check_folds(options, data) : mn_validation_fraction(options, data, &fraction));
  if (!folded && fraction == 0)
    return MINNOW_OK;
  if (data->labels || !takes_labels(mn_option_loss(options)))
    return split(options, data, data->labels, data->classes.count, fraction, holdout);
  int32_t *labels;
  Names classes;
  TRY(mn_data_classify(data, &labels, &classes));
  Status status = split(options, data, labels, classes.count, fraction, holdout);
  free(labels);
  mn_names_release(&classes);
  return status;
}

/* With no split and no preset, a row of weight 0 keeps its place in its batch, as in PyTorch. */
Status mn_hold_out(const minnow_options *options, const minnow_data *data, Holdout *holdout) {
  *holdout = (Holdout){.training = data->rows};
  if (!has_targets(options, data))
    return MINNOW_OK;
  TRY(check_read_with(options, data));
  TRY(split_as_asked(options, data, holdout));
  if (!holdout->held_out && has_preset(options) && rows_to_split(options, data) < data->rows)
    return mn_holdout_drop_weightless(holdout, data->weights);
  return MINNOW_OK;
}

Status mn_holdout_drop_weightless(Holdout *holdout, const float *weights) {
  Holdout kept = {.scarce = holdout->scarce};
  TRY(ALLOCATE(kept.rows, holdout->training));
  for (size_t i = 0; i < holdout->training; i++)
    if (has_weight(weights, training_row(holdout, i)))
      kept.rows[kept.training++] = (uint32_t)training_row(holdout, i);
  free(kept.training ? holdout->rows : kept.rows);
  if (kept.training)
    *holdout = kept;
  return MINNOW_OK;
}

uint64_t mn_holdout_hash(const Holdout *holdout) {
  Key hash = 0;
  for (size_t i = 0; i < holdout->held_out; i++)
    hash = random_bits(hash, holdout->rows[holdout->training + i]);
  return hash | 1;
}
