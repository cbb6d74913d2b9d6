/* The cohorts that every population plan is tried on: many members of one shape, which differ in
 * all that members can. */
#ifndef MN_COHORTS_H
#define MN_COHORTS_H

#include "support/trial.h"

#include <stdio.h>
#include <string.h>

/* The smallest thing that must hold the net. */
typedef enum {
  FITS_NOTHING = -1 /* for a plan that may refuse any */,
  FITS_THREAD,
  FITS_LANE,
  FITS_BLOCK,
  FITS_CARD
} Fit;

typedef struct {
  Fit fit;
  Recipe recipe;
  size_t sharing; /* how many neighbours have the same rows and scaling */
  bool classes;   /* under binary cross-entropy: labels beside the targets */
  bool one_seed;  /* they have the same seed too */
  bool own_dropouts;
  bool unlisted; /* with `subsets`: the rows are held out as they come */
} Kind;

#define BCE LOSS_BINARY_CROSS_ENTROPY
#define TABLE .floats = true, .standardised = true

/* clang-format off */
static const Kind kinds[] = {
    {FITS_THREAD, {"dense(4) tanh dense(1) sigmoid", 2, 4, 4, 131, .floats = true,
                   .loss = LOSS_MSE}, .sharing = 70},
    {FITS_THREAD, {"dense(4) tanh dense(1) sigmoid", 2, 4, 4, 37, .loss = LOSS_MSE,
                   .shuffle = true, .optimizer = OPTIMIZER_ADAM, .schedule = SCHEDULE_COSINE}, .sharing = 37},
    {FITS_THREAD, {"dense(3) sigmoid dense(1) sigmoid", 2, 4, 1, 67, .loss = LOSS_MSE,
                   .shuffle = true, .optimizer = OPTIMIZER_MOMENTUM, .decaying = true}, .sharing = 40},
    {FITS_THREAD, {"dense(1)", 1, 1, 1, 1, .loss = LOSS_MSE}, .sharing = 1},
    {FITS_THREAD, {"dense(5) relu dense(3)", 4, 43, 8, 41, TABLE, .shuffle = true, .subsets = true,
                   .optimizer = OPTIMIZER_ADAM, .decaying = true}, .sharing = 1},
    {FITS_THREAD, {"dense(4) gelu dense(1) sigmoid", 5, 37, 5, 35, TABLE, .loss = BCE,
                   .subsets = true, .weighted = true}, .sharing = 17, .classes = true},
    {FITS_THREAD, {"dense(3) silu dense(3) sigmoid", 3, 20, 20, 19, .loss = BCE, .shuffle = true,
                   .subsets = true, .schedule = SCHEDULE_COSINE}, .classes = true, .unlisted = true},
    {FITS_THREAD, {"dense(3) leaky_relu(0.2) dense(2) sigmoid", 6, 33, 7, 21, .loss = BCE,
                   .no_bias = true, .optimizer = OPTIMIZER_MOMENTUM}, .sharing = 3},
    {FITS_THREAD, {"dense(3) tanh dense(4) softmax", 3, 29, 3, 23, TABLE, .loss = LOSS_MSE,
                   .weighted = true, .shuffle = true}, .sharing = 23},
    {FITS_THREAD, {"dropout(0.2) dense(4) relu dropout(0.3) dense(2)", 5, 12, 12, 33,
                   .shuffle = true}, .sharing = 33, .own_dropouts = true},
    {FITS_THREAD, {"tanh dense(2) dropout(0.4) sigmoid silu dense(2) dense(2) tanh dropout(0.1)", 3,
                   18, 4, 13, TABLE, .loss = LOSS_MSE, .subsets = true}, .sharing = 2},
    {FITS_THREAD, {"dense(3)", 9, 700, 290, 11, .subsets = true, .shuffle = true, .weighted = true,
                   .optimizer = OPTIMIZER_ADAM, .schedule = SCHEDULE_COSINE}, .sharing = 4},
    {FITS_THREAD, {"dense(3) relu dense(2)", 3, 101, 21, 39, .subsets = true, .shuffle = true},
                  .sharing = 18, .one_seed = true},
    {FITS_THREAD, {"dense(2) tanh dense(2)", 2, 19, 12, 29, .subsets = true, .shuffle = true,
                   .optimizer = OPTIMIZER_MOMENTUM}, .sharing = 1},
    {FITS_THREAD, {"dense(4) sin(2) dense(3)", 3, 40, 9, 35, TABLE, .loss = LOSS_QUANTILE, .subsets = true,
                   .optimizer = OPTIMIZER_NESTEROV, .schedule = SCHEDULE_LINEAR, .warming = true},
                  .sharing = 3},
    {FITS_THREAD, {"dense(3) mish dense(3)", 4, 30, 7, 25, .smoothed = true, .own_betas = true,
                   .optimizer = OPTIMIZER_ADAM, .schedule = SCHEDULE_ONE_CYCLE, .warming = true},
                  .sharing = 1},
    {FITS_THREAD, {"dense(3) elu dense(2)", 2, 20, 6, 17, .loss = LOSS_POISSON}, .sharing = 1},
    {FITS_THREAD, {"dense(3) softplus dense(2)", 2, 20, 6, 17, .loss = LOSS_HUBER,
                   .log_targets = true}, .sharing = 2},
    {FITS_LANE, {"dense(8) relu dense(3)", 4, 150, 32, 19, TABLE, .shuffle = true, .subsets = true,
                 .optimizer = OPTIMIZER_ADAM, .schedule = SCHEDULE_COSINE, .decaying = true}, .sharing = 5},
    {FITS_LANE, {"dense(17) tanh dropout(0.2) dense(7) gelu dense(2)", 13, 50, 15, 9, TABLE,
                 .loss = LOSS_MSE, .optimizer = OPTIMIZER_MOMENTUM, .weighted = true}, .own_dropouts = true},
    {FITS_LANE, {"dense(33) silu dense(1)", 8, 40, 17, 7, .loss = LOSS_MSE, .no_bias = true,
                 .subsets = true, .decaying = true}, .sharing = 7, .unlisted = true},
    {FITS_LANE, {"dropout(0.1) dense(9) dropout(0.1) sigmoid dropout(0.2) dropout(0.1) dense(15) "
                 "dropout(0.3) relu dense(9)", 17, 21, 9, 5, .shuffle = true}, .own_dropouts = true},
    {FITS_LANE, {"relu dense(16) relu relu identity dense(8) dense(17) relu softmax", 7, 11, 1, 3,
                 .floats = true}, .sharing = 1},
    {FITS_BLOCK, {"dense(33) residual(layernorm dense(40) gelu dropout(0.1) dense(33)) layernorm "
                  "dense(3)", 12, 400, 300, 3, TABLE, .shuffle = true, .subsets = true,
                  .optimizer = OPTIMIZER_ADAM}, .sharing = 1},
    {FITS_BLOCK, {"layernorm residual(selu dense(11) residual(tanh dense(11)))", 11, 50, 13, 4,
                  .loss = LOSS_MAE, .weighted = true, .no_bias = true}, .sharing = 2},
    {FITS_BLOCK, {"residual(dense(20) tanh dense(9)) layernorm", 9, 50, 24, 3, .loss = LOSS_MSE,
                  .optimizer = OPTIMIZER_MOMENTUM}, .sharing = 1},
    {FITS_BLOCK, {"dense(32) relu dense(10)", 784, 250, 100, 3, .shuffle = true}, .sharing = 3},
    {FITS_BLOCK, {"dense(32) relu dense(10)", 784, 400, 128, 3, .shuffle = true, .subsets = true,
                  .optimizer = OPTIMIZER_MOMENTUM}, .sharing = 1},
    {FITS_BLOCK, {"dense(64) relu dense(64) relu dense(3)", 50, 400, 128, 5, TABLE, .shuffle = true,
                  .subsets = true, .optimizer = OPTIMIZER_ADAM, .decaying = true}, .sharing = 1},
    {FITS_BLOCK, {"dense(128) relu dropout(0.2) dense(10)", 784, 70, 32, 2, .shuffle = true,
                  .optimizer = OPTIMIZER_ADAM}, .own_dropouts = true},
    {FITS_BLOCK, {"dense(63) tanh dense(65) gelu dense(31) softmax", 33, 700, 333, 3, TABLE,
                  .loss = LOSS_MSE, .weighted = true, .subsets = true}, .sharing = 2},
    {FITS_BLOCK, {"dropout(0.1) dense(129) silu dense(24) sigmoid", 127, 150, 65, 3, .loss = BCE,
                  .no_bias = true, .optimizer = OPTIMIZER_MOMENTUM, .schedule = SCHEDULE_COSINE}, .classes = true},
    {FITS_BLOCK, {"dense(47) leaky_relu(0.1) dense(48) tanh dense(49) sigmoid dense(1)", 64, 9, 1,
                  7, TABLE, .loss = LOSS_MSE, .optimizer = OPTIMIZER_ADAM}, .sharing = 1},
    {FITS_BLOCK, {"dense(25) tanh dense(130)", 15, 130, 63, 3, .standardised = true,
                  .weighted = true, .shuffle = true}, .sharing = 1},
    {FITS_BLOCK, {"dense(300) sigmoid dense(16) tanh dense(8)", 257, 30, 7, 2, .floats = true,
                  .loss = LOSS_MSE, .decaying = true}, .sharing = 1},
    {FITS_CARD, {"conv(5,3) relu maxpool(2) dropout(0.2) dense(3)", 0, 20, 7, 5, .shuffle = true,
                 .image = {2, 8, 7}, .subsets = true, .optimizer = OPTIMIZER_ADAM}, .own_dropouts = true},
};
/* clang-format on */

