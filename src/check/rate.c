/* Judges the rate by a short run with the user's own settings. If that leaves a doubt, rivals with
 * other rates run from the same weights. */
#include "check/lab.h"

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
_Static_assert((int)MEMBERS <= MOST_MEMBERS, "the lab is too small");

enum {
  FEWEST_STEPS = 30,  /* in which a good rate shows */
  USUAL_STEPS = 1000, /* even for a shorter run, which is then no fault of the rate */
  MOST_STEPS = 10000, /* enough for a tiny sigmoid net to leave its plateau */
  /* Over a sample of the rows. More would learn it by heart, which even a wild rate can. */
  MOST_PASSES = 4,
  LOOKS = 4, /* at the loss, in the course of a trial */
};

#define HASTE 10.0
/* "Far" from a rate is a rival beyond these factors. Too high a rate bites much sooner. */
#define FAR_LOWER 5.0
#define FAR_HIGHER 30.0
/* Rates from this share of the default up are in common use. One of them may be slow, but a short
 * run cannot convict it. */
#define LOWEST_COMMON 0.05
/* From this multiple of the default up, a rate has to keep level with its rivals. */
#define SUSPECT 50.0
/* A run fails if it has under this share of a rival's gain. A local minimum of XOR has a third. */
#define FAILING_SHARE 0.25
/* With this share it keeps level, as it must if its loss jumps about or its rate is suspect. */
#define GOOD_SHARE 0.8
/* A fall in gain between two looks that is more than the noise of batches. */
#define SETBACK 0.05
/* A run that loses this much gain from its start has blown up, whatever the others learn. */
#define BLOW_UP 1.0

typedef struct {
  Check *check;
  Lab lab;
  size_t steps;
  double gains[MEMBERS];
  bool restless; /* the user's own run had a setback */
} Trials;

static double rate_of(const Trials *trials, size_t member) {
  return trials->lab.members[member].hyperparameters.rate;
}

static double loss_of(const Trials *trials, size_t member) {
  return mn_sample_loss(&trials->check->sample, trials->gains[member]);
}

static bool decays(const Trials *trials) {
  const Hyperparameters *own = &trials->lab.members[OWN].hyperparameters;
  return own->decay > 0 || own->decoupled_decay > 0;
}

static void set_members(Trials *trials) {
  Member *members = trials->lab.members;
  minnow_options defaults = {0};
  defaults.given[OPTION_OPTIMIZER] = trials->check->options->given[OPTION_OPTIMIZER];
  for (size_t i = FIRST_RIVAL; i < MEMBERS; i++)
    members[i].hyperparameters.rate =
        (float)(mn_option_real(&defaults, OPTION_LR) * RIVAL_FACTORS[i - FIRST_RIVAL]);
  /* More haste for a run that is so much longer that HASTE times the steps are a small part. */
  double longer = trials->check->planned_steps / (double)trials->steps;
  members[HASTENED].hyperparameters.rate *= (float)fmax(HASTE, longer / HASTE);
  members[UNDECAYED].hyperparameters.decay = members[UNDECAYED].hyperparameters.decoupled_decay = 0;
  size_t epochs = divide_up(trials->steps, divide_up(members->training, trials->lab.job.batch));
  for (size_t i = 0; i < MEMBERS; i++)
    if (members[i].hyperparameters.schedule_epochs)
      members[i].hyperparameters.schedule_epochs = (unsigned)epochs;
}

static Status run_own(Trials *trials) {
  Lab *lab = &trials->lab;
  TRY(lab->device.backend->set_active(lab->population, (bool[MEMBERS]){[OWN] = true}));
  double best = -INFINITY;
  for (size_t look = 0; look < LOOKS; look++) {
    TRY(mn_lab_run(lab, trials->steps * look / LOOKS, trials->steps * (look + 1) / LOOKS));
    TRY(mn_lab_gains(lab, trials->gains));
    trials->restless |= trials->gains[OWN] < best - SETBACK;
    best = fmax(best, trials->gains[OWN]);
  }
  return MINNOW_OK;
}

static Status run_others(Trials *trials) {
  Lab *lab = &trials->lab;
  bool active[MEMBERS];
  for (size_t i = 0; i < MEMBERS; i++)
    active[i] = i != OWN && (i != UNDECAYED || decays(trials));
  TRY(lab->device.backend->set_active(lab->population, active));
  TRY(mn_lab_run(lab, 0, trials->steps));
  return mn_lab_gains(lab, trials->gains);
}

/* The rival to recommend among those with a rate in the range, or OWN if there is none. */
static size_t recommended(const Trials *trials, double low, double high) {
  double gains[MEMBERS], best = -INFINITY;
  for (size_t i = FIRST_RIVAL; i < MEMBERS; i++) {
    bool within = rate_of(trials, i) >= low && rate_of(trials, i) <= high;
    gains[i] = within ? trials->gains[i] : -INFINITY;
    best = gains[i] > best ? gains[i] : best; /* fmax here crashes GCC 12 for Arm */
  }
  for (size_t i = FIRST_RIVAL; i < MEMBERS && isfinite(best); i++)
    if (gains[i] >= best - (1 - GOOD_SHARE) * fabs(best))
      return i;
  return OWN;
}

static bool loses_to(double gain, double rival, double share) {
  return rival >= REAL_GAIN && gain < share * rival;
}

