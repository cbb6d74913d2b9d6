/* Reads a job's inputs, and saves its outputs without replacing what they should not. */
#ifndef MINNOW_FILES_H
#define MINNOW_FILES_H

#include "results/results.h"

#include <limits.h>

/* load.c */
minnow_status job_read_for_training(Job *job);
/* Reads the model and the data of eval, or of predict, which gets the first part. */
minnow_status job_load(Job *job, minnow_purpose purpose);
/* Gives a loaded model the job's observer and profile, and the typed options but for the net's. */
minnow_status job_configure_model(Job *job);
/* Replaces job->data with the next part, or with NULL at the end. */
minnow_status job_next_part(Job *job);

/* saves.c: for train and sweep */
/* Reads the data, and checks the outputs before and after that. */
minnow_status prepare_training(Job *job);
void note_missing_output(const Job *job);
/* Takes the status of the training, and returns that of the run so far. After a divergence, it
 * takes from the job the path of a log or a plot that is there already. */
minnow_status save_model(Job *job, minnow_status trained);
/* For a stop that the library has not made itself. Returns MINNOW_STOPPED. */
minnow_status save_unfinished(Job *job);

/* overwrite.c */
/* Refuses an output that cannot be written, is another output or an input, or would replace what it
 * should not; predict judges its own -o for the last. Call it again once there is job->data, since
 * only reading shows which files of a folder are inputs. */
minnow_status check_outputs(const Job *job);
/* With its dot; empty if there is none, or no path. */
const char *extension_of(const char *path);
/* Whether both lead to one regular file, or would once it was there. */
bool same_file(const char *path, const char *other_path);

/* recognise.c: whether a file is one that --log, or --plot, of any command wrote. */
bool is_log(const char *path);
bool is_plot(const char *path);
/* Whether the file is one that predict wrote, in the form of these rows. */
bool is_predictions(const char *path, const PredictionWriter *rows);
/* Of a file that passes for predictions by its columns: whether its numbers may be true values.
 * outputs[count][layer->outputs] are this run's first. */
bool may_hold_truth(const char *path, const PredictionWriter *rows, const float *outputs,
                    size_t count);

/* fallback.c */
typedef struct {
  const Job *job;
  minnow_status (*save)(const Job *job, const char *path); /* which says nothing of a failure */
  const char *suffix;                                      /* after the output's name */
  const char *own;                                         /* a file that it may replace, or NULL */
  char path[PATH_MAX];                                     /* where the work went */
} FallbackSave;
/* Saves under a free name, such as OUTPUT.interrupted.2, in the first folder that takes the file:
 * the output's, the current one, the home folder or a temporary one. False if none does. */
bool save_anywhere(const char *output, FallbackSave *fallback);
/* Whether it is a device or a pipe. */
bool is_stream(const char *path);

#endif
