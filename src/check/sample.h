/* A sample of the training rows, and the scale on which a net's skill on them is measured. */
#ifndef MN_SAMPLE_H
#define MN_SAMPLE_H

#include "runner/score.h"

/* The check's own purpose for random_key, apart from those of training. */
enum { RANDOM_CHECK = 100 };

/* Start from zeroes, and release it whatever happens. */
typedef struct {
  const Problem *problem;
  Dataset data;        /* copies, in random order, of rows that have weight */
  bool partial;        /* there were more than it has room for */
  size_t scored;       /* losses are taken over this many first rows */
  double baseline;     /* the loss of the best constant */
  double least;        /* the least there can be, since equal inputs must get equal answers */
  double inlier_share; /* of the gap between those, which is all that a net is asked to close */
} Sample;

/* Draws a sample of a problem's training set, by its seed. */
Status mn_sample_draw(Sample *sample, const Problem *problem);
/* Gives a sample that has only its `problem` and `scored` the rows[count] of `source`. */
Status mn_sample_fill(Sample *sample, const Dataset *source, const size_t *rows, size_t count);
void mn_sample_release(Sample *sample);

/* A row's input as the net sees it; 0 for an embedded category, whose number is no amount. */
double mn_sample_input(const Sample *sample, size_t row, size_t feature);
static inline double sample_target(const Sample *sample, size_t row, size_t output) {
  return mn_scaled_target(sample->problem, &sample->data, row, output);
}
/* The squared distance between two rows' targets. */
double mn_sample_target_gap(const Sample *sample, size_t row, size_t other);

/* Whether any net could beat the baseline. */
bool mn_sample_learnable(const Sample *sample);
/* The skill score of a backend's raw outputs[scored][width]: 0 at the baseline's loss, 1 at the
 * least loss that leaves outliers unfitted, and -INFINITY if they are not finite. */
double mn_sample_skill(const Sample *sample, const float *outputs);
/* The loss that a skill stands for. */
double mn_sample_loss(const Sample *sample, double skill);

#endif
