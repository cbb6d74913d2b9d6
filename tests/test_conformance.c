/* Runs each plan and instruction set of a backend against `plain`, over tile edges and seeded
 * random shapes, and holds each to the promises of backend.h. support/devices.h says which backend.
 *
 * MINNOW_TEST_EVERY=N takes only every Nth shape, from number MINNOW_TEST_FIRST on, for slow tools.
 * MINNOW_TEST_PART=K with MINNOW_TEST_PARTS=N takes the Kth of N parts of those shapes and of the
 * other tests. A second argument names the only test to run. */
#include "backend/cpu/isa.h"
#include "support/comparing.h"
#include "support/devices.h"
#include "support/recipes.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

static Result references[RECIPES];

static void conform(void **state) {
  const Target *target = *state;
  Sample sample = sample_asked();
  size_t tried = 0, taken = 0;
  for (size_t number = sample.first; number < RECIPES; number += sample.every) {
    Trial trial;
    Result result;
    trial_make(&trial, recipe_of(number));
    if (!references[number].state)
      references[number] = result_of(&plain, &trial, (TestVariant){0});
    tried++;
    if (attempt(target, &trial, (TestVariant){0}, &result)) {
      taken++;
      compare_with_plain(&trial, &result, &references[number]);
      compare_variants(target, &trial, &result);
      release(&result);
    }
    trial_release(&trial);
  }
  print_message("%s took %zu of %zu shapes\n", target->name, taken, tried);
}

/* Only a plan that is bound by the card's size may refuse the trial. */
static void conform_on(const Target *target, const Trial *trial) {
  Result found, wanted = result_of(&plain, trial, (TestVariant){0});
  if (attempt(target, trial, (TestVariant){0}, &found)) {
    compare_with_plain(trial, &found, &wanted);
    compare_variants(target, trial, &found);
    release(&found);
  } else {
    assert_true(multiprocessors_for(target, trial) > 0);
  }
  release(&wanted);
}

static void conform_if_it_fits(const Target *target, Recipe recipe) {
  Trial trial;
  trial_make(&trial, recipe);
  conform_on(target, &trial);
  trial_release(&trial);
}

/* Sizes that plain is too slow for, at which the cpu's kernels copy operands and split their
 * matmuls. A last batch has any number of rows. */
static void split_large_matmuls(void **state) {
  static const size_t known[][4] = {/* inputs, units, batch and rows */
                                    {200, 401, 777, 778},
                                    {784, 1024, 128, 224},
                                    {100, 90, 1000, 1001},
                                    {900, 9, 150, 153}};
  const Sample sample = sample_asked();
  for (size_t number = sample.first; number < 7; number += sample.every) {
    Rng rng = {random_bits(7, number), 0};
    size_t sizes[4] = {1 + pick(&rng, 600), 1 + pick(&rng, 600), 48 + pick(&rng, 900)};
    sizes[3] = sizes[2] + 1 + pick(&rng, sizes[2]);
    if (number < COUNT(known))
      memcpy(sizes, known[number], sizeof sizes);
    Recipe recipe = {
        .features = sizes[0], .batch = sizes[2], .rows = sizes[3], .floats = true, .seed = number};
    sprintf(recipe.layers, "dense(%zu) tanh dense(%zu)", sizes[1], 2 + pick(&rng, 30));
    Trial trial;
    trial_make(&trial, recipe);
    Result result = result_of(*state, &trial, (TestVariant){0});
    compare_variants(*state, &trial, &result);
    release(&result);
    trial_release(&trial);
  }
}

/* Layers that are wide beside their batch, so that the backward pass takes split-K: by dot products
 * and by transposed weights, in 2, 4 and 8 splits, and into deltas that were made by rows. */
