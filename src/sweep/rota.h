/* Cuts the unfinished members into waves, in the order of work, and says whose turn it is. Every
 * rank is kept supplied with a wave for each of its workers, and while much is left with one more,
 * so that none waits for a message. */
#ifndef MN_ROTA_H
#define MN_ROTA_H

#include "sweep/crew.h"
#include "sweep/results.h"

/* A rank. */
typedef struct {
  size_t workers, threads; /* 0 until it has joined */
  size_t waves, lent;      /* that it holds, and the threads that they may use */
} Hand;

/* What is still to be dealt of a cohort. */
typedef struct {
  size_t members;
  size_t most; /* in a wave that every rank can take */
} Pile;

typedef struct {
  const Results *results;
  const Outline *outline;
  Hand *hands; /* [ranks] */
  Pile *piles; /* [cohort_count] */
  size_t ranks, joined, workers;
  size_t cohort, place, turn; /* where the next wave begins, and the rank to look at first */
  size_t companies;           /* still to be dealt: the most waves that there can be */
  double seconds;             /* the same, by the estimates */
  double all_seconds, returned_seconds;
} Rota;

/* Fills a zeroed rota, of a programme that has started. Release it even after a failure. */
Status mn_rota_open(Rota *rota, const Results *results, size_t ranks);
void mn_rota_release(Rota *rota);
/* Lower each pile's `most` to what the rank can take first. Nothing is dealt until all have. */
void mn_rota_join(Rota *rota, size_t rank, size_t workers, size_t threads);
/* The next wave and the rank that is to have it; or NULL, if none should have one now. */
Status mn_rota_deal(Rota *rota, size_t *rank, Parcel **parcel);
/* The rank has trained it. */
void mn_rota_return(Rota *rota, size_t rank, const Parcel *parcel);

#endif
