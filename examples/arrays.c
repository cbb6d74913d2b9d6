/* Learns XOR from arrays, saves the model, and predicts with it. Usage: arrays [MODEL_FILE] */
#include <minnow/minnow.h>
#include <stdio.h>

int main(int argc, char **argv) {
  const float inputs[] = {0, 0, 0, 1, 1, 0, 1, 1}; /* [4 rows][2] */
  const int32_t labels[] = {0, 1, 1, 0};
  float outputs[4 * 2]; /* [4 rows][2 classes] */
  minnow_options *options = NULL;
  minnow_data *data = NULL;
  minnow_model *model = NULL;
  bool failed = minnow_data_wrap(inputs, MINNOW_FLOAT32, 4, 2, &data) ||
                minnow_data_set_labels(data, labels) || minnow_options_create(&options) ||
                minnow_options_set(options, "layers", "dense(16) relu dense") ||
                minnow_options_set(options, "lr", "0.01") ||
                minnow_options_set(options, "epochs", "500") ||
                minnow_model_create(options, data, &model) || minnow_train(model, data, NULL) ||
                minnow_model_save(model, argc > 1 ? argv[1] : "xor.safetensors") ||
                minnow_predict(model, data, 0, 4, outputs);
  if (failed)
    fprintf(stderr, "arrays: %s\n", minnow_error());
  for (size_t row = 0; row < 4 && !failed; row++)
    printf("%g xor %g = %s\n", inputs[2 * row], inputs[2 * row + 1],
           minnow_model_class(model, minnow_model_decide(model, outputs + 2 * row)));
  minnow_model_free(model);
  minnow_data_free(data);
  minnow_options_free(options);
  return failed;
}
