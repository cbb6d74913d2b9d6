/* Batchnorm folding, for prediction and the exports. Outside training a batchnorm is a fixed scale
 * and shift, which a dense layer or a convolution just before it can take into its weights. */
#ifndef MN_FOLD_H
#define MN_FOLD_H

#include "model/net.h"

/* An ordinary net with biases, and `identity` where each of those batchnorms was. */
typedef struct {
  Net net;
  float *parameters; /* NULL if there was nothing to fold */
} FoldedNet;

/* Fills a zeroed `folded`. Release it even after a failure. */
Status mn_fold_batchnorms(const Net *net, const float *parameters, FoldedNet *folded);
void mn_folded_release(FoldedNet *folded);

/* What a batchnorm makes of x + offset in one channel is scale * x + shift. */
typedef struct {
  double scale, shift;
} ScaleAndShift;
ScaleAndShift mn_batchnorm_affine(const Layer *norm, const float *parameters, size_t channel,
                                  double offset);

#endif
