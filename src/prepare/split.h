/* The ways to split rows into those to train on and those to hold out. */
#ifndef MN_SPLIT_H
#define MN_SPLIT_H

#include "base/base.h"
#include "math/random.h"

enum { SIDE_TRAINING, SIDE_HELD_OUT, SIDE_UNUSED };

typedef struct {
  size_t rows;
  const int32_t *labels; /* [rows], to take from each class in proportion; or NULL */
  size_t classes;        /* at least 1 */
  const int32_t *groups; /* [rows], from 0 to rows - 1; or NULL */
  const double *times;   /* [rows]; or NULL for the order of the rows */
  bool copies;           /* the groups are only copies of a row, so none has to be held out */
  /* [rows], or NULL. A split goes as if the rows of weight 0 were not there. */
  const float *weights;
  double fraction; /* of the rows to hold out, unless there are `folds` */
  size_t folds, fold;
  Key key;
} SplitRequest;

/* Each function fills sides[rows], which start as SIDE_TRAINING, or at weight 0 as SIDE_UNUSED and
 * stay so. They may hold out no row, but never all. */

/* A split of single rows, stratified by class. */
Status mn_split_rows(const SplitRequest *split, uint8_t *sides);
/* A split that keeps each group on one side. */
Status mn_split_groups(const SplitRequest *split, uint8_t *sides);
/* Holds out the latest rows. Folds are the last of `folds` + 1 blocks of time, each with the
 * earlier blocks to train on. Rows of one time stay together, and those of a held-out row's group
 * are not trained on, so this one may leave no training row. */
Status mn_split_by_time(const SplitRequest *split, uint8_t *sides);

#endif
