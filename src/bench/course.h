/* One net with made-up rows, and the timing of it on one device. */
#ifndef MN_COURSE_H
#define MN_COURSE_H

#include "train/choice.h"

/* Start from zeroes, and release it whatever happens. */
typedef struct {
  const minnow_options *options;
  bool trains;
  Net net;
  Graph graph;
  Member member;
  Job job;
  Dataset data;
  float *state, *outputs;
} Course;

/* Checks the options and describes the job, which takes no time or memory to speak of. */
Status mn_course_describe(Course *course, const minnow_options *options);
/* Makes the rows and the weights. */
Status mn_course_fill(Course *course);
void mn_course_release(Course *course);

/* Fails if the device cannot take it. It need not be filled. */
Status mn_course_plan(const Course *course, const char *device, Choice *choice);
/* Sends the observer a MINNOW_EVENT_TIMING that begins as `timing`, and before it progress at
 * `fraction`. */
Status mn_course_time(Course *course, const char *device, minnow_timing timing, double fraction);

#endif
