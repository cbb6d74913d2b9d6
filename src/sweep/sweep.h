/* A sweep, as the files behind the public calls share it. */
#ifndef MN_SWEEP_H
#define MN_SWEEP_H

#include "sweep/post.h"
#include "sweep/results.h"

#define PROGRESS_SECONDS 0.1

/* What a member or a candidate that is handed out points to. */
typedef struct {
  minnow_score scores[SCORE_COUNT];
  const char **values; /* [name_count], of `configuration` if they are not NULL */
  Phrase *draws;       /* [name_count] */
  size_t configuration;
} Shown;

struct minnow_sweep {
  Programme *programme;
  const Outline *outline;
  minnow_sweep_info info;
  size_t name_count;
  Post post;
  size_t place, places;
  bool started, running;

  /* On rank 0, once it has begun to run. Only the calling thread changes them. */
  Results results;
  pthread_mutex_t lock; /* held while it does, and while they are copied to be saved */
  size_t told;          /* places in the order of work whose members the observer has had */
  Shown for_event;
};

/* lead.c and follow.c: one call of minnow_sweep_run on rank 0, and on any other. */
Status mn_lead(minnow_sweep *sweep);
Status mn_follow(minnow_sweep *sweep);

/* sweep.c */
/* Chooses the device, unless an earlier call did. */
Status mn_sweep_start(minnow_sweep *sweep);

/* report.c */
/* Fills zeroed `shown`. Release it even after a failure. */
Status mn_shown_open(Shown *shown, size_t names);
void mn_shown_release(Shown *shown);
Status mn_emit_member(minnow_sweep *sweep, size_t id);

/* checkpoint.c */
/* Opens results with the members that a checkpoint holds. They go on keeping all that it keeps, so
 * that the next checkpoint loses nothing. Release them even after a failure. */
Status mn_sweep_resume(Results *results, const Programme *programme, const char *path);

/* identity.c */
/* Fails unless the members that were made on `terms` will do for this sweep, with a message that
 * speaks of where they come from as "it". MINNOW_BAD_DATA if they are no terms at all.
 * Sets *keeping to theirs, which is at least what this sweep asks for. */
Status mn_compare_terms(json_t *terms, const Programme *programme, Keeping *keeping);

#endif
