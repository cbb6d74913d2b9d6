/* Turns an ensemble's inputs, which have every member's categories, into one member's. */
#ifndef MN_NARROW_H
#define MN_NARROW_H

#include "model/model.h"

/* Start from zeroes, and close it whatever happens. */
typedef struct {
  size_t wide, narrow; /* the ensemble's inputs, and the member's */
  int32_t *places;     /* [wide]: the member's input that each one adds to, or < 0 */
  float *means;        /* [narrow]: what stands for a missing one; NaN if nothing does */
  bool same;           /* each input is its own place */
} Narrowing;

/* One net may stand for both. */
Status mn_narrowing_open(Narrowing *narrowing, const minnow_model *ensemble,
                         const minnow_model *member);
/* Fills narrowed[rows][narrow] from inputs[rows][wide], where NaN is missing. */
void mn_narrow(const Narrowing *narrowing, const void *inputs, minnow_element element, size_t rows,
               float *narrowed);
void mn_narrowing_close(Narrowing *narrowing);

#endif
