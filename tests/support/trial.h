/* A small training job with random rows, for tests that call the backends directly. */
#ifndef MN_TRIAL_H
#define MN_TRIAL_H

#include "backend/backend.h"
#include "base/host.h"
#include "math/random.h"
#include "math/scalar.h"
#include "support/status.h"

enum { MOST_MEMBERS = 3, FIRST_EPOCH = 4 };

/* Some of a test's cases: one in `every`, from number `first` on. */
typedef struct {
  size_t first, every;
} Sample;

static inline size_t number_asked(const char *variable, size_t otherwise) {
  const char *text = mn_environment(variable);
  return text ? strtoul(text, NULL, 10) : otherwise;
}

/* This process's cases, where several share a program's work out. */
static inline Sample part_asked(void) {
  return (Sample){number_asked("MINNOW_TEST_PART", 1) - 1, number_asked("MINNOW_TEST_PARTS", 1)};
}

/* Slow tools take only some shapes. These are this process's part of them. */
static inline Sample sample_asked(void) {
  const Sample part = part_asked();
  const size_t every = number_asked("MINNOW_TEST_EVERY", 1);
  return (Sample){number_asked("MINNOW_TEST_FIRST", 0) + part.first * every, part.every * every};
}

typedef struct {
  char layers[256];
  size_t features, rows, batch, members;
  bool floats, standardised, no_bias, shuffle;
  bool subsets; /* each member has its own rows, and holds some out */
  bool weighted;
  bool classes;      /* under binary cross-entropy, it has labels beside its targets */
  bool own_dropouts; /* each member has its own for the first and third dropout layers */
  bool together;     /* all members have the first one's seed, rows and scaling of inputs */
  int loss, optimizer;
  bool decaying, smoothed, own_betas, warming, log_targets;
  int schedule;
  Shape image; /* in place of `features` */
  Augment augment;
  Encoded encoded; /* if it has numbers, the features are cells, and each member has its rules */
  uint64_t seed;
} Recipe;

typedef struct Owned {
  struct Owned *next;
  float memory[];
} Owned;

typedef struct {
  Recipe recipe;
  Net net;
  Graph graph;
  Dataset data;
  Member members[MOST_MEMBERS];
  Job job;
  float *start; /* [members][state_size] */
  Owned *owned;
  Key key, drawn;
} Trial;

static inline float draw(Trial *trial) {
  return random_fraction(trial->key, trial->drawn++);
}

static inline void *trial_allocate(Trial *trial, size_t count, size_t size) {
  Owned *owned = calloc(1, sizeof *owned + count * size);
  assert_ok(!owned);
  owned->next = trial->owned;
  trial->owned = owned;
  return owned->memory;
}

/* An encoded row's first cells are categories: one for each that is embedded, and one more. */
enum { TRIAL_CATEGORIES = 5 };

static inline float trial_cell(Trial *trial, size_t cell) {
  const float x = draw(trial);
  return draw(trial) < 0.15F                      ? NAN
         : cell <= trial->recipe.encoded.embedded ? floorf(x * (TRIAL_CATEGORIES + 1)) - 1
                                                  : 8 * x - 4;
}

/* Each kind of rule in turn, and places for every other category. */
static inline void trial_make_rules(Trial *trial, Member *member) {
  const Encoded encoded = trial->recipe.encoded;
  const size_t inputs = encoded.numbers + encoded.embedded, texts = encoded.embedded + 1;
  member->rule_floats = RULE_FIELDS * inputs + TRIAL_CATEGORIES;
  float *rules = trial_allocate(trial, member->rule_floats, sizeof *rules);
  member->rules = rules;
  for (size_t i = 0; i < TRIAL_CATEGORIES; i++)
    rules[RULE_FIELDS * inputs + i] = floorf(draw(trial) * (TRIAL_CATEGORIES + 1)) - 1;
  for (size_t i = 0; i < inputs; i++) {
    const bool embedded = i >= encoded.numbers, text = embedded || i % 5 == 4;
    const size_t cell = embedded ? i - encoded.numbers
                        : text   ? encoded.embedded
                                 : texts + i / 3 % (trial->recipe.features - texts);
    const size_t first_category = 2 + cell * (encoded.categories - 7) / texts;
    const float first = (float)first_category;
    const float fields[RULE_FIELDS] = {[RULE_CELL] = (float)cell,
                                       [RULE_PLACES] = text && i % 2 ? 0 : -1,
                                       [RULE_MATCH] = text && !embedded     ? (float)(i % 3)
                                                      : !text && i % 5 == 3 ? INFINITY
                                                                            : -1,
                                       [RULE_FILL] = embedded ? -2 : draw(trial),
                                       [RULE_SHIFT] = embedded ? -first : draw(trial),
                                       [RULE_SCALE] = embedded ? 1 : 0.1F + 0.3F * draw(trial),
                                       [RULE_CEILING] = !text && i % 5 == 1 ? 0.3F : 0,
                                       [RULE_SOFTNESS] = !text && i % 5 == 2 ? 0.5F : 0};
    for (size_t field = 0; field < RULE_FIELDS; field++)
      rules[field * inputs + i] = fields[field];
  }
}

