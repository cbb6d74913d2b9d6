/* The calls of backend.h under a population plan: each is one launch, for all members. */
#ifndef MN_TEAMS_H
#define MN_TEAMS_H

#include "backend/cuda/card.h"

Status mn_teams_run(Card *card, uint64_t epoch, size_t first, size_t count);
Status mn_teams_run_epochs(Population *population, size_t count, EarlyStopState *stop_states);
Status mn_teams_evaluate(Card *card, const Dataset *data, RowPart part, size_t first, size_t count,
                         MetricSums *metric_sums);
Status mn_teams_keep(Card *card, const bool *which, bool back);

#endif
