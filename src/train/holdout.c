/* Draws the validation rows, as a share or as a fold: seeded, and from each class in proportion. */
#include "train/holdout.h"

#include "formulas/random.h"
#include "train/stopping.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
  uint32_t rows, held; /* that are still to come, and to be held out */
  uint32_t place;      /* of its next row, with all rows sorted by class */
} Stratum;

/* Rounds the running total, so that many small classes still give their share. No class gives a
 * whole row more than its own share, and each keeps a row to train on. Returns how many are held
 * out. */
static size_t set_quotas(Stratum *strata, size_t count, size_t rows, double fraction) {
  double wanted = fmax(round(fraction * (double)rows), 1);
  size_t seen = 0, held = 0;
  for (Stratum *stratum = strata; stratum < strata + count; stratum++) {
    seen += stratum->rows;
    size_t due = (size_t)round(wanted * (double)seen / (double)rows) - held;
    size_t most = min_size((size_t)ceil(fraction * stratum->rows), max_size(stratum->rows, 1) - 1);
    stratum->held = (uint32_t)min_size(due, most);
    held += stratum->held;
  }
  return held;
}

/* Selection sampling: in one pass, every subset of a class is as likely as any other. */
static void draw(Stratum *strata, const int32_t *labels, Key key, Holdout *holdout) {
  uint32_t *training = holdout->rows, *held = holdout->rows + holdout->training;
  for (uint32_t row = 0; row < holdout->training + holdout->held_out; row++) {
    Stratum *stratum = &strata[labels ? labels[row] : 0];
    bool hold = (random_bits(key, row) >> 32) * stratum->rows-- >> 32 < stratum->held;
    stratum->held -= hold;
    *(hold ? held++ : training++) = row;
  }
}

static Status take_share(const minnow_options *options, Stratum *strata, size_t classes,
                         const int32_t *labels, Key key, Holdout *holdout) {
  size_t rows = holdout->training;
  holdout->held_out = set_quotas(strata, classes, rows, mn_validation_share(options, rows));
  holdout->training -= holdout->held_out;
  if (!holdout->held_out && mn_option_given(options, OPTION_VALIDATION))
    return FAIL(MINNOW_BAD_USAGE,
                "there are too few rows%s to hold any out; leave --validation out",
                labels ? " of each class" : "");
  if (holdout->held_out) {
    TRY(ALLOCATE(holdout->rows, rows));
    draw(strata, labels, key, holdout);
  }
  return MINNOW_OK;
}

/* Deals the rows out to the folds like cards: class after class, each of them shuffled. */
static Status take_fold(const minnow_options *options, Stratum *strata, size_t classes,
                        const int32_t *labels, Key key, Holdout *holdout) {
  size_t rows = holdout->training, folds = mn_option_count(options, OPTION_FOLDS);
  size_t dealt = mn_option_count(options, OPTION_FOLD);
  bool *held;
  TRY(ALLOCATE(holdout->rows, rows));
  TRY(ALLOCATE(held, rows));
  for (uint32_t i = 0, start = 0; i < classes; start += strata[i++].rows) {
    strata[i].place = start;
    holdout->scarce += labels && strata[i].rows < folds;
    for (; dealt < start + strata[i].rows; dealt += folds, holdout->held_out++)
      held[start + shuffled(random_bits(key, i), strata[i].rows, (unsigned)dealt - start)] = true;
  }
  holdout->training -= holdout->held_out;
  holdout->is_fold = true;
  uint32_t *next[] = {holdout->rows, holdout->rows + holdout->training};
  for (uint32_t row = 0; row < rows; row++)
    *next[held[strata[labels ? labels[row] : 0].place++]]++ = row;
  free(held);
  return MINNOW_OK;
}

static Status split(const minnow_options *options, const int32_t *labels, size_t classes,
                    Holdout *holdout) {
  Stratum *strata;
  TRY(ALLOCATE(strata, classes));
  for (size_t row = 0; row < holdout->training; row++)
    strata[labels ? labels[row] : 0].rows++;
  Key key = random_key(mn_option_count(options, split_seed_option(options)), RANDOM_SPLIT, 0, 0);
  Status status = (mn_option_given(options, OPTION_FOLDS) ? take_fold : take_share)(
      options, strata, classes, labels, key, holdout);
  free(strata);
  return status;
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

Status mn_hold_out(const minnow_options *options, const minnow_data *data, Holdout *holdout) {
  *holdout = (Holdout){.training = data->rows};
  if (!data->labels && !data->targets)
    return MINNOW_OK;
  if (mn_option_given(options, OPTION_FOLDS) || mn_option_given(options, OPTION_FOLD))
    TRY(check_folds(options, data));
  else if (mn_validation_share(options, data->rows) == 0)
    return MINNOW_OK;
  if (data->labels || mn_option_loss(options) != LOSS_CROSS_ENTROPY)
    return split(options, data->labels, max_size(data->classes.count, 1), holdout);
  int32_t *labels;
  Names classes;
  TRY(mn_data_classify(data, &labels, &classes));
  Status status = split(options, labels, classes.count, holdout);
  free(labels);
  mn_names_release(&classes);
  return status;
}

Status mn_holdout_weighed(const Holdout *holdout, const float *weights, Holdout *counted) {
  bool any = false;
  for (size_t i = 0; i < holdout->training; i++)
    any |= weights[training_row(holdout, i)] > 0;
  *counted = (Holdout){0};
  TRY(ALLOCATE(counted->rows, holdout->training));
  for (size_t i = 0; i < holdout->training; i++)
    if (!any || weights[training_row(holdout, i)] > 0)
      counted->rows[counted->training++] = (uint32_t)training_row(holdout, i);
  return MINNOW_OK;
}

uint64_t mn_holdout_hash(const Holdout *holdout) {
  Key hash = 0;
  for (size_t i = 0; i < holdout->held_out; i++)
    hash = random_bits(hash, holdout->rows[holdout->training + i]);
  return hash | 1;
}
