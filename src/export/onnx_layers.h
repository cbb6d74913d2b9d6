/* A net's layers as ONNX nodes. */
#ifndef MN_ONNX_LAYERS_H
#define MN_ONNX_LAYERS_H

#include "export/onnx_int8.h"

bool mn_onnx_has_layer(const Layer *layer);
/* Adds the nodes of the net's body, quantised unless `int8` is NULL, and returns its last value. */
Value mn_onnx_layers(OnnxGraph *graph, const minnow_model *model, const Int8Net *int8,
                     Value inputs);

#endif
