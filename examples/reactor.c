/* A net inside a simulation, as docs/simulations.md walks through it. The net stands in for the
 * rates of two reactions, A -> B and 2 B -> C, and its Jacobian drives the Newton iterations of an
 * implicit Euler step. reactor.f90 is the same simulation in Fortran.
 *
 *   reactor ROWS SEED    prints a table of random concentrations and their rates, from the formula
 *   reactor MODEL        simulates with a model of that table, beside the formula */
#include <math.h>
#include <minnow/minnow.h>
#include <stdio.h>
#include <stdlib.h>

enum { A, B, SPECIES };
enum { STEPS = 200, PRINT_EVERY = 50 };
static const float tick = 0.01F;

static void check(minnow_status status) {
  if (status) {
    fprintf(stderr, "%s\n", minnow_error());
    exit(1);
  }
}

static void formula(const float *c, float *rates) {
  rates[A] = -2 * c[A];
  rates[B] = 2 * c[A] - 3 * c[B] * c[B];
}

/* Concentrations stay within 0 and 1. The samples reach a little beyond, as a net is worst at the
 * edge of its data. */
static void sample(long rows, long seed) {
  srand48(seed);
  puts("a,b,da,db");
  for (long row = 0; row < rows; row++) {
    float c[SPECIES], rates[SPECIES];
    for (int i = 0; i < SPECIES; i++)
      c[i] = (float)(1.2 * drand48() - 0.1);
    formula(c, rates);
    printf("%f,%f,%f,%f\n", c[A], c[B], rates[A], rates[B]);
  }
}

/* Both steps solve c = before + tick * rates(c). This one is by Newton's method. */
static void step_by_net(minnow_predictor *net, float *c) {
  const float before[SPECIES] = {c[A], c[B]};
  for (int iteration = 0; iteration < 3; iteration++) {
    float rates[SPECIES], jacobian[SPECIES][SPECIES], residual[SPECIES], slope[SPECIES][SPECIES];
    check(minnow_predictor_derive(net, c, 1, rates, jacobian[0]));
    for (int i = 0; i < SPECIES; i++) {
      residual[i] = c[i] - before[i] - tick * rates[i];
      for (int j = 0; j < SPECIES; j++)
        slope[i][j] = (float)(i == j) - tick * jacobian[i][j];
    }
    float determinant = slope[A][A] * slope[B][B] - slope[A][B] * slope[B][A];
    c[A] -= (slope[B][B] * residual[A] - slope[A][B] * residual[B]) / determinant;
    c[B] -= (slope[A][A] * residual[B] - slope[B][A] * residual[A]) / determinant;
  }
}

static void step_by_formula(float *c) {
  const float before[SPECIES] = {c[A], c[B]};
  for (int iteration = 0; iteration < 20; iteration++) {
    float rates[SPECIES];
    formula(c, rates);
    for (int i = 0; i < SPECIES; i++)
      c[i] = before[i] + tick * rates[i];
  }
}

static void simulate(const char *path) {
  minnow_model *model;
  minnow_predictor *net;
  check(minnow_model_load(path, &model));
  if (minnow_model_features(model) != SPECIES || minnow_model_outputs(model) != SPECIES) {
    fprintf(stderr, "%s must take a and b, and give da and db\n", path);
    exit(1);
  }
  check(minnow_predictor_create(model, &net));
  float c[SPECIES] = {1, 0}, exact[SPECIES] = {1, 0}, worst = 0;
  puts("time  a (net)  a (formula)  b (net)  b (formula)");
  for (int step = 1; step <= STEPS; step++) {
    step_by_net(net, c);
    step_by_formula(exact);
    worst = fmaxf(worst, fmaxf(fabsf(c[A] - exact[A]), fabsf(c[B] - exact[B])));
    if (step % PRINT_EVERY == 0)
      printf("%4.1f %8.4f %12.4f %8.4f %12.4f\n", (float)step * tick, c[A], exact[A], c[B],
             exact[B]);
  }
  printf("%d steps: at most %.4f from the formula\n", STEPS, worst);
  minnow_predictor_free(net);
  minnow_model_free(model);
}

int main(int count, char **words) {
  if (count == 3) {
    sample(strtol(words[1], NULL, 10), strtol(words[2], NULL, 10));
  } else if (count == 2) {
    simulate(words[1]);
  } else {
    fprintf(stderr, "usage: %s ROWS SEED, or %s MODEL\n", words[0], words[0]);
    return 2;
  }
}
