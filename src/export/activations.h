/* Each activation as the exports spell it. */
#ifndef MN_EXPORT_ACTIVATIONS_H
#define MN_EXPORT_ACTIVATIONS_H

#include "export/onnx_graph.h"

typedef struct {
  const char *c;         /* an expression in the float x, and in `slope` if the layer has one */
  const char *operation; /* ONNX's, or NULL if it takes the nodes of `build` */
  Value (*build)(OnnxGraph *graph, const char *x, float slope);
} Spelling;

/* By its ACTIVATION_ value. */
const Spelling *mn_activation_spelling(int activation);

#endif
