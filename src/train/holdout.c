/* Draws the validation rows: seeded, and from each class in proportion. */
#include "train/holdout.h"

#include "formulas/random.h"
#include "train/stopping.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
  uint32_t rows, held; /* that are still to come, and to be held out */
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

static Status split(const minnow_options *options, const int32_t *labels, size_t classes,
                    double fraction, Holdout *holdout) {
  size_t rows = holdout->training;
  Stratum *strata;
  TRY(ALLOCATE(strata, classes));
  for (size_t row = 0; row < rows; row++)
    strata[labels ? labels[row] : 0].rows++;
  holdout->held_out = set_quotas(strata, classes, rows, fraction);
  holdout->training -= holdout->held_out;
  Status status = holdout->held_out ? ALLOCATE(holdout->rows, rows) : MINNOW_OK;
  if (holdout->rows)
    draw(strata, labels, random_key(mn_option_count(options, OPTION_SEED), RANDOM_SPLIT, 0, 0),
         holdout);
  free(strata);
  if (!holdout->held_out && mn_option_given(options, OPTION_VALIDATION))
    return FAIL(MINNOW_BAD_USAGE,
                "there are too few rows%s to hold any out; leave --validation out",
                labels ? " of each class" : "");
  return status;
}

Status mn_hold_out(const minnow_options *options, const minnow_data *data, Holdout *holdout) {
  *holdout = (Holdout){.training = data->rows};
  double fraction = mn_validation_share(options, data->rows);
  if (fraction == 0 || (!data->labels && !data->targets))
    return MINNOW_OK;
  if (data->labels || mn_option_loss(options) != LOSS_CROSS_ENTROPY)
    return split(options, data->labels, max_size(data->classes.count, 1), fraction, holdout);
  int32_t *labels;
  Names classes;
  TRY(mn_data_classify(data, &labels, &classes));
  Status status = split(options, labels, classes.count, fraction, holdout);
  free(labels);
  mn_names_release(&classes);
  return status;
}

uint64_t mn_holdout_hash(const Holdout *holdout) {
  Key hash = 0;
  for (size_t i = 0; i < holdout->held_out; i++)
    hash = random_bits(hash, holdout->rows[holdout->training + i]);
  return hash | 1;
}
