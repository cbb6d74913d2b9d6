/* Loads and saves models: tensors from safetensors.c, and the rest from metadata.c. */
#include "model/file.h"

#include "model/ensemble.h"
#include "model/metadata.h"

#include <stdlib.h>
#include <sys/stat.h>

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

Status mn_weights_read(Safetensors *file, Group group) {
  TRY(mn_safetensors_read(file, &group));
  return check_finite(&group, MINNOW_BAD_DATA);
}

static Status read_run(Safetensors *file, const Net *net, bool best, Run *run) {
  TRY(ALLOCATE(run->state, (size_t)(1 + moment_count(run->optimizer)) * net->parameter_count));
  TRY(ALLOCATE(run->history, (size_t)run->stop_state.epochs));
  if (best)
    TRY(ALLOCATE(run->best, net->parameter_count));
  if (run->averages)
    TRY(ALLOCATE(run->average, net->parameter_count));
  RunTensors tensors;
  mn_run_tensors(run, best, net, &tensors);
  for (size_t i = 0; i + 1 < tensors.count; i++)
    TRY(mn_weights_read(file, tensors.groups[i]));
  return mn_safetensors_read(file, &tensors.groups[tensors.count - 1]); /* scores may be NaN */
}

/* Blames a failure on the metadata, where even a bad option is bad data and not wrong usage. */
static Status in_metadata(Status status) {
  if (!status || status == MINNOW_NO_MEMORY)
    return status;
  return mn_blame(MINNOW_BAD_DATA, "in the metadata");
}

/* A net is tried on a `draft` first, so that only weights that the file holds get memory. */
static Status take_net(Safetensors *file, const Net *draft, const char *prefix,
                       minnow_model *model) {
  TRY(mn_model_shape(model, draft->text, spec_of(draft)));
  return mn_weights_read(file, net_group(&model->net, prefix, model->parameters));
}

static Status fill_net(Safetensors *file, json_t *root, Net *draft, minnow_model *model) {
  bool best = false;
  Description whole = {root, root, json_object_get(root, "classes"),
                       json_object_get(root, "checkpoint")};
  TRY(in_metadata(mn_metadata_read(whole, model, draft, &best)));
  RunTensors tensors;
  mn_run_tensors(&model->run, best, draft, &tensors);
  TRY(mn_safetensors_match(file, draft, tensors.groups, model->run.loaded ? tensors.count : 1,
                           NULL));
  TRY(take_net(file, draft, "", model));
  return model->run.loaded ? read_run(file, &model->net, best, &model->run) : MINNOW_OK;
}

static Status fill_member(Safetensors *file, json_t *root, size_t index, Net *draft,
                          minnow_model *member) {
  Status status = mn_member_read(root, index, member, draft);
  if (status)
    return in_metadata(mn_blame(status, "member %zu", index));
  Phrase prefix = mn_member_prefix(index);
  Group group = net_group(draft, prefix.text, NULL);
  TRY(mn_safetensors_has(file, draft, &group));
  return take_net(file, draft, prefix.text, member);
}

static Status fill_ensemble(Safetensors *file, json_t *root, Net *draft, minnow_model *ensemble) {
  TRY(in_metadata(mn_ensemble_from_json(root, ensemble)));
  for (size_t i = 0; i < ensemble->member_count; i++) {
    ensemble->members[i].format = ensemble->format;
    TRY(fill_member(file, root, i, draft, &ensemble->members[i]));
    mn_net_release(draft);
  }
  const char *name;
  json_t *entry;
  json_object_foreach(file->header, name, entry) {
    if (strcmp(name, METADATA) && !mn_model_find(&(const minnow_model *){ensemble}, name))
      return UNSOUND("tensor \"%s\" is extra: none of the %zu members has a place for it", name,
                     ensemble->member_count);
  }
  return in_metadata(mn_ensemble_unite(ensemble));
}

/* The format comes before a failure to open it, since a later one may have other tensors. */
static Status fill_model(Safetensors *file, Status opened, minnow_model *model) {
  json_t *root;
  TRY(mn_json_parse(file->metadata, strlen(file->metadata), "the metadata", &root));
  Net draft = {0};
  Status status = in_metadata(mn_metadata_read_format(root, &model->format));
  if (!status && !(status = opened))
    status =
        (json_object_get(root, "members") ? fill_ensemble : fill_net)(file, root, &draft, model);
  mn_net_release(&draft);
  json_decref(root);
  return status;
}

/* Takes the model, if there is one, out of a file whose opening gave `status`, and closes it. */
static Status load(Safetensors *file, Status status, const char *name, minnow_model **model) {
  *model = NULL;
  if (file->metadata)
    status = ALLOCATE(*model, 1) ? MINNOW_NO_MEMORY : fill_model(file, status, *model);
  mn_safetensors_close(file);
  if (!status)
    return MINNOW_OK;
  minnow_model_free(*model);
  *model = NULL;
  return mn_blame(status, "%s", name);
}

