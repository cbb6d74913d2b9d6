/* A few of the training rows, and a scale on which to judge a net's outputs for them. */
#ifndef MN_SAMPLE_H
#define MN_SAMPLE_H

#include "train/engine.h"

/* The check's own purpose for random_key, apart from those of training. */
enum { RANDOM_CHECK = 100 };

/* Start from zeroes, and release it whatever happens. */
typedef struct {
  const Engine *engine;
  Dataset data;  /* copies, in random order, of rows that have weight */
  bool partial;  /* there were more than it has room for */
  size_t judged; /* losses are taken over this many first rows */
  double guess;  /* the loss of the best constant answer */
  double least;  /* the least there can be, since equal inputs must get equal answers */
} Sample;

/* From the engine's training set, by its seed. */
Status mn_sample_draw(Sample *sample, const Engine *engine);
/* Takes rows[count] of `source`, and judges them all. */
Status mn_sample_pick(Sample *sample, const Sample *source, const size_t *rows, size_t count);
void mn_sample_release(Sample *sample);

/* Both are scaled, as the net and its loss see them. A class's target is 1 in its own rows. */
double mn_sample_input(const Sample *sample, size_t row, size_t feature);
double mn_sample_target(const Sample *sample, size_t row, size_t output);
/* The squared distance between two rows' targets. */
double mn_sample_target_gap(const Sample *sample, size_t row, size_t other);

/* Whether any net could beat a guess. */
bool mn_sample_learnable(const Sample *sample);
/* How much of what can be learnt a backend's predictions[judged][outputs] show: 0 at the loss of a
 * guess, 1 at the least loss, and -INFINITY if they are not finite. */
double mn_sample_gain(const Sample *sample, const float *predictions);
/* The loss that a gain stands for. */
double mn_sample_loss(const Sample *sample, double gain);

#endif
