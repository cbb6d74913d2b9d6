/* A net inside a multi-threaded simulation. It learns a damped pendulum's acceleration, and then
 * stands in for that formula while each thread swings pendulums of its own. The threads share the
 * model; each has a predictor, which takes no lock and allocates nothing. */
#include <math.h>
#include <minnow/minnow.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 64, THREADS = 4, PENDULUMS = 32, STEPS = 1000 };
enum { ANGLE, SPEED, STATE };
static const float tick = 0.005F; /* seconds */

static void check(minnow_status status) {
  if (status) {
    fprintf(stderr, "%s\n", minnow_error());
    exit(1);
  }
}

static float acceleration(const float *state) {
  return -4 * sinf(state[ANGLE]) - 0.3F * state[SPEED];
}

static void advance(float *state, float by) {
  state[SPEED] += tick * by;
  state[ANGLE] += tick * state[SPEED];
}

static minnow_model *learn(void) {
  static float states[SIDE * SIDE][STATE], targets[SIDE * SIDE];
  for (int i = 0; i < SIDE * SIDE; i++) {
    div_t place = div(i, SIDE);
    states[i][ANGLE] = 4 * (float)place.quot / SIDE - 2;
    states[i][SPEED] = 8 * (float)place.rem / SIDE - 4;
    targets[i] = acceleration(states[i]);
  }
  minnow_options *options;
  minnow_data *data;
  minnow_model *model;
  check(minnow_options_create(&options));
  check(minnow_options_set(options, "layers", "dense(32) tanh dense(32) tanh dense"));
  check(minnow_options_set(options, "epochs", "100"));
  check(minnow_options_set(options, "lr", "0.01"));
  check(minnow_options_set(options, "schedule", "cosine"));
  check(minnow_data_wrap(states, MINNOW_FLOAT32, SIDE * SIDE, STATE, &data));
  check(minnow_data_set_targets(data, targets, MINNOW_FLOAT32, 1));
  check(minnow_model_create(options, data, &model));
  check(minnow_train(model, data, NULL));
  minnow_data_free(data);
  minnow_options_free(options);
  return model;
}

typedef struct {
  pthread_t thread;
  const minnow_model *model;
  int number;
  float worst; /* the widest gap between the net's pendulum and the formula's, in radians */
} Worker;

static void *swing(void *argument) {
  Worker *worker = argument;
  float states[PENDULUMS][STATE] = {{0}}, exact[PENDULUMS][STATE] = {{0}}, predicted[PENDULUMS];
  for (int i = 0; i < PENDULUMS; i++)
    states[i][ANGLE] = exact[i][ANGLE] =
        1.5F * (float)(i * THREADS + worker->number) / (PENDULUMS * THREADS);
  minnow_predictor *predictor;
  check(minnow_predictor_create(worker->model, &predictor));
  for (int step = 0; step < STEPS; step++) {
    check(minnow_predictor_run(predictor, states[0], PENDULUMS, predicted));
    for (int i = 0; i < PENDULUMS; i++) {
      advance(states[i], predicted[i]);
      advance(exact[i], acceleration(exact[i]));
      worker->worst = fmaxf(worker->worst, fabsf(states[i][ANGLE] - exact[i][ANGLE]));
    }
  }
  minnow_predictor_free(predictor);
  return NULL;
}

int main(void) {
  minnow_model *model = learn();
  Worker workers[THREADS];
  for (int i = 0; i < THREADS; i++) {
    workers[i] = (Worker){.model = model, .number = i};
    if (pthread_create(&workers[i].thread, NULL, swing, &workers[i]))
      exit(1);
  }
  float worst = 0;
  for (int i = 0; i < THREADS; i++) {
    pthread_join(workers[i].thread, NULL);
    worst = fmaxf(worst, workers[i].worst);
  }
  printf("%d pendulums, %d steps: at most %.4f radians from the formula\n", THREADS * PENDULUMS,
         STEPS, worst);
  minnow_model_free(model);
}
