/* Begins a run: afresh, or where a checkpoint left off. */
#ifndef MN_RESUME_H
#define MN_RESUME_H

#include "train/engine.h"

/* Sets the model's run, and its weights if it resumes, and points the engine at both. The engine
 * has its training set, and has not started. */
Status mn_begin_run(minnow_model *model, Engine *engine, const minnow_data *data);

/* The file that "resume" names, or NULL to start afresh. A note says if it is not there yet, or
 * if "checkpoint" will replace a file although no earlier call has `begun`. */
const char *mn_checkpoint_to_resume(const minnow_options *options, bool begun);

/* Takes some more bytes into a hash. NULL stands for none. */
Key mn_hash_bytes(Key hash, const void *bytes, size_t size);

#endif
