/* Judges the rate by a short run with the user's own settings. If that leaves a doubt, rivals with
 * other rates run from the same weights. */
#include "check/check.h"

#include <math.h>

/* The rivals' rates over the optimiser's default, in the order that they are recommended. */
static const double RIVAL_FACTORS[] = {1, 0.1, 10, 0.01, 100};

enum {
  OWN,
  HASTENED,    /* a higher rate, which stands for the steps that the trial has no time for */
  UNDECAYED,   /* the user's rate with no weight decay */
  FIRST_RIVAL, /* has the default rate */
  MEMBERS = FIRST_RIVAL + COUNT(RIVAL_FACTORS),
};
_Static_assert((int)MEMBERS <= MOST_MEMBERS, "a trial is too small");

enum {
  FEWEST_STEPS = 30,  /* in which a good rate shows */
  USUAL_STEPS = 1000, /* even for a shorter run, which is then no fault of the rate */
  MOST_STEPS = 10000, /* enough for a tiny sigmoid net to leave its plateau */
  /* Passes over a partial sample. More would learn it by heart, which even a wild rate can. */
  MOST_PASSES = 4,
  LOOKS = 4, /* at the loss, in the course of a trial */
};

#define HASTE 10.0
/* "Far" from a rate is a rival beyond these factors. Too high a rate bites much sooner. */
#define FAR_LOWER 5.0
#define FAR_HIGHER 30.0
/* Rates from this fraction of the default up are in common use. One of them may be slow, but a
 * short run cannot convict it. */
#define LOWEST_COMMON 0.05
/* From this multiple of the default up, a rate has to keep level with its rivals. */
#define SUSPECT 50.0
/* A run fails below this fraction of a rival's skill. A local minimum of XOR has a third. */
#define FAILING_FRACTION 0.25
/* With this fraction it keeps level, as it must if its loss jumps about or its rate is suspect. */
#define GOOD_FRACTION 0.8
/* A fall in skill between two looks that is more than the noise of batches. */
#define SETBACK 0.05
/* A run that loses this much skill from its start has blown up, whatever the others learn. */
#define BLOW_UP 1.0

typedef struct {
  Check *check;
  Trial trial;
  size_t steps;
  double skills[MEMBERS];
  bool restless; /* the user's own run had a setback */
} RateSearch;

/* Where --muon-lr makes two rates, the higher is judged. */
static double rate_of(const RateSearch *search, size_t member) {
  const Hyperparameters *hyper = &search->trial.members[member].hyperparameters;
  return hyper->muon_rate > hyper->rate ? hyper->muon_rate : hyper->rate;
}

static const char *own_rate_text(const RateSearch *search) {
  const bool muon = rate_of(search, OWN) > search->trial.members[OWN].hyperparameters.rate;
  return mn_option_text(search->check->options, muon ? OPTION_MUON_LR : OPTION_LR);
}

/* A rival has one rate for all layers. */
static const char *rival_caveat(const Check *check) {
  return mn_option_given(check->options, OPTION_MUON_LR) ? " with no --muon-lr" : "";
}

static double loss_of(const RateSearch *search, size_t member) {
  return mn_sample_loss(&search->check->sample, search->skills[member]);
}

/* Whether the user chose a weight decay. A preset's is there to keep noise from being learnt. */
static bool decays(const RateSearch *search) {
  const minnow_options *options = &search->check->problem.model->options;
  if (has_preset(options) && !mn_option_given(options, OPTION_WEIGHT_DECAY))
    return false;
  const Hyperparameters *own = &search->trial.members[OWN].hyperparameters;
  return own->decay > 0 || own->decoupled_decay > 0;
}

