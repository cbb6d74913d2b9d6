/* Fits a whitening layer (PCA) to the patches of the training images. Its first filters are their
 * covariance's eigenvectors, by falling eigenvalue, each scaled to give a variance of 1. The others
 * are those negated, so that a ReLU loses nothing. */
#include "prepare/create.h"

#include "math/random.h"
#include "prepare/encode.h"

#include <stdlib.h>

/* This share of the mean eigenvalue is added to each, so that noise is not blown up. */
#define EIGENVALUE_FLOOR 5e-4

/* The bounds on the sample of patches that the covariance is measured on. */
enum {
  MOST_IMAGES = 4096,
  FEWEST_IMAGES = 64,
  MOST_NUMBERS_READ = 1 << 23,
  MOST_PATCHES = 1 << 17,
  MOST_PRODUCTS = 1 << 25,
  FEWEST_PATCHES = 64, /* for each number in a patch */
};

/* A patch is [channels][size_y][size_x], as a filter is. */
typedef struct {
  size_t size, count;   /* the numbers in a patch, and the patches so far */
  double *patch, *mean; /* [size] */
  double *offsets;      /* [size]: of the latest patch from the mean before it */
  double *matrix;       /* [size][size]: sums of products, in the end diagonalised */
  double *eigenvectors; /* [size][size], as rows */
} Patches;

static void read_patch(const minnow_model *model, const double *image, size_t place,
                       double *patch) {
  const Window window = model->net.layers->window;
  const Scaling *scaling = &model->scaling;
  const size_t width = (size_t)window.width, plane = (size_t)window.height * width;
  const size_t corner = place / (size_t)window.out_width * width + place % (size_t)window.out_width;
  for (size_t channel = 0; channel < (size_t)window.channels; channel++) {
    const size_t group = scaling_group(scaling, channel * plane, model->net.features);
    const double mean = scaling->mean ? scaling->mean[group] : 0;
    const double scale = 1 / scaling_spread(scaling, group);
    for (size_t y = 0; y < (size_t)window.size_y; y++)
      for (size_t x = 0; x < (size_t)window.size_x; x++)
        *patch++ = (image[channel * plane + corner + y * width + x] - mean) * scale;
  }
}

/* Welford's update, of the lower triangle. */
static void add_patch(Patches *patches) {
  const double share = 1 / (double)++patches->count;
  for (size_t i = 0; i < patches->size; i++) {
    const double offset = patches->offsets[i] = patches->patch[i] - patches->mean[i];
    patches->mean[i] += share * offset;
    for (size_t j = 0; j <= i; j++)
      patches->matrix[i * patches->size + j] += (1 - share) * offset * patches->offsets[j];
  }
}

/* The sample is the same under every seed. */
static void measure_covariance(Patches *patches, const minnow_model *model, Encoder *encoder,
                               const Holdout *holdout) {
  const size_t size = patches->size, places = shape_places(model->net.layers->out);
  const size_t images = min_size(min_size(holdout->training, MOST_IMAGES),
                                 max_size(MOST_NUMBERS_READ / model->net.features, FEWEST_IMAGES));
  const size_t wanted =
      max_size(min_size(MOST_PATCHES, MOST_PRODUCTS / (size * size)), FEWEST_PATCHES * size);
  const size_t each = min_size(divide_up(wanted, images), places);
  for (unsigned i = 0; i < images; i++) {
    const size_t row = training_row(holdout, shuffled(0, (unsigned)holdout->training, i));
    const double *image = mn_encoder_row(encoder, row);
    for (unsigned j = 0; j < each; j++) {
      read_patch(model, image, shuffled(random_bits(0, i), (unsigned)places, j), patches->patch);
      add_patch(patches);
    }
  }
  for (size_t i = 0; i < size; i++)
    for (size_t j = 0; j <= i; j++)
      patches->matrix[j * size + i] = patches->matrix[i * size + j] /= (double)patches->count;
}

static void rotate(double *one, double *other, size_t count, size_t step, double cosine,
                   double sine) {
  for (size_t at = 0; at < count * step; at += step) {
    const double a = one[at], b = other[at];
    one[at] = cosine * a - sine * b;
    other[at] = sine * a + cosine * b;
  }
}

