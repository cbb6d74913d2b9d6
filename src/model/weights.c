/* Takes the weights of a net from any safetensors file, whoever wrote it. */
#include "model/file.h"

#include "model/weight_names.h"

/* Makes the file's header name the net's tensors, if it can. */
static Status match(Safetensors *file, const Net *net, size_t *fitting) {
  const Group group = net_group(net, "", NULL);
  if (file->metadata)
    return mn_safetensors_match(file, net, &group, 1, CHECKPOINT_PREFIX);
  Safetensors as_saved = {.header = json_incref(file->header)};
  Status status = mn_weights_rename(file, net, fitting);
  if (!status)
    status = mn_safetensors_match(file, net, &group, 1, NULL);
  if (status == MINNOW_BAD_DATA)
    mn_weights_list(&as_saved, status);
  if (status) {
    json_t *renamed = file->header;
    file->header = as_saved.header, as_saved.header = renamed;
  }
  json_decref(as_saved.header);
  return status;
}

Status mn_weights_load(const char *path, const Net *net, float *parameters) {
  Safetensors file = {0};
  Status status = mn_safetensors_open(&file, path);
  if (!status)
    status = match(&file, net, &(size_t){0});
  if (!status)
    status = mn_weights_read(&file, net_group(net, "", parameters));
  mn_safetensors_close(&file);
  return status ? mn_blame(status, "%s", path) : MINNOW_OK;
}

static size_t size_along(const json_t *entry, size_t axis) {
  return (size_t)json_integer_value(json_array_get(json_object_get(entry, "shape"), axis));
}

static size_t rank_of(const json_t *entry) {
  return json_array_size(json_object_get(entry, "shape"));
}

/* The first convolution is the one of the lowest number, or among named ones that which reads the
 * fewest channels. */
size_t mn_weights_channels(const char *path) {
  Safetensors file = {0};
  const json_t *first = NULL;
  json_t *header = mn_safetensors_open(&file, path) ? NULL : file.header, *entry;
  for (size_t layer = 0; header && !first && layer < MAX_LAYERS; layer++) {
    char name[32];
    snprintf(name, sizeof name, "%zu.weight", layer);
    first = json_object_get(header, name);
  }
  header = first ? NULL : header;
  const char *name;
  json_object_foreach(header, name, entry) {
    if (rank_of(entry) > 2 && (!first || size_along(entry, 1) < size_along(first, 1)))
      first = entry;
  }
  const size_t channels = rank_of(first) > 2 ? size_along(first, 1) : 0;
  mn_safetensors_close(&file);
  return channels;
}

/* ---- Sizes that no data gives ---- */

enum { MOST_SIZES = 32 };

/* Sizes to try. */
typedef struct {
  size_t values[MOST_SIZES], count;
} Sizes;

/* The distinct ones of the file's matrices along an axis, or else 1. */
static Sizes sizes_along(const Safetensors *file, size_t axis) {
  Sizes sizes = {.values = {1}};
  const char *name;
  json_t *entry;
  json_object_foreach(file->header, name, entry) {
    const size_t size = rank_of(entry) == 2 ? size_along(entry, axis) : 0;
    size_t at = 0;
    while (at < sizes.count && sizes.values[at] != size)
      at++;
    if (size && size <= MAX_FEATURES && at == sizes.count && at < MOST_SIZES)
      sizes.values[sizes.count++] = size;
  }
  sizes.count = max_size(sizes.count, 1);
  return sizes;
}

static Status try_spec(Safetensors *file, const char *layers, NetSpec spec, Net *net,
                       size_t *fitting) {
  mn_net_release(net);
  TRY(mn_net_parse(net, layers, spec));
  return match(file, net, fitting);
}

/* A net's own shapes pin both sizes down, so at most one pair can use up all of the tensors. If
 * none does, the failure is that of the pair that fills the most layers. */
static Status fit(Safetensors *file, const char *layers, NetSpec spec, Net *net) {
  const Sizes inputs =
      spec.input.channels ? (Sizes){{spec.input.channels}, 1} : sizes_along(file, 1);
  const Sizes outputs = sizes_along(file, 0);
  NetSpec best = spec;
  size_t most = 0;
  for (size_t i = inputs.count; i--;)
    for (size_t o = 0; o < outputs.count; o++) {
      size_t fitting = 0;
      spec.input.channels = inputs.values[i];
      spec.outputs = outputs.values[o];
      const Status status = try_spec(file, layers, spec, net, &fitting);
      if (!status || status == MINNOW_NO_MEMORY)
        return status;
      if (fitting >= most)
        best = spec, most = fitting;
    }
  return try_spec(file, layers, best, net, &most);
}

Status mn_weights_fit(const char *path, const char *layers, NetSpec spec, Net *net) {
  Safetensors file = {0};
  Status status = mn_safetensors_open(&file, path);
  if (!status && file.metadata)
    status = FAIL(MINNOW_BAD_USAGE, "this is a model, which knows its net; leave --layers out");
  if (!status)
    status = fit(&file, layers, spec, net);
  mn_safetensors_close(&file);
  return status ? mn_blame(status, "%s", path) : MINNOW_OK;
}
