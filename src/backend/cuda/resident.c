/* Writes a job out as the constants that a resident kernel is compiled with. */
#include "backend/cuda/resident.h"

#include <stdio.h>

void mn_resident_define(Resident *resident, const char *name, const size_t *numbers, size_t count) {
  char *end = strchr(resident->source, '\0');
  end += sprintf(end, "#define SHAPE_%s ", name);
  for (size_t i = 0; i < count; i++)
    end += sprintf(end, i + 1 < count ? "%zu," : "%zu\n", numbers[i]);
}

void mn_resident_define_one(Resident *resident, const char *name, size_t number) {
  mn_resident_define(resident, name, &number, 1);
}

char *mn_define_fields(char *end, const char *name, const void *structs, size_t bytes) {
  end += sprintf(end, "#define %s {", name);
  for (size_t at = 0; at < bytes; at += sizeof(int)) {
    int field;
    memcpy(&field, (const char *)structs + at, sizeof field);
    end += sprintf(end, "%d,", field);
  }
  return end + sprintf(end, "}\n");
}

/* An image's inputs are transposed as they are fetched, so that operation makes no value here. */
static const char *list_values(const Graph *graph, ResidentNet *net) {
  const Op *first = producer_of(graph, 1);
  *net = (ResidentNet){.input_dropout = graph->values > 1 && first->kind == OP_ACTIVATE &&
                                        !first->epilogue.activation};
  size_t count = 0, rowwise = 0;
  for (size_t value = net->input_dropout; value < graph->values; value++) {
    const Op *op = producer_of(graph, value);
    if (op->kind == OP_TRANSPOSE && (count > 1 || op[1].kind != OP_CONV))
      return "the first layer to read an image is neither a convolution nor dense";
    if (op->kind == OP_TRANSPOSE || (op->kind == OP_CONV && op->fused))
      continue;
    rowwise += op->kind == OP_ROWWISE;
    if (count - rowwise > RESIDENT_LAYERS || count > RESIDENT_VALUES)
      return "the net is too deep";
    net->op[count++] = op;
  }
  net->layers = count - 1;
  return net->layers ? NULL : "there is no layer";
}

const char *mn_resident_begin(const Device *device, const Job *job, Support support,
                              ResidentNet *net, Resident *resident) {
  const Graph *graph = job->graph;
  if (!device->multiprocessors)
    return "the card has no cooperative launch";
  if (mn_check_support(support, job))
    return "it has no kernel for one of the net's layers, its loss, its optimiser, its encoding, "
           "--average or --l1";
  *resident = (Resident){0};
  const char *misfit = list_values(graph, net);
  if (misfit)
    return misfit;
  struct {
    EachValue activation, slope, dropout, mask, trained, weights, bias, formula;
  } each = {0};
  bool biased = false;
  for (size_t value = 0; value <= net->layers; value++) {
    const Op *op = net->op[value], *layer = layer_of(net, value);
    net->rowwise[value] = op->kind == OP_ROWWISE;
    net->affine[value] = net->rowwise[value] && op->units;
    net->other[value] = net->rowwise[value] ? value + op->other - op->out : 0;
    each.formula[value] = (size_t)op->formula;
    net->width[value] = op->outputs;
    net->dense[value] = op->kind == OP_DENSE;
    each.activation[value] = (size_t)op->epilogue.activation;
    each.slope[value] = bits_of(op->epilogue.slope);
    each.dropout[value] = bits_of(op->epilogue.dropout);
    each.mask[value] = op->epilogue.mask;
    each.trained[value] = layer->units > 0;
    each.weights[value] = layer->weights == NO_TENSOR ? 0 : layer->weights;
    each.bias[value] = layer->bias == NO_TENSOR ? 0 : layer->bias;
    biased |= layer->bias != NO_TENSOR;
  }
  DEFINE_ONE(resident, net, layers), DEFINE_EACH(resident, net, width),
      DEFINE_EACH(resident, net, dense);
  DEFINE_EACH(resident, &each, activation), DEFINE_EACH(resident, &each, slope);
  DEFINE_EACH(resident, &each, dropout), DEFINE_EACH(resident, &each, mask);
  DEFINE_EACH(resident, &each, weights), DEFINE_EACH(resident, &each, bias);
  DEFINE_EACH(resident, &each, trained);
  DEFINE_EACH(resident, net, rowwise), DEFINE_EACH(resident, net, affine);
  DEFINE_EACH(resident, net, other), DEFINE_EACH(resident, &each, formula);
  mn_resident_define_one(resident, "log_targets", graph->log_targets);
  mn_resident_define_one(resident, "biased", biased);
  mn_resident_define_one(resident, "parameter_count", graph->parameter_count);
  mn_resident_define_one(resident, "own_dropouts", job->own_dropouts);
  mn_resident_define_one(resident, "shuffle", job->shuffle);
  mn_resident_define_one(resident, "loss", (size_t)graph->loss);
  mn_resident_define_one(resident, "optimizer", (size_t)job->optimizer);
  mn_resident_define_one(resident, "batch", job->batch);
  mn_resident_define_one(resident, "element", element_size(job->training->element));
  mn_resident_define_one(resident, "shifted", job->members->shifts != NULL);
  mn_resident_define_one(resident, "weighted", job->training->weights != NULL);
  return NULL;
}

bool mn_resident_stop_hoisting(Resident *resident) {
  char *definition = strstr(resident->source, "SHAPE_hoists 1");
  if (definition)
    *strchr(definition, '1') = '0';
  return definition;
}

void mn_resident_end(Resident *resident, const char *name, const char *file) {
  resident->name = name;
  DEFINE_ONE(resident, resident, blocks), DEFINE_ONE(resident, resident, threads);
  DEFINE_ONE(resident, resident, shared_bytes);
  sprintf(strchr(resident->source, '\0'), "#define KERNEL_NAME %s\n#include \"backend/cuda/%s\"\n",
          name, file);
}
