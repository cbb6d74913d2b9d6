/* A module is the tensors whose names agree up to the last dot. Once any wrapper's prefix is gone,
 * modules that are numbered as the layers are go by their numbers. Others go by their shapes, and
 * those of one shape by the numbers in their names, if they differ in nothing else. */
#include "model/weight_names.h"

#include <stdlib.h>

#define DIGITS "0123456789"
#define MOST_TENSORS (5 * MAX_LAYERS) /* five for a batchnorm of PyTorch's */

typedef struct {
  const char *name; /* of its weight */
  size_t length;    /* of the part that is the module's */
  const json_t *shape;
  bool has_statistics;
  const Layer *layer; /* that it is matched to */
} Module;

Status mn_weights_list(const Safetensors *file, Status status) {
  char list[MESSAGE_SIZE / 2] = "";
  size_t left = 0;
  const char *name;
  json_t *entry;
  json_object_foreach(file->header, name, entry) {
    const size_t used = strlen(list);
    if (!strcmp(name, METADATA))
      continue;
    if (used + 2 * sizeof(Phrase) + 4 > sizeof list)
      left++;
    else
      snprintf(list + used, sizeof list - used, "%s%s %s", used ? ", " : "", mn_excerpt(name).text,
               mn_json_shape_text(json_object_get(entry, "shape")).text);
  }
  return left ? FAIL(status, "%s; the file has %s and %zu more", minnow_error(), list, left)
              : FAIL(status, "%s; the file has %s", minnow_error(), *list ? list : "no tensor");
}

/* As "fc2" comes before "fc10". */
static int by_name(const void *first, const void *second) {
  return strverscmp(((const Module *)first)->name, ((const Module *)second)->name);
}

static bool differ_only_in_numbers(const char *one, const char *other) {
  for (;; one++, other++) {
    one += strspn(one, DIGITS);
    other += strspn(other, DIGITS);
    if (*one != *other || !*one)
      return *one == *other;
  }
}

/* Whether the module's name, from `start` on, is of the form of "3" or "3.body.0". */
static bool is_numbered(const Module *module, size_t start) {
  for (const char *at = module->name + start;; at += strlen(".body.")) {
    const size_t digits = strspn(at, DIGITS);
    at += digits;
    if (!digits || !starts_with(at, ".body."))
      return digits && at == module->name + module->length;
  }
}

/* The module of which a tensor is a part, or NULL. */
static const Module *module_of(const char *name, const Module *modules, size_t count) {
  const char *dot = strrchr(name, '.');
  const size_t length = dot ? (size_t)(dot - name) : 0;
  for (const Module *module = modules; module < modules + count; module++)
    if (module->length == length && !strncmp(module->name, name, length))
      return module;
  return NULL;
}

static const char *last_part(const char *name) {
  const char *dot = strrchr(name, '.');
  return dot ? dot + 1 : name;
}

static Status find_modules(const Safetensors *file, Module *modules, size_t *count) {
  const char *name;
  json_t *entry;
  if (json_object_size(file->header) > MOST_TENSORS)
    return UNSOUND("there are more tensors than the limit of %zu layers can have", MAX_LAYERS);
  json_object_foreach(file->header, name, entry) {
    const size_t start = (size_t)(last_part(name) - name);
    if (strcmp(name + start, "weight") != 0)
      continue;
    if (*count == MAX_LAYERS)
      return UNSOUND("there are weights for more than the limit of %zu layers", MAX_LAYERS);
    modules[(*count)++] =
        (Module){.name = name, .length = start - !!start, .shape = json_object_get(entry, "shape")};
  }
  qsort(modules, *count, sizeof *modules, by_name);
  json_object_foreach(file->header, name, entry) {
    const Module *module =
        strcmp(last_part(name), "running_mean") ? NULL : module_of(name, modules, *count);
    if (module)
      modules[module - modules].has_statistics = true;
  }
  return MINNOW_OK;
}

