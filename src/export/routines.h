/* The routines of an exported C file, which gets the paragraphs of this one that it needs. They are
 * both C99 and C++, and none has an empty line in it.
 *
 * This file is also the C export's allow-list of row-wise formulas: a norm is exported if there is
 * a routine with the name of its formula (math/tables.h) and the parameters that `normalize` has.
 */
#include "model/calendar.h"

#include <math.h>
#include <stddef.h>

typedef float Cell; /* a number of the row; an export defines its own */

/* The row, as either floats or doubles. The other pointer is NULL. */
typedef struct {
  const float *floats;
  const double *doubles;
} Row;
static Cell cell_at(Row row, size_t i) {
  return row.floats ? (Cell)row.floats[i] : (Cell)row.doubles[i];
}

static int is_missing(Row row, size_t i) {
  return isnan(cell_at(row, i));
}

/* Brings a number to the scale that the net was trained on. `fill` is for a missing one. */
typedef struct {
  Cell origin;
  float shift, factor, fill;
} Scale;
/* Each scale serves `run` numbers in a row. */
static void scale_row(Row in, float *out, size_t count, size_t run, const Scale *scales) {
  for (size_t i = 0; i < count; i++) {
    const Scale *scale = &scales[i / run];
    out[i] = is_missing(in, i)
                 ? scale->fill
                 : ((float)(cell_at(in, i) - scale->origin) - scale->shift) * scale->factor;
  }
}

/* The parts of a date, from its seconds since the start of 1970. Months count from 1, and weekdays
 * from 0 for Monday. */
static float month_of(Cell seconds) {
  double days = floor((double)seconds / 86400);
  return fabs(days) < 1e9 ? (float)month_of_day((long)days) : NAN;
}
static float weekday_of(Cell seconds) {
  double days = floor((double)seconds / 86400) + 3;
  return (float)(days - 7 * floor(days / 7));
}
static float hour_of(Cell seconds) {
  return (float)(((double)seconds - 86400 * floor((double)seconds / 86400)) / 3600);
}

/* A variable is a number, a part of a date, or text, whose `places` give the net's own number for
 * each category. In a column of text, neither a category's number nor -1 is missing. */
typedef struct {
  size_t column;
  long categories, places; /* of text; else -1 */
  float (*part)(Cell);     /* of a date; else NULL */
  Cell origin;
} Variable;
static float variable_value(Row in, const Variable *variable, const long *places) {
  Cell cell = cell_at(in, variable->column);
  if (cell >= 0 && cell < (Cell)variable->categories && cell == (Cell)(long)cell)
    return (float)places[variable->places + (long)cell];
  if (!(variable->categories >= 0 && cell == -1) && is_missing(in, variable->column))
    return NAN;
  return variable->categories >= 0 ? -1
         : variable->part          ? variable->part(cell)
                                   : (float)(cell - variable->origin);
}
/* An input's value is `fill` if its variable is missing, whether that equals `match` if this is
 * from 0 up, and else the variable. It is scaled, and then held within a bin or clipped smoothly.
 */
typedef struct {
  size_t variable;
  float match, fill, shift, factor, ceiling, softness;
} Rule;
static void encode_row(Row in, float *out, size_t count, const Rule *rules,
                       const Variable *variables, const long *places) {
  float cell = 0;
  for (const Rule *rule = rules; rule < rules + count; rule++) {
    if (rule == rules || rule->variable != rule[-1].variable)
      cell = variable_value(in, &variables[rule->variable], places);
    float value = isnan(cell) ? rule->fill : rule->match >= 0 ? (float)(cell == rule->match) : cell;
    float z = (value - rule->shift) * rule->factor;
    float most = rule->ceiling > 0 ? rule->ceiling : 1e9F, least = rule->ceiling > 0 ? 0 : -most;
    if (rule->ceiling > 0 || rule->softness > 0)
      z = z < least ? least : z > most ? most : z;
    if (rule->softness > 0)
      z /= sqrtf(1 + rule->softness * z * z);
    *out++ = z;
  }
}

/* Replaces each of `count` categories with its `units` numbers, from weights[units][categories]. */
static void embed(float *values, size_t count, size_t units, size_t categories,
                  const float *weights) {
  while (count--) {
    size_t category = (size_t)values[count];
    for (size_t unit = 0; unit < units; unit++)
      values[count * units + unit] = weights[unit * categories + category];
  }
}

/* Keeps a target that was never negative in training from being so. */
static void apply_floors(float *values, size_t count, const float *floors) {
  for (size_t i = 0; i < count; i++)
    values[i] = values[i] < floors[i] ? floors[i] : values[i];
}

/* weights[outputs][inputs]. Eight sums side by side let a compiler use vectors. */
static void dense(const float *in, float *out, size_t inputs, size_t outputs, const float *weights,
                  const float *biases) {
  size_t rest = inputs % 8, most = inputs - rest;
  for (size_t o = 0; o < outputs; o++, weights += inputs) {
    float sums[8] = {0}, sum = biases ? biases[o] : 0;
    for (size_t i = 0; i < most; i += 8)
      for (size_t k = 0; k < 8; k++)
        sums[k] += weights[i + k] * in[i + k];
    for (size_t k = 0; k < rest; k++)
      sum += weights[most + k] * in[most + k];
    for (size_t k = 0; most && k < 8; k++)
      sum += sums[k];
    out[o] = sum;
  }
}

/* How a window slides over an image of [channels][height][width]. */
typedef struct {
  int channels, height, width, out_channels, out_height, out_width;
  int size_y, size_x, stride_y, stride_x, pad_y, pad_x;
} Window;