static double needed_share(const Trials *trials) {
  bool suspect = rate_of(trials, OWN) >= SUSPECT * rate_of(trials, FIRST_RIVAL);
  return trials->restless || suspect ? GOOD_SHARE : FAILING_SHARE;
}

/* A member's gain, less any that random starting weights had by luck. */
static double learnt(const Trials *trials, size_t member) {
  const Check *check = trials->check;
  return trials->gains[member] - (check->loaded ? 0 : fmax(check->start_gain, 0));
}

static Status blame_rate(const Trials *trials, size_t rival) {
  Check *check = trials->check;
  const char *own = mn_option_text(check->options, OPTION_LR);
  double rate = rate_of(trials, rival);
  bool high = rate < rate_of(trials, OWN);
  const char *kind = high ? "rate-too-high" : "rate-too-low";
  if (!isfinite(trials->gains[OWN]))
    return mn_found(check, kind,
                    "The learning rate is far too high: at %s the net diverges within %zu steps, "
                    "while at %g its loss ends at %.3g. Use --lr %g",
                    own, trials->steps, rate, loss_of(trials, rival), rate);
  return mn_found(check, kind,
                  "The learning rate is far too %s: after %zu steps the loss is %.3g at %s, but "
                  "%.3g at %g; a guess has %.3g. Use --lr %g",
                  high ? "high" : "low", trials->steps, loss_of(trials, OWN), own,
                  loss_of(trials, rival), rate, check->sample.guess, rate);
}

static Status pass(const Trials *trials) {
  const Check *check = trials->check;
  bool brief = check->planned_steps < (double)trials->steps;
  return mn_passed(check, "at %s the loss goes from %.3g to %.3g in %zu steps%s",
                   mn_option_text(check->options, OPTION_LR),
                   mn_sample_loss(&check->sample, check->start_gain), loss_of(trials, OWN),
                   trials->steps, brief ? "; --epochs gives it fewer" : "");
}

static Status judge(const Trials *trials) {
  Check *check = trials->check;
  const double *gains = trials->gains;
  double own = gains[OWN], rate = rate_of(trials, OWN);
  double blown = fmin(check->start_gain, 0) - BLOW_UP;
  size_t lower = recommended(trials, 0, rate / FAR_LOWER);
  size_t higher = recommended(trials, rate * FAR_HIGHER, INFINITY);
  if (decays(trials) && loses_to(own, gains[UNDECAYED], FAILING_SHARE) && own < REAL_GAIN)
    return mn_found(check, "decay-too-high",
                    "The weight decay is far too high: after %zu steps the loss is %.3g with it, "
                    "but %.3g without. Lower it, or use --weight-decay 0",
                    trials->steps, loss_of(trials, OWN), loss_of(trials, UNDECAYED));
  if (lower != OWN &&
      (loses_to(own, gains[lower], needed_share(trials)) || (own < blown && gains[lower] > blown)))
    return blame_rate(trials, lower);
  if (rate < LOWEST_COMMON * rate_of(trials, FIRST_RIVAL) &&
      loses_to(learnt(trials, OWN), learnt(trials, higher), FAILING_SHARE) &&
      loses_to(learnt(trials, HASTENED), learnt(trials, higher), GOOD_SHARE))
    return blame_rate(trials, higher);
  if (own >= fmax(REAL_GAIN, FAILING_SHARE * check->best_gain))
    return pass(trials);
  if (check->best_gain < REAL_GAIN)
    return mn_undecided(check,
                        "no rate does much better than a guess in %zu steps; unless the inputs say "
                        "little of the targets, try fewer layers, relu between them and adam",
                        trials->steps);
  size_t best = recommended(trials, 0, INFINITY);
  return mn_undecided(check,
                      "after %zu steps the loss is %.3g, and at --lr %g it is %.3g; a longer run "
                      "may catch up",
                      trials->steps, loss_of(trials, OWN), rate_of(trials, best),
                      loss_of(trials, best));
}

static Status examine(Trials *trials) {
  Check *check = trials->check;
  size_t most = (size_t)fmin(fmax(check->planned_steps, USUAL_STEPS), MOST_STEPS);
  mn_lab_open(&trials->lab, check, &check->sample, MEMBERS);
  size_t rows = check->sample.data.rows;
  if (check->sample.partial)
    most = min_size(most, max_size(MOST_PASSES * rows / trials->lab.job.batch, FEWEST_STEPS));
  TRY(mn_lab_afford(&trials->lab, FEWEST_STEPS, most, &trials->steps));
  if (!trials->steps)
    return mn_undecided(check, "the net is too large for trial runs on this device");
  set_members(trials);
  TRY(mn_lab_start(&trials->lab));
  TRY(run_own(trials));
  check->best_gain = trials->gains[OWN];
  if (!loses_to(learnt(trials, OWN), 1, needed_share(trials))) /* not even to a perfect rival */
    return pass(trials);
  TRY(run_others(trials));
  for (size_t i = 0; i < MEMBERS; i++)
    check->best_gain = fmax(check->best_gain, trials->gains[i]);
  return judge(trials);
}

Status mn_check_rate(Check *check) {
  if (!mn_sample_learnable(&check->sample))
    return mn_undecided(check, "no net could beat a guess on the rows tried: their targets are "
                               "all alike, or differ only where the inputs are equal");
  Trials trials = {.check = check};
  Status status = examine(&trials);
  mn_lab_close(&trials.lab);
  return status;
}
