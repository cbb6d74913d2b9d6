/* Checks the training options, and reads them into a Job and a Member. */
#include "prepare/settings.h"

#include "base/host.h"

#define ONE_CYCLE_WARMUP 0.3F /* OneCycleLR's pct_start */

/* sgd and adamw stand for entries of the table that have other names. */
static int optimizer_of(const minnow_options *options) {
  if (mn_option_is(options, OPTION_OPTIMIZER, "sgd") &&
      (float)mn_option_real(options, OPTION_MOMENTUM) > 0)
    return mn_option_flag(options, OPTION_NESTEROV) ? OPTIMIZER_NESTEROV : OPTIMIZER_MOMENTUM;
  if (mn_option_is(options, OPTION_OPTIMIZER, "adamw"))
    return OPTIMIZER_ADAM;
#define X(id, name, moments) mn_option_is(options, OPTION_OPTIMIZER, name) ? OPTIMIZER_##id:
  return OPTIMIZERS(X) NOT_LISTED;
#undef X
}

const char *mn_optimizers_taking(OptionId option) {
  static const char *const takers[OPTION_COUNT] = {[OPTION_MUON_LR] = "muon",
                                                   [OPTION_MOMENTUM] = "sgd and muon",
                                                   [OPTION_NESTEROV] = "sgd",
                                                   [OPTION_BETA1] = "adam, adamw and muon",
                                                   [OPTION_BETA2] = "adam, adamw and muon"};
  return takers[option];
}

bool mn_optimizer_takes(const char *optimizer, OptionId option) {
  return !mn_optimizers_taking(option) || strstr(mn_optimizers_taking(option), optimizer);
}

static Status check_optimizer(const minnow_options *options) {
  const char *name = mn_option_text(options, OPTION_OPTIMIZER);
  for (OptionId id = 0; id < OPTION_COUNT; id++) {
    const char *option = minnow_option_at(id)->name, *takers = mn_optimizers_taking(id);
    if (!mn_optimizer_takes(name, id) && !mn_option_at_default(options, id))
      return FAIL(MINNOW_BAD_USAGE,
                  "--%s is for %s, not for %s; use --optimizer %.*s, or leave --%s out", option,
                  takers, name, (int)strcspn(takers, ", "), takers, option);
  }
  if (optimizer_of(options) == OPTIMIZER_MUON &&
      (float)mn_option_real(options, OPTION_MOMENTUM) == 1)
    return FAIL(MINNOW_BAD_USAGE,
                "at --momentum 1 muon would never take in a gradient; use less, such as 0.95");
  if (mn_option_flag(options, OPTION_NESTEROV) && optimizer_of(options) != OPTIMIZER_NESTEROV)
    return FAIL(MINNOW_BAD_USAGE, "--nesterov needs a --momentum above 0, such as 0.9");
  return MINNOW_OK;
}

