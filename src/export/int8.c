/* Quantises each net of an export, and measures how near the result stays to the float model. */
#include "export/int8.h"

#include <stdlib.h>

Status mn_int8_progress(const Export *export, size_t pass, size_t row, size_t rows) {
  const double done = (double)pass + (double)row / (double)rows;
  if (row % 16)
    return MINNOW_OK;
  return mn_emit(outer_options(export->model),
                 &(minnow_event){.kind = MINNOW_EVENT_PROGRESS,
                                 .fraction = done / (double)(export->net_count + 1)});
}

/* Undoes the last grid and the target scaling. A link function takes logarithms to base 2, with 16
 * bits after the point, and that of `exp` includes the output's unit. */
static Int8Output output_of(const Int8Net *net, const Export *export, size_t index) {
  const minnow_model *model = net->model;
  const Scaling *scaling = &model->target_scaling;
  const Grid grid = net->stages[net->stage_count - 1].out;
  const size_t group = scaling->mean ? scaling_group(scaling, index, model->net.outputs) : 0;
  const double step = grid.step * scaling_spread(scaling, group);
  const double mean = scaling->mean ? scaling->mean[group] : 0, offset = mean - step * grid.zero;
  Unit unit = output_unit(export, index);
  /* Nets whose means lie far apart each count from an origin of their own. Those average to the
   * unit's. */
  const double shared =
      export->offsets ? export->offsets[index * export->offset_groups / model->net.outputs] : 0;
  if (shared != 0 && unit.origin != 0)
    unit.origin += mean - shared;
  const bool linked = link_of(model) != LINK_IDENTITY;
  if (linked)
    unit = (Unit){.origin = link_of(model) == LINK_EXP ? log(unit.step) : 0, .step = M_LN2 / 65536};
  const bool floored = !linked && model->never_negative && model->never_negative[index];
  return (Int8Output){
      .scale = mn_int8_scale(step / INT8_FINE / unit.step, (offset - unit.origin) / unit.step),
      .least = nearest(floored ? -unit.origin / unit.step : -INFINITY, -INT8_LIMIT, INT8_LIMIT)};
}

static bool has_runs_of(const Int8Output *outputs, size_t count, size_t run) {
  for (size_t i = 0; i < count; i++)
    if (memcmp(&outputs[i], &outputs[i - i % run], sizeof *outputs) != 0)
      return false;
  return true;
}

/* Keeps one entry for all outputs, or for each channel, where that is enough. */
static Status make_outputs(Int8Net *net, const Export *export) {
  const size_t count = net->model->net.outputs, places = shape_places(export->output);
  TRY(ALLOCATE(net->outputs, count));
  for (size_t i = 0; i < count; i++)
    net->outputs[i] = output_of(net, export, i);
  net->output_run = has_runs_of(net->outputs, count, count)    ? count
                    : has_runs_of(net->outputs, count, places) ? places
                                                               : 1;
  for (size_t i = 0; i * net->output_run < count; i++)
    net->outputs[i] = net->outputs[i * net->output_run];
  return MINNOW_OK;
}

static Status make_net(Int8Net *net, const Export *export, const Sample *sample) {
  Calibration calibration = {0};
  TRY(mn_int8_make_encoding(net, export, sample));
  Status status = mn_calibrate(&calibration, net, export, sample);
  if (!status)
    status = mn_int8_make_stages(net, &calibration);
  mn_calibration_release(&calibration, &net->model->net);
  return status ? status : make_outputs(net, export);
}

/* The class of a row's probabilities. A lone one is that of the later of two. */
static size_t class_of(const double *answers, size_t count) {
  size_t best = 0;
  for (size_t i = 1; i < count; i++)
    best = answers[i] > answers[best] ? i : best;
  return count == 1 ? answers[0] > 0.5 : best;
}