static void set_members(RateSearch *search) {
  Member *members = search->trial.members;
  minnow_options defaults = {0};
  defaults.given[OPTION_OPTIMIZER] = search->check->options->given[OPTION_OPTIMIZER];
  for (size_t i = FIRST_RIVAL; i < MEMBERS; i++)
    members[i].hyperparameters.rate = members[i].hyperparameters.muon_rate =
        (float)(mn_option_real(&defaults, OPTION_LR) * RIVAL_FACTORS[i - FIRST_RIVAL]);
  /* More haste for a run that is so much longer that HASTE times the steps are a small part. */
  double longer = search->check->planned_steps / (double)search->steps;
  const float haste = (float)fmax(HASTE, longer / HASTE);
  members[HASTENED].hyperparameters.rate *= haste;
  members[HASTENED].hyperparameters.muon_rate *= haste;
  members[UNDECAYED].hyperparameters.decay = members[UNDECAYED].hyperparameters.decoupled_decay = 0;
  size_t epochs =
      divide_up(search->steps, divide_up(members->training, search->trial.runner.job.batch));
  for (size_t i = 0; i < MEMBERS; i++)
    if (members[i].hyperparameters.schedule_epochs)
      members[i].hyperparameters.schedule_epochs = (unsigned)epochs;
}

static Status run_own(RateSearch *search) {
  Trial *trial = &search->trial;
  TRY(mn_runner_activate(&trial->runner, (bool[MEMBERS]){[OWN] = true}));
  double best = -INFINITY;
  for (size_t look = 0; look < LOOKS; look++) {
    TRY(mn_trial_run(trial, search->steps * (look + 1) / LOOKS - search->steps * look / LOOKS));
    TRY(mn_trial_skills(trial, search->skills));
    search->restless |= search->skills[OWN] < best - SETBACK;
    best = fmax(best, search->skills[OWN]);
  }
  return MINNOW_OK;
}

static Status run_others(RateSearch *search) {
  Trial *trial = &search->trial;
  bool active[MEMBERS];
  for (size_t i = 0; i < MEMBERS; i++)
    active[i] = i != OWN && (i != UNDECAYED || decays(search));
  TRY(mn_runner_activate(&trial->runner, active));
  trial->runner.epoch = trial->runner.step = 0;
  TRY(mn_trial_run(trial, search->steps));
  return mn_trial_skills(trial, search->skills);
}

/* The rival to recommend among those with a rate in the range, or OWN if there is none. */
static size_t recommended(const RateSearch *search, double low, double high) {
  double skills[MEMBERS], best = -INFINITY;
  for (size_t i = FIRST_RIVAL; i < MEMBERS; i++) {
    bool within = rate_of(search, i) >= low && rate_of(search, i) <= high;
    skills[i] = within ? search->skills[i] : -INFINITY;
    best = skills[i] > best ? skills[i] : best; /* fmax here crashes GCC 12 for Arm */
  }
  for (size_t i = FIRST_RIVAL; i < MEMBERS && isfinite(best); i++)
    if (skills[i] >= best - (1 - GOOD_FRACTION) * fabs(best))
      return i;
  return OWN;
}

static bool loses_to(double skill, double rival, double fraction) {
  return rival >= REAL_SKILL && skill < fraction * rival;
}

static double needed_fraction(const RateSearch *search) {
  bool suspect = rate_of(search, OWN) >= SUSPECT * rate_of(search, FIRST_RIVAL);
  return search->restless || suspect ? GOOD_FRACTION : FAILING_FRACTION;
}

/* A member's skill, less any that random starting weights had by luck. */
static double learnt(const RateSearch *search, size_t member) {
  const Check *check = search->check;
  return search->skills[member] - (check->loaded ? 0 : fmax(check->start_skill, 0));
}

static Status blame_rate(const RateSearch *search, size_t rival) {
  Check *check = search->check;
  const char *own = own_rate_text(search);
  double rate = rate_of(search, rival);
  bool high = rate < rate_of(search, OWN);
  const char *kind = high ? "rate-too-high" : "rate-too-low";
  if (!isfinite(search->skills[OWN]))
    return FOUND(check, kind,
                 "The learning rate is far too high: at %s the net diverges within %zu steps, "
                 "while at %g its loss ends at %.3g. Use --lr %g%s",
                 own, search->steps, rate, loss_of(search, rival), rate, rival_caveat(check));
  return FOUND(check, kind,
               "The learning rate is far too %s: after %zu steps the loss is %.3g at %s, but "
               "%.3g at %g; a guess has %.3g. Use --lr %g%s",
               high ? "high" : "low", search->steps, loss_of(search, OWN), own,
               loss_of(search, rival), rate, check->sample.baseline, rate, rival_caveat(check));
}

