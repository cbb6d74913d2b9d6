/* A loss as users write it, such as "huber(0.5)", and what the host asks about one. All of it
 * follows from the table in math/tables.h. */
#ifndef MN_MODEL_LOSS_H
#define MN_MODEL_LOSS_H

#include "model/net.h"

enum { NO_LOSS = -1, MAX_QUANTILES = 99 };

/* "cross-entropy|binary-cross-entropy|mse|...". Any other loss of a softmax is a listed one, which
 * a net with a last softmax turns into it. */
#define LOSS_CHOICES "cross-entropy" LOSSES(LOSS_CHOICE)
#define LOSS_CHOICE(id, name, link, target, argument) CHOICE_##link("|" name CHOICE_##argument)
#define CHOICE_LINK_IDENTITY(text) text
#define CHOICE_LINK_SIGMOID(text) text
#define CHOICE_LINK_EXP(text) text
#define CHOICE_LINK_SOFTMAX(text)
#define CHOICE_ARGUMENT_NONE ""
#define CHOICE_ARGUMENT_THRESHOLD "[(DELTA)]"
#define CHOICE_ARGUMENT_LEVELS "(LEVEL,...)"

typedef struct {
  size_t quantiles;             /* how many levels the loss has, or 0 */
  double values[MAX_QUANTILES]; /* those, rising; or its threshold */
} LossArguments;

const char *mn_loss_name(int loss);
/* The LOSS_ value that a text names, whatever its arguments. NO_LOSS for none, or for NULL. */
int mn_loss_find(const char *text);
/* Both fail with MINNOW_BAD_USAGE for bad text. *spelled is the standard spelling, for free(). */
Status mn_loss_parse(const char *text, LossArguments *arguments);
Status mn_loss_spell(const char *text, char **spelled);
/* Fails unless the net's outputs can be [target][level]. */
Status mn_loss_check_outputs(const LossArguments *arguments, const Net *net);

/* The rest take a LOSS_ value, and are false for NO_LOSS. */

/* Whether its gradient is bounded, so that an outlier pulls no harder than any other row. */
bool mn_resists_outliers(int loss);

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
