/* All that a model file says beside its tensors, as one JSON string: see docs/model-format.md. */
#ifndef MN_METADATA_H
#define MN_METADATA_H

#include "model/model.h"

/* The format of every new model and sweep. Earlier formats are read too. */
enum { MODEL_FORMAT = 2 };

static inline int format_to_write(const minnow_model *model) {
  return model->format ? model->format : MODEL_FORMAT;
}

/* Of one net, and of an ensemble, whose file is `abridged`. Equal models give equal JSON. NULL if
 * out of memory. */
json_t *mn_metadata_to_json(const minnow_model *model, bool checkpoint);
json_t *mn_ensemble_to_json(const minnow_model *ensemble, bool abridged);

/* Fails if a net's model, or a checkpoint of it, could not be saved for the size of its header. */
Status mn_metadata_check_size(const minnow_model *model);

/* Where in the metadata one net is described. */
typedef struct {
  json_t *net;                  /* has "layers", "options" and so on */
  json_t *preprocessing;        /* has "inputs", and maybe "targets" and "table" */
  json_t *classes, *checkpoint; /* each may be NULL */
} Description;

/* Fails unless the metadata is of a format that this release reads. */
Status mn_metadata_read_format(json_t *root, int *format);
/* Fills a zeroed model but for its net and its tensors, and a zeroed `net` with the layers that it
 * is to have. *best is set if it is a checkpoint with best weights. Allocates in proportion to the
 * text. Release both even after a failure. */
Status mn_metadata_read(Description description, minnow_model *model, Net *net, bool *best);

/* Gives a zeroed model the zeroed members that the metadata lists. */
Status mn_ensemble_from_json(json_t *root, minnow_model *ensemble);
/* Then reads one of them, as mn_metadata_read does. */
Status mn_member_read(json_t *root, size_t index, minnow_model *member, Net *net);

#endif
