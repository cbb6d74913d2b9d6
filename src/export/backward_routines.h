/* The routines of an exported C file's derivatives, under the rules of routines.h. A NAME_backward
 * takes `deltas`, d output / d result, to d output / d input of the routine NAME there. */
#include "export/routines.h"

static void clear_values(float *values, size_t count) {
  for (size_t i = 0; i < count; i++)
    values[i] = 0;
}

static void copy_values(const float *from, float *to, size_t count) {
  for (size_t i = 0; i < count; i++)
    to[i] = from[i];
}

/* The net's output that sorting its target's `levels` quantiles puts at `place`. */
static size_t sorted_from(const float *raw, size_t place, size_t levels) {
  size_t first = place - place % levels;
  for (size_t output = first; output < first + levels; output++) {
    size_t below = 0;
    for (size_t i = first; i < first + levels; i++)
      if (i < output ? raw[i] <= raw[output] : raw[i] < raw[output])
        below++;
    if (first + below == place)
      return output;
  }
  return place;
}

/* Of the probability `output`, times `factor`. */
static void softmax_backward(const float *probabilities, float *deltas, size_t count, size_t output,
                             float factor) {
  for (size_t i = 0; i < count; i++)
    deltas[i] = factor * probabilities[output] * ((float)(i == output) - probabilities[i]);
}

static void dense_backward(const float *deltas, float *by_input, size_t inputs, size_t outputs,
                           const float *weights) {
  clear_values(by_input, inputs);
  for (size_t o = 0; o < outputs; o++, weights += inputs)
    for (size_t i = 0; i < inputs; i++)
      by_input[i] += deltas[o] * weights[i];
}

static void convolve_backward(const float *deltas, float *by_input, const Window *w,
                              const float *weights) {
  clear_values(by_input, (size_t)w->channels * (size_t)w->height * (size_t)w->width);
  for (int filter = 0; filter < w->out_channels; filter++)
    for (int y = 0; y < w->out_height; y++)
      for (int x = 0; x < w->out_width; x++, deltas++) {
        const float *weight = weights + filter * w->channels * w->size_y * w->size_x;
        int top = y * w->stride_y - w->pad_y, left = x * w->stride_x - w->pad_x;
        for (int channel = 0; channel < w->channels; channel++)
          for (int row = top; row < top + w->size_y; row++)
            for (int column = left; column < left + w->size_x; column++, weight++)
              if (row >= 0 && row < w->height && column >= 0 && column < w->width)
                by_input[(channel * w->height + row) * w->width + column] += *weight * *deltas;
      }
}

/* The first of a window's largest values takes its delta, or all of them share it. */
static void pool_backward(const float *in, const float *deltas, float *by_input, const Window *w,
                          int largest) {
  clear_values(by_input, (size_t)w->channels * (size_t)w->height * (size_t)w->width);
  for (int channel = 0; channel < w->channels; channel++)
    for (int y = 0; y < w->out_height; y++)
      for (int x = 0; x < w->out_width; x++, deltas++) {
        int corner = (channel * w->height + y * w->stride_y) * w->width + x * w->stride_x;
        int best = corner;
        for (int row = 0; row < w->size_y; row++)
          for (int column = 0; column < w->size_x; column++) {
            int at = corner + row * w->width + column;
            best = in[at] > in[best] ? at : best;
            by_input[at] += largest ? 0 : *deltas / (float)(w->size_y * w->size_x);
          }
        by_input[best] += largest ? *deltas : 0;
      }
}

static void normalize_backward(const float *in, float *deltas, size_t channels, size_t places) {
  for (size_t place = 0; place < places; place++, in++, deltas++) {
    float mean = 0, variance = 0, mean_delta = 0, covariance = 0;
    for (size_t c = 0; c < channels; c++)
      mean += in[c * places] / (float)channels;
    for (size_t c = 0; c < channels; c++) {
      float centred = in[c * places] - mean;
      variance += centred * centred / (float)channels;
      mean_delta += deltas[c * places] / (float)channels;
      covariance += deltas[c * places] * centred / (float)channels;
    }
    variance += 1e-5f;
    for (size_t c = 0; c < channels; c++)
      deltas[c * places] =
          (deltas[c * places] - mean_delta - (in[c * places] - mean) * covariance / variance) /
          sqrtf(variance);
  }
}

/* The last two add to the derivatives by the row's numbers. A missing one gets nothing. */
static void scale_row_backward(Row in, const float *deltas, float *derivatives, size_t count,
                               size_t run, const Scale *scales) {
  for (size_t i = 0; i < count; i++)
    if (!is_missing(in, i))
      derivatives[i] += deltas[i] * scales[i / run].factor;
}

/* Nor do text and dates. At the edge between two bins, the slope is the upper one's. */
static void encode_row_backward(Row in, const float *deltas, float *derivatives, size_t count,
                                const Rule *rules, const Variable *variables) {
  for (size_t i = 0; i < count; i++) {
    const Rule *rule = &rules[i];
    const Variable *variable = &variables[rule->variable];
    if (rule->match >= 0 || variable->categories >= 0 || variable->part ||
        is_missing(in, variable->column))
      continue;
    float cell = (float)(cell_at(in, variable->column) - variable->origin);
    float z = (cell - rule->shift) * rule->factor, flatness = 1 + rule->softness * z * z;
    int followed = i + 1 < count && rule[1].variable == rule->variable &&
                   rule[1].ceiling == rule->ceiling && rule[1].factor > 0;
    int below_top = followed ? cell < rule[1].shift : z < rule->ceiling * 0.9999f;
    if (rule->ceiling <= 0 || ((cell >= rule->shift) == (rule->factor > 0) && below_top))
      derivatives[variable->column] += deltas[i] * rule->factor / (flatness * sqrtf(flatness));
  }
}
