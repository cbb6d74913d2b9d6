/* The best that can be done without looking at the inputs. */
#ifndef MN_GUESS_H
#define MN_GUESS_H

#include "train/engine.h"

/* Whether a score on the engine's training rows of `data` is clearly better than that. */
Status mn_beats_a_guess(const Engine *engine, const Dataset *data, const minnow_score *score,
                        bool *better);

#endif
