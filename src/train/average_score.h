/* How well an ensemble does on a set of rows. */
#ifndef MN_AVERAGE_SCORE_H
#define MN_AVERAGE_SCORE_H

#include "train/score.h"

/* Fills the details' answers for classes, and else their squares. The loss mse is on the scale of
 * the first member's targets. */
Status mn_average_score(const minnow_model *ensemble, const minnow_data *data, const Truth *truth,
                        const double *origins, minnow_score *score, Details details);

#endif
