/* Runs a backend's plans for the populations of a sweep against `plain`, and holds each to the
 * promises of backend.h. It is started as test_conformance is. */
#include "backend/cpu/isa.h"
#include "support/devices.h"
#include "support/scenario.h"

static const Target plain = {&mn_plain_backend, "loops", NULL, FITS_CARD, "plain"};

/* One member's record against another's. Only its first difference is printed. */
typedef struct {
  const Cohort *cohort;
  const char *variant;
  const Record *found, *wanted;
  size_t at, member; /* its place in `found`, and in `wanted` and the cohort */
  double tolerance;
} Comparison;

static bool agree(const Comparison *c, const char *when, const char *what, double found,
                  double wanted, double tolerance) {
  if (fabs(found - wanted) <= tolerance)
    return true;
  cohort_describe(c->cohort);
  printf("  %s, member %zu, %s, %s: %.9g, not %.9g\n", c->variant, c->member, when, what, found,
         wanted);
  return false;
}

static bool numbers_agree(const Comparison *c, const char *when, const float *found,
                          const float *wanted) {
  const Net *net = &c->cohort->trial.net;
  for (size_t i = 0; i < state_size(&c->cohort->job); i++) {
    if (fabsf(found[i] - wanted[i]) <= c->tolerance)
      continue;
    const Tensor *tensor = net->tensors + net->tensor_count - 1;
    while (tensor->offset > i % net->parameter_count)
      tensor--;
    char what[96];
    snprintf(what, sizeof what, "%.40s[%zu], moment %zu", tensor->name,
             i % net->parameter_count - tensor->offset, i / net->parameter_count);
    return agree(c, when, what, found[i], wanted[i], c->tolerance);
  }
  return true;
}

static bool states_agree(const Comparison *c, int snapshot) {
  static const char *const names[] = {"after steps", "after keep", "after run_epochs",
                                      "at its best epoch"};
  size_t size = state_size(&c->cohort->job);
  return numbers_agree(c, names[snapshot], c->found->states[snapshot] + c->at * size,
                       c->wanted->states[snapshot] + c->member * size);
}

