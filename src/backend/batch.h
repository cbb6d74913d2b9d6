/* A batch: the rows that a member takes through the graph together, and the sum of their
 * metrics. */
#ifndef MN_BATCH_H
#define MN_BATCH_H

#include "backend/backend.h"
#include "backend/row_metrics.h"
#include "math/random.h"

typedef struct {
  const Dataset *data;
  const Member *member;
  const uint32_t *list; /* what positions index; NULL if they are row numbers */
  size_t first, rows;   /* positions; no rows once the member has run out */
  size_t shuffled;      /* how many positions `key` permutes; 0 to keep their order */
  Key key;
  StepParams params; /* in a step */
} Batch;

/* Up to `most` rows of a part, in order, from its row `first` on. */
Batch mn_batch_in_order(const Dataset *data, const Member *member, RowPart part, size_t first,
                        size_t most);
Batch mn_batch_of_step(const Job *job, const Member *member, uint64_t epoch, size_t step);

/* Whether two members have the same scaled inputs in every batch, given whether those are shuffled.
 * Lists and scalings that are not the very same arrays count as different. */
bool mn_same_batches(const Member *one, const Member *other, bool shuffle);

/* The number in the dataset of a batch's row. */
FORMULA size_t batch_row(const Batch *batch, size_t row) {
  size_t position = batch->first + row;
  if (batch->shuffled)
    position = shuffled(batch->key, (unsigned)batch->shuffled, (unsigned)position);
  return batch->list ? batch->list[position] : position;
}

/* The sum of a batch's rows' weights, which is their number if they have none. */
double mn_batch_weight(const Batch *batch);

/* Adds a batch's row metrics up in order, and copies their answers unless `answers` is NULL. */
void mn_sum_metrics(MetricSums *metrics, const Batch *batch, const RowMetrics *row_metrics,
                    int32_t *answers);

#endif