static void split_wide_layers(void **state) {
  static const Recipe recipes[] = {
      {"dense(70) tanh dense(131) gelu dropout(0.1) dense(523) tanh dense(3)", .batch = 7},
      {"dense(9) tanh dense(1030) tanh dense(2)", .batch = 25, .optimizer = OPTIMIZER_ADAM},
      {"dense(67) sigmoid dense(150) tanh dense(3)", .batch = 18, .members = 2}};
  const Sample sample = sample_asked();
  for (size_t number = sample.first; number < COUNT(recipes); number += sample.every) {
    Recipe recipe = recipes[number];
    recipe.features = 5;
    recipe.floats = true;
    recipe.rows = recipe.batch + 3;
    conform_if_it_fits(*state, recipe);
  }
}

/* One thread scatters these sparse layers' updates, and two go by lists. Both must pass over an
 * input that is always zero, or they would flush its subnormal weight. */
static void scatter_as_listed(void **state) {
  for (int number = 0; number < 12; number++) {
    Recipe recipe = {.features = 70, .rows = 25, .batch = 20, .optimizer = number % 3};
    sprintf(recipe.layers, "dense(%d) relu dense(3)", 6 + number / 3 * 8);
    Trial trial;
    trial_make(&trial, recipe);
    for (size_t row = 0; row < trial.data.rows; row++)
      ((uint8_t *)trial.data.inputs)[row * trial.data.features] = 0;
    trial.members->hyperparameters.decay = 0;
    trial.start[0] = FLT_MIN / 4;
    Result scattered = result_of(*state, &trial, (TestVariant){0});
    Result listed = result_of(*state, &trial, (TestVariant){.threads = 2});
    expect_close(&trial, "the bits of a parameter", scattered.state, listed.state,
                 state_size(&trial.job), 0);
    release(&scattered);
    release(&listed);
    trial_release(&trial);
  }
}

/* One thread takes these long lists in slices, and five have too few rows each for that. Among the
 * lists are empty ones, and ones with fewer entries than there are slices. */
static void slice_long_lists(void **state) {
  for (int units = 32; units < 200; units += 59) {
    Recipe recipe = {.features = 1100, .rows = 48, .batch = 47};
    sprintf(recipe.layers, "dense(%d) tanh dense(3)", units);
    Trial trial;
    trial_make(&trial, recipe);
    for (size_t row = 0; row < recipe.rows; row++)
      for (size_t at = row % 3 ? 1100 - 13 * row : row / 3 % 4; at < recipe.features; at++)
        ((uint8_t *)trial.data.inputs)[row * recipe.features + at] = 0;
    conform_on(*state, &trial);
    trial_release(&trial);
  }
}

/* Most kinds of operation in as little work as may be, for a simulator. */
static void conform_briefly(void **state) {
  Trial trial;
  trial_make(&trial, (Recipe){"conv(2,2) relu maxpool(2) conv(3,2) tanh avgpool(2,stride=1) "
                              "dropout(0.2) dense(5) residual(layernorm) relu tanh dense(2)",
                              .image = {2, 7, 7}, .rows = 3, .batch = 3,
                              .optimizer = OPTIMIZER_ADAM, .weighted = true, .shuffle = true});
  Result found = result_of(*state, &trial, (TestVariant){0});
  Result wanted = result_of(&plain, &trial, (TestVariant){0});
  compare_with_plain(&trial, &found, &wanted);
  release(&found);
  release(&wanted);
  trial_release(&trial);
}

/* Muon's matrices: wide, tall, square and of one row, in one tile and in several, and with split-K.
 */