static bool fits(const Module *module, const Net *net, const Tensor *weights) {
  return mn_json_shape_fits(module->shape, &weights->shape) &&
         module->has_statistics == (net->layers[weights->layer].kind == LAYER_BATCHNORM);
}

static bool is_weights(const Tensor *tensor) {
  return tensor->role == TENSOR_WEIGHTS || tensor->role == TENSOR_SCALE;
}

/* Tries the names without the wrappers, such as "module.", that all of them have. */
static bool match_by_number(Module *modules, size_t count, const Net *net) {
  size_t start = 0, matched = 0;
  while (start < modules->length && !is_numbered(modules, start))
    start += strcspn(modules->name + start, ".") + 1;
  for (Module *module = modules; module < modules + count; module++)
    if (start < module->length && !strncmp(module->name, modules->name, start)) {
      const Tensor *tensor = mn_net_tensor(net, module->name + start);
      module->layer = tensor && fits(module, net, tensor) ? &net->layers[tensor->layer] : NULL;
      matched += !!module->layer;
    }
  for (size_t i = 0; matched < count && i < count; i++)
    modules[i].layer = NULL;
  return matched == count;
}

static Status match_by_shape(Module *modules, size_t count, const Net *net) {
  for (const Tensor *tensor = net->tensors; tensor < net->tensors + net->tensor_count; tensor++) {
    const Layer *layer = &net->layers[tensor->layer];
    Module *first = NULL;
    for (Module *module = modules; is_weights(tensor) && module < modules + count; module++) {
      if (module->layer || !fits(module, net, tensor))
        continue;
      first = first ? first : module;
      if (!differ_only_in_numbers(first->name, module->name))
        return UNSOUND("both \"%s\" and \"%s\" fit layer %s, %s; give layers of one shape names "
                       "that differ only in a number, or import the net from ONNX",
                       mn_excerpt(first->name).text, mn_excerpt(module->name).text, layer->number,
                       layer->text);
    }
    if (first)
      first->layer = layer;
    else if (is_weights(tensor))
      return UNSOUND("no tensor fits layer %s, %s, for %s inputs and the layers \"%s\"",
                     layer->number, layer->text, mn_shape_text(net->input).text,
                     mn_excerpt(net->text).text);
  }
  return MINNOW_OK;
}

/* A tensor of no module keeps its name, and so is found to be extra. */
static Status rename_tensors(Safetensors *file, const Module *modules, size_t count) {
  json_t *header = json_object(), *entry;
  const char *name;
  json_object_foreach(file->header, name, entry) {
    const Module *module = strcmp(name, METADATA) ? module_of(name, modules, count) : NULL;
    char renamed[NUMBER_SIZE + sizeof(Phrase)];
    if (module && module->layer)
      snprintf(renamed, sizeof renamed, "%s.%s", module->layer->number,
               mn_excerpt(last_part(name)).text);
    const char *key = module && module->layer ? renamed : name;
    if (json_object_get(header, key)) {
      json_decref(header);
      return UNSOUND("two tensors stand for \"%s\"", mn_excerpt(key).text);
    }
    header = mn_json_set(header, key, json_incref(entry));
  }
  if (!header)
    return FAIL(MINNOW_NO_MEMORY, "out of memory");
  json_decref(file->header);
  file->header = header;
  return MINNOW_OK;
}

Status mn_weights_rename(Safetensors *file, const Net *net) {
  Module *modules;
  size_t count = 0, numbered = 0;
  TRY(ALLOCATE(modules, MAX_LAYERS));
  Status status = find_modules(file, modules, &count);
  for (size_t i = 0; i < count; i++)
    numbered += is_numbered(&modules[i], 0) || mn_net_tensor(net, modules[i].name);
  if (!status && numbered < count && !match_by_number(modules, count, net))
    status = match_by_shape(modules, count, net);
  if (!status && numbered < count)
    status = rename_tensors(file, modules, count);
  free(modules);
  return status;
}
