/* Runs every backend, plan and instruction set that is present against `plain`, over tile edges and
 * seeded random shapes, and holds each to the promises of backend.h.
 *
 * MINNOW_TEST_DEVICE=cuda tests that backend alone, and fails if it is not there.
 * MINNOW_TEST_EVERY=N takes only every Nth shape, for slow tools. */
#include "backend/cpu/isa.h"
#include "base/host.h"
#include "support/trial.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define TOLERANCE 2e-5 /* of a probability, a loss, or a weight; weights are about 0.1 to 1 */

typedef struct {
  const Backend *backend;
  const char *plan, *isa;
  char name[48];
} Target;

/* How to take the same steps. None of this may change a bit. */
typedef struct {
  int threads;
  size_t stride; /* steps to a call; 0 for all */
  bool alone;    /* only the last member, as a population of one, a few rows a pass */
  bool resting;  /* all but the last member are inactive */
} Manner;

typedef struct {
  float *parameters, *outputs;
  int32_t *answers;
  Tally tallies[3][MOST_MEMBERS]; /* by RowPart */
} Result;

static const Target plain = {&mn_plain_backend, NULL, NULL, "plain"};

static void exercise(const Backend *backend, Population *population, const Trial *trial,
                     Manner manner, Result *result) {
  const Job *job = population->job;
  size_t members = job->member_count, rows = trial->data.rows;
  size_t steps = divide_up(rows, job->batch), stride = manner.stride ? manner.stride : steps;
  MUST(backend->set_parameters(population, 0, members,
                               trial->start + (trial->job.member_count - members) *
                                                  trial->net.parameter_count));
  bool active[MOST_MEMBERS] = {false};
  active[members - 1] = true;
  if (manner.resting)
    MUST(backend->set_active(population, active));
  for (uint64_t epoch = 0; epoch < 2; epoch++)
    for (size_t first = 0; first < steps; first += stride)
      MUST(backend->run(population, epoch, first, min_size(stride, steps - first)));
  MUST(backend->get_parameters(population, 0, members, result->parameters));
  for (RowPart part = ROWS_ALL; part <= ROWS_HELD_OUT; part++)
    MUST(backend->evaluate(population, job->training, part, 0, rows, result->tallies[part],
                           part == ROWS_ALL ? result->answers : NULL));
  MUST(backend->predict(population, job->training, 0, rows, result->outputs));
  MUST(backend->check_guards(population));
}

static void release(Result *result) {
  free(result->parameters);
  free(result->outputs);
  free(result->answers);
}

/* False if the plan does not take that job. */
static bool attempt(const Target *target, const Trial *trial, Manner manner, Result *result) {
  const Backend *backend = target->backend;
  Dataset data = trial->data;
  Job job = trial->job;
  job.training = &data;
  job.threads = manner.threads ? manner.threads : 1;
  job.plan = target->plan;
  if (manner.alone) {
    job.pass_rows = 7;
    job.members += job.member_count - 1;
    job.member_count = 1;
  }
  Device device;
  Plan plan;
  setenv("MINNOW_ISA", target->isa ? target->isa : "", 1);
  MUST(backend->probe(0, &device));
  if (backend->plan(&device, &job, &plan))
    return false;
  assert_true(!target->plan || strstr(plan.name, target->plan));
  assert_true(!target->isa || strstr(plan.name, target->isa));

  *result = (Result){0};
  MUST(ALLOCATE(result->parameters, job.member_count * trial->net.parameter_count));
  MUST(ALLOCATE(result->outputs, job.member_count * data.rows * trial->net.outputs));
  MUST(ALLOCATE(result->answers, job.member_count * data.rows));
  Population *population = NULL;
  if (backend->upload)
    MUST(backend->upload(&device, &data));
  MUST(backend->create(&device, &job, &plan, &population));
  exercise(backend, population, trial, manner, result);
  backend->destroy(population);
  if (backend->discard)
    backend->discard(&data);
  return true;
}

static Result result_of(const Target *target, const Trial *trial, Manner manner) {
  Result result;
  MUST(!attempt(target, trial, manner, &result));
  return result;
}

static void expect(bool holds, const Trial *trial, const char *what, double found, double wanted) {
  const Recipe *r = &trial->recipe;
  if (!holds)
    fail_msg("%s: %.9g, not %.9g\n  seed %llu: \"%s\" on %zu rows of %zu %s%s, batch %zu, %zu "
             "members, bias %d, shuffle %d, subsets %d",
             what, found, wanted, (unsigned long long)r->seed, r->layers, r->rows, r->features,
             r->standardised ? "standardised " : "", r->floats ? "floats" : "bytes", r->batch,
             r->members, !r->no_bias, r->shuffle, r->subsets);
}

