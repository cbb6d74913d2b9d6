/* A module is the tensors whose names agree up to the last dot. Once any wrapper's prefix is gone,
 * modules that are numbered as the layers are go by their numbers. Others go by their shapes, and
 * those of one shape by the numbers in their names, unless that order is in doubt. */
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
  const char *rival;  /* the name of another that fits that layer */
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

/* Not so "fc" and "fc1", as a name with no number may come first or last. */
static bool differ_only_in_numbers(const char *one, const char *other) {
  for (;; one++, other++) {
    const size_t digits = strspn(one, DIGITS), others = strspn(other, DIGITS);
    one += digits;
    other += others;
    if (*one != *other || !digits != !others)
      return false;
    if (!*one)
      return true;
  }
}

/* How far the second comes after the first in one list, as "fc.3" is 2 after "fc.1"; else 0. */
static size_t distance_in_list(const Module *one, const Module *other) {
  const char *dot = memrchr(one->name, '.', one->length);
  const size_t start = dot ? (size_t)(dot + 1 - one->name) : 0;
  return strncmp(one->name, other->name, start)
             ? 0
             : strtoul(other->name + start, NULL, 10) - strtoul(one->name + start, NULL, 10);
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

static Status refuse_guess(const char *one, const char *other, const Layer *layer) {
  return UNSOUND("both \"%s\" and \"%s\" fit layer %s, %s; number the layers in the order in which "
                 "they run, as fc1 and fc2, or import the net from ONNX",
                 mn_excerpt(one).text, mn_excerpt(other).text, layer->number, layer->text);
}

/* Numbers settle nothing among names that the shapes show to count down, as a decoder's may. */
static Status check_order(const Module *modules, size_t count) {
  for (const Module *module = modules; module < modules + count; module++) {
    const Layer *last = NULL;
    for (const Module *other = modules; module->rival && other < modules + count; other++) {
      if (!other->layer || !differ_only_in_numbers(module->name, other->name))
        continue;
      if (last && other->layer < last)
        return refuse_guess(module->name, module->rival, module->layer);
      last = other->layer;
    }
  }
  return MINNOW_OK;
}

/* Neighbours in a list have no activation between them, so it is a ModuleList and no Sequential.
 * Two of those, such as "fc1" and "fc2", may run in turn. */
static Status match_by_shape(Module *modules, size_t count, const Net *net) {
  for (const Tensor *tensor = net->tensors; tensor < net->tensors + net->tensor_count; tensor++) {
    const Layer *layer = &net->layers[tensor->layer];
    Module *first = NULL;
    bool has_neighbour = false;
    for (Module *module = modules; is_weights(tensor) && module < modules + count; module++) {
      if (module->layer || !fits(module, net, tensor))
        continue;
      if (!first) {
        first = module;
        continue;
      }
      const size_t distance = distance_in_list(first, module);
      if (!differ_only_in_numbers(first->name, module->name) || (has_neighbour && !distance))
        return refuse_guess(first->name, module->name, layer);
      has_neighbour |= distance == 1;
      first->rival = module->name;
    }
    if (first)
      first->layer = layer;
    else if (is_weights(tensor))
      return UNSOUND("no tensor fits layer %s, %s, for %s inputs and the layers \"%s\"",
                     layer->number, layer->text, mn_shape_text(net->input).text,
                     mn_excerpt(net->text).text);
  }
  return check_order(modules, count);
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

static size_t count_fitting(const Module *modules, size_t count, const Net *net) {
  bool used[MAX_LAYERS] = {0};
  size_t fitting = 0;
  for (const Tensor *tensor = net->tensors; tensor < net->tensors + net->tensor_count; tensor++) {
    size_t at = is_weights(tensor) ? 0 : count;
    while (at < count && (used[at] || !fits(&modules[at], net, tensor)))
      at++;
    if (at < count)
      used[at] = true, fitting++;
  }
  return fitting;
}

Status mn_weights_rename(Safetensors *file, const Net *net, size_t *fitting) {
  Module *modules;
  size_t count = 0, numbered = 0;
  TRY(ALLOCATE(modules, MAX_LAYERS));
  Status status = find_modules(file, modules, &count);
  *fitting = count_fitting(modules, count, net);
  for (size_t i = 0; i < count; i++)
    numbered += is_numbered(&modules[i], 0) || mn_net_tensor(net, modules[i].name);
  if (!status && numbered < count && !match_by_number(modules, count, net))
    status = match_by_shape(modules, count, net);
  if (!status && numbered < count)
    status = rename_tensors(file, modules, count);
  free(modules);
  return status;
}
