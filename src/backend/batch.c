/* Cuts a member's rows into batches, and adds up their row metrics. */
#include "backend/batch.h"

Batch mn_batch_in_order(const Dataset *data, const Member *member, RowPart part, size_t first,
                        size_t most) {
  size_t start = part == ROWS_HELD_OUT ? member->training : 0;
  size_t count = part == ROWS_ALL        ? data->rows
                 : part == ROWS_TRAINING ? member->training
                                         : member->held_out;
  return (Batch){.data = data,
                 .member = member,
                 .list = part == ROWS_ALL ? NULL : member->rows,
                 .first = start + first,
                 .rows = first < count ? min_size(most, count - first) : 0};
}

Batch mn_batch_of_step(const Job *job, const Member *member, uint64_t epoch, size_t step) {
  Batch batch =
      mn_batch_in_order(job->training, member, ROWS_TRAINING, step * job->batch, job->batch);
  batch.shuffled = job->shuffle ? member->training : 0;
  batch.key = shuffle_key(member->seed, epoch);
  batch.params = make_step_params(job->optimizer, member->hyperparameters, member->seed, epoch,
                                  divide_up(member->training, job->batch), step);
  return batch;
}

bool mn_same_batches(const Member *one, const Member *other, bool shuffle) {
  return (!shuffle || one->seed == other->seed) && one->rows == other->rows &&
         one->training == other->training && one->held_out == other->held_out &&
         one->shifts == other->shifts && one->scales == other->scales &&
         one->scale == other->scale && one->rules == other->rules;
}

double mn_batch_weight(const Batch *batch) {
  if (!batch->data->weights)
    return (double)batch->rows;
  double total = 0;
  for (size_t row = 0; row < batch->rows; row++)
    total += batch->data->weights[batch_row(batch, row)];
  return total;
}

void mn_sum_metrics(MetricSums *metrics, const Batch *batch, const RowMetrics *row_metrics,
                    int32_t *answers) {
  const float *weights = batch->data->weights;
  MetricSums sum = *metrics;
  for (size_t row = 0; row < batch->rows; row++) {
    sum = add_row_metrics(sum, row_metrics[row], weights ? weights[batch_row(batch, row)] : 0);
    if (answers)
      answers[row] = row_metrics[row].answer;
  }
  *metrics = sum;
}
