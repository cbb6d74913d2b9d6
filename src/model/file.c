/* Loads and saves models: tensors from safetensors.c, and the rest from metadata.c. */
#include "model/file.h"

#include "model/metadata.h"
#include "model/safetensors.h"

#include <stdlib.h>

/* `status` is what a weight that is not finite amounts to. */
static Status check_finite(const Group *group, Status status) {
  for (size_t i = 0; i < group->tensor_count; i++) {
    const Tensor *tensor = &group->tensors[i];
    size_t bad = mn_first_not_finite(group->values + tensor->offset, tensor->shape.count);
    if (bad < tensor->shape.count)
      return FAIL(status, "tensor \"%s%s\" is not finite at index %zu", group->prefix, tensor->name,
                  bad);
  }
  return MINNOW_OK;
}

static Status read_weights(Safetensors *file, Group group) {
  TRY(mn_safetensors_read(file, &group));
  return check_finite(&group, MINNOW_BAD_DATA);
}

static Status read_run(Safetensors *file, const Net *net, bool best, Run *run) {
  TRY(ALLOCATE(run->state, (size_t)(1 + run->rule) * net->parameter_count));
  TRY(ALLOCATE(run->history, (size_t)run->epochs));
  if (best)
    TRY(ALLOCATE(run->best, net->parameter_count));
  RunTensors tensors;
  mn_run_tensors(run, best, net, &tensors);
  for (size_t i = 0; i + 1 < tensors.count; i++)
    TRY(read_weights(file, tensors.groups[i]));
  return mn_safetensors_read(file, &tensors.groups[tensors.count - 1]); /* scores may be NaN */
}

/* The net is tried on `draft` first, so that only weights that the file holds get memory. */
static Status fill_model(Safetensors *file, Net *draft, minnow_model *model) {
  bool best = false;
  TRY(mn_metadata_read(file->metadata, model, draft, &best));
  RunTensors tensors;
  mn_run_tensors(&model->run, best, draft, &tensors);
  TRY(mn_safetensors_match(file, draft, tensors.groups, model->run.loaded ? tensors.count : 1,
                           NULL));
  TRY(mn_model_shape(model, draft->text,
                     (NetSpec){draft->input, draft->outputs, draft->loss, draft->bias}));
  TRY(read_weights(file, net_group(&model->net, "", model->parameters)));
  return model->run.loaded ? read_run(file, &model->net, best, &model->run) : MINNOW_OK;
}

/* Takes the model, if there is one, out of a file whose opening gave `status`, and closes it. */
static Status load(Safetensors *file, Status status, const char *name, minnow_model **model) {
  *model = NULL;
  Net draft = {0};
  if (!status && file->metadata && !(status = ALLOCATE(*model, 1)))
    status = fill_model(file, &draft, *model);
  mn_net_release(&draft);
  mn_safetensors_close(file);
  if (!status)
    return MINNOW_OK;
  minnow_model_free(*model);
  *model = NULL;
  return mn_blame(status, "%s", name);
}

static Status refuse_bare_weights(const char *name) {
  return FAIL(MINNOW_BAD_DATA,
              "%s: these are bare weights, with no record of their net; eval, predict and train "
              "--init take them, with --layers to say what it is",
              name);
}

Status mn_model_load_if_ours(const char *path, minnow_model **model) {
  Safetensors file = {0};
  return load(&file, mn_safetensors_open(&file, path), path, model);
}

minnow_status minnow_model_load(const char *path, minnow_model **model) {
  *model = NULL;
  if (!path || !*path)
    return FAIL(MINNOW_BAD_USAGE, "the model to load has no name");
  TRY(mn_model_load_if_ours(path, model));
  return *model ? MINNOW_OK : refuse_bare_weights(path);
}

minnow_status minnow_model_load_bytes(const void *bytes, size_t size, minnow_model **model) {
  static const char name[] = "the model's bytes";
  *model = NULL;
  if (!bytes && size)
    return FAIL(MINNOW_BAD_USAGE, "%s are NULL", name);
  Safetensors file = {0};
  TRY(load(&file, mn_safetensors_open_bytes(&file, bytes, size), name, model));
  return *model ? MINNOW_OK : refuse_bare_weights(name);
}

Status mn_weights_load(const char *path, const Net *net, float *parameters) {
  Safetensors file = {0};
  Group group = net_group(net, "", parameters);
  Status status = mn_safetensors_open(&file, path);
  if (!status)
    status = mn_safetensors_match(&file, net, &group, 1, file.metadata ? CHECKPOINT_PREFIX : NULL);
  if (!status)
    status = read_weights(&file, group);
  mn_safetensors_close(&file);
  return status ? mn_blame(status, "%s", path) : MINNOW_OK;
}

static Status save(const minnow_model *model, const char *path, bool checkpoint) {
  if (!path || !*path)
    return FAIL(MINNOW_BAD_USAGE, "the model to save has no name");
  RunTensors tensors = {{net_group(&model->net, "", model->parameters)}, .count = 1};
  if (checkpoint)
    mn_run_tensors(&model->run, model->run.best, &model->net, &tensors);
  if (check_finite(tensors.groups, MINNOW_DIVERGED))
    return mn_blame(MINNOW_DIVERGED, "%s was not written", path);
  char *metadata;
  TRY(mn_metadata_write(model, checkpoint, &metadata));
  Status status = mn_safetensors_write(path, tensors.groups, tensors.count, metadata);
  free(metadata);
  return status;
}

minnow_status minnow_model_save(const minnow_model *model, const char *path) {
  return save(model, path, false);
}

minnow_status minnow_model_save_checkpoint(const minnow_model *model, const char *path) {
  pthread_mutex_t *lock = (pthread_mutex_t *)&model->run_lock;
  pthread_mutex_lock(lock);
  Status status =
      model->run.state
          ? save(model, path, true)
          : FAIL(MINNOW_BAD_USAGE, "there is no run to save, as minnow_train has not begun one");
  pthread_mutex_unlock(lock);
  return status;
}

minnow_status minnow_model_metadata(minnow_model *model, const char **json) {
  free(model->metadata);
  Status status = mn_metadata_write(model, model->run.loaded, &model->metadata);
  *json = model->metadata;
  return status;
}
