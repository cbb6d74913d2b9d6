/* What the host asks about a loss, in terms of the table in math/tables.h. Each answer is false for
 * NO_LOSS. */
#ifndef MN_PREPARE_LOSSES_H
#define MN_PREPARE_LOSSES_H

#include "math/tables.h"

#include <stdbool.h>

/* Whether its targets are probabilities, one for each output, or classes as one-hot rows. */
static inline bool takes_probabilities(int loss) {
  return loss_target(loss) == TARGET_PROBABILITY;
}

/* Whether its targets may be standardised, or divided by 255. */
static inline bool scales_targets(int loss) {
  return loss_target(loss) == TARGET_AMOUNT;
}

/* Whether it is a function of prediction - target, and so is zero for a perfect net. */
static inline bool measures_error(int loss) {
  return scales_targets(loss) || loss_target(loss) == TARGET_UNSCALED;
}

static inline bool is_regression(int loss) {
  return measures_error(loss) || loss_target(loss) == TARGET_COUNT;
}

#endif
