/* The ONNX nodes of a net whose InputTables are rules. */
#ifndef MN_ONNX_ENCODING_H
#define MN_ONNX_ENCODING_H

#include "export/export.h"
#include "export/onnx_graph.h"

/* Replaces *values, the exported rows with NaN for each sentinel, with the first layer's inputs. */
Status mn_onnx_encode(OnnxGraph *graph, const Export *export, const minnow_model *net,
                      const InputTables *tables, Value *values);

#endif
