/* Makes a guide of a model or of a training set. It borrows from them. */
#include "data/guide.h"

Guide mn_model_guide(const minnow_model *model) {
  return (Guide){.schema = model->schema.input_count ? &model->schema : NULL,
                 .input = model->net.input,
                 .any_size = mn_model_takes_any_size(model),
                 .channels_last = model->channels_last,
                 .targets = model->classes.count ? 1 : target_count(model),
                 .classes = model->classes.count ? &model->classes : NULL,
                 .target_scaling = &model->target_scaling,
                 .log_targets = model->log_targets,
                 .autoencoder = is_autoencoder(model),
                 .format_1 = model->format == 1};
}

Guide mn_training_guide(const minnow_data *train) {
  const size_t *shape = train->shape;
  return (Guide){.schema = train->cells ? &train->schema : NULL,
                 .input = {shape[0] ? shape[0] : train->features, shape[1], shape[2]},
                 .channels_last = train->channels_last,
                 .targets = target_columns(train),
                 .classes = train->labels ? &train->classes : NULL,
                 .autoencoder = !target_columns(train)};
}