enum { OTHER_ROWS = METRIC_BLOCK + 19, MOST_EPOCHS = 5 };

typedef struct {
  const Kind *kind;
  Trial trial;
  Trial other; /* only its rows: they have no weights, and some labels are unknown */
  Member *members;
  float *start; /* [members][state_size] */
  Job job;
} Cohort;

static void make_classes(Trial *trial) {
  size_t outputs = trial->net.outputs;
  int32_t *labels = trial_allocate(trial, trial->data.rows, sizeof *labels);
  float *targets = trial_allocate(trial, trial->data.rows * outputs, sizeof *targets);
  for (size_t row = 0; row < trial->data.rows; row++) {
    labels[row] = (int32_t)(draw(trial) * (float)max_size(outputs, 2));
    if (outputs == 1)
      targets[row] = (float)labels[row];
    else
      targets[row * outputs + (size_t)labels[row]] = 1;
  }
  trial->data.labels = labels;
  trial->data.targets = targets;
}

static void make_cohort_member(Cohort *cohort, size_t index) {
  const Kind *kind = cohort->kind;
  Trial *trial = &cohort->trial;
  size_t size = state_size(&trial->job), slot = index % MOST_MEMBERS;
  trial->recipe.seed += MOST_MEMBERS;
  trial->key++;
  trial_make_member(trial, slot);
  memcpy(cohort->start + index * size, trial->start + slot * size, size * sizeof(float));
  Member own = trial->members[slot], *member = &cohort->members[index];
  *member = kind->sharing && index % kind->sharing ? member[-1] : own;
  member->seed = kind->one_seed ? member->seed : own.seed;
  member->hyperparameters = own.hyperparameters;
  member->hyperparameters.first_epoch = 0;
  member->rows = kind->unlisted ? NULL : member->rows;
  member->stopping = (EarlyStopping){.epochs = MOST_EPOCHS - (long)(index % 7) % MOST_EPOCHS,
                                     .patience = (long)(index + 1) % 4 % 3,
                                     .min_delta = 0.004 * (double)(index % 5),
                                     .relative = trial->net.loss >= LOSS_MSE};
  if (index % 11 == 10) /* a few have no schedule */
    member->hyperparameters.schedule = SCHEDULE_CONSTANT;
  member->hyperparameters.schedule_epochs = MOST_EPOCHS + index / 20 % 2;
  if (index > 20) /* as in a new sweep, all have taken equally many */
    member->hyperparameters.steps_before = 7;
  for (size_t mask = 0; kind->own_dropouts && mask < OWN_DROPOUTS; mask++)
    member->hyperparameters.dropouts.rates[mask] = fmaxf(0.7F * draw(trial) - 0.2F, 0);
  bool chances = trial->net.loss == BCE; /* then the answer is not scaled back */
  member->middle = chances ? 0.5F : 3 + draw(trial);
  member->error_scale = 0.2F + 0.2F * draw(trial);
  if (kind->classes) {
    float *scaling = trial_allocate(trial, 2 * trial->net.outputs, sizeof(float));
    for (size_t i = 0; i < trial->net.outputs; i++)
      scaling[trial->net.outputs + i] = 1;
    member->target_shifts = scaling;
    member->target_scales = scaling + trial->net.outputs;
  }
}

