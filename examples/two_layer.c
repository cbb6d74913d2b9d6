/* The 784-400-10 net of the course CSC4005 on MNIST, from the course's own starting weights. It
 * ends at a test error of about 0.020.
 *
 *   two_layer MNIST_FOLDER [DEVICE] [START_FILE]
 *
 * START_FILE receives the untrained model, for `minnow train --init`. */
#include <math.h>
#include <minnow/minnow.h>
#include <stdio.h>
#include <stdlib.h>

enum { INPUTS = 784, HIDDEN = 400, CLASSES = 10 };

static void check(minnow_status status) {
  if (status) {
    fprintf(stderr, "two_layer: %s\n", minnow_error());
    exit(EXIT_FAILURE);
  }
}

/* The next number of std::mt19937(0). */
static uint32_t next_u32(void) {
  enum { SIZE = 624, SHIFT = 397 };
  static uint32_t state[SIZE];
  static size_t drawn;
  for (uint32_t i = 1; !drawn && i < SIZE; i++)
    state[i] = 1812433253u * (state[i - 1] ^ state[i - 1] >> 30) + i;
  size_t at = drawn++ % SIZE;
  uint32_t bits = (state[at] & 0x80000000u) | (state[(at + 1) % SIZE] & 0x7fffffffu);
  bits = state[at] = state[(at + SHIFT) % SIZE] ^ bits >> 1 ^ (bits & 1 ? 0x9908b0dfu : 0);
  bits ^= bits >> 11;
  bits ^= bits << 7 & 0x9d2c5680u;
  bits ^= bits << 15 & 0xefc60000u;
  return bits ^ bits >> 18;
}

/* The next two numbers of libstdc++'s normal_distribution<float>: Marsaglia's polar method. */
static void next_normal_pair(float pair[2]) {
  float x, y, square;
  do {
    x = 2 * ((float)next_u32() / 0x1p32f) - 1;
    y = 2 * ((float)next_u32() / 0x1p32f) - 1;
    square = x * x + y * y;
  } while (square > 1 || square == 0);
  float scale = sqrtf(-2 * logf(square) / square);
  pair[0] = y * scale;
  pair[1] = x * scale;
}

/* The course fills [inputs][outputs]; minnow, like PyTorch, holds [outputs][inputs]. */
static void draw_weights(minnow_model *model, const char *tensor, size_t inputs, size_t outputs) {
  static float weights[HIDDEN * INPUTS];
  float pair[2];
  for (size_t i = 0; i < inputs * outputs; i += 2) {
    next_normal_pair(pair);
    for (size_t j = i; j < i + 2; j++)
      weights[j % outputs * inputs + j / outputs] = pair[j - i] / sqrtf((float)outputs);
  }
  check(minnow_model_set_weights(model, tensor, weights, inputs * outputs));
}

static int print_table(const minnow_event *event, void *context) {
  (void)context;
  if (event->kind == MINNOW_EVENT_START) {
    fprintf(stderr, "Training on %s (%s)\n", event->device, event->device_name);
    puts("| Epoch | Train Loss | Train Err | Test Loss | Test Err |");
  } else if (event->kind == MINNOW_EVENT_EPOCH) {
    printf("| %5d | %10.5f | %9.5f |", (int)event->epoch, event->train->loss, event->train->error);
    if (event->test)
      printf(" %9.5f | %8.5f |", event->test->loss, event->test->error);
    putchar('\n');
    fflush(stdout);
  }
  return 0;
}

int main(int argc, char **argv) {
  if (argc < 2 || argc > 4) {
    fputs("usage: two_layer MNIST_FOLDER [DEVICE] [START_FILE]\n", stderr);
    return 2;
  }
  const char *settings[][2] = {
      {"layers", "dense(400) relu dense(10)"},
      {"no-bias", "true"},
      {"optimizer", "sgd"},
      {"lr", "0.2"},
      {"batch", "100"},
      {"epochs", "20"},
      {"no-shuffle", "true"},
      {"device", argc > 2 ? argv[2] : "auto"},
  };
  minnow_options *options;
  check(minnow_options_create(&options));
  for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
    check(minnow_options_set(options, settings[i][0], settings[i][1]));
  minnow_options_observe(options, print_table, NULL);

  minnow_data *data;
  minnow_model *model;
  check(minnow_data_read(argv[1], MINNOW_FOR_TRAINING, NULL, options, &data));
  check(minnow_model_create(options, data, &model));
  draw_weights(model, "0.weight", INPUTS, HIDDEN);
  draw_weights(model, "2.weight", HIDDEN, CLASSES);
  if (argc > 3)
    check(minnow_model_save(model, argv[3]));
  check(minnow_train(model, data, minnow_data_test(data)));

  minnow_model_free(model);
  minnow_data_free(data);
  minnow_options_free(options);
  return 0;
}
