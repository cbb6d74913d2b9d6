/* Compares a plan's results with those of `plain`, and with its own in other variants. */
#ifndef MN_COMPARING_H
#define MN_COMPARING_H

#include "support/variants.h"

#include <math.h>

#define TOLERANCE 2e-5 /* of a probability, a loss, or a weight; weights are about 0.1 to 1 */

static const Target plain = {&mn_plain_backend, NULL, NULL, true, "plain"};

static void expect(bool holds, const Trial *trial, const char *what, double found, double wanted) {
  const Recipe *r = &trial->recipe;
  if (!holds)
    fail_msg("%s: %.9g, not %.9g\n  seed %llu: \"%s\" on %zu rows of %zu %s%s, batch %zu, %zu "
             "members, bias %d, shuffle %d, subsets %d, weighted %d, loss %d, optimizer %d",
             what, found, wanted, (unsigned long long)r->seed, r->layers, r->rows, r->features,
             r->standardised ? "standardised " : "", r->floats ? "floats" : "bytes", r->batch,
             r->members, !r->no_bias, r->shuffle, r->subsets, r->weighted, r->loss, r->optimizer);
}

static void expect_close(const Trial *trial, const char *what, const float *found,
                         const float *wanted, size_t count, double tolerance) {
  for (size_t i = 0; i < count; i++)
    expect(fabsf(found[i] - wanted[i]) <= tolerance, trial, what, found[i], wanted[i]);
}

/* Whether rounding may decide a row with these outputs either way. */
static bool is_a_tie(const Trial *trial, const Member *member, const float *outputs, int32_t one,
                     int32_t other) {
  bool binary = trial->graph.loss == LOSS_BINARY_CROSS_ENTROPY;
  if (trial->data.labels)
    return fabsf(binary && trial->net.outputs == 1 ? *outputs : outputs[one] - outputs[other]) <=
           TOLERANCE;
  for (size_t o = 0; o < trial->net.outputs; o++) {
    float edge = binary ? logf(member->middle / (1 - member->middle))
                        : (member->middle - member->target_shifts[o]) * member->target_scales[o];
    if (fabsf(outputs[o] - edge) <= TOLERANCE)
      return true;
  }
  return false;
}

/* `tolerance` is for each row, and `ties` how many rows may get different answers. */
static void compare_metrics(const Trial *trial, MetricSums a, MetricSums b, double tolerance,
                            size_t ties) {
  double slack = tolerance * (double)b.rows;
  expect(a.rows == b.rows && a.known == b.known, trial, "rows", (double)a.rows, (double)b.rows);
  expect(fabs(a.loss - b.loss) <= slack, trial, "loss", a.loss, b.loss);
  expect(fabs(a.weight - b.weight) <= slack, trial, "weight", a.weight, b.weight);
  expect(fabs(a.weighted_loss - b.weighted_loss) <= tolerance * b.weight, trial, "weighted loss",
         a.weighted_loss, b.weighted_loss);
  expect(fabs(a.squares - b.squares) <= slack * (double)trial->net.outputs, trial, "squares",
         a.squares, b.squares);
  expect(fabs((double)a.wrong - (double)b.wrong) <= (double)ties, trial, "wrong rows",
         (double)a.wrong, (double)b.wrong);
}

static void compare_with_plain(const Trial *trial, const Result *found, const Result *wanted) {
  size_t members = trial->job.member_count, rows = trial->data.rows, classes = trial->net.outputs;
  expect_close(trial, "state", found->state, wanted->state, members * state_size(&trial->job),
               TOLERANCE);
  if (found->derivatives) /* a raw input is about 100, and an encoded one about 1 */
    expect_close(trial, "derivative", found->derivatives, wanted->derivatives,
                 members * rows * trial->graph.features,
                 TOLERANCE / (trial->members->rules ? 1 : 100));
  expect_close(trial, "output", found->outputs, wanted->outputs, members * rows * classes,
               TOLERANCE);
  for (size_t member = 0; member < members; member++) {
    size_t ties = 0;
    for (size_t row = 0, at = member * rows; row < rows; row++, at++) {
      int32_t one = found->answers[at], other = wanted->answers[at];
      ties += one != other;
      expect(one == other || is_a_tie(trial, &trial->members[member],
                                      wanted->outputs + at * classes, one, other),
             trial, "an answer", one, other);
    }
    for (RowPart part = ROWS_ALL; part <= ROWS_HELD_OUT; part++)
      compare_metrics(trial, found->metric_sums[part][member], wanted->metric_sums[part][member],
                      TOLERANCE, ties);
  }
}

static void compare_variants(const Target *target, const Trial *trial, const Result *usual) {
  static const TestVariant variants[] = {
      {.threads = 2, .stride = 1}, {.threads = 5, .alone = true}, {.threads = 3, .inactive = true}};
  size_t count = state_size(&trial->job), last = trial->job.member_count - 1;
  size_t outputs = trial->data.rows * trial->net.outputs;
  for (const TestVariant *variant = variants; variant < variants + COUNT(variants); variant++) {
    if (variant->inactive && !last)
      continue;
    Result other = result_of(target, trial, *variant);
    size_t mine = variant->alone ? 0 : last;
    expect_close(trial, "the bits of a parameter", other.state + mine * count,
                 usual->state + last * count, count, 0);
    expect_close(trial, "the bits of an output", other.outputs + mine * outputs,
                 usual->outputs + last * outputs, outputs, 0);
    for (RowPart part = ROWS_ALL; part <= ROWS_HELD_OUT; part++)
      compare_metrics(trial, other.metric_sums[part][mine], usual->metric_sums[part][last], 0, 0);
    if (variant->inactive) {
      expect_close(trial, "an inactive parameter", other.state, trial->start, last * count, 0);
      compare_metrics(trial, other.metric_sums[ROWS_ALL][0], (MetricSums){0}, 0, 0);
    }
    release(&other);
  }
}

#endif
