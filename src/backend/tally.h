/* Totals over some scored rows, on the host or on a device. */
#ifndef MN_TALLY_H
#define MN_TALLY_H

#include "backend/verdict.h"
#include "formulas/kinds.h"

/* A member's totals have the same bits however its rows are cut into calls, so long as each call
 * begins at a multiple of this. */
enum { TALLY_PIECE = 256 };

/* A row whose label is -1 is wrong, and adds to nothing else but `rows`. */
typedef struct {
  double loss;
  double weighted_loss, weight; /* both 0 if the dataset has no weights */
  double squares;               /* the sum of each Miss's; 0 if the dataset has labels */
  unsigned long rows, known, wrong;
} Tally;

/* `weight` is 0 if the dataset has none. */
FORMULA Tally add_verdict(Tally tally, Verdict verdict, double weight) {
  tally.rows++;
  tally.wrong += verdict.answer != verdict.label;
  if (verdict.label < 0)
    return tally;
  tally.known++;
  tally.loss += verdict.loss;
  tally.squares += verdict.squares;
  if (weight > 0) {
    tally.weighted_loss += weight * verdict.loss;
    tally.weight += weight;
  }
  return tally;
}

/* The mean loss, by the rows' weights if they have any. */
FORMULA double steering_loss(Tally tally) {
  return tally.weight > 0 ? tally.weighted_loss / tally.weight : tally.loss / (double)tally.known;
}

#endif
