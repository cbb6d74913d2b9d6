/* Copies of the net, to experiment on. They form one population, so a GPU compiles once for all. */
#ifndef MN_LAB_H
#define MN_LAB_H

#include "check/check.h"

enum { MOST_MEMBERS = 8 };

/* Start from zeroes, and close it whatever happens. */
typedef struct {
  const Check *check;
  const Sample *sample;
  Dataset data; /* the sample's */
  Device device;
  Job job;
  Member members[MOST_MEMBERS];
  Plan plan;
  Population *population;
  float *state; /* [state_size(job)]: one member's, on its way to or from the device */
} Lab;

/* Both describe the work, and `job` and `members` may be changed after. This one trains on the
 * check's device, with the user's own settings. */
void mn_lab_open(Lab *lab, const Check *check, const Sample *sample, size_t members);
/* This one only predicts the judged rows, on the cpu, where a new walk costs no compilation. */
void mn_lab_open_on_host(Lab *lab, const Check *check, const Graph *graph);
/* How many steps each member gets: as many as the plan's fixed estimate fits into a moment, within
 * the bounds. 0 if even the fewest would take too long or too much memory. */
Status mn_lab_afford(Lab *lab, size_t fewest, size_t most, size_t *steps);
/* Every member starts from the model's weights. */
Status mn_lab_start(Lab *lab);
void mn_lab_close(Lab *lab);

/* Gives a member the parameters in `state`, which are in the walk's order, and zero moments. */
Status mn_lab_set(Lab *lab, size_t member);
/* Takes the steps from `first` up to `end`, counted across epochs. */
Status mn_lab_run(Lab *lab, size_t first, size_t end);
/* Fills gains[members]; see mn_sample_gain. */
Status mn_lab_gains(Lab *lab, double *gains);

#endif