static void cohort_make(Cohort *cohort, size_t number) {
  const Kind *kind = cohort->kind = &kinds[number];
  Trial *trial = &cohort->trial, *other = &cohort->other;
  Recipe recipe = kind->recipe;
  size_t count = recipe.members;
  recipe.members = MOST_MEMBERS;
  recipe.seed = 1000 * number;
  trial_make(trial, recipe);
  recipe.seed++;
  recipe.rows = OTHER_ROWS;
  recipe.weighted = false;
  trial_make(other, recipe);
  if (kind->classes) {
    make_classes(trial);
    make_classes(other);
  }
  for (size_t row = 3; other->data.labels && row < OTHER_ROWS; row += 7)
    ((int32_t *)other->data.labels)[row] = -1;

  cohort->members = trial_allocate(trial, count, sizeof(Member));
  cohort->start = trial_allocate(trial, count * state_size(&trial->job), sizeof(float));
  for (size_t index = 0; index < count; index++)
    make_cohort_member(cohort, index);
  cohort->job = trial->job;
  cohort->job.members = cohort->members;
  cohort->job.member_count = cohort->job.cohort_size = count;
  cohort->job.pass_rows = max_size(trial->data.rows, OTHER_ROWS);
  cohort->job.own_dropouts = kind->own_dropouts;
  cohort->job.keeps = true;
}

static void cohort_release(Cohort *cohort) {
  trial_release(&cohort->trial);
  trial_release(&cohort->other);
}

static void cohort_describe(const Cohort *cohort) {
  const Recipe *r = &cohort->kind->recipe;
  printf("cohort %td: %zu of \"%s\" on %zu rows of %zu %s%s, batch %zu, bias %d, shuffle %d, "
         "subsets %d, weighted %d, loss %d, optimizer %d\n",
         cohort->kind - kinds, r->members, r->layers, r->rows, cohort->trial.data.features,
         r->standardised ? "standardised " : "", r->floats ? "floats" : "bytes", r->batch,
         !r->no_bias, r->shuffle, r->subsets, r->weighted, cohort->trial.net.loss, r->optimizer);
}

#endif
