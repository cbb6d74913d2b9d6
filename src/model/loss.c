/* Reads and spells a loss with its arguments, by the table in math/tables.h. */
#include "model/loss.h"

#include "model/neutral.h"

#define REAL_IS_DOUBLE
#include "math/scalar.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SPACES " \t\r\n"

static const char *const names[] = {
#define X(id, name, ...) name,
    LOSSES(X)
#undef X
};

const char *mn_loss_name(int loss) {
  return names[loss];
}

/* The gradient is probed at two errors far past the argument, which suits a threshold or a level.
 */
bool mn_resists_outliers(int loss) {
  const double far = 1e3, argument = 0.5;
  return scales_targets(loss) && pointwise_loss_backward(loss, far, 0, argument, 1) ==
                                     pointwise_loss_backward(loss, 2 * far, 0, argument, 1);
}

static const char *past_spaces(const char *text) {
  return text + strspn(text, SPACES);
}

/* Returns the loss whose name starts *text, or NO_LOSS, and moves *text past the name. */
static int read_name(const char **text) {
  const char *name = past_spaces(*text);
  size_t length = strcspn(name, "(" SPACES);
  *text = past_spaces(name + length);
  for (int loss = 0; loss < LOSS_COUNT; loss++)
    if (strlen(names[loss]) == length && !strncasecmp(name, names[loss], length))
      return loss;
  return NO_LOSS;
}

/* Reads "(A,B,...)" into values[MAX_QUANTILES], and counts any more. False if it is no such list.
 */
static bool read_numbers(const char *text, double *values, size_t *count) {
  for (char mark = '('; *text == mark; mark = ',', ++*count) {
    char number[64];
    text = past_spaces(text + 1);
    size_t length = strcspn(text, ",)" SPACES);
    snprintf(number, sizeof number, "%.*s", (int)length, text);
    if (length >= sizeof number ||
        !mn_parse_real(number, &values[min_size(*count, MAX_QUANTILES - 1)]))
      return false;
    text = past_spaces(text + length);
  }
  return *count && *text == ')' && !*past_spaces(text + 1);
}

/* Levels are judged as the float32 numbers that a backend gets. */
static Status read_levels(const char *text, const char *name, LossArguments *arguments) {
  double *levels = arguments->values;
  size_t count = 0;
  if (!read_numbers(text, levels, &count))
    return FAIL(MINNOW_BAD_USAGE,
                "--loss %s needs its levels in brackets, with commas between, as in "
                "\"%s(0.05,0.5,0.95)\"",
                name, name);
  if (count > MAX_QUANTILES)
    return FAIL(MINNOW_BAD_USAGE, "--loss %s has %zu levels; the limit is %d", name, count,
                MAX_QUANTILES);
  for (size_t i = 0; i < count; i++)
    if (!(levels[i] >= FLT_MIN && levels[i] < 1 && (float)levels[i] < 1))
      return FAIL(MINNOW_BAD_USAGE,
                  "--loss %s takes levels above 0 and below 1, such as 0.95 for 95%%, not %g", name,
                  levels[i]);
  qsort(levels, count, sizeof *levels, compare_doubles);
  for (size_t i = 1; i < count; i++)
    if ((float)levels[i] == (float)levels[i - 1])
      return FAIL(MINNOW_BAD_USAGE, "--loss %s has the level %g twice", name, levels[i]);
  arguments->quantiles = count;
  return MINNOW_OK;
}

static Status read_threshold(const char *text, const char *name, double *values) {
  size_t count = 0;
  *values = 1;
  if (*text && !(read_numbers(text, values, &count) && count == 1 && *values >= FLT_MIN &&
                 *values <= FLT_MAX))
    return FAIL(MINNOW_BAD_USAGE, "--loss %s takes one number above 0, as in \"%s(0.5)\", not %s",
                name, name, mn_excerpt(text).text);
  return MINNOW_OK;
}

int mn_loss_find(const char *text) {
  return text ? read_name(&text) : NO_LOSS;
}

Status mn_loss_parse(const char *text, LossArguments *arguments) {
  const char *rest = text;
  int loss = read_name(&rest);
  *arguments = (LossArguments){0};
  if (loss == NO_LOSS)
    return FAIL(MINNOW_BAD_USAGE, "--loss takes %s, not \"%s\"", LOSS_CHOICES, text);
  if (loss_argument(loss) == ARGUMENT_LEVELS)
    return read_levels(rest, names[loss], arguments);
  if (loss_argument(loss) == ARGUMENT_THRESHOLD)
    return read_threshold(rest, names[loss], arguments->values);
  return *rest ? FAIL(MINNOW_BAD_USAGE, "--loss %s takes no argument; leave out \"%s\"",
                      names[loss], mn_excerpt(rest).text)
               : MINNOW_OK;
}

Status mn_loss_spell(const char *text, char **spelled) {
  LossArguments arguments;
  TRY(mn_loss_parse(text, &arguments));
  int loss = mn_loss_find(text);
  size_t count =
      loss_argument(loss) == ARGUMENT_THRESHOLD && *arguments.values != 1 ? 1 : arguments.quantiles;
  char list[MAX_QUANTILES * 24] = "";
  Neutral neutral = neutral_begin();
  for (size_t i = 0, at = 0; i < count; i++)
    at += (size_t)snprintf(list + at, sizeof list - at, "%c%.15g", i ? ',' : '(',
                           arguments.values[i]);
  neutral_end(neutral);
  /* NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): it parsed, so it names a loss */
  return mn_format(spelled, "%s%s%s", names[loss], list, count ? ")" : "");
}

Status mn_loss_check_outputs(const LossArguments *arguments, const Net *net) {
  Shape outputs = net->layers[net->layer_count - 1].out;
  if (arguments->quantiles > 1 && (outputs.height || outputs.channels % arguments->quantiles))
    return FAIL(MINNOW_BAD_USAGE,
                "the net has %s output%s, but the loss needs a flat row with %zu for each target; "
                "end --layers with dense",
                mn_shape_text(outputs).text, plural(net->outputs), arguments->quantiles);
  return MINNOW_OK;
}
