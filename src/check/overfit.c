/* Whether the net can learn a few rows by heart, given every help: Adam at several rates, and no
 * dropout, decay or label smoothing. */
#include "check/check.h"

#include <math.h>
#include <stdlib.h>

static const float RATES[] = {0.001F, 0.01F, 0.1F};

enum {
  MOST_ROWS = 8,
  PARAMETERS_PER_TARGET = 2, /* so that the net has room to spare */
  /* The model's weights, then new ones: a tiny net may be in a local minimum by bad luck. */
  STARTS = 3,
  FEWEST_STEPS = 100,
  MOST_STEPS = 2000,
  FIRST_LOOK = 10, /* most nets are done by then; each later look comes twice as late */
};

#define BY_HEART_SKILL 0.95
/* Two rows with nearly equal inputs can keep a sound net from the rest, but not from this much
 * skill. */
#define FAILING_SKILL 0.5

typedef struct {
  Check *check;
  Sample few;
  Graph graph;
  Trial trial;
  size_t steps; /* the most for a start, and then those that the last one took */
  double skill; /* the best so far */
} Attempt;

/* Picks the few rows. Those with new targets come first, or a rare class would leave nothing to
 * learn. */
static Status pick_rows(Attempt *attempt) {
  const Sample *sample = &attempt->check->sample;
  const Net *net = attempt->check->net;
  size_t room = net->parameter_count / (PARAMETERS_PER_TARGET * net->outputs);
  size_t wanted = min_size(max_size(room, 2), MOST_ROWS), rows[MOST_ROWS], count = 0;
  for (int repeats = 0; repeats < 2; repeats++)
    for (size_t row = 0; row < sample->data.rows && count < wanted; row++) {
      bool fresh = true;
      for (size_t i = 0; fresh && i < count; i++)
        fresh = repeats ? rows[i] != row : mn_sample_target_gap(sample, rows[i], row) > 0;
      if (fresh)
        rows[count++] = row;
    }
  attempt->few = (Sample){.problem = sample->problem, .scored = count};
  return mn_sample_fill(&attempt->few, &sample->data, rows, count);
}

static Status describe(Attempt *attempt) {
  Trial *trial = &attempt->trial;
  Graph *graph = &attempt->graph;
  TRY(mn_graph_build(graph, attempt->check->net));
  for (size_t i = 0; i < graph->step.count; i++)
    graph->step.ops[i].epilogue.dropout = 0;
  mn_trial_open(trial, attempt->check, &attempt->few, COUNT(RATES));
  trial->runner.job.graph = graph;
  trial->runner.job.optimizer = OPTIMIZER_ADAM;
  trial->runner.job.batch = attempt->few.data.rows;
  for (size_t i = 0; i < COUNT(RATES); i++) {
    trial->members[i].hyperparameters = (Hyperparameters){.rate = RATES[i], DEFAULT_BETAS};
    trial->members[i].label_smoothing = 0;
  }
  return mn_trial_afford(trial, FEWEST_STEPS, MOST_STEPS, &attempt->steps);
}

static Status train(Attempt *attempt) {
  for (size_t done = 0, end; done < attempt->steps; done = end) {
    double skills[COUNT(RATES)];
    end = min_size(max_size(2 * done, FIRST_LOOK), attempt->steps);
    TRY(mn_trial_run(&attempt->trial, end - done));
    TRY(mn_trial_skills(&attempt->trial, skills));
    for (size_t i = 0; i < COUNT(RATES); i++)
      attempt->skill = fmax(attempt->skill, skills[i]);
    if (attempt->skill >= BY_HEART_SKILL)
      attempt->steps = end;
  }
  return MINNOW_OK;
}

/* The narrowest layer that all of the signal goes through. A residual block counts as one layer,
 * since its skip connection goes round those inside it. */
static const Layer *bottleneck(const Net *net) {
  const Layer *narrowest = NULL;
  for (const Layer *layer = next_matmul(net, net->layers); !narrowest || is_hidden(net, layer);
       layer++)
    if (!layer->depth && (!narrowest || layer->about.outputs < narrowest->about.outputs))
      narrowest = layer;
  return narrowest;
}

static Status blame(const Attempt *attempt) {
  Check *check = attempt->check;
  const Net *net = check->net;
  const Layer *narrowest = bottleneck(net);
  return FOUND(check, "cannot-overfit",
               "The net cannot even learn %zu rows by heart: the loss gets no lower than %.3g, "
               "where a guess has %.3g. Too little of the inputs gets through it. Give --layers "
               "fewer or wider layers; the narrowest is layer %s, %s%s",
               attempt->few.data.rows, mn_sample_loss(&attempt->few, attempt->skill),
               attempt->few.baseline, narrowest->number, narrowest->about.text,
               net->bias ? "" : ". Or leave out --no-bias");
}

/* Begins again from other random weights, but for those that are frozen. */
static Status redraw(Attempt *attempt, uint64_t seed) {
  const minnow_model *model = attempt->check->problem.model;
  float *weights;
  TRY(ALLOCATE(weights, model->net.parameter_count));
  mn_model_draw(model, &model->net, START_RANDOM, seed, weights);
  memcpy(weights, model->parameters, frozen_count(&model->net) * sizeof *weights);
  mn_runner_stage(&attempt->trial.runner, 0, weights);
  free(weights);
  return mn_trial_restart(&attempt->trial);
}

static Status examine(Attempt *attempt) {
  Check *check = attempt->check;
  TRY(pick_rows(attempt));
  size_t rows = attempt->few.data.rows;
  if (!mn_sample_learnable(&attempt->few))
    return UNDECIDED(check, "the rows tried hold nothing to learn");
  TRY(describe(attempt));
  if (!attempt->steps)
    return UNDECIDED(check, "the net is too large for a trial run on this device");
  TRY(mn_trial_start(&attempt->trial));
  TRY(train(attempt));
  if (attempt->skill >= BY_HEART_SKILL)
    return PASSED(check, "the net learns %zu rows by heart in %zu steps", rows, attempt->steps);
  for (size_t start = 1; start < STARTS; start++) {
    TRY(redraw(attempt, check->problem.member.seed + start));
    TRY(train(attempt));
    if (attempt->skill >= BY_HEART_SKILL)
      return PASSED(check,
                    "the net learns %zu rows by heart, but only from other starting weights; if "
                    "training sticks, try another --seed or a wider net",
                    rows);
  }
  if (attempt->skill >= FAILING_SKILL || check->best_skill >= REAL_SKILL)
    return UNDECIDED(check, "the net learns, but not %zu rows by heart; a larger one may do better",
                     rows);
  return blame(attempt);
}

Status mn_check_overfit(Check *check) {
  if (mn_is_linear(check->net))
    return mn_check_linear_fit(check);
  Attempt attempt = {.check = check, .skill = -INFINITY};
  Status status = examine(&attempt);
  mn_trial_close(&attempt.trial);
  mn_graph_release(&attempt.graph);
  mn_sample_release(&attempt.few);
  return status;
}
