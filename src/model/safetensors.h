/* The safetensors container, for the float32 tensors of a net and one string of metadata.
 * The messages of the reading calls leave it to the caller to name the file. */
#ifndef MN_SAFETENSORS_H
#define MN_SAFETENSORS_H

#include "model/net.h"

#include <jansson.h>
#include <stdio.h>

typedef struct {
  FILE *stream;
  uint64_t data_start; /* where the header ends */
  json_t *header;
  const char *metadata; /* the string "minnow" of "__metadata__", or NULL */
} Safetensors;

/* Each fills a zeroed `file` and checks that its header adds up. Close it even after a failure. */
Status mn_safetensors_open(Safetensors *file, const char *path);
Status mn_safetensors_open_bytes(Safetensors *file, const void *bytes, size_t size);
void mn_safetensors_close(Safetensors *file);

/* Fails unless the file has just the tensors of `net`, in their shapes. Reads none of them. */
Status mn_safetensors_match(const Safetensors *file, const Net *net);
/* Fills parameters[net->parameter_count] from a file that matches `net`. */
Status mn_safetensors_read(Safetensors *file, const Net *net, float *parameters);

Status mn_safetensors_write(const char *path, const Net *net, const float *parameters,
                            const char *metadata);

/* Parses JSON that repeats no key. `what` is what a message calls the text. */
Status mn_json_parse(const char *text, size_t size, const char *what, json_t **value);
/* Compact text for free(). Takes over `value`, where NULL stands for having run out of memory. */
Status mn_json_print(json_t *value, char **text);
/* Appends `item`, taking over both. NULL, as for either argument, if memory ran out. */
json_t *mn_json_append(json_t *array, json_t *item);

#endif