static Status read_schedule(const minnow_options *options, Hyperparameters *to) {
  static const char *const names[] = {[SCHEDULE_CONSTANT] = "constant",
                                      [SCHEDULE_COSINE] = "cosine",
                                      [SCHEDULE_LINEAR] = "linear",
                                      [SCHEDULE_ONE_CYCLE] = "one-cycle"};
  for (int i = 0; i < (int)COUNT(names); i++)
    if (mn_option_is(options, OPTION_SCHEDULE, names[i]))
      to->schedule = i;
  to->warmup = mn_option_given(options, OPTION_WARMUP)
                   ? (float)mn_option_real(options, OPTION_WARMUP)
               : to->schedule == SCHEDULE_ONE_CYCLE ? ONE_CYCLE_WARMUP
                                                    : 0;
  if (to->schedule == SCHEDULE_CONSTANT && to->warmup == 0)
    return MINNOW_OK;
  if (!mn_option_given(options, OPTION_EPOCHS) && to->schedule == SCHEDULE_CONSTANT)
    return FAIL(MINNOW_BAD_USAGE, "--warmup needs --epochs N, to know what it is a share of");
  if (!mn_option_given(options, OPTION_EPOCHS))
    return FAIL(MINNOW_BAD_USAGE,
                "--schedule %s needs --epochs N, to know when the rate is to reach zero",
                names[to->schedule]);
  to->schedule_epochs = (unsigned)mn_option_count(options, OPTION_EPOCHS);
  return MINNOW_OK;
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

Status mn_check_smoothing(bool smooths, int loss) {
  if (smooths && is_regression(loss))
    return FAIL(MINNOW_BAD_USAGE,
                "--label-smoothing is for cross-entropy and binary-cross-entropy, but the loss is "
                "%s; leave it out",
                mn_loss_name(loss));
  return MINNOW_OK;
}

Status mn_check_l1(const minnow_options *options, const Net *net) {
  if (net->layers->frozen && (float)mn_option_real(options, OPTION_L1) > 0)
    return FAIL(MINNOW_BAD_USAGE,
                "--l1 shrinks the first layer's weights, but those of %s are frozen; give --l1 0",
                net->layers->text);
  return MINNOW_OK;
}

void mn_note_idle_settings(const minnow_options *options, const Net *net, size_t batch) {
  const Layer *lone = NULL; /* the first batchnorm that gets one number in a channel */
  bool identity = false;
  for (size_t i = net->layer_count; i--;) {
    const Layer *layer = &net->layers[i];
    identity |= mn_starts_as_identity(net, i);
    if (layer->kind == LAYER_BATCHNORM && batch * shape_places(layer->in) == 1)
      lone = layer;
  }
  if (lone)
    mn_note(options,
            "layer %s: a batch of one row has no variance, so batchnorm normalises nothing; use a "
            "larger --batch, or layernorm",
            lone->number);
  if (mn_option_is(options, OPTION_OPTIMIZER, "muon") && !has_hidden_layer(net))
    mn_note(options, "muon steps only hidden layers, and the net has none, so this is adamw");
  if (mn_option_start(options) == START_IDENTITY && !identity)
    mn_note(options, "--init identity changes nothing here: it is for convolutions, and hidden "
                     "dense layers with as many outputs as inputs, outside any residual");
}

Precision mn_precision(const minnow_options *options) {
  return mn_option_is(options, OPTION_PRECISION, "bfloat16") ? PRECISION_BFLOAT16
                                                             : PRECISION_FLOAT32;
}

Status mn_read_settings(const minnow_options *options, Job *job, Member *member) {
  bool decoupled = decouples_decay(options);
  OptionId muon_rate = mn_option_given(options, OPTION_MUON_LR) ? OPTION_MUON_LR : OPTION_LR;
  float decay = (float)mn_option_real(options, OPTION_WEIGHT_DECAY);
  size_t batch = mn_option_count(options, OPTION_BATCH);
  member->hyperparameters =
      (Hyperparameters){.rate = (float)mn_option_real(options, OPTION_LR),
                        .momentum = (float)mn_option_real(options, OPTION_MOMENTUM),
                        .muon_rate = (float)mn_option_real(options, muon_rate),
                        .one_minus_beta1 = (float)(1 - mn_option_real(options, OPTION_BETA1)),
                        .one_minus_beta2 = (float)(1 - mn_option_real(options, OPTION_BETA2)),
                        .decay = decoupled ? 0 : decay,
                        .decoupled_decay = decoupled ? decay : 0};
  TRY(check_optimizer(options));
  TRY(read_schedule(options, &member->hyperparameters));
  if (mn_option_given(options, OPTION_MIN_GAIN) && mn_option_given(options, OPTION_EPOCHS) &&
      !mn_option_given(options, OPTION_PATIENCE))
    return FAIL(MINNOW_BAD_USAGE, "--min-gain is for stopping early, which --epochs alone does not "
                                  "do; add --patience N");
  TRY(mn_check_saving(options));
  job->batch = batch ? min_size(batch, member->training) : member->training;
  job->shuffle = !mn_option_flag(options, OPTION_NO_SHUFFLE);
  job->optimizer = optimizer_of(options);
  job->precision = mn_precision(options);
  member->label_smoothing = (float)mn_option_real(options, OPTION_LABEL_SMOOTHING);
  member->average = (float)mn_option_real(options, OPTION_AVERAGE);
  member->l1 = (float)mn_option_real(options, OPTION_L1);
  job->averages = member->average > 0 || member->l1 > 0;
  member->seed = mn_option_count(options, OPTION_SEED);
  return MINNOW_OK;
}