static void orthogonalize(void **state) {
  static const Recipe recipes[] = {
      {"dense(66) tanh dense(70) tanh dense(3) dense(1) dense(2)", .features = 261, .rows = 12,
       .batch = 9, .members = 2, .subsets = true, .decaying = true},
      {"dense(5) tanh residual(layernorm dense(300) gelu dense(5)) dense(5) dense(4)",
       .features = 4, .rows = 30, .batch = 20, .encoded = {1, 2, 28}, .no_bias = true,
       .schedule = SCHEDULE_LINEAR},
      {"dense(9) tanh dense(3)", .features = 20, .rows = 800, .batch = 400},
      {"conv(19,3) batchnorm gelu dense(3)", .image = {2, 5, 4}, .rows = 9, .batch = 5,
       .no_bias = true}};
  size_t taken = 0;
  for (size_t number = 0; number < COUNT(recipes); number++) {
    Recipe recipe = recipes[number];
    recipe.optimizer = OPTIMIZER_MUON;
    Trial trial;
    Result found;
    trial_make(&trial, recipe);
    if (attempt(*state, &trial, (TestVariant){0}, &found)) {
      Result wanted = result_of(&plain, &trial, (TestVariant){0});
      compare_with_plain(&trial, &found, &wanted);
      compare_variants(*state, &trial, &found);
      release(&found);
      release(&wanted);
      taken++;
    }
    trial_release(&trial);
  }
  assert_true(taken > 0);
}

/* Small convolutional nets at batches that take one cluster, or several, or several passes of each.
 */
static void convolve_small_images(void **state) {
  static const Recipe recipes[] = {
      {"conv(9,3,pad=1) gelu avgpool(2) conv(18,5,pad=2) silu maxpool(2) dense(20) tanh dense(3)",
       .image = {3, 12, 13}, .weighted = true, .optimizer = OPTIMIZER_ADAM},
      {"dropout(0.1) conv(6,3) relu maxpool(2) dropout(0.2) conv(7,2) tanh dropout(0.1) "
       "conv(5,2x3,pad=1) sigmoid avgpool(1x2) dense(3)",
       .image = {1, 15, 14}, .floats = true, .standardised = true, .shuffle = true},
      {"conv(9,3,pad=1) elu maxpool(2) conv(18,4x5,pad=3x1) relu maxpool(3x2) conv(5,2) dense(3)",
       .image = {2, 16, 19}, .loss = LOSS_MSE, .no_bias = true}};
  static const size_t batches[] = {1, 5, 23, 70};
  const Sample sample = sample_asked();
  for (size_t number = sample.first; number < COUNT(recipes) * COUNT(batches);
       number += sample.every) {
    Recipe recipe = recipes[number / COUNT(batches)];
    recipe.batch = batches[number % COUNT(batches)];
    recipe.rows = recipe.batch + 3;
    recipe.seed = number;
    conform_if_it_fits(*state, recipe);
  }
}

/* Jobs with more tiles than a card holds at once, or with few tiles and deep sums. The walk then
 * gives a block a run of bands, or takes split-K on its larger tiles. */
static void fill_the_card(void **state) {
  static const Recipe recipes[] = {
      {"conv(34,3,pad=1) silu avgpool(2) conv(53,5,pad=1) tanh dense(3)", .image = {1, 14, 14},
       .batch = 133, .rows = 140},
      {"conv(30,3) gelu conv(64,3) sigmoid avgpool(2) dense(3)", .image = {3, 11, 12}, .batch = 70,
       .rows = 75, .members = 3, .optimizer = OPTIMIZER_MOMENTUM},
      {"dense(301) tanh dropout(0.2) dense(70) gelu dense(20)", .features = 2001, .batch = 230,
       .rows = 299, .floats = true},
      {"dense(40) tanh dense(3)", .features = 1500, .batch = 45, .rows = 50, .floats = true,
       .members = 2, .optimizer = OPTIMIZER_NESTEROV}};
  const Sample sample = sample_asked();
  for (size_t number = sample.first; number < COUNT(recipes); number += sample.every)
    conform_if_it_fits(*state, recipes[number]);
}

