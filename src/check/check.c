/* minnow_check: runs the parts, causes before symptoms. */
#include "check/lab.h"

#include <math.h>

static Status measure_start(Check *check) {
  Lab lab = {0};
  mn_lab_open_on_host(&lab, check, &check->engine.graph);
  Status status = mn_lab_start(&lab);
  if (!status)
    status = mn_lab_gains(&lab, &check->start_gain);
  mn_lab_close(&lab);
  return status;
}

Status mn_check_open(Check *check, const minnow_model *model, const minnow_data *data) {
  Engine *engine = &check->engine;
  check->options = &model->options;
  check->net = &model->net;
  check->best_gain = NAN;
  check->loaded = model->epochs_done || mn_option_init_file(check->options);
  TRY(mn_engine_open(engine, model));
  TRY(mn_engine_add_set(engine, data, SET_TRAINING));
  Workload workload = mn_engine_training_workload(engine);
  check->planned_steps = workload.steps;
  TRY(mn_engine_choose(engine, workload));
  check->device = engine->choice.device;
  TRY(mn_sample_draw(&check->sample, engine));
  return measure_start(check);
}

void mn_check_close(Check *check) {
  mn_sample_release(&check->sample);
  mn_engine_close(&check->engine);
}

static Status run_parts(Check *check) {
  static const struct {
    const char *topic;
    Status (*run)(Check *check);
    bool symptom; /* any earlier fault could make it fail too */
  } parts[] = {
      {"gradients", mn_check_gradients, false}, {"targets", mn_check_targets, false},
      {"inputs", mn_check_inputs, false},       {"order", mn_check_order, false},
      {"linearity", mn_check_linearity, false}, {"symmetry", mn_check_symmetry, false},
      {"units", mn_check_units, true},          {"rate", mn_check_rate, true},
      {"overfit", mn_check_overfit, true},
  };
  const size_t count = COUNT(parts);
  for (size_t i = 0; i < count; i++) {
    check->topic = parts[i].topic;
    check->progress = (double)i / (double)count;
    TRY(mn_report_progress(check));
    TRY(parts[i].symptom && check->faults ? mn_undecided(check, "not tried, as a fault comes first")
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
