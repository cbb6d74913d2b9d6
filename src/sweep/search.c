/* A search's space, and its rounds. */
#include "sweep/search.h"

#include "prepare/create.h"
#include "prepare/preset.h"
#include "prepare/settings.h"

#include <stdio.h>
#include <stdlib.h>

#define USUAL_FOLDS "5"
#define USUAL_TOP "8"
#define BLOCK "dense({width}) gelu dropout({dropout}) "

enum {
  SCOUTING_ROUNDS = 2,
  FIRST_STEPS = 600, /* about as many as the first round has */
  FEWEST_SURVIVORS = 4,
  JUDGES_ONE_IN = 3,
  SEED_CHOICES = 1000000,
  FINE_BINS_ROWS = 10000, /* the fewest */
};

/* Few of these change a net's shape, so that the members make a few large populations. */
static const struct {
  OptionId option; /* which fixes it, if it is given */
  bool tabular;    /* it is only for the preset "table" */
  const char *range;
} axes[] = {{OPTION_LAYERS, true, "width=128|256;dropout=0|0|0|0.05|0.1|0.2|0.3"},
            {OPTION_BINS, true, "bins="},
            {OPTION_LR, false, "lr=0.001:0.008:log"},
            {OPTION_WEIGHT_DECAY, true, "weight-decay=0.02:1:log"},
            {OPTION_L1, true, "l1=0|0|0.02|0.05|0.1|0.15"}};

static Status refuse_others(const minnow_options *options) {
  static const OptionId others[] = {OPTION_GRID, OPTION_RANGE, OPTION_RANDOM, OPTION_SEEDS,
                                    OPTION_ONLY};
  for (size_t i = 0; i < COUNT(others); i++)
    if (!mn_option_at_default(options, others[i]))
      return FAIL(MINNOW_BAD_USAGE, "--search chooses its own members; leave it or --%s out",
                  minnow_option_at(others[i])->name);
  if (mn_option_flag(options, OPTION_AUTOENCODER))
    return FAIL(MINNOW_BAD_USAGE,
                "--search would choose the autoencoder that copies its rows best, anomalies "
                "too; leave it out, and use --seeds for an ensemble");
  if (mn_option_flag(options, OPTION_CURVES))
    return FAIL(MINNOW_BAD_USAGE,
                "--search keeps no curves for --log; --json has every member's scores");
  if (mn_option_given(options, OPTION_VALIDATION) &&
      mn_option_real(options, OPTION_VALIDATION) == 0)
    return FAIL(MINNOW_BAD_USAGE, "--search chooses by held-out rows; leave --validation 0 out");
  return MINNOW_OK;
}

/* The ranges of the other optimisers' penalties, and of sgd's rate, are not AdamW's. */
static const char *range_of(size_t axis, const minnow_options *options, const minnow_data *data) {
  const OptionId option = axes[axis].option;
  if (mn_option_given(options, option) || (axes[axis].tabular && !has_table_preset(options)) ||
      ((option == OPTION_WEIGHT_DECAY || option == OPTION_L1) && !decouples_decay(options)) ||
      (option == OPTION_BINS && !(mn_encoding_kind(options).bins && mn_count_binnable(data))) ||
      (mn_option_init_file(options) && (option == OPTION_LAYERS || option == OPTION_BINS)))
    return NULL;
  return option == OPTION_LR && mn_option_is(options, OPTION_OPTIMIZER, "sgd") ? "lr=0.003:0.3:log"
                                                                               : axes[axis].range;
}

/* Coarse bins, the usual ones, and for many rows fine ones. Returns the new end of the text. */
static char *add_bins(char *end, const minnow_options *options, const minnow_data *data) {
  const size_t rows = rows_to_split(options, data);
  const size_t usual = mn_usual_bins(rows, mn_count_binnable(data));
  end += sprintf(end, "%zu|%zu", usual < 16 ? 0 : usual / 5, max_size(usual, 2));
  return rows < FINE_BINS_ROWS || !usual ? end : end + sprintf(end, "|%zu", 3 * usual);
}

/* Where every range is a short list, draws repeat, and with one seed they would be the same net.
 * So each draws its seed too, and the split keeps the one that it had. */
static Status add_seeds(char *end, minnow_options *options) {
  const unsigned long first = mn_option_count(options, OPTION_SEED) % INT32_MAX;
  sprintf(end, ";seed=%lu:%lu", first, first + SEED_CHOICES - 1);
  if (!mn_option_given(options, OPTION_SPLIT_SEED))
    TRY(mn_option_set(options, OPTION_SPLIT_SEED, mn_option_text(options, OPTION_SEED)));
  return mn_option_set(options, OPTION_SEED, NULL);
}

