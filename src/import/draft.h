/* What a file of either kind says of a net, and the model that is made of that. */
#ifndef MN_IMPORT_DRAFT_H
#define MN_IMPORT_DRAFT_H

#include "import/protobuf.h"
#include "import/steps.h"
#include "model/model.h"

/* It owns the two JSON values, and the rest lies in the arena. */
typedef struct {
  Arena *arena;
  const minnow_options *options;
  Shape input;
  const char *loss;
  Layers layers;
  json_t *encoding;     /* or NULL */
  size_t encoded_width; /* what that makes of a row; else 0 */
  json_t *classes;      /* their names, or NULL for their numbers */
  bool classifies, log_targets, autoencoder;
  Affine floors; /* as in a STEP_FLOOR */
} Draft;

/* draft.c */
/* What the options "divide", "mean" and "deviation" do to the input. */
Status mn_draft_scaling(const Draft *draft, Affine *scaling);
/* Fills a zeroed model, with zeros for its weights. Release it even after a failure. */
Status mn_draft_model(Draft *draft, minnow_model *model);

/* These two fill the draft, and from it the model. */
Status mn_import_onnx(Draft *draft, Slice bytes, minnow_model *model);
Status mn_import_weights(Draft *draft, const char *path, minnow_model *model);

#endif