/* A member that overflows must come back as not finite, and must harm no other. */
static void diverge(void **state) {
  Trial trial;
  trial_make(&trial, (Recipe){"dense(9) relu dense(9) relu dense(4)", .features = 20, .rows = 40,
                              .batch = 8, .members = 2});
  Result wanted = result_of(*state, &trial, (TestVariant){0});
  trial.members[0].hyperparameters.rate = 1e30F;
  Result found = result_of(*state, &trial, (TestVariant){0});
  size_t count = trial.net.parameter_count;
  assert_false(isfinite(found.metric_sums[ROWS_ALL][0].loss));
  expect_close(&trial, "a neighbour", found.state + count, wanted.state + count, count, 0);
  release(&wanted);
  release(&found);
  trial_release(&trial);
}

/* The moments of a weight whose input is always zero fade away. On the host they must not become
 * subnormal, or every later step is slow. */
static void fade(void **state) {
  const Target *pair[] = {*state, &plain};
  Trial trial;
  trial_make(&trial, (Recipe){"dense(3)", .features = 5, .rows = 600, .batch = 1,
                              .optimizer = OPTIMIZER_ADAM});
  size_t count = trial.net.parameter_count;
  memset((void *)trial.data.inputs, 0, trial.data.rows * trial.data.features);
  trial.start[count] = 1e-19F;
  trial.start[2 * count] = 2 * FLT_MIN;
  for (size_t i = 0; i < COUNT(pair); i++) {
    Result result = result_of(pair[i], &trial, (TestVariant){0});
    for (size_t at = count; at <= 2 * count; at += count) {
      expect_close(&trial, "a faded moment", result.state + at, (float[]){0}, 1, 1e-30);
      assert_true(pair[i]->backend->upload || fpclassify(result.state[at]) != FP_SUBNORMAL);
    }
    expect_close(&trial, "its weight", result.state, trial.start, 1, 0);
    release(&result);
  }
  trial_release(&trial);
}

/* Parameters that were set aside come back, for just those members, and the moments stay. */
static void keep_and_restore(void **state) {
  enum { PARAMETERS = 5 * 9 + 9 + 9 * 3 + 3, SIZE = 2 * PARAMETERS };
  const Target *pair[] = {*state, &plain};
  Trial trial;
  trial_make(&trial, (Recipe){"dense(9) tanh dense(3)", .features = 5, .rows = 8, .batch = 4,
                              .members = 3, .optimizer = OPTIMIZER_MOMENTUM});
  for (size_t i = 0; i < COUNT(pair); i++) {
    const Backend *backend = pair[i]->backend;
    float states[3][3][SIZE]; /* after each of two epochs, and at the end */
    Job job = trial.job;
    job.plan = pair[i]->plan;
    job.keeps = true;
    Setup setup = {backend, pair[i]->isa, &job, .data = {&trial.data}};
    assert_ok(set_up(&setup));
    Population *population = setup.population;
    assert_ok(backend->set_state(population, 0, 3, trial.start));
    for (size_t epoch = 0; epoch < 2; epoch++) {
      assert_ok(backend->run(population, FIRST_EPOCH + epoch, 0, 2));
      assert_ok(backend->get_state(population, 0, 3, *states[epoch]));
      assert_ok(backend->keep(population, (bool[]){!epoch, !epoch, true}, false));
    }
    assert_ok(backend->keep(population, (bool[]){true, false, true}, true));
    assert_ok(backend->get_state(population, 0, 3, *states[2]));
    take_down(&setup);
    assert_memory_not_equal(states[0][0], states[1][0], PARAMETERS * sizeof(float));
    memcpy(states[1][0], states[0][0], PARAMETERS * sizeof(float));
    expect_close(&trial, "a kept state", *states[2], *states[1], 3 * (size_t)SIZE, 0);
  }
  trial_release(&trial);
}