static void expect_close(const Trial *trial, const char *what, const float *found,
                         const float *wanted, size_t count, double tolerance) {
  for (size_t i = 0; i < count; i++)
    expect(fabsf(found[i] - wanted[i]) <= tolerance, trial, what, found[i], wanted[i]);
}

static void compare_with_plain(const Trial *trial, const Result *found, const Result *wanted) {
  size_t members = trial->job.member_count, rows = trial->data.rows, classes = trial->net.outputs;
  expect_close(trial, "parameter", found->parameters, wanted->parameters,
               members * trial->net.parameter_count, TOLERANCE);
  expect_close(trial, "output", found->outputs, wanted->outputs, members * rows * classes,
               TOLERANCE);
  for (size_t member = 0; member < members; member++) {
    size_t ties = 0; /* rows that rounding may decide either way */
    for (size_t row = member * rows; row < (member + 1) * rows; row++) {
      const float *outputs = wanted->outputs + row * classes;
      ties += found->answers[row] != wanted->answers[row];
      expect_close(trial, "answer's probability", outputs + found->answers[row],
                   outputs + wanted->answers[row], 1, TOLERANCE);
    }
    for (RowPart part = ROWS_ALL; part <= ROWS_HELD_OUT; part++) {
      Tally a = found->tallies[part][member], b = wanted->tallies[part][member];
      expect(a.rows == b.rows && a.known == b.known, trial, "rows", (double)a.rows, (double)b.rows);
      expect(fabs(a.loss - b.loss) <= TOLERANCE * (double)b.rows, trial, "loss", a.loss, b.loss);
      expect(fabs((double)a.wrong - (double)b.wrong) <= (double)ties, trial, "wrong rows",
             (double)a.wrong, (double)b.wrong);
    }
  }
}

static void compare_manners(const Target *target, const Trial *trial, const Result *usual) {
  static const Manner manners[] = {
      {.threads = 2, .stride = 1}, {.threads = 5, .alone = true}, {.threads = 3, .resting = true}};
  size_t count = trial->net.parameter_count, last = trial->job.member_count - 1;
  size_t outputs = trial->data.rows * trial->net.outputs;
  for (const Manner *manner = manners; manner < manners + COUNT(manners); manner++) {
    if (manner->resting && !last)
      continue;
    Result other = result_of(target, trial, *manner);
    size_t mine = manner->alone ? 0 : last;
    expect_close(trial, "the bits of a parameter", other.parameters + mine * count,
                 usual->parameters + last * count, count, 0);
    expect_close(trial, "the bits of an output", other.outputs + mine * outputs,
                 usual->outputs + last * outputs, outputs, 0);
    double loss = other.tallies[ROWS_ALL][mine].loss, wanted = usual->tallies[ROWS_ALL][last].loss;
    expect(loss == wanted, trial, "the bits of a loss", loss, wanted);
    if (manner->resting)
      expect_close(trial, "an inactive parameter", other.parameters, trial->start, last * count, 0);
    release(&other);
  }
}

/* One below, at and one above the sizes that some kernel works in. */
static const size_t edges[] = {1,  2,  3,  4,  5,  6,   7,   8,   9,   11,  12,  13,  15,  16,
                               17, 23, 24, 25, 31, 32,  33,  35,  36,  37,  63,  64,  65,  71,
                               72, 73, 95, 96, 97, 111, 112, 113, 127, 128, 129, 255, 256, 257};

static const Recipe special[] = {
    {"dense(10)", .features = 784, .rows = 250, .batch = 100, .no_bias = true},
    {"dense(400) relu dense(10)", .features = 784, .rows = 120, .batch = 100, .no_bias = true},
    {"dense(300) relu dense(100) relu dense(10)", .features = 784, .rows = 90, .batch = 77,
     .shuffle = true},
    {"dense(1)", .features = 1, .rows = 1, .batch = 1},
    {"relu dense(9) relu relu identity dense(5) dense(3) relu softmax", .features = 7, .rows = 40,
     .batch = 9, .floats = true, .members = 2},
    {"dense(4) relu dense(4) relu dense(4) relu dense(4) relu dense(4) relu dense(2) relu",
     .features = 2, .rows = 30, .batch = 4, .floats = true, .shuffle = true},
    {"dense(20) relu dense(1000)", .features = 10, .rows = 30, .batch = 13},
    {"dense(3)", .features = 2300, .rows = 300, .batch = 131, .floats = true, .standardised = true},
    {"dense(540) dense(7)", .features = 33, .rows = 1100, .batch = 1030, .shuffle = true},
    {"dense(760) dense(730) dense(2)", .features = 3, .rows = 9, .batch = 5},
    {"dense(2) dense(5)", .features = 257, .rows = 700, .batch = 700, .standardised = true},
};

enum { SHAPES = COUNT(special) + COUNT(edges) + 30 };