static void predict_row(const Export *export, const double *cells, int32_t *work, double *answers) {
  const size_t inputs = shape_size(export->input), outputs = export->model->net.outputs;
  const bool bytes = export->int8->takes_bytes;
  int32_t *in = work, *out = work + inputs;
  for (size_t i = 0; i < inputs; i++) {
    const Unit unit = input_unit(export, i);
    in[i] = isnan(cells[i]) ? INT32_MIN
                            : nearest((cells[i] - unit.origin) / unit.step, bytes ? 0 : -INT8_LIMIT,
                                      bytes ? UINT8_MAX : INT8_LIMIT);
  }
  mn_int8_predict(export, in, out, out + outputs);
  for (size_t i = 0; i < outputs; i++)
    answers[i] = output_unit(export, i).origin + output_unit(export, i).step * out[i];
}

static Status compare(const Export *export, const Sample *sample, minnow_export_report *report) {
  const size_t inputs = shape_size(export->input), outputs = export->model->net.outputs;
  int32_t *work;
  double *found, squares = 0;
  size_t same = 0;
  TRY(ALLOCATE(work, inputs + outputs + export->int8->work));
  Status status = ALLOCATE(found, outputs);
  for (size_t row = 0; !status && row < sample->rows; row++) {
    const double *wanted = sample->answers + row * outputs;
    predict_row(export, sample->cells + row * inputs, work, found);
    same += class_of(found, outputs) == class_of(wanted, outputs);
    for (size_t i = 0; i < outputs; i++) {
      squares += (found[i] - wanted[i]) * (found[i] - wanted[i]);
      report->max_difference = fmax(report->max_difference, fabs(found[i] - wanted[i]));
    }
    status = mn_int8_progress(export, export->net_count, row, sample->rows);
  }
  report->rows = sample->rows;
  report->agreement = export->model->classes.count ? (double)same / (double)sample->rows : NAN;
  report->rms_difference = sqrt(squares / (double)(sample->rows * outputs));
  free(work);
  free(found);
  return status;
}

static Status make(Export *export, const minnow_data *data, Sample *sample) {
  TRY(mn_int8_take_sample(sample, export, data));
  TRY(ALLOCATE(export->int8, 1));
  Int8Model *int8 = export->int8;
  TRY(ALLOCATE(int8->nets, export->net_count));
  int8->net_count = export->net_count;
  for (size_t i = 0; i < export->net_count; i++) {
    int8->nets[i].model = &export->nets[i];
    TRY(mn_int8_find_sources(&int8->nets[i], export));
  }
  TRY(mn_int8_vet_sample(sample, export, data));
  TRY(mn_int8_find_units(export, sample, data));
  for (size_t i = 0; i < export->net_count; i++) {
    TRY(make_net(&int8->nets[i], export, sample));
    int8->work = max_size(int8->work, divide_up(int8->nets[i].work, sizeof(int32_t)));
  }
  int8->work += export->net_count > 1 ? export->model->net.outputs : 0;
  return MINNOW_OK;
}

Status mn_int8_make(Export *export, const minnow_data *data, minnow_export_report *report) {
  Sample sample = {0};
  Status status = make(export, data, &sample);
  if (!status)
    status = compare(export, &sample, report);
  free(sample.cells);
  free(sample.answers);
  return status;
}

static void release_net(Int8Net *net) {
  for (size_t i = 0; i < net->stage_count; i++) {
    Stage *stage = &net->stages[i];
    free((void *)stage->step.weights);
    free((void *)stage->step.scales);
    free((void *)stage->step.table);
    free(stage->weight_steps);
    free(stage->biases);
  }
  free((void *)net->encoding.rules);
  free((void *)net->encoding.variables);
  free((void *)net->encoding.places);
  free((void *)net->encoding.codes);
  free(net->stages);
  free(net->sources);
  free(net->input_grids);
  free(net->outputs);
  mn_input_tables_release(&net->tables);
}

void mn_int8_free(Int8Model *int8) {
  if (!int8)
    return;
  for (size_t i = 0; i < int8->net_count; i++)
    release_net(&int8->nets[i]);
  free(int8->nets);
  free(int8->input_units);
  free(int8->output_units);
  free(int8);
}