/* Each member's average moves by its own step. Only the embedding and the first weights shrink. */
static void average_and_shrink(void **state) {
  enum { PENALISED = 8 * 9 + 70 * 21, SIZE = PENALISED + 70 + 3 * 70 + 3 };
  const AveragingStep start = {.rate = 1}, swap = {.rate = SWAP_AVERAGE}, moved = {0.25F, 0.125F};
  const Target *pair[] = {*state, &plain};
  Trial trial;
  trial_make(&trial, (Recipe){"dense(70) tanh dense(3)", .features = 4, .rows = 8, .batch = 4,
                              .members = 2, .encoded = {13, 1, 9}});
  assert_int_equal(trial.net.parameter_count, SIZE);
  for (size_t i = 0; i < COUNT(pair); i++) {
    const Backend *backend = pair[i]->backend;
    float weights[2][SIZE], averages[2][SIZE];
    Job job = trial.job;
    job.plan = pair[i]->plan;
    job.averages = true;
    Setup setup = {backend, pair[i]->isa, &job, .data = {&trial.data}};
    assert_ok(set_up(&setup));
    Population *population = setup.population;
    assert_ok(backend->set_state(population, 0, 2, trial.start));
    assert_ok(backend->average(population, (AveragingStep[]){start, start}));
    assert_ok(backend->average(population, (AveragingStep[]){{0}, moved}));
    assert_ok(backend->get_state(population, 0, 2, *weights));
    assert_ok(backend->average(population, (AveragingStep[]){swap, swap}));
    assert_ok(backend->get_state(population, 0, 2, *averages));
    take_down(&setup);
    assert_memory_equal(weights[0], trial.start, sizeof *weights);
    assert_memory_equal(averages[0], trial.start, sizeof *weights);
    for (size_t at = 0; at < SIZE; at++) {
      const float old = trial.start[SIZE + at];
      const float shrunk = at < PENALISED ? copysignf(fmaxf(fabsf(old) - 0.125F, 0), old) : old;
      expect_close(&trial, "a shrunk weight", &weights[1][at], &shrunk, 1, 0);
      expect_close(&trial, "an average", &averages[1][at], (float[]){(3 * old + shrunk) / 4}, 1,
                   1e-7);
    }
  }
  trial_release(&trial);
}

/* A member's own dropout is just that of a net whose layers say so. */
static void drop_its_own(void **state) {
  Trial own, written;
  Recipe recipe = {"dense(7) dropout(0.1) dense(9) relu dropout(0.2) dense(3)", .features = 5,
                   .rows = 8, .batch = 4};
  trial_make(&own, recipe);
  own.job.own_dropouts = true;
  own.members->hyperparameters.dropouts.rates[1] = 0.6F;
  strstr(recipe.layers, "0.2")[2] = '6';
  trial_make(&written, recipe);
  Result found = result_of(*state, &own, (TestVariant){0});
  Result wanted = result_of(&plain, &written, (TestVariant){0});
  compare_with_plain(&own, &found, &wanted);
  release(&found);
  release(&wanted);
  trial_release(&own);
  trial_release(&written);
}

/* Members may share a gathered batch, but not with one that differs in any one way. */
static void stand_apart(void **state) {
  static const uint32_t backwards[] = {9, 8, 7, 6, 5, 4, 3, 2, 1, 0};
  static const float others[] = {0.001F, 0.002F, 0.003F, 0.004F};
  enum { SEED, ROWS, TRAINING, HELD_OUT, SCALE, SHIFTS, SCALES, WAYS };
  for (int way = 0; way < WAYS; way++) {
    Trial trial;
    trial_make(&trial, (Recipe){"dense(5) tanh dense(3)", .features = 4, .rows = 10, .batch = 4,
                                .members = 3, .shuffle = true, .together = true,
                                .standardised = way >= SHIFTS});
    for (size_t i = 0; i < 3; i++)
      trial.members[i].training = 8, trial.members[i].held_out = 2;
    Member *odd = &trial.members[1];
    odd->seed += way == SEED;
    odd->rows = way == ROWS ? backwards : NULL;
    odd->training -= way == TRAINING;
    odd->held_out -= way == HELD_OUT;
    odd->scale *= way == SCALE ? 2 : 1;
    odd->shifts = way == SHIFTS ? others : odd->shifts;
    odd->scales = way == SCALES ? others : odd->scales;
    Result found, wanted = result_of(&plain, &trial, (TestVariant){0});
    if (attempt(*state, &trial, (TestVariant){0}, &found)) {
      compare_with_plain(&trial, &found, &wanted);
      release(&found);
    } else {
      assert_true(way >= SHIFTS); /* which the sparse plan refuses */
    }
    release(&wanted);
    trial_release(&trial);
  }
}