/* The special ones; then each edge as every size in turn; then sizes at random. */
static Recipe recipe_of(size_t number) {
  Key key = random_bits(2026, number), drawn = 0;
#define PICK(count) (size_t)(random_bits(key, drawn++) % (count))
  Recipe recipe = {0};
  if (number < COUNT(special)) {
    recipe = special[number];
  } else {
    size_t sizes[6], edge = number - COUNT(special);
    for (size_t i = 0; i < COUNT(sizes); i++)
      sizes[i] = edge < COUNT(edges) ? edges[(edge + 7 * i) % COUNT(edges)] : 1 + PICK(140);
    recipe.features = sizes[0];
    recipe.batch = sizes[1];
    recipe.rows = recipe.batch + PICK(2 * recipe.batch);
    char *end = recipe.layers;
    for (size_t hidden = edge < COUNT(edges) ? 1 + PICK(2) : PICK(4), i = 0; i < hidden; i++)
      end += sprintf(end, "dense(%zu) %s", sizes[3 + i], PICK(5) ? "relu " : "");
    sprintf(end, "dense(%zu)", sizes[2]);
    recipe.floats = !PICK(3);
    recipe.standardised = !PICK(4);
    recipe.no_bias = !PICK(3);
    recipe.shuffle = PICK(2);
    recipe.subsets = !PICK(3);
    recipe.members = PICK(4) ? 1 : 2 + PICK(2);
  }
#undef PICK
  recipe.seed = number;
  return recipe;
}

static Result references[SHAPES];

static void conform(void **state) {
  const Target *target = *state;
  const char *every = mn_environment("MINNOW_TEST_EVERY");
  size_t tried = 0, taken = 0;
  for (size_t number = 0; number < SHAPES; number += every ? strtoul(every, NULL, 10) : 1) {
    Trial trial;
    Result result;
    trial_make(&trial, recipe_of(number));
    if (!references[number].parameters)
      references[number] = result_of(&plain, &trial, (Manner){0});
    tried++;
    if (attempt(target, &trial, (Manner){0}, &result)) {
      taken++;
      compare_with_plain(&trial, &result, &references[number]);
      compare_manners(target, &trial, &result);
      release(&result);
    }
    trial_release(&trial);
  }
  print_message("%s took %zu of %zu shapes\n", target->name, taken, tried);
  assert_true(2 * taken > tried);
}

/* A member that overflows must come back as not finite, and must harm no other. */
static void diverge(void **state) {
  Trial trial;
  trial_make(&trial, (Recipe){"dense(9) relu dense(9) relu dense(4)", .features = 20, .rows = 40,
                              .batch = 8, .members = 2});
  Result wanted = result_of(*state, &trial, (Manner){0});
  trial.members[0].rate = 1e30F;
  Result found = result_of(*state, &trial, (Manner){0});
  size_t count = trial.net.parameter_count;
  assert_false(isfinite(found.tallies[ROWS_ALL][0].loss));
  expect_close(&trial, "a neighbour", found.parameters + count, wanted.parameters + count, count,
               0);
  release(&wanted);
  release(&found);
  trial_release(&trial);
}

static Target targets[16];
static struct CMUnitTest tests[2 * COUNT(targets)];
static size_t target_count;

static void add(const Backend *backend, const char *isa, const char *plan) {
  Target *target = &targets[target_count];
  *target = (Target){backend, plan, isa, ""};
  snprintf(target->name, sizeof target->name, "%s %s", isa ? isa : backend->name, plan);
  tests[2 * target_count] = (struct CMUnitTest){target->name, conform, .initial_state = target};
  tests[2 * target_count++ + 1] = (struct CMUnitTest){"diverge", diverge, .initial_state = target};
}

int main(void) {
  const char *device = mn_environment("MINNOW_TEST_DEVICE");
  bool only_cuda = device && !strcmp(device, "cuda");
  for (const Isa *isa = mn_isas; !only_cuda && isa->name; isa++) {
    if (!isa->present()) {
      printf("%s is skipped: this processor does not have it\n", isa->name);
      continue;
    }
    add(&mn_cpu_backend, isa->name, "dense");
    add(&mn_cpu_backend, isa->name, "sparse");
  }
  Device card;
  if (!mn_cuda_backend.probe(0, &card)) {
    add(&mn_cuda_backend, NULL, "walk");
    add(&mn_cuda_backend, NULL, "resident");
  } else {
    printf("cuda %s: %s\n", only_cuda ? "is needed" : "is skipped", minnow_error());
    if (only_cuda)
      return EXIT_FAILURE;
  }
  int failed = _cmocka_run_group_tests("conformance", tests, 2 * target_count, NULL, NULL);
  for (size_t i = 0; i < SHAPES; i++)
    release(&references[i]);
  return failed;
}