static inline void trial_make_rows(Trial *trial) {
  const Recipe *recipe = &trial->recipe;
  size_t count = recipe->rows * recipe->features;
  void *inputs = trial_allocate(trial, count, recipe->floats ? sizeof(float) : 1);
  int32_t *labels = trial_allocate(trial, recipe->rows, sizeof *labels);
  for (size_t i = 0; i < count; i++) {
    if (draw(trial) < 0.6F)
      continue;
    if (recipe->floats)
      ((float *)inputs)[i] = 400 * draw(trial) - 200;
    else
      ((uint8_t *)inputs)[i] = (uint8_t)(256 * draw(trial));
  }
  for (size_t i = 0; recipe->encoded.numbers && i < count; i++)
    ((float *)inputs)[i] = trial_cell(trial, i % recipe->features);
  for (size_t row = 0; row < recipe->rows; row++)
    labels[row] = (int32_t)(draw(trial) * (float)trial->net.outputs);
  float *targets = trial_allocate(trial, recipe->rows * trial->net.outputs, sizeof *targets);
  float *weights = trial_allocate(trial, recipe->rows, sizeof *weights);
  for (size_t i = 0; i < recipe->rows * trial->net.outputs; i++)
    targets[i] = 2 + 3 * draw(trial);
  for (size_t row = 0; row < recipe->rows; row++)
    weights[row] = fmaxf(5 * draw(trial) - 1, 0);
  bool by_labels = recipe->loss == LOSS_CROSS_ENTROPY;
  bool classes = by_labels || (recipe->classes && recipe->loss == LOSS_BINARY_CROSS_ENTROPY);
  for (size_t row = 0; !by_labels && row < recipe->rows; row++)
    labels[row] = row % 7 == 6 ? -1 : trial->net.outputs == 1 ? targets[row] > 3.5F : labels[row];
  trial->data = (Dataset){.rows = recipe->rows,
                          .features = recipe->features,
                          .element = recipe->floats ? MINNOW_FLOAT32 : MINNOW_UINT8,
                          .inputs = inputs,
                          .labels = classes ? labels : NULL,
                          .targets = by_labels ? NULL : targets,
                          .weights = recipe->weighted ? weights : NULL};
}

/* With fresh moments, Adam takes a whole step along the sign of a gradient that is only rounding.
 * So a trial joins a run that is under way. */
static inline void trial_make_optimizer(Trial *trial, Member *member, float *moments) {
  const Recipe *recipe = &trial->recipe;
  const bool adam = optimizer_for(recipe->optimizer, false) == OPTIMIZER_ADAM;
  const bool muon = recipe->optimizer == OPTIMIZER_MUON;
  const bool decoupled = muon || (adam && draw(trial) < 0.5F);
  member->hyperparameters =
      (Hyperparameters){.rate = (0.02F + 0.03F * draw(trial)) / (adam ? 4 : 1),
                        .momentum = muon || moment_count(recipe->optimizer) == 1 ? draw(trial) : 0,
                        .decay = recipe->decaying && !decoupled ? 0.1F : 0,
                        .decoupled_decay = recipe->decaying && decoupled ? 0.3F : 0,
                        DEFAULT_BETAS,
                        .warmup = recipe->warming ? 0.4F : 0,
                        .schedule = recipe->schedule,
                        .schedule_epochs = 3,
                        .first_epoch = FIRST_EPOCH,
                        .steps_before = 5 + member->seed % 40};
  member->hyperparameters.muon_rate = 1.5F * member->hyperparameters.rate;
  if (recipe->own_betas) {
    member->hyperparameters.one_minus_beta1 = 0.05F + 0.3F * draw(trial);
    member->hyperparameters.one_minus_beta2 = 0.05F * draw(trial) + 1e-4F;
  }
  for (size_t mask = 0; recipe->own_dropouts && mask < OWN_DROPOUTS; mask += 2)
    member->hyperparameters.dropouts.rates[mask] = 0.05F + 0.4F * draw(trial);
  size_t count = trial->net.parameter_count;
  for (size_t i = 0; i < (size_t)moment_count(recipe->optimizer) * count; i++)
    moments[i] = i < count ? 0.02F * draw(trial) - 0.01F : 1e-4F * (1 + draw(trial));
}

