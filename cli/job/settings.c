/* What a job trains with: its model and options, any of which a sweep may vary. */
#include "job/job.h"

const minnow_model *job_model(const Job *job) {
  return job->sweep ? minnow_sweep_describe(job->sweep)->first_model : job->model;
}

bool is_swept(const Job *job, const char *name) {
  for (size_t i = 0; job->sweep && minnow_sweep_name(job->sweep, i); i++)
    if (!strcmp(minnow_sweep_name(job->sweep, i), name))
      return true;
  return false;
}

bool is_search(const Job *job) {
  return job->sweep && minnow_options_get(job->options, "search");
}

static bool has_placeholders(const Job *job) {
  const char *layers = minnow_options_get(job->options, "layers");
  return layers && strchr(layers, '{');
}

const char *setting(const Job *job, const char *name) {
  static const struct {
    const char *name, *shown;
  } placeholders[] = {{"layers", "{layers}"},
                      {"optimizer", "{optimizer}"},
                      {"lr", "{lr}"},
                      {"batch", "{batch}"},
                      {"epochs", "{epochs}"}};
  for (size_t i = 0; i < COUNT(placeholders); i++)
    if (!strcmp(name, placeholders[i].name) && is_swept(job, name))
      return placeholders[i].shown;
  if (!strcmp(name, "layers") && is_search(job) && is_swept(job, "width"))
    return "three hidden layers, whose width and dropout are searched";
  if (!strcmp(name, "layers") && has_placeholders(job))
    return minnow_options_get(job->options, name);
  return minnow_options_get(minnow_model_options((minnow_model *)job_model(job)), name);
}

bool has_one_net(const Job *job) {
  static const char *const shaping[] = {"layers", "no-bias", "bins", "embed", "indicators"};
  bool one = !has_placeholders(job) && !is_search(job);
  for (size_t i = 0; i < COUNT(shaping); i++)
    one &= !is_swept(job, shaping[i]);
  return one;
}
