/* The nets that every backend is tried on: odd ones by hand, and then seeded random ones. */
#ifndef MN_RECIPES_H
#define MN_RECIPES_H

#include "support/trial.h"

#include <stdio.h>

/* One below, at and one above the sizes that some kernel works in. */
static const size_t edges[] = {1,  2,  3,  4,  5,  6,   7,   8,   9,   11,  12,  13,  15,  16,
                               17, 23, 24, 25, 31, 32,  33,  35,  36,  37,  63,  64,  65,  71,
                               72, 73, 95, 96, 97, 111, 112, 113, 127, 128, 129, 255, 256, 257};

static const Recipe special[] = {
    {"dense(10)", .features = 784, .rows = 250, .batch = 100, .no_bias = true, .members = 3,
     .together = true},
    {"dense(400) relu dense(10)", .features = 784, .rows = 120, .batch = 100, .no_bias = true},
    {"dense(300) relu dense(100) relu dense(10)", .features = 784, .rows = 90, .batch = 77,
     .shuffle = true},
    {"dense(1)", .features = 1, .rows = 1, .batch = 1},
    {"relu dense(9) relu relu identity dense(5) dense(3) relu softmax", .features = 7, .rows = 40,
     .batch = 9, .floats = true, .members = 2},
    {"dense(4) relu dense(4) relu dense(4) relu dense(4) relu dense(4) relu dense(2) relu",
     .features = 2, .rows = 30, .batch = 4, .floats = true, .shuffle = true},
    {"dense(20) relu dense(1000)", .features = 10, .rows = 30, .batch = 13},
    {"dense(3)", .features = 2300, .rows = 300, .batch = 131, .floats = true, .standardised = true},
    {"dense(540) dense(7)", .features = 33, .rows = 1100, .batch = 1030, .shuffle = true},
    {"dense(760) dense(730) dense(2)", .features = 3, .rows = 9, .batch = 5},
    {"dense(2) dense(5)", .features = 257, .rows = 700, .batch = 700, .standardised = true},
    {"dense(128) relu dropout(0.2) dense(10)", .features = 784, .rows = 70, .batch = 32,
     .optimizer = OPTIMIZER_ADAM, .shuffle = true},
    {"dense(64) tanh dense(64) tanh dense(64) tanh dense(4)", .features = 32, .rows = 600,
     .batch = 256, .floats = true, .standardised = true, .loss = LOSS_MSE,
     .optimizer = OPTIMIZER_ADAM},
    {"dropout(0.3) dense(21) dropout(0.1) leaky_relu(0.2) dense(37) softmax", .features = 45,
     .rows = 330, .batch = 300, .loss = LOSS_MSE, .optimizer = OPTIMIZER_MOMENTUM, .weighted = true,
     .members = 2, .own_dropouts = true, .together = true},
    {"dense(9) dropout(0.5) sigmoid dropout(0.2) dropout(0.1) dense(1) sigmoid", .features = 5,
     .rows = 9, .batch = 1, .loss = LOSS_BINARY_CROSS_ENTROPY, .weighted = true, .classes = true,
     .members = 3, .own_dropouts = true},
    {"dropout(0.1) dense(3) tanh dropout(0.2)", .features = 70, .rows = 50, .batch = 21,
     .loss = LOSS_MSE, .standardised = true},
    {"conv(32,3) relu maxpool(2) conv(64,3) relu maxpool(2) dropout(0.5) dense(10)",
     .image = {1, 28, 28}, .rows = 11, .batch = 6, .optimizer = OPTIMIZER_ADAM},
    {"conv(6,5,pad=same) tanh avgpool(2) conv(16,5) tanh avgpool(2) flatten dense(20) dense(10)",
     .image = {1, 18, 21}, .rows = 50, .batch = 33, .members = 2, .subsets = true},
    {"conv(5,4x2,pad=same) gelu maxpool(3,stride=2) conv(70,2,stride=2,pad=1) maxpool(2) silu "
     "dense(3)",
     .image = {3, 13, 11}, .rows = 20, .batch = 7, .floats = true, .standardised = true},
    {"conv(4,3x1) relu maxpool(2x1) conv(3,3x1,pad=2x0) dense(2)", .image = {1, 20, 1}, .rows = 5,
     .batch = 1},
    {"avgpool(2,stride=1) relu conv(3,1) dropout(0.2) maxpool(1) conv(2,3,pad=3) sigmoid",
     .image = {2, 6, 5}, .rows = 12, .batch = 5, .loss = LOSS_BINARY_CROSS_ENTROPY},
    {"conv(130,3,pad=1) silu conv(33,3) tanh avgpool(4) conv(4,1)", .image = {17, 6, 7}, .rows = 9,
     .batch = 4, .loss = LOSS_MSE, .no_bias = true},
    {"conv(37,1) tanh conv(70,3,pad=1) maxpool(2) relu dense(3)", .image = {2, 17, 11}, .rows = 9,
     .batch = 5, .members = 2, .together = true},
    {"conv(9,1) conv(13,5x4,pad=same) relu maxpool(3x2) dropout(0.3) dense(3)", .image = {1, 9, 19},
     .rows = 7, .batch = 4, .no_bias = true},
    {"conv(16,2) sigmoid conv(8,2x3,stride=3x2,pad=0x3) relu maxpool(2x3) dense(3)",
     .image = {1, 21, 14}, .rows = 900, .batch = 800},
    {"conv(3,2) tanh maxpool(17x18) dense(2)", .image = {1, 40, 37}, .rows = 200, .batch = 150},
    {"dense(1290) tanh dense(1301) dense(2)", .features = 36, .rows = 20, .batch = 20,
     .floats = true, .optimizer = OPTIMIZER_MOMENTUM},
    {"dense(1540) tanh dropout(0.1) dense(9) dense(2)", .features = 7, .rows = 1000, .batch = 901},
    {"dense(701) relu dense(3)", .features = 131, .rows = 190, .batch = 170, .weighted = true},
    {"dense(410) tanh dense(18) tanh dense(3)", .features = 9, .rows = 230, .batch = 100,
     .optimizer = OPTIMIZER_ADAM},
    {"dense(64) residual(layernorm dense(128) gelu dropout(0.1) dense(64)) residual(layernorm "
     "dense(70) mish dense(64)) layernorm dense(3)",
     .features = 11, .rows = 300, .batch = 256, .floats = true, .standardised = true,
     .optimizer = OPTIMIZER_ADAM, .own_betas = true, .smoothed = true,
     .schedule = SCHEDULE_ONE_CYCLE, .warming = true},
    {"layernorm residual(relu dense(7) residual(tanh dense(7)) dropout(0.2)) elu layernorm",
     .features = 7, .rows = 23, .batch = 9, .loss = LOSS_HUBER, .standardised = true, .members = 2,
     .weighted = true},
    {"dropout(0.1) residual(dense(9) sin(3) dense(5)) selu", .features = 5, .rows = 40, .batch = 17,
     .loss = LOSS_QUANTILE, .no_bias = true, .optimizer = OPTIMIZER_NESTEROV,
     .schedule = SCHEDULE_LINEAR},
    {"dense(301) layernorm softplus dense(2)", .features = 20, .rows = 700, .batch = 650,
     .loss = LOSS_MAE, .no_bias = true},
    {"dense(3) tanh dense(2)", .features = 2, .rows = 30, .batch = 8, .loss = LOSS_MSE,
     .log_targets = true},
    {"layernorm conv(19,3,pad=same) residual(layernorm conv(19,3,pad=same) relu conv(19,1)) "
     "maxpool(2) flatten layernorm dense(4)",
     .image = {9, 6, 5}, .rows = 14, .batch = 9, .floats = true, .members = 2},
    {"residual(conv(3,3,pad=1) maxpool(1)) conv(8,2) relu maxpool(2) residual(sigmoid) layernorm",
     .image = {3, 7, 7}, .rows = 9, .batch = 4, .loss = LOSS_POISSON},
    {"dropout(0.1) dense(50) sigmoid dropout(0.2) dense(64) leaky_relu dense(3)", .features = 21,
     .rows = 5000, .batch = 2900, .floats = true, .shuffle = true, .weighted = true, .members = 2,
     .subsets = true, .optimizer = OPTIMIZER_ADAM},
    {"dense(120) tanh dense(128) softplus dense(17)", .features = 70, .rows = 2100, .batch = 2000,
     .loss = LOSS_HUBER, .optimizer = OPTIMIZER_MOMENTUM},
    {"dense(270) silu dense(200) tanh dense(140)", .features = 130, .rows = 1500, .batch = 800,
     .floats = true, .loss = LOSS_MSE, .weighted = true},
    {"dense(128) tanh dense(128) tanh dense(128) tanh dense(128) tanh dense(128) tanh dense(70)",
     .features = 100, .rows = 1300, .batch = 700},
    {"dense(33) gelu dense(3)", .features = 6, .rows = 150, .batch = 64, .encoded = {.numbers = 47},
     .members = 3, .subsets = true, .shuffle = true, .optimizer = OPTIMIZER_ADAM},
    {"dropout(0.1) dense(128) gelu dense(2)", .features = 9, .rows = 700, .batch = 300,
     .encoded = {272, 3, 640}, .members = 2, .together = true, .loss = LOSS_MSE,
     .optimizer = OPTIMIZER_ADAM, .decaying = true},
    {"tanh layernorm dense(4)", .features = 4, .rows = 11, .batch = 3, .encoded = {1, 2, 28},
     .weighted = true},
    {"conv(19,3,pad=1) maxpool(2) batchnorm gelu residual(conv(19,3,pad=1) batchnorm relu) "
     "globalavgpool batchnorm dense(3)",
     .image = {3, 9, 8}, .rows = 71, .batch = 35, .members = 2, .subsets = true, .shuffle = true,
     .optimizer = OPTIMIZER_NESTEROV, .augment = {1, 2, 3}},
    {"batchnorm dense(70) batchnorm silu dropout(0.2) dense(2)", .features = 5, .rows = 601,
     .batch = 300, .floats = true, .no_bias = true, .loss = LOSS_MSE, .optimizer = OPTIMIZER_ADAM,
     .decaying = true},
    {"conv1d(8,4,pad=same) relu maxpool1d(2) conv1d(33,3,stride=2) tanh globalmaxpool dense(3)",
     .image = {1, 3, 41}, .rows = 12, .batch = 5, .augment = {.shift = 5}},
    {"tanh dense(9) tanh dense(2)", .image = {2, 3, 5}, .rows = 9, .batch = 4,
     .augment = {.flip = 1}},
};

