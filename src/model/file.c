/* Loads and saves models: tensors from safetensors.c, and the rest from metadata.c. */
#include "model/file.h"

#include "model/metadata.h"
#include "model/safetensors.h"

#include <stdlib.h>

/* `status` is what a weight that is not finite amounts to. */
static Status check_finite(const Net *net, const float *parameters, Status status) {
  for (const Tensor *tensor = net->tensors; tensor < net->tensors + net->tensor_count; tensor++) {
    size_t bad = mn_first_not_finite(parameters + tensor->offset, tensor->shape.count);
    if (bad < tensor->shape.count)
      return FAIL(status, "tensor \"%s\" is not finite at index %zu", tensor->name, bad);
  }
  return MINNOW_OK;
}

static Status read_weights(Safetensors *file, const Net *net, float *parameters) {
  TRY(mn_safetensors_read(file, net, parameters));
  return check_finite(net, parameters, MINNOW_BAD_DATA);
}

/* The net is tried on `draft` first, so that only weights that the file holds get memory. */
static Status fill_model(Safetensors *file, Net *draft, minnow_model *model) {
  TRY(mn_metadata_read(file->metadata, model, draft));
  TRY(mn_safetensors_match(file, draft));
  TRY(mn_model_shape(model, draft->text,
                     (NetSpec){draft->input, draft->outputs, draft->loss, draft->bias}));
  return read_weights(file, &model->net, model->parameters);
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
  Status status = mn_safetensors_open(&file, path);
  if (!status)
    status = mn_safetensors_match(&file, net);
  if (!status)
    status = read_weights(&file, net, parameters);
  mn_safetensors_close(&file);
  return status ? mn_blame(status, "%s", path) : MINNOW_OK;
}

minnow_status minnow_model_save(const minnow_model *model, const char *path) {
  if (!path || !*path)
    return FAIL(MINNOW_BAD_USAGE, "the model to save has no name");
  if (check_finite(&model->net, model->parameters, MINNOW_DIVERGED))
    return mn_blame(MINNOW_DIVERGED, "%s was not written", path);
  char *metadata;
  TRY(mn_metadata_write(model, &metadata));
  Status status = mn_safetensors_write(path, &model->net, model->parameters, metadata);
  free(metadata);
  return status;
}

minnow_status minnow_model_metadata(minnow_model *model, const char **json) {
  free(model->metadata);
  Status status = mn_metadata_write(model, &model->metadata);
  *json = model->metadata;
  return status;
}
