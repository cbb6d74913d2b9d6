/* The nodes that make an ONNX graph a quantised one. */
#ifndef MN_ONNX_INT8_H
#define MN_ONNX_INT8_H

#include "export/int8.h"
#include "export/onnx_graph.h"

/* Rounds values to a grid. */
Value mn_onnx_onto_grid(OnnxGraph *graph, Value values, Grid grid);
/* The same for a net's inputs, which may each have a grid. */
Value mn_onnx_quantise_inputs(OnnxGraph *graph, const Int8Net *net, Value inputs);
/* A matmul's weights, from integers with a scale for each channel. */
Value mn_onnx_quantised_weights(OnnxGraph *graph, const Stage *stage, const char *name,
                                minnow_tensor shape);
/* Its bias likewise. One that had none gains one, for its weights' rounding and its inputs'
 * centres. */
Value mn_onnx_quantised_bias(OnnxGraph *graph, const Stage *stage);

#endif