static inline void trial_make_member(Trial *trial, size_t index) {
  const Recipe *recipe = &trial->recipe;
  Member *member = &trial->members[index];
  *member = (Member){
      .seed = recipe->seed + index, .scale = 1 / (255.0F + (float)index), .training = recipe->rows};
  if (recipe->standardised) {
    float *scaling = trial_allocate(trial, 2 * recipe->features, sizeof(float));
    for (size_t i = 0; i < recipe->features; i++) {
      scaling[i] = 60 * draw(trial);
      scaling[recipe->features + i] = (1 + draw(trial)) / 400;
    }
    member->shifts = scaling;
    member->scales = scaling + recipe->features;
  }
  if (recipe->encoded.numbers)
    trial_make_rules(trial, member);
  if (trial->data.targets) { /* they stay between 0 and 1 */
    size_t outputs = trial->net.outputs;
    float *scaling = trial_allocate(trial, 2 * outputs, sizeof(float));
    for (size_t i = 0; i < outputs; i++) {
      scaling[i] = 1 + draw(trial);
      scaling[outputs + i] = (1 + draw(trial)) / 8;
      if (loss_target(recipe->loss) == TARGET_COUNT)
        scaling[i] = 0, scaling[outputs + i] = 1;
    }
    member->target_shifts = scaling;
    member->target_scales = scaling + outputs;
    member->middle = 1 + 3 * draw(trial);
    member->error_scale = (1 + draw(trial)) / 8;
    if (recipe->log_targets) /* for errors of about 1 still */
      member->error_scale /= 1e4F;
  }
  if (loss_argument(recipe->loss)) {
    float *arguments = trial_allocate(trial, trial->net.outputs, sizeof(float));
    for (size_t i = 0; i < trial->net.outputs; i++)
      arguments[i] = 0.05F + 0.9F * draw(trial);
    member->loss_arguments = arguments;
  }
  member->label_smoothing = recipe->smoothed ? 0.3F * draw(trial) : 0;
  if (recipe->subsets) {
    uint32_t *rows = trial_allocate(trial, recipe->rows, sizeof *rows);
    for (size_t i = 0; i < recipe->rows; i++)
      rows[i] = shuffled(trial->key + index, (unsigned)recipe->rows, (unsigned)i);
    member->rows = rows;
    member->held_out = recipe->rows * (index + 1) / 5;
    member->training -= member->held_out;
  }
  if (recipe->together) {
    Member own = *member;
    *member = trial->members[0];
    member->target_shifts = own.target_shifts;
    member->target_scales = own.target_scales;
    member->loss_arguments = own.loss_arguments;
  }
  float *start = trial->start + index * state_size(&trial->job);
  mn_net_randomize(&trial->net, recipe->seed + index, start);
  for (size_t i = 0; i < trial->net.parameter_count; i++)
    start[i] += start[i] == 0 ? 0.2F * draw(trial) - 0.1F : 0; /* the biases */
  trial_make_optimizer(trial, member, start + trial->net.parameter_count);
}

static inline void trial_make(Trial *trial, Recipe recipe) {
  recipe.members = max_size(recipe.members, 1);
  recipe.floats |= recipe.encoded.numbers > 0;
  Shape input = recipe.image.height ? recipe.image : (Shape){recipe.features, 0, 0};
  recipe.features = shape_size(input);
  *trial = (Trial){.recipe = recipe, .key = random_bits(recipe.seed, 0)};
  assert_ok(mn_net_parse(&trial->net, recipe.layers,
                         (NetSpec){input, 0, recipe.loss, !recipe.no_bias, recipe.encoded}));
  trial->graph.augment = recipe.augment;
  assert_ok(mn_graph_build(&trial->graph, &trial->net));
  trial->graph.log_targets = recipe.log_targets;
  trial_make_rows(trial);
  trial->job = (Job){.graph = &trial->graph,
                     .members = trial->members,
                     .member_count = recipe.members,
                     .training = &trial->data,
                     .batch = min_size(recipe.batch, recipe.rows),
                     .pass_rows = recipe.rows / 2 + 1,
                     .optimizer = recipe.optimizer,
                     .shuffle = recipe.shuffle,
                     .own_dropouts = recipe.own_dropouts,
                     .threads = 1,
                     .every_thread = true};
  trial->start = trial_allocate(trial, recipe.members * state_size(&trial->job), sizeof(float));
  for (size_t i = 0; i < recipe.members; i++)
    trial_make_member(trial, i);
}

static inline void trial_release(Trial *trial) {
  for (Owned *owned = trial->owned, *next; owned; owned = next) {
    next = owned->next;
    free(owned);
  }
  mn_graph_release(&trial->graph);
  mn_net_release(&trial->net);
}

#endif