/* Jacobi's eigenvalue method: rotates until nothing off the diagonal is above `negligible`. */
static void diagonalize(Patches *patches, double negligible) {
  enum { MOST_SWEEPS = 50 }; /* it takes about ten */
  const size_t size = patches->size;
  double *matrix = patches->matrix, *vectors = patches->eigenvectors;
  for (size_t i = 0; i < size; i++)
    vectors[i * size + i] = 1;
  bool rotated = true;
  for (int sweep = 0; rotated && sweep < MOST_SWEEPS; sweep++) {
    rotated = false;
    for (size_t p = 0; p < size; p++)
      for (size_t q = p + 1; q < size; q++) {
        if (fabs(matrix[p * size + q]) <= negligible)
          continue;
        const double gap =
            (matrix[q * size + q] - matrix[p * size + p]) / (2 * matrix[p * size + q]);
        const double tangent = copysign(1, gap) / (fabs(gap) + sqrt(gap * gap + 1));
        const double cosine = 1 / sqrt(tangent * tangent + 1), sine = tangent * cosine;
        rotate(matrix + p * size, matrix + q * size, size, 1, cosine, sine);
        rotate(matrix + p, matrix + q, size, size, cosine, sine);
        rotate(vectors + p * size, vectors + q * size, size, 1, cosine, sine);
        rotated = true;
      }
  }
}

static double eigenvalue(const Patches *patches, size_t index) {
  return patches->matrix[index * (patches->size + 1)];
}

/* Fills weights[2 * size][size] and the biases after them. */
static void write_filters(Patches *patches, float *weights) {
  const size_t size = patches->size;
  float *biases = weights + 2 * size * size;
  double variance = 0;
  for (size_t i = 0; i < size; i++)
    variance += eigenvalue(patches, i) / (double)size;
  diagonalize(patches, 1e-12 * variance);
  /* Images that are all one colour have no scale of their own. */
  const double least = is_spread(sqrt(variance), 0) ? EIGENVALUE_FLOOR * variance : 1;
  for (size_t i = 0; i < size; i++) {
    size_t filter = 0;
    for (size_t j = 0; j < size; j++)
      filter += j < i ? eigenvalue(patches, j) >= eigenvalue(patches, i)
                      : eigenvalue(patches, j) > eigenvalue(patches, i);
    const double scale = 1 / sqrt(eigenvalue(patches, i) + least);
    double centre = 0;
    for (size_t j = 0; j < size; j++) {
      const float weight = (float)(scale * patches->eigenvectors[i * size + j]);
      weights[filter * size + j] = weight;
      weights[(size + filter) * size + j] = -weight;
      centre += weight * patches->mean[j];
    }
    biases[filter] = (float)-centre;
    biases[size + filter] = (float)centre;
  }
}

/* The window of the whitening layer that the model is to fit; all zero if there is none. */
static Window window_to_fit(const minnow_model *model) {
  const Layer *first = model->net.layers;
  return first->frozen && !mn_option_init_file(&model->options) ? first->window : (Window){0};
}

bool mn_whiten_alike(const minnow_model *one, const minnow_model *other) {
  const Window window = window_to_fit(one), other_window = window_to_fit(other);
  return !memcmp(&window, &other_window, sizeof window);
}

Status mn_whitening_fit(minnow_model *model, const minnow_data *data, const Holdout *holdout) {
  if (!window_to_fit(model).channels)
    return MINNOW_OK;
  const size_t size = mn_layer_fan_in(model->net.layers);
  double *numbers;
  TRY(ALLOCATE(model->whitening, frozen_count(&model->net)));
  TRY(ALLOCATE(numbers, (3 + 2 * size) * size));
  Patches patches = {.size = size,
                     .patch = numbers,
                     .mean = numbers + size,
                     .offsets = numbers + 2 * size,
                     .matrix = numbers + 3 * size,
                     .eigenvectors = numbers + (3 + size) * size};
  Encoder encoder = {0};
  Status status = mn_encoder_open(&encoder, &model->schema, data);
  if (!status) {
    measure_covariance(&patches, model, &encoder, holdout);
    write_filters(&patches, model->whitening);
  }
  mn_encoder_close(&encoder);
  free(numbers);
  return status;
}

Status mn_whitening_copy(minnow_model *model, const minnow_model *fitted) {
  if (!fitted->whitening || !mn_whiten_alike(model, fitted))
    return MINNOW_OK;
  TRY(ALLOCATE(model->whitening, frozen_count(&model->net)));
  memcpy(model->whitening, fitted->whitening, frozen_count(&model->net) * sizeof(float));
  return MINNOW_OK;
}