/* weights[out_channels][channels][size_y][size_x]. Places outside the image count as zero. */
static void convolve(const float *in, float *out, const Window *w, const float *weights,
                     const float *biases) {
  for (int filter = 0; filter < w->out_channels; filter++)
    for (int y = 0; y < w->out_height; y++)
      for (int x = 0; x < w->out_width; x++) {
        const float *weight = weights + filter * w->channels * w->size_y * w->size_x;
        int top = y * w->stride_y - w->pad_y, left = x * w->stride_x - w->pad_x;
        float sum = biases ? biases[filter] : 0;
        for (int channel = 0; channel < w->channels; channel++)
          for (int row = top; row < top + w->size_y; row++)
            for (int column = left; column < left + w->size_x; column++, weight++)
              if (row >= 0 && row < w->height && column >= 0 && column < w->width)
                sum += *weight * in[(channel * w->height + row) * w->width + column];
        *out++ = sum;
      }
}

/* The largest value in each window, or their mean. */
static void pool(const float *in, float *out, const Window *w, int largest) {
  for (int channel = 0; channel < w->channels; channel++, in += w->height * w->width)
    for (int y = 0; y < w->out_height; y++)
      for (int x = 0; x < w->out_width; x++) {
        const float *corner = in + y * w->stride_y * w->width + x * w->stride_x;
        float best = *corner, sum = 0;
        for (int row = 0; row < w->size_y; row++)
          for (int column = 0; column < w->size_x; column++) {
            float value = corner[row * w->width + column];
            best = value > best || isnan(value) ? value : best;
            sum += value;
          }
        *out++ = largest ? best : sum / (float)(w->size_y * w->size_x);
      }
}

/* One channel of a convolution's result, which goes to its pool before the next is made. */
static void convolve_channel(const float *in, float *plane, const Window *w, const float *weights,
                             const float *biases, int channel) {
  Window one = *w;
  one.out_channels = 1;
  convolve(in, plane, &one, weights + channel * w->channels * w->size_y * w->size_x,
           biases ? biases + channel : NULL);
}

/* Pools one channel's plane into its part of `out`. */
static void pool_channel(const float *plane, float *out, const Window *w, int largest,
                         int channel) {
  Window one = *w;
  one.channels = 1;
  pool(plane, out + channel * w->out_height * w->out_width, &one, largest);
}

/* Opens a residual block: keeps its input for the skip connection. */
static void save_skip(const float *values, float *skip, size_t count) {
  for (size_t i = 0; i < count; i++)
    skip[i] = values[i];
}

/* Closes a residual block. */
static void add_skip(float *values, const float *skip, size_t count) {
  for (size_t i = 0; i < count; i++)
    values[i] += skip[i];
}

/* Layer normalisation of values[channels][places]: a mean of 0 and a variance of 1 at each place.
 */
static void normalize(float *values, size_t channels, size_t places) {
  for (float *at = values; at < values + places; at++) {
    float sum = 0, squares = 0;
    for (size_t c = 0; c < channels; c++)
      sum += at[c * places];
    for (size_t c = 0; c < channels; c++) {
      at[c * places] -= sum / (float)channels;
      squares += at[c * places] * at[c * places];
    }
    float factor = 1 / sqrtf(squares / (float)channels + 1e-5f);
    for (size_t c = 0; c < channels; c++)
      at[c * places] *= factor;
  }
}

/* A norm's scale and shift, for each channel of values[channels][places]. */
static void affine(float *values, size_t channels, size_t places, const float *weights,
                   const float *biases) {
  for (size_t c = 0; c < channels; c++)
    for (size_t place = 0; place < places; place++, values++)
      *values = *values * weights[c] + (biases ? biases[c] : 0);
}

static void softmax(float *values, size_t count) {
  float largest = values[0], sum = 0;
  for (size_t i = 1; i < count; i++)
    largest = values[i] > largest ? values[i] : largest;
  for (size_t i = 0; i < count; i++) {
    values[i] = expf(values[i] - largest);
    sum += values[i];
  }
  for (size_t i = 0; i < count; i++)
    values[i] /= sum;
}

/* Back to the targets' own units. Each spread, and each mean if there are any, serves `run` values
 * in a row. */
static void unscale(float *values, size_t count, size_t run, const float *spreads,
                    const float *means) {
  for (size_t i = 0; i < count; i++)
    values[i] = values[i] * spreads[i / run] + (means ? means[i / run] : 0);
}

/* Sorts each target's quantiles, so that they never cross. */
static void sort_quantiles(float *values, size_t count, size_t levels) {
  for (size_t i = 0; i < count; i++) {
    float value = values[i];
    size_t at = i;
    for (; at % levels && values[at - 1] > value; at--)
      values[at] = values[at - 1];
    values[at] = value;
  }
}

/* The probabilities of two classes, from that of the later in out[0]. */
static void to_two_classes(float *out) {
  out[1] = out[0];
  out[0] = 1 - out[1];
}

/* The mean of the nets' outputs, by Kahan summation. */
typedef void Net(Row in, float *out, float *work);
static void average(Net *const *nets, size_t count, size_t outputs, Row in, float *out,
                    float *work) {
  float *own = work, *lost = work + outputs;
  for (size_t i = 0; i < outputs; i++)
    out[i] = lost[i] = 0;
  for (size_t net = 0; net < count; net++) {
    nets[net](in, own, work + 2 * outputs);
    for (size_t i = 0; i < outputs; i++) {
      float term = own[i] + lost[i], sum = out[i] + term;
      lost[i] = term - (sum - out[i]);
      out[i] = sum;
    }
  }
  for (size_t i = 0; i < outputs; i++)
    out[i] /= (float)count;
}
