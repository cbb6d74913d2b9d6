/* The loops around FANN that would be slow in Python. peer_fann.py loads them as a library. */
#include <floatfann.h>
#include <stdbool.h>
#include <string.h>

/* widths: [layers], the inputs first. kinds: [layers - 1] of "linear", "sigmoid" or "tanh".
 * weights: each unit's in turn, with its bias last. Returns NULL if there is no memory. */
struct fann *bench_create(unsigned layers, const unsigned *widths, const char *const *kinds,
                          const float *weights, float rate) {
  struct fann *net = fann_create_standard_array(layers, widths);
  if (!net)
    return NULL;
  for (int layer = 1; layer < (int)layers; layer++) {
    bool sigmoid = !strcmp(kinds[layer - 1], "sigmoid"),
         linear = !strcmp(kinds[layer - 1], "linear");
    fann_set_activation_function_layer(net,
                                       linear    ? FANN_LINEAR
                                       : sigmoid ? FANN_SIGMOID
                                                 : FANN_SIGMOID_SYMMETRIC,
                                       layer);
    /* Its sigmoid is 1 / (1 + exp(-2 * steepness * x)). */
    fann_set_activation_steepness_layer(net, sigmoid ? 0.5F : 1, layer);
  }
  /* fann_set_weight_array would search all the connections for each one. */
  memcpy(net->weights, weights, fann_get_total_connections(net) * sizeof *weights);
  fann_set_training_algorithm(net, FANN_TRAIN_BATCH);
  fann_set_train_error_function(net, FANN_ERRORFUNC_LINEAR);
  /* It descends half the sum of a row's squared errors, and not their mean. */
  fann_set_learning_rate(net, 2 * rate / (float)widths[layers - 1]);
  return net;
}

/* inputs, targets: [rows] of pointers. To FANN a batch is a data set, and a step is an epoch. */
void bench_train(struct fann *const *nets, size_t count, float **inputs, float **targets,
                 size_t rows, size_t batch, size_t steps) {
  for (size_t net = 0; net < count; net++) {
    struct fann_train_data data = {.num_input = fann_get_num_input(nets[net]),
                                   .num_output = fann_get_num_output(nets[net])};
    for (size_t step = 0, row = 0; step < steps; step++) {
      data.num_data = (unsigned)(rows - row < batch ? rows - row : batch);
      data.input = inputs + row;
      data.output = targets + row;
      fann_train_epoch(nets[net], &data);
      row = row + batch < rows ? row + batch : 0;
    }
  }
}

/* inputs, outputs: [rows] of pointers. */
void bench_predict(struct fann *net, float *const *inputs, float *const *outputs, size_t rows,
                   size_t passes) {
  size_t bytes = fann_get_num_output(net) * sizeof **outputs;
  for (size_t pass = 0; pass < passes; pass++)
    for (size_t row = 0; row < rows; row++)
      memcpy(outputs[row], fann_run(net, inputs[row]), bytes);
}
