/* Takes the sample through a folded net in floating point, and records what passes between its
 * layers. No backend shows those values, since each fuses layers. */
#include "export/int8.h"
#include "math/scalar.h"

#include <stdlib.h>

enum { LANES = 8 }; /* sums side by side, which a compiler makes one vector */

static float dot(const float *one, const float *other, size_t count) {
  float sums[LANES] = {0}, sum = 0;
  size_t i = 0;
  for (; i + LANES <= count; i += LANES)
    for (size_t k = 0; k < LANES; k++)
      sums[k] += one[i + k] * other[i + k];
  for (; i < count; i++)
    sum += one[i] * other[i];
  for (size_t k = 0; k < LANES; k++)
    sum += sums[k];
  return sum;
}

/* Copies the window of one place of the result, for every channel. */
static void im2col(Window w, const float *in, int place, float *patch) {
  const int top = place / w.out_width * w.stride_y - w.pad_y;
  const int left = place % w.out_width * w.stride_x - w.pad_x;
  for (int channel = 0; channel < w.channels; channel++, in += (size_t)w.height * w.width)
    for (int y = top; y < top + w.size_y; y++)
      for (int x = left; x < left + w.size_x; x++)
        *patch++ = y >= 0 && y < w.height && x >= 0 && x < w.width ? in[y * w.width + x] : 0;
}

/* One row's way through a net. */
typedef struct {
  const float *parameters;
  float *in, *out, *patch;
  float *skips; /* the top of the stack */
} Pass;

static float bias_of(const Pass *pass, const Layer *layer, size_t channel) {
  return layer->bias == NO_TENSOR ? 0 : pass->parameters[layer->bias + channel];
}

static void matmul(const Pass *pass, const Layer *layer) {
  const size_t fan_in = mn_layer_fan_in(layer), places = shape_places(layer->out);
  const float *inputs = layer->kind == LAYER_CONV ? pass->patch : pass->in;
  for (size_t place = 0; place < places; place++) {
    if (layer->kind == LAYER_CONV)
      im2col(layer->window, pass->in, (int)place, pass->patch);
    for (size_t c = 0; c < layer->out.channels; c++)
      pass->out[c * places + place] =
          dot(pass->parameters + layer->weights + c * fan_in, inputs, fan_in) +
          bias_of(pass, layer, c);
  }
}

static void pool(const Pass *pass, const Layer *layer) {
  const size_t taps = window_taps(layer), places = shape_places(layer->out);
  for (size_t place = 0; place < places; place++) {
    im2col(layer->window, pass->in, (int)place, pass->patch);
    for (size_t c = 0; c < layer->out.channels; c++) {
      float largest = -INFINITY, sum = 0;
      for (const float *at = pass->patch + c * taps; at < pass->patch + (c + 1) * taps; at++) {
        largest = *at > largest ? *at : largest;
        sum += *at;
      }
      pass->out[c * places + place] = layer->kind == LAYER_MAXPOOL ? largest : sum / (float)taps;
    }
  }
}

/* A layernorm, or the scale and shift that are left of a batchnorm. */
static void norm(const Pass *pass, const Layer *layer) {
  const size_t channels = layer->out.channels, places = shape_places(layer->out);
  for (size_t place = 0; place < places; place++) {
    const float *in = pass->in + place;
    double mean = 0, variance = layer->kind == LAYER_NORM ? NORM_EPSILON : 1;
    for (size_t c = 0; layer->kind == LAYER_NORM && c < channels; c++)
      mean += in[c * places] / (double)channels;
    for (size_t c = 0; layer->kind == LAYER_NORM && c < channels; c++)
      variance += (in[c * places] - mean) * (in[c * places] - mean) / (double)channels;
    for (size_t c = 0; c < channels; c++)
      pass->out[c * places + place] =
          (float)((in[c * places] - mean) / sqrt(variance)) * pass->parameters[layer->weights + c] +
          bias_of(pass, layer, c);
  }
}

static void elementwise(Pass *pass, const Layer *layer) {
  const size_t size = shape_size(layer->out);
  if (layer->kind == LAYER_FORK) {
    memcpy(pass->skips, pass->in, size * sizeof *pass->in);
    pass->skips += size;
  } else if (layer->kind == LAYER_RESIDUAL) {
    pass->skips -= size;
  }
  for (size_t i = 0; i < size; i++)
    pass->out[i] =
        layer->kind == LAYER_RESIDUAL
            ? pass->in[i] + pass->skips[i]
            : activate(layer->epilogue.activation, layer->epilogue.slope, pass->in[i]).value;
}

static void observe(Range *range, const float *values, size_t count) {
  Range seen = *range;
  for (size_t i = 0; i < count; i++)
    widen(&seen, values[i]);
  *range = seen;
}

static void run_row(Calibration *calibration, const Net *net, Pass pass, size_t rows) {
  for (size_t i = 0; i < net->body_count; i++) {
    const Layer *layer = &net->layers[i];
    const size_t run = layer->kind == LAYER_CONV ? shape_places(layer->in) : 1;
    const double weight = 1 / (double)(run * rows);
    for (size_t group = 0; is_matmul(layer) && group < shape_size(layer->in) / run; group++)
      for (size_t at = group * run; at < (group + 1) * run; at++)
        calibration->means[i][group] += weight * pass.in[at];
    if (is_matmul(layer))
      matmul(&pass, layer);
    else if (is_pool(layer))
      pool(&pass, layer);
    else if (layer->kind == LAYER_NORM || layer->kind == LAYER_BATCHNORM)
      norm(&pass, layer);
    else
      elementwise(&pass, layer);
    observe(&calibration->ranges[i], pass.out, shape_size(layer->out));
    float *free_one = pass.in;
    pass.in = pass.out;
    pass.out = free_one;
  }
}

Status mn_calibrate(Calibration *calibration, const Int8Net *net, const Export *export,
                    const Sample *sample) {
  const Net *body = &net->model->net;
  size_t size = shape_size(first_shape(body)), patch = 0;
  TRY(ALLOCATE(calibration->ranges, body->body_count));
  TRY(ALLOCATE(calibration->means, body->body_count));
  for (size_t i = 0; i < body->body_count; i++) {
    const Layer *layer = &body->layers[i];
    size = max_size(size, shape_size(layer->out));
    patch = max_size(patch, layer->in.channels * window_taps(layer));
    calibration->ranges[i] = EMPTY_RANGE;
    if (is_matmul(layer))
      TRY(ALLOCATE(calibration->means[i], mn_layer_fan_in(layer)));
  }
  float *work;
  TRY(ALLOCATE(work, patch + (2 + MAX_NESTING) * size));
  const Pass pass = {.parameters = net->model->parameters,
                     .in = work,
                     .out = work + size,
                     .patch = work + 2 * size,
                     .skips = work + 2 * size + patch};
  Status status = MINNOW_OK;
  for (size_t row = 0; !status && row < sample->rows; row++) {
    mn_int8_float_inputs(net, sample->cells + row * shape_size(export->input), pass.in);
    run_row(calibration, body, pass, sample->rows);
    status = mn_int8_progress(export, (size_t)(net - export->int8->nets), row, sample->rows);
  }
  free(work);
  return status;
}

void mn_calibration_release(Calibration *calibration, const Net *net) {
  for (size_t i = 0; calibration->means && i < net->body_count; i++)
    free(calibration->means[i]);
  free((void *)calibration->means);
  free(calibration->ranges);
}