Status mn_search_configure(minnow_options *options, const minnow_data *data) {
  TRY(refuse_others(options));
  if (mn_wants_table_preset(options) && mn_is_tabular(options, data))
    TRY(mn_option_set(options, OPTION_PRESET, "table"));
  if (mn_option_init_file(options))
    mn_note(options, "if %s was trained on these rows, the estimate flatters the search",
            mn_option_init_file(options));
  char ranges[256], *end = ranges;
  for (size_t i = 0; i < COUNT(axes); i++)
    if (range_of(i, options, data)) {
      end = stpcpy(stpcpy(end, end > ranges ? ";" : ""), range_of(i, options, data));
      end = axes[i].option == OPTION_BINS ? add_bins(end, options, data) : end;
    }
  if (end == ranges)
    return FAIL(MINNOW_BAD_USAGE, "the options leave --search nothing to choose; leave --lr out");
  if (!strchr(ranges, ':'))
    TRY(add_seeds(end, options));
  if (range_of(0, options, data))
    TRY(mn_option_set(options, OPTION_LAYERS, BLOCK BLOCK BLOCK "dense"));
  TRY(mn_option_set(options, OPTION_RANGE, ranges));
  TRY(mn_option_set(options, OPTION_RANDOM, mn_option_text(options, OPTION_SEARCH)));
  if (!mn_option_given(options, OPTION_FOLDS) && !mn_option_given(options, OPTION_VALIDATION) &&
      !data->validation_rows)
    TRY(mn_option_set(options, OPTION_FOLDS, USUAL_FOLDS));
  return mn_option_given(options, OPTION_TOP) ? MINNOW_OK
                                              : mn_option_set(options, OPTION_TOP, USUAL_TOP);
}

/* Rows of one group, or copies of one row, are all judges or none is. */
Status mn_search_set_judges_aside(Fold *fold, const minnow_data *data) {
  Problem *problem = &fold->problem;
  const int32_t *groups = data->groups;
  const size_t count = problem->holdout.held_out;
  uint32_t *rows = problem->holdout.rows + problem->holdout.training;
  if (!groups)
    TRY(mn_find_duplicates(data, &groups));
  TRY(ALLOCATE(fold->held_rows, count));
  size_t steering = 0;
  for (size_t i = 0; i < count; i++) {
    bool judges = steering &&
                  random_bits(0, groups ? (Key)groups[rows[i]] : rows[i]) % JUDGES_ONE_IN == 0 &&
                  !(groups && groups[rows[i]] == groups[*fold->held_rows]);
    fold->held_rows[judges ? count - ++fold->judges : steering++] = rows[i];
  }
  memcpy(rows, fold->held_rows, count * sizeof *rows);
  problem->holdout.held_out = problem->member.held_out = steering;
  return MINNOW_OK;
}

size_t mn_search_survivors(const SweepPlan *plan, size_t round) {
  const size_t all = plan->space.configurations;
  const size_t halved = divide_up(all, (size_t)1 << min_size(round, SCOUTING_ROUNDS));
  return min_size(all, max_size(halved, max_size(FEWEST_SURVIVORS, plan->asked.top)));
}

/* The finalists pause each time that their epochs have doubled, for a checkpoint to keep. */
size_t mn_search_pause(const SweepPlan *plan, size_t round) {
  enum { LAST_DOUBLING = 24 };
  if (!plan->searches || round > LAST_DOUBLING)
    return 0;
  const size_t steps =
      divide_up(mn_fold_rows(plan, plan->space.folds - 1, SCORE_TRAIN), plan->cohorts->job.batch);
  const size_t first = min_size(divide_up(FIRST_STEPS, steps), 20);
  return round ? 3 * first << (max_size(round, SCOUTING_ROUNDS) - SCOUTING_ROUNDS) : first;
}

static size_t scout_of(const Results *results, size_t candidate) {
  return (candidate + 1) * results->folds - 1;
}

bool mn_is_due(const Results *results, size_t member) {
  if (is_settled(results, member))
    return false;
  const size_t pause = mn_search_pause(results->plan, results->round);
  return !pause || (paused_epochs(results, member) < pause &&
                    (results->round >= SCOUTING_ROUNDS ||
                     member == scout_of(results, member / results->folds)));
}

static Status drop_poorest(Results *results, size_t survivors) {
  const size_t all = results->slots / results->folds;
  Candidate *scouts;
  TRY(ALLOCATE(scouts, all));
  size_t count = 0;
  for (size_t i = 0; i < all; i++)
    if (!results->dropped[i])
      scouts[count++] = (Candidate){.mean = results->outcomes[scout_of(results, i)].ranked,
                                    .first = i * results->folds};
  mn_sort_candidates(scouts, count);
  for (size_t i = survivors; i < count; i++)
    if (results->folds > 1 ||
        !is_finished(results, scouts[i].first)) /* else it is ranked already */
      mn_results_drop(results, scouts[i].first / results->folds);
  free(scouts);
  return MINNOW_OK;
}

Status mn_search_advance(Results *results) {
  if (results->round < SCOUTING_ROUNDS)
    TRY(drop_poorest(results, mn_search_survivors(results->plan, results->round + 1)));
  results->round++;
  return MINNOW_OK;
}