enum { DENSE_RECIPES = COUNT(edges) + 30, IMAGE_RECIPES = 30 };
enum { RECIPES = COUNT(special) + DENSE_RECIPES + IMAGE_RECIPES };

typedef struct {
  Key key, drawn;
} Rng;

static size_t pick(Rng *rng, size_t count) {
  return (size_t)(random_bits(rng->key, rng->drawn++) % count);
}

static char *add_epilogue(Rng *rng, char *end) {
  static const char *const names[] = {
#define X(id, name, ...) name,
      ACTIVATIONS(X)
#undef X
  };
  end += sprintf(end, "%s ", names[pick(rng, COUNT(names))]);
  return pick(rng, 4) ? end : end + sprintf(end, "dropout(0.25) ");
}

/* Each edge as every size in turn, and past the last of them, sizes at random. */
static void make_dense_net(Recipe *recipe, Rng *rng, size_t edge) {
  size_t sizes[6];
  for (size_t i = 0; i < COUNT(sizes); i++)
    sizes[i] = edge < COUNT(edges) ? edges[(edge + 7 * i) % COUNT(edges)] : 1 + pick(rng, 140);
  recipe->features = sizes[0];
  recipe->batch = sizes[1];
  char *end = recipe->layers;
  size_t hidden = edge < COUNT(edges) ? 1 + pick(rng, 2) : pick(rng, 4);
  for (size_t i = 0; i < hidden; i++) {
    end = add_epilogue(rng, end + sprintf(end, "dense(%zu) ", sizes[3 + i]));
    if (sizes[3 + i] > 8 && !pick(rng, 6))
      end += sprintf(end, "residual(layernorm dense(%zu)) ", sizes[3 + i]);
  }
  sprintf(end, "dense(%zu)", sizes[2]);
}

