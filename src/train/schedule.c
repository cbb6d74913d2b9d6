/* The learning-rate schedule, for a program that trains one epoch in each call. */
#include "prepare/settings.h"

minnow_status minnow_scheduled_rate(const minnow_options *options, uint64_t epoch, double *rate) {
  NEED(options);
  NEED(rate);
  Member member = {0};
  TRY(mn_read_settings(options, &(Job){0}, &member));
  Hyperparameters hyper = member.hyperparameters;
  size_t epochs = hyper.schedule_epochs;
  *rate = hyper.rate * (epochs ? schedule_factor(hyper, min_size(epoch, epochs - 1), 1, 0) : 1);
  return MINNOW_OK;
}
