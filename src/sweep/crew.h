/* The threads that train waves in this process. The calling thread gives them waves, which they
 * begin in that order, and takes each back once it is trained. */
#ifndef MN_CREW_H
#define MN_CREW_H

#include "sweep/programme.h"

/* A wave with its list of members, wherever it is trained. */
typedef struct Parcel {
  struct Parcel *next;
  Wave wave;
  enum { WAITING, TRAINING, TRAINED } state;
  uint32_t members[];
} Parcel;

/* Its members are still to be filled in. */
Status mn_parcel_create(size_t cohort, size_t count, Parcel **parcel);
/* Frees its results too, and those that follow it. */
void mn_parcel_free(Parcel *parcel);

static inline double parcel_seconds(const Outline *outline, const Parcel *parcel) {
  return (double)parcel->wave.count * outline->cohorts[parcel->wave.cohort].seconds;
}

typedef struct Crew Crew;

/* The programme has started. */
Status mn_crew_create(const Programme *programme, Crew **crew);
/* Waits for the waves in training to stop. Returns the seconds in which any wave took steps. */
double mn_crew_free(Crew *crew);

/* Takes the parcel over. */
Status mn_crew_give(Crew *crew, Parcel *parcel);
/* Sets *parcel to one that is trained, or to NULL. If none is, and a wave has failed, so does this,
 * with that wave's message. */
Status mn_crew_take(Crew *crew, Parcel **parcel);
/* Sleeps until mn_crew_take has something to say, or for that long. If no thread could be started,
 * it trains a wave instead. */
void mn_crew_wait(Crew *crew, double seconds);
/* Tells the waves in training to stop, and begins no others. */
void mn_crew_halt(Crew *crew);
/* How much of the parcels that it holds is done, in the seconds of their estimates. */
double mn_crew_progress(Crew *crew);

#endif
