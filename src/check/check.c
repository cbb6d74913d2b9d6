/* minnow_check: runs the parts, causes before symptoms. */
#include "check/check.h"

#include <math.h>

static Status measure_start(Check *check) {
  Trial trial = {0};
  Status status = mn_trial_start_on_host(&trial, check, &check->problem.graph, MAX_ROWS);
  if (!status)
    status = mn_trial_skills(&trial, &check->start_skill);
  mn_trial_close(&trial);
  return status;
}

Status mn_check_open(Check *check, const minnow_model *model, const minnow_data *data) {
  Problem *problem = &check->problem;
  check->options = &model->options;
  check->net = &model->net;
  check->best_skill = NAN;
  check->loaded = model->epochs_done || mn_option_init_file(check->options);
  TRY(mn_problem_open(problem, model));
  TRY(mn_problem_add_set(problem, data, SET_TRAINING));
  Workload workload = mn_problem_training_workload(problem);
  check->planned_steps = workload.steps;
  Choice choice = {0};
  TRY(mn_problem_choose(problem, workload, &choice));
  check->device = choice.device;
  TRY(mn_sample_draw(&check->sample, problem));
  return measure_start(check);
}

void mn_check_close(Check *check) {
  mn_sample_release(&check->sample);
  mn_problem_close(&check->problem);
}

static Status run_parts(Check *check) {
  static const struct {
    const char *topic;
    Status (*run)(Check *check);
    bool symptom; /* any earlier fault could make it fail too */
  } parts[] = {
      {.topic = "gradients", .run = mn_check_gradients},
      {.topic = "targets", .run = mn_check_targets},
      {.topic = "inputs", .run = mn_check_inputs},
      {.topic = "order", .run = mn_check_order},
      {.topic = "linearity", .run = mn_check_linearity},
      {.topic = "symmetry", .run = mn_check_symmetry},
      {.topic = "units", .run = mn_check_units, .symptom = true},
      {.topic = "rate", .run = mn_check_rate, .symptom = true},
      {.topic = "overfit", .run = mn_check_overfit, .symptom = true},
  };
  const size_t count = COUNT(parts);
  for (size_t i = 0; i < count; i++) {
    check->topic = parts[i].topic;
    check->progress = (double)i / (double)count;
    TRY(mn_report_progress(check));
    TRY(parts[i].symptom && check->faults ? UNDECIDED(check, "not tried, as a fault comes first")
                                          : parts[i].run(check));
  }
  return MINNOW_OK;
}

minnow_status minnow_check(const minnow_model *model, const minnow_data *data, size_t *faults) {
  NEED(faults);
  *faults = 0;
  NEED(model);
  NEED(data);
  Check check = {0};
  Status status = mn_check_open(&check, model, data);
  if (!status)
    status = run_parts(&check);
  *faults = check.faults;
  mn_check_close(&check);
  return status;
}