/* One axis of a window that fits the image, which it shrinks. */
typedef struct {
  size_t size, stride, pad;
} WindowAxis;

static WindowAxis pick_window_axis(Rng *rng, size_t *side, bool padded, bool side_by_side) {
  WindowAxis axis = {.pad = padded ? pick(rng, 3) : 0};
  axis.size = 1 + pick(rng, min_size(*side + 2 * axis.pad, side_by_side ? 3 : 5));
  axis.stride = side_by_side ? axis.size : pick(rng, 3) ? 1 : 2 + pick(rng, 2);
  *side = (*side + 2 * axis.pad - axis.size) / axis.stride + 1;
  return axis;
}

static void make_image_net(Recipe *recipe, Rng *rng) {
  static const size_t channels[] = {1, 1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 65};
  Shape *image = &recipe->image;
  image->channels = channels[pick(rng, 8)];
  size_t height = image->height = 1 + pick(rng, 14), width = image->width = 1 + pick(rng, 14);
  recipe->batch = 1 + pick(rng, 9);
  char *end = recipe->layers;
  for (size_t left = 1 + pick(rng, 2); left; left--) {
    bool padded = pick(rng, 2), side_by_side = pick(rng, 3);
    WindowAxis y = pick_window_axis(rng, &height, padded, false),
               x = pick_window_axis(rng, &width, padded, false);
    end += sprintf(end, "conv(%zu,%zux%zu,stride=%zux%zu,pad=%zux%zu) ",
                   channels[pick(rng, COUNT(channels))], y.size, x.size, y.stride, x.stride, y.pad,
                   x.pad);
    end = add_epilogue(rng, end);
    if (!pick(rng, 4))
      continue;
    y = pick_window_axis(rng, &height, false, side_by_side);
    x = pick_window_axis(rng, &width, false, side_by_side);
    end += sprintf(end, "%s(%zux%zu,stride=%zux%zu) ", pick(rng, 3) ? "maxpool" : "avgpool", y.size,
                   x.size, y.stride, x.stride);
    end = pick(rng, 3) ? end : add_epilogue(rng, end);
  }
  sprintf(end, "dense(%zu)", 2 + pick(rng, 9));
}

