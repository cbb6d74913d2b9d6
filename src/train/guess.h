/* The best that can be done without looking at the inputs. */
#ifndef MN_GUESS_H
#define MN_GUESS_H

#include "train/engine.h"

/* Whether a score on the engine's training set is clearly better than that. */
Status mn_beats_a_guess(const Engine *engine, const minnow_score *score, bool *better);

#endif