static Status refuse_bare_weights(const char *name) {
  return FAIL(MINNOW_BAD_DATA,
              "%s: these are bare weights, with no record of their net; eval, predict, import, "
              "export and train --init take them, with --layers to say what it is",
              name);
}

Status mn_file_format(const char *path, int *format) {
  struct stat facts;
  *format = 0;
  if (stat(path, &facts) || !S_ISREG(facts.st_mode)) /* a pipe can be read only once */
    return MINNOW_OK;
  json_t *root;
  Status status = mn_safetensors_metadata(path, &root);
  if (root)
    status = mn_metadata_read_format(root, format);
  json_decref(root);
  return status == MINNOW_NO_MEMORY ? status : MINNOW_OK;
}

Status mn_model_load_if_ours(const char *path, minnow_model **model) {
  Safetensors file = {0};
  TRY(load(&file, mn_safetensors_open(&file, path), path, model));
  if (!*model || !(*model)->members)
    return MINNOW_OK;
  mn_set_error("%s is an ensemble of %zu nets, so --init and --layers do not go with it; name a "
               "model of one net, such as train saves, or sweep --only for a member of a grid",
               path, (*model)->member_count);
  minnow_model_free(*model);
  *model = NULL;
  return MINNOW_BAD_USAGE;
}

minnow_status minnow_model_load(const char *path, minnow_model **model) {
  NEED_OUT(model);
  if (!path || !*path)
    return FAIL(MINNOW_BAD_USAGE, "the model to load has no name");
  Safetensors file = {0};
  TRY(load(&file, mn_safetensors_open(&file, path), path, model));
  return *model ? MINNOW_OK : refuse_bare_weights(path);
}

minnow_status minnow_model_load_bytes(const void *bytes, size_t size, minnow_model **model) {
  NEED_OUT(model);
  static const char name[] = "the model's bytes";
  if (size)
    NEED(bytes);
  Safetensors file = {0};
  TRY(load(&file, mn_safetensors_open_bytes(&file, bytes, size), name, model));
  return *model ? MINNOW_OK : refuse_bare_weights(name);
}

/* Only the first group of a checkpoint is weights. */
static Status write_model(const minnow_model *model, const char *path, bool checkpoint,
                          const Group *groups, size_t count) {
  for (size_t i = 0; i < (checkpoint ? 1 : count); i++)
    if (check_finite(&groups[i], MINNOW_DIVERGED))
      return mn_blame(MINNOW_DIVERGED, "%s was not written", path);
  char *metadata;
  TRY(mn_json_print(model->members ? mn_ensemble_to_json(model, model->format != 1)
                                   : mn_metadata_to_json(model, checkpoint),
                    &metadata));
  Status status = mn_safetensors_write(path, groups, count, metadata);
  free(metadata);
  return status;
}

static Status save_ensemble(const minnow_model *ensemble, const char *path) {
  size_t count = ensemble->member_count;
  Group *groups = NULL;
  Phrase *prefixes;
  Status status = ALLOCATE(prefixes, count) ? MINNOW_NO_MEMORY : ALLOCATE(groups, count);
  for (size_t i = 0; !status && i < count; i++) {
    const minnow_model *member = &ensemble->members[i];
    prefixes[i] = mn_member_prefix(i);
    groups[i] = net_group(&member->net, prefixes[i].text, member->parameters);
  }
  if (!status)
    status = write_model(ensemble, path, false, groups, count);
  free(prefixes);
  free(groups);
  return status;
}

static Status save(const minnow_model *model, const char *path, bool checkpoint) {
  if (!path || !*path)
    return FAIL(MINNOW_BAD_USAGE, "the model to save has no name");
  if (model->members)
    return save_ensemble(model, path);
  RunTensors tensors = {{net_group(&model->net, "", model->parameters)}, .count = 1};
  if (checkpoint)
    mn_run_tensors(&model->run, model->run.best, &model->net, &tensors);
  return write_model(model, path, checkpoint, tensors.groups, tensors.count);
}

minnow_status minnow_model_save(const minnow_model *model, const char *path) {
  NEED(model);
  return save(model, path, false);
}

minnow_status minnow_model_save_checkpoint(const minnow_model *model, const char *path) {
  NEED(model);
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
  NEED_OUT(json);
  NEED(model);
  free(model->metadata);
  json_t *root = model->members ? mn_ensemble_to_json(model, false)
                                : mn_metadata_to_json(model, model->run.loaded);
  Status status = mn_json_print(root, &model->metadata);
  *json = model->metadata;
  return status;
}