/* More members than one launch of a GPU can take. */
static void crowd(void **state) {
  enum { MEMBERS = 70000, SIZE = 4 };
  static Member members[MEMBERS];
  static float states[MEMBERS][SIZE];
  const Target *target = *state;
  Trial trial;
  trial_make(&trial, (Recipe){"dense(2)", .features = 1, .rows = 4, .batch = 2});
  for (size_t i = 0; i < MEMBERS; i++) {
    members[i] = trial.members[0];
    memcpy(states[i], trial.start, sizeof states[i]);
  }
  Job job = trial.job;
  job.members = members;
  job.member_count = MEMBERS;
  job.plan = target->plan;
  Setup setup = {target->backend, target->isa, &job, .data = {&trial.data}};
  assert_ok(set_up(&setup));
  Population *population = setup.population;
  assert_ok(target->backend->set_state(population, 0, MEMBERS, *states));
  for (uint64_t epoch = FIRST_EPOCH; epoch < FIRST_EPOCH + 2; epoch++)
    assert_ok(target->backend->run(population, epoch, 0, 2));
  assert_ok(target->backend->get_state(population, 0, MEMBERS, *states));
  take_down(&setup);
  Result alone = result_of(target, &trial, (TestVariant){0});
  for (size_t i = 0; i < MEMBERS; i++)
    expect_close(&trial, "the bits of a parameter", states[i], alone.state, SIZE, 0);
  release(&alone);
  trial_release(&trial);
}

/* A graph that is cut short after any layer gives what plain's does. */
static void stop_at_each_layer(void **state) {
  Trial trial;
  trial_make(&trial, (Recipe){"identity tanh maxpool(1x2) conv(5,3) relu maxpool(2) flatten "
                              "dense(7) dropout(0.5) dense(3)",
                              .image = {3, 9, 20}, .rows = 11, .batch = 1});
  for (size_t layers = 1; layers <= trial.net.body_count; layers++) {
    enum { MOST = 11 * 3 * 9 * 20 };
    float outputs[2][MOST];
    const Target *pair[] = {*state, &plain};
    Graph graph = {0};
    assert_ok(mn_graph_build_part(&graph, &trial.net, layers));
    assert_int_equal(graph.outputs, trial.net.layers[layers - 1].about.outputs);
    for (size_t i = 0; i < COUNT(pair); i++) {
      const Backend *backend = pair[i]->backend;
      Job job = {&graph, trial.members, 1, .pass_rows = 4, .threads = 2, .every_thread = true};
      Dataset data = trial.data;
      Setup setup = {backend, pair[i]->isa, &job, .data = {&data}};
      assert_ok(set_up(&setup));
      assert_ok(backend->set_state(setup.population, 0, 1, trial.start));
      assert_ok(backend->predict(setup.population, &data, 0, data.rows, outputs[i]));
      take_down(&setup);
    }
    expect_close(&trial, "a layer's output", outputs[0], outputs[1],
                 trial.data.rows * graph.outputs, TOLERANCE);
    mn_graph_release(&graph);
  }
  trial_release(&trial);
}

static Target targets[16];
static struct CMUnitTest tests[12 * COUNT(targets) + 1];
static size_t target_count, test_count;

/* Each plan must take a third of the shapes, or `conform` could pass on next to nothing. This only
 * plans, so one part can ask of every shape. */
