/* Bare weights as a model, with no data to say what the rows are: the sizes that "layers" and
 * "shape" leave open are those that make the file's tensors fit. */
#include "import/draft.h"

#include "model/file.h"

static int default_loss(const minnow_options *options, const Net *net) {
  const Layer *last = mn_net_last_activation(net);
  if (mn_option_given(options, OPTION_CLASSES))
    return net->outputs == 1 ? LOSS_BINARY_CROSS_ENTROPY : LOSS_CROSS_ENTROPY;
  return last && last->kind == LAYER_SOFTMAX ? LOSS_CROSS_ENTROPY : LOSS_MSE;
}

static Status describe(Draft *draft, const Net *net) {
  const minnow_options *options = draft->options;
  draft->input = net->input;
  draft->loss = mn_option_given(options, OPTION_LOSS) ? mn_option_text(options, OPTION_LOSS)
                                                      : mn_loss_name(default_loss(options, net));
  const int loss = mn_loss_find(draft->loss);
  draft->classifies =
      takes_labels(loss) || (takes_probabilities(loss) &&
                             (net->outputs == 1 || mn_option_given(options, OPTION_CLASSES)));
  draft->layers = (Layers){.text = net->text, .bias = net->bias};
  return mn_draft_scaling(draft, &draft->layers.inputs);
}

Status mn_import_weights(Draft *draft, const char *path, minnow_model *model) {
  const minnow_options *options = draft->options;
  const NetSpec spec = {.input = mn_option_shape(options, OPTION_SHAPE),
                        .loss = LOSS_MSE,
                        .bias = !mn_option_flag(options, OPTION_NO_BIAS)};
  Net net = {0};
  Status status = mn_weights_fit(path, mn_option_text(options, OPTION_LAYERS), spec, &net);
  if (!status)
    status = describe(draft, &net);
  if (!status)
    status = mn_draft_model(draft, model);
  mn_net_release(&net);
  return status ? status : mn_weights_load(path, &model->net, model->parameters);
}
