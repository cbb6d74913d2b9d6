/* The safetensors container, for the tensors of a net and one string of metadata. They are float32,
 * but for those of another program's file, which are converted as they are read.
 * The messages of the reading calls leave it to the caller to name the file. */
#ifndef MN_SAFETENSORS_H
#define MN_SAFETENSORS_H

#include "model/json.h"
#include "model/net.h"

#include <stdio.h>

#define METADATA "__metadata__" /* the one key of a header that is no tensor */

typedef struct {
  FILE *stream;
  uint64_t data_start; /* where the header ends */
  json_t *header;
  const char *metadata; /* the string "minnow" of "__metadata__", or NULL */
  bool of_sweep;        /* set before it is opened, or a sweep's checkpoint is refused */
} Safetensors;

/* The tensors of a sweep's checkpoint. Those of the first kind are I32, whatever points to them. */
#define SWEEP_INTEGERS "sweep.int."
#define SWEEP_FLOATS "sweep.float."

/* Each fills a zeroed `file` and checks that its header and any checksum add up. Close it even
 * after a failure. */
Status mn_safetensors_open(Safetensors *file, const char *path);
Status mn_safetensors_open_bytes(Safetensors *file, const void *bytes, size_t size);
void mn_safetensors_close(Safetensors *file);
/* Sets *text to the header as it lies, unparsed and unchecked. Free it even after a failure. */
Status mn_safetensors_header_text(const char *path, char **text);
/* Sets *root to the parsed metadata of a model or of either kind of checkpoint; else to NULL. */
Status mn_safetensors_metadata(const char *path, json_t **root);

/* Tensors whose names share a prefix, and whose values lie in one array. */
typedef struct {
  const char *prefix;
  const Tensor *tensors;
  size_t tensor_count;
  float *values;
} Group;

#define CHECKPOINT_PREFIX "checkpoint."

static inline Group net_group(const Net *net, const char *prefix, float *values) {
  return (Group){prefix, net->tensors, net->tensor_count, values};
}

/* Of a shape in a header. An nn.Conv1d's [filters, channels, size] also fits a window of one row or
 * column. */
bool mn_json_shape_fits(const json_t *found, const minnow_tensor *wanted);
Phrase mn_json_shape_text(const json_t *shape);

/* Fails unless the file has the group's tensors, in their shapes. Reads none of them. Messages
 * speak of `net`. */
Status mn_safetensors_has(const Safetensors *file, const Net *net, const Group *group);
/* The same for all the groups, and it may have no others but those whose names start with `spare`,
 * which may be NULL. */
Status mn_safetensors_match(const Safetensors *file, const Net *net, const Group *groups,
                            size_t count, const char *spare);
/* Fills the values of a group that the file matches. */
Status mn_safetensors_read(Safetensors *file, const Group *group);

/* The most bytes that the group's entries take in the header of `data_size` bytes of tensors. */
size_t mn_safetensors_entry_bytes(const Group *group, uint64_t data_size);
Status mn_safetensors_write(const char *path, const Group *groups, size_t count,
                            const char *metadata);

#endif