static Recipe recipe_of(size_t number) {
  Recipe recipe = number < COUNT(special) ? special[number] : (Recipe){0};
  recipe.seed = number;
  if (number < COUNT(special))
    return recipe;
  Rng rng = {random_bits(2026, number), 0};
  if (number < COUNT(special) + DENSE_RECIPES)
    make_dense_net(&recipe, &rng, number - COUNT(special));
  else
    make_image_net(&recipe, &rng);
  recipe.rows = recipe.batch + pick(&rng, 2 * recipe.batch);
  recipe.floats = !pick(&rng, 3);
  recipe.standardised = !pick(&rng, 4);
  recipe.no_bias = !pick(&rng, 3);
  recipe.shuffle = pick(&rng, 2);
  recipe.subsets = !pick(&rng, 3);
  recipe.members = pick(&rng, 4) ? 1 : 2 + pick(&rng, 2);
  recipe.weighted = !pick(&rng, 4);
  recipe.loss = pick(&rng, 3) ? (int)pick(&rng, LOSS_COUNT) : LOSS_CROSS_ENTROPY;
  recipe.optimizer = (int)pick(&rng, OPTIMIZER_MUON); /* which few plans take */
  recipe.decaying = !pick(&rng, 3);
  recipe.schedule = pick(&rng, 2) ? SCHEDULE_CONSTANT : 1 + (int)pick(&rng, 3);
  recipe.classes = pick(&rng, 2);
  recipe.own_dropouts = pick(&rng, 2);
  recipe.together = pick(&rng, 2);
  recipe.warming = !pick(&rng, 4);
  recipe.smoothed = pick(&rng, 2);
  recipe.own_betas = pick(&rng, 2);
  return recipe;
}

#endif