#define FIELD_AGREES(field, tolerance)                                                             \
  agree(c, when, #field, (double)found.field, (double)wanted.field, tolerance)

static bool metrics_agree(const Comparison *c, int part) {
  static const char *const names[] = {"all rows", "training rows", "held-out rows", "other data"};
  const char *when = names[part];
  MetricSums found = c->found->metric_sums[part][c->at],
             wanted = c->wanted->metric_sums[part][c->member];
  double sum = c->tolerance * (double)wanted.rows;
  double ties = c->tolerance ? (double)wanted.rows / 100 : 0; /* which rounding decides */
  return FIELD_AGREES(rows, 0) && FIELD_AGREES(known, 0) && FIELD_AGREES(loss, sum) &&
         FIELD_AGREES(weight, sum) && FIELD_AGREES(weighted_loss, c->tolerance * wanted.weight) &&
         FIELD_AGREES(squares, c->tolerance * fmax(wanted.squares, (double)wanted.rows)) &&
         FIELD_AGREES(wrong, ties);
}

static bool epochs_agree(const Comparison *c) {
  const char *when = "after run_epochs";
  EarlyStopState found = c->found->stop_states[c->at], wanted = c->wanted->stop_states[c->member];
  return FIELD_AGREES(epochs, 0) && FIELD_AGREES(diverged, 0) && FIELD_AGREES(best_epoch, 0) &&
         FIELD_AGREES(patience_used, 0) && FIELD_AGREES(best_loss, c->tolerance) &&
         FIELD_AGREES(patience_loss, c->tolerance) && states_agree(c, STOPPED) &&
         states_agree(c, BEST);
}

static bool steps_agree(const Comparison *c) {
  bool same = states_agree(c, STEPPED) && states_agree(c, PUT_BACK);
  for (int part = 0; same && part < PARTS; part++)
    same = metrics_agree(c, part);
  return same;
}

static bool is_untouched(const Comparison *c) {
  size_t start = c->member * state_size(&c->cohort->job);
  return numbers_agree(c, "inactive", c->found->states[STEPPED] + start,
                       c->cohort->start + start) &&
         agree(c, "inactive", "rows", (double)c->found->metric_sums[ROWS_ALL][c->at].rows, 0, 0);
}

static bool has_diverged(const Comparison *c) {
  bool monitored = c->found->whole_epochs && c->cohort->members[c->member].stopping.patience;
  EarlyStopState stop_state = c->found->stop_states[c->at];
  return agree(c, "NaN", "finite", isfinite(c->found->metric_sums[ROWS_ALL][c->at].loss), 0, 0) &&
         agree(c, "NaN", "diverged", stop_state.diverged != 0, monitored, 0) &&
         (!monitored || agree(c, "NaN", "epochs", stop_state.epochs, 1, 0));
}

static bool records_agree(Comparison c, TestVariant variant) {
  size_t count = c.cohort->job.member_count;
  c.variant = variant.name;
  for (c.member = variant.alone ? count - 1 : 0; c.member < count; c.member++, c.at++) {
    bool apart = is_set_apart(c.member), same;
    if (apart && variant.diverging)
      same = has_diverged(&c);
    else
      same = (apart && variant.inactive ? is_untouched(&c) : steps_agree(&c)) &&
             (!c.found->whole_epochs || c.wanted->doubtful[c.member] || epochs_agree(&c));
    if (!same)
      return false;
  }
  return true;
}

static Cohort cohorts[COUNT(kinds)];
static Record references[COUNT(kinds)];

static bool conforms(const Target *target, size_t number, const Record *usual) {
  static const TestVariant variants[] = {{"cut in two, beside NaN", .cut = true, .diverging = true},
                                         {"alone", .alone = true},
                                         {"beside inactive members", .inactive = true}};
  Cohort *cohort = &cohorts[number];
  if (!references[number].stop_states)
    assert_ok(run_scenario(&plain, cohort, (TestVariant){0}, &references[number]));
  bool same = records_agree(
      (Comparison){cohort, .found = usual, .wanted = &references[number], .tolerance = TOLERANCE},
      (TestVariant){.name = "against plain"});
  for (size_t i = 0; same && i < COUNT(variants); i++) {
    Record other;
    assert_ok(run_scenario(target, cohort, variants[i], &other));
    same = records_agree((Comparison){cohort, .found = &other, .wanted = usual}, variants[i]);
  }
  return same;
}

static void conform(void **state) {
  const Target *target = *state;
  Sample sample = sample_asked();
  size_t tried = 0, taken = 0, whole = 0, failed = 0;
  for (size_t number = sample.first; number < COUNT(kinds); number += sample.every) {
    if (kinds[number].fit == FITS_BLOCK && !target->backend->upload)
      continue; /* `plain` takes seconds over these, and they hold nothing new for the host */
    if (!cohorts[number].kind)
      cohort_make(&cohorts[number], number);
    tried++;
    Record usual;
    Status status = run_scenario(target, &cohorts[number], (TestVariant){0}, &usual);
    if (status == MINNOW_OK) {
      taken++;
      whole += usual.whole_epochs;
      failed += !conforms(target, number, &usual);
    } else if (status != MINNOW_BAD_USAGE || kinds[number].fit <= target->fit) {
      cohort_describe(&cohorts[number]);
      printf("  refused: %s\n", minnow_error());
      failed++;
    }
  }
  print_message("%s took %zu of %zu cohorts, %zu of them in whole epochs\n", target->name, taken,
                tried, whole);
  assert_int_equal(failed, 0);
  assert_true(taken > 0 || sample.every > part_asked().every || target->fit > FITS_NOTHING);
}

static bool takes_lanes(Recipe recipe, size_t cohort_size) {
  Trial trial;
  Device device;
  Plan plan;
  trial_make(&trial, recipe);
  trial.job.cohort_size = cohort_size;
  assert_ok(mn_cpu_backend.probe(0, &device));
  assert_ok(mn_cpu_backend.plan(&device, &trial.job, &plan));
  trial_release(&trial);
  return strstr(plan.name, "lanes");
}

/* Each job has one member, as under --only. */
static void lanes_are_for_many_tiny_nets(void **state) {
  (void)state;
  Recipe tiny = {"dense(4) tanh dense(2)", .features = 2, .rows = 4, .batch = 4};
  Recipe large = {"dense(64) relu dense(64) relu dense(3)", .features = 50, .rows = 128,
                  .batch = 128};
  assert_true(takes_lanes(tiny, 1000));
  assert_false(takes_lanes(tiny, 0));
  assert_false(takes_lanes(large, 1000));
}

static Target targets[10];
static struct CMUnitTest tests[COUNT(targets)];
static size_t count;

static void add(const Backend *backend, const char *isa, const char *plan, Fit fit) {
  Target *target = &targets[count];
  *target = (Target){backend, plan, isa, fit, ""};
  snprintf(target->name, sizeof target->name, "%s %s", isa ? isa : backend->name, plan);
  tests[count++] = (struct CMUnitTest){target->name, conform, .initial_state = target};
}

int main(int argument_count, char **arguments) {
  const Backend *backend = backend_under_test(arguments);
  cmocka_set_test_filter(argument_count > 2 ? arguments[2] : NULL);
  if (backend == &mn_cpu_backend) {
    if (!part_asked().first)
      tests[count++] = (struct CMUnitTest)cmocka_unit_test(lanes_are_for_many_tiny_nets);
    add(backend, NULL, "dense", FITS_CARD);
  }
  for (const Isa *isa = mn_isas; backend == &mn_cpu_backend && isa->name; isa++) {
    if (isa->present())
      add(backend, isa->name, "lanes", FITS_LANE);
    else
      printf("%s is skipped: this processor does not have it\n", isa->name);
  }
  if (backend == &mn_cuda_backend || backend == &mn_opencl_backend)
    add(backend, NULL, "walk", FITS_CARD);
  if (backend == &mn_openacc_backend)
    add(backend, NULL, "loops", FITS_CARD);
  if (backend == &mn_cuda_backend) {
    add(backend, NULL, "net-per-block", FITS_BLOCK);
    add(backend, NULL, "net-per-thread", FITS_THREAD);
    add(backend, NULL, "fused", FITS_NOTHING);
    add(backend, NULL, "streamed", FITS_NOTHING);
    add(backend, NULL, "tiled", FITS_NOTHING);
  }
  int failed = _cmocka_run_group_tests("populations", tests, count, NULL, NULL);
  for (size_t i = 0; i < COUNT(cohorts); i++)
    if (cohorts[i].kind)
      cohort_release(&cohorts[i]);
  return failed;
}
