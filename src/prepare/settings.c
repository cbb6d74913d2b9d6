/* Reads the training options into a Job and a Member. */
#include "prepare/settings.h"

#include "base/host.h"

static int optimizer_of(const minnow_options *options) {
  if (!mn_option_is(options, OPTION_OPTIMIZER, "sgd"))
    return OPTIMIZER_ADAM;
  return (float)mn_option_real(options, OPTION_MOMENTUM) > 0 ? OPTIMIZER_MOMENTUM : OPTIMIZER_SGD;
}

Status mn_check_room_to_train(const minnow_options *options, size_t parameters) {
  /* The model's weights, and two states with their moments. */
  int copies = 1 + 2 * (1 + moment_count(optimizer_of(options)));
  if (mn_host_fits((double)parameters * copies * sizeof(float), "training the net"))
    return FAIL(MINNOW_NO_MEMORY, "%s; try a smaller net", minnow_error());
  return MINNOW_OK;
}

Status mn_check_saving(const minnow_options *options) {
  if (mn_option_given(options, OPTION_CHECKPOINT_EVERY) &&
      !mn_option_given(options, OPTION_CHECKPOINT))
    return FAIL(MINNOW_BAD_USAGE, "--checkpoint-every needs --checkpoint FILE, to say where");
  return MINNOW_OK;
}

Status mn_read_settings(const minnow_options *options, Job *job, Member *member) {
  bool sgd = mn_option_is(options, OPTION_OPTIMIZER, "sgd");
  bool decoupled = mn_option_is(options, OPTION_OPTIMIZER, "adamw");
  bool cosine = mn_option_is(options, OPTION_SCHEDULE, "cosine");
  float momentum = (float)mn_option_real(options, OPTION_MOMENTUM);
  float decay = (float)mn_option_real(options, OPTION_WEIGHT_DECAY);
  size_t batch = mn_option_count(options, OPTION_BATCH);
  if (momentum > 0 && !sgd)
    return FAIL(MINNOW_BAD_USAGE,
                "--momentum is for sgd, and %s keeps moments of its own; add --optimizer sgd, or "
                "leave --momentum out",
                mn_option_text(options, OPTION_OPTIMIZER));
  if (cosine && !mn_option_given(options, OPTION_EPOCHS))
    return FAIL(MINNOW_BAD_USAGE,
                "--schedule cosine needs --epochs N, to know when the rate is to reach zero");
  if (mn_option_given(options, OPTION_MIN_GAIN) && mn_option_given(options, OPTION_EPOCHS) &&
      !mn_option_given(options, OPTION_PATIENCE))
    return FAIL(MINNOW_BAD_USAGE, "--min-gain is for stopping early, which --epochs alone does not "
                                  "do; add --patience N");
  TRY(mn_check_saving(options));
  job->batch = batch ? min_size(batch, member->training) : member->training;
  job->shuffle = !mn_option_flag(options, OPTION_NO_SHUFFLE);
  job->optimizer = optimizer_of(options);
  member->seed = mn_option_count(options, OPTION_SEED);
  member->hyperparameters = (Hyperparameters){
      .rate = (float)mn_option_real(options, OPTION_LR),
      .momentum = momentum,
      .decay = decoupled ? 0 : decay,
      .decoupled_decay = decoupled ? decay : 0,
      DEFAULT_BETAS,
      .schedule = cosine ? SCHEDULE_COSINE : SCHEDULE_CONSTANT,
      .schedule_epochs = cosine ? (unsigned)mn_option_count(options, OPTION_EPOCHS) : 0};
  return MINNOW_OK;
}