static Status pass(const RateSearch *search) {
  const Check *check = search->check;
  bool brief = check->planned_steps < (double)search->steps;
  return PASSED(check, "at %s the loss goes from %.3g to %.3g in %zu steps%s",
                own_rate_text(search), mn_sample_loss(&check->sample, check->start_skill),
                loss_of(search, OWN), search->steps, brief ? "; --epochs gives it fewer" : "");
}

static Status judge(const RateSearch *search) {
  Check *check = search->check;
  const double *skills = search->skills;
  double own = skills[OWN], rate = rate_of(search, OWN);
  double blown = fmin(check->start_skill, 0) - BLOW_UP;
  size_t lower = recommended(search, 0, rate / FAR_LOWER);
  size_t higher = recommended(search, rate * FAR_HIGHER, INFINITY);
  if (decays(search) && loses_to(own, skills[UNDECAYED], FAILING_FRACTION) && own < REAL_SKILL)
    return FOUND(check, "decay-too-high",
                 "The weight decay is far too high: after %zu steps the loss is %.3g with it, "
                 "but %.3g without. Lower it, or use --weight-decay 0",
                 search->steps, loss_of(search, OWN), loss_of(search, UNDECAYED));
  if (lower != OWN && (loses_to(own, skills[lower], needed_fraction(search)) ||
                       (own < blown && skills[lower] > blown)))
    return blame_rate(search, lower);
  if (rate < LOWEST_COMMON * rate_of(search, FIRST_RIVAL) &&
      loses_to(learnt(search, OWN), learnt(search, higher), FAILING_FRACTION) &&
      loses_to(learnt(search, HASTENED), learnt(search, higher), GOOD_FRACTION))
    return blame_rate(search, higher);
  if (own >= fmax(REAL_SKILL, FAILING_FRACTION * check->best_skill))
    return pass(search);
  if (check->best_skill < REAL_SKILL)
    return UNDECIDED(check,
                     "no rate does much better than a guess in %zu steps; unless the inputs say "
                     "little of the targets, try fewer layers, relu between them and adam",
                     search->steps);
  size_t best = recommended(search, 0, INFINITY);
  return UNDECIDED(check,
                   "after %zu steps the loss is %.3g, and at --lr %g%s it is %.3g; a longer run "
                   "may catch up",
                   search->steps, loss_of(search, OWN), rate_of(search, best), rival_caveat(check),
                   loss_of(search, best));
}

static Status examine(RateSearch *search) {
  Check *check = search->check;
  size_t most = (size_t)fmin(fmax(check->planned_steps, USUAL_STEPS), MOST_STEPS);
  mn_trial_open(&search->trial, check, &check->sample, MEMBERS);
  size_t rows = check->sample.data.rows;
  if (check->sample.partial)
    most =
        min_size(most, max_size(MOST_PASSES * rows / search->trial.runner.job.batch, FEWEST_STEPS));
  TRY(mn_trial_afford(&search->trial, FEWEST_STEPS, most, &search->steps));
  if (!search->steps)
    return UNDECIDED(check, "the net is too large for trial runs on this device");
  set_members(search);
  TRY(mn_trial_start(&search->trial));
  TRY(run_own(search));
  check->best_skill = search->skills[OWN];
  if (!loses_to(learnt(search, OWN), 1, needed_fraction(search))) /* not even to a perfect rival */
    return pass(search);
  TRY(run_others(search));
  for (size_t i = 0; i < MEMBERS; i++)
    check->best_skill = fmax(check->best_skill, search->skills[i]);
  return judge(search);
}

Status mn_check_rate(Check *check) {
  if (!mn_sample_learnable(&check->sample))
    return UNDECIDED(check, "no net could beat a guess on the rows tried: their targets are "
                            "all alike, or differ only where the inputs are equal");
  RateSearch search = {.check = check};
  Status status = examine(&search);
  mn_trial_close(&search.trial);
  return status;
}