static void take_a_third(void **state) {
  (void)state;
  size_t taken[COUNT(targets)] = {0};
  for (size_t number = 0; number < RECIPES; number++) {
    Trial trial;
    trial_make(&trial, recipe_of(number));
    for (size_t i = 0; i < target_count; i++) {
      Device device;
      Job job = job_for(&targets[i], &trial, (TestVariant){0});
      taken[i] += !choose_plan(&(Setup){targets[i].backend, targets[i].isa, .job = &job}, &device);
    }
    trial_release(&trial);
  }
  for (size_t i = 0; i < target_count; i++)
    if (3 * taken[i] <= RECIPES)
      fail_msg("%s takes only %zu of %d shapes", targets[i].name, taken[i], RECIPES);
}

/* Adds a test that takes its own part of some shapes. */
static void add_to_all(const char *name, CMUnitTestFunction test, Target *target) {
  tests[test_count++] = (struct CMUnitTest){name, test, .initial_state = target};
}

/* Adds a test to just one of the parts, each in turn. */
static void deal(const char *name, CMUnitTestFunction test, Target *target) {
  static size_t dealt;
  const Sample part = part_asked();
  if (dealt++ % part.every == part.first)
    add_to_all(name, test, target);
}

static void add(const Backend *backend, const char *isa, const char *plan) {
  Target *target = &targets[target_count++];
  *target = (Target){backend, plan, isa, !strcmp(plan, "dense"), ""};
  snprintf(target->name, sizeof target->name, "%s %s", isa ? isa : backend->name, plan);
  add_to_all(target->name, conform, target);
  deal("diverge", diverge, target);
  deal("fade", fade, target);
  deal("keep", keep_and_restore, target);
  if (strstr("dense walk loops", plan)) {
    deal("average", average_and_shrink, target);
    deal("each layer", stop_at_each_layer, target); /* which names no plan, so once is enough */
  }
  if (strstr("dense sparse walk loops", plan))
    deal("muon", orthogonalize, target);
  deal("own dropout", drop_its_own, target);
  deal("apart", stand_apart, target);
  if (!strstr(plan, "resident") && strcmp(plan, "loops") != 0) /* which takes one at a time */
    deal("crowd", crowd, target);
  if (!strcmp(plan, "dense")) {
    add_to_all("large", split_large_matmuls, target);
    add_to_all("wide", split_wide_layers, target);
  }
  if (!strcmp(plan, "resident-rows"))
    add_to_all("small images", convolve_small_images, target);
  if (!strcmp(plan, "walk") && backend == &mn_cuda_backend)
    add_to_all("full card", fill_the_card, target);
  if (!strcmp(plan, "sparse")) {
    deal("scatter", scatter_as_listed, target);
    deal("slices", slice_long_lists, target);
  }
  if (!strcmp(plan, "walk"))
    deal("brief", conform_briefly, target);
}

int main(int count, char **arguments) {
  const Backend *backend = backend_under_test(arguments);
  cmocka_set_test_filter(count > 2 ? arguments[2] : NULL);
  for (const Isa *isa = mn_isas; backend == &mn_cpu_backend && isa->name; isa++) {
    if (!isa->present()) {
      printf("%s is skipped: this processor does not have it\n", isa->name);
      continue;
    }
    add(backend, isa->name, "dense");
    add(backend, isa->name, "sparse");
  }
  if (backend == &mn_cuda_backend || backend == &mn_opencl_backend)
    add(backend, NULL, "walk");
  if (backend == &mn_openacc_backend)
    add(backend, NULL, "loops");
  if (backend == &mn_cuda_backend) {
    add(backend, NULL, "resident-units");
    add(backend, NULL, "resident-rows");
    add(backend, NULL, "fused");
    add(backend, NULL, "streamed");
    add(backend, NULL, "tiled");
  }
  if (number_asked("MINNOW_TEST_EVERY", 1) == 1)
    deal("a third", take_a_third, NULL);
  int failed = _cmocka_run_group_tests("conformance", tests, test_count, NULL, NULL);
  for (size_t i = 0; i < RECIPES; i++)
    release(&references[i]);
  return failed;
}
