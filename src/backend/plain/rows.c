/* Keeps a copy of a dataset on a Machine. */
#include "backend/plain/population.h"

#include <stdlib.h>

/* What Dataset.uploaded points to. */
typedef struct {
  const Machine *machine;
  char *memory;
  Dataset there;
} Uploaded;

static const void *put(const Machine *machine, char **next, const void *from, size_t size) {
  if (!from)
    return NULL;
  machine->write(*next, from, size);
  *next += size;
  return *next - size;
}

Status mn_loops_upload(const Machine *machine, const Graph *graph, Dataset *data) {
  size_t inputs = data->rows * data->features * element_size(data->element);
  size_t column = data->rows * sizeof(float), targets = column * graph->outputs;
  size_t size = inputs + column * (!!data->labels + !!data->weights) + targets * !!data->targets;
  if (!data->uploaded && !(data->uploaded = mn_allocate(1, sizeof(Uploaded))))
    return MINNOW_NO_MEMORY;
  Uploaded *uploaded = data->uploaded;
  uploaded->machine = machine;
  if (!uploaded->memory && !(uploaded->memory = machine->allocate(size)))
    return FAIL(MINNOW_NO_MEMORY, "the device does not have %s free for the data",
                mn_bytes_text((double)size).text);
  char *next = uploaded->memory;
  uploaded->there = (Dataset){data->rows, data->features, .element = data->element};
  uploaded->there.labels = put(machine, &next, data->labels, column);
  uploaded->there.targets = put(machine, &next, data->targets, targets);
  uploaded->there.weights = put(machine, &next, data->weights, column);
  uploaded->there.inputs = put(machine, &next, data->inputs, inputs); /* last: they may be bytes */
  return MINNOW_OK;
}

void mn_loops_discard(Dataset *data) {
  Uploaded *uploaded = data->uploaded;
  if (uploaded->memory)
    uploaded->machine->release(uploaded->memory);
  free(uploaded);
  data->uploaded = NULL;
}

Dataset mn_loops_dataset(const Dataset *data) {
  return data->uploaded ? ((const Uploaded *)data->uploaded)->there : *data;
}
