/* The integer routines of an exported C file. The library runs these too, so what it reports is
 * what a chip gives. They are both C99 and C++, none has an empty line in it, and each name ends in
 * _int8, which keeps it apart from the float routines. */
#include "export/int8_types.h"
#include "model/calendar.h"

typedef int32_t Int8Cell; /* a number of the row; an export defines its own */

static int32_t clamp_int8(int32_t x, int32_t least, int32_t most) {
  return x < least ? least : x > most ? most : x;
}

static int32_t rescale_int8(const Int8Scale *scale, int32_t x) {
  int64_t y = (((int64_t)x * scale->multiplier) >> scale->shift) + scale->offset;
  return y < -INT8_LIMIT ? -INT8_LIMIT : y > INT8_LIMIT ? INT8_LIMIT : (int32_t)y;
}

/* The nearest int8 to a fine value. */
static int8_t narrow_int8(int32_t fine) {
  return (int8_t)clamp_int8((fine + INT8_FINE / 2) >> 8, INT8_MIN, INT8_MAX);
}

/* A square root, rounded down. */
static int32_t root_int8(int32_t square) {
  int32_t root = 0;
  for (int32_t bit = (int32_t)1 << 15; bit; bit >>= 1)
    if ((uint32_t)(root + bit) * (uint32_t)(root + bit) <= (uint32_t)square)
      root += bit;
  return root;
}

/* A part of a date, from its minutes since the start of 1970. Whole weeks are added so that
 * nothing is negative. */
static int32_t date_part_int8(int32_t minutes, int32_t kind) {
  const int32_t added_days = 700000;
  minutes += added_days * 1440;
  return kind == INT8_MINUTE    ? minutes % 1440
         : kind == INT8_WEEKDAY ? (minutes / 1440 + 3) % 7
                                : month_of_day(minutes / 1440 - added_days);
}

/* A variable's value, or INT32_MIN if its cell is missing. An unknown category is -1. */
static int32_t variable_int8(const Int8Encoding *encoding, const Int8Cell *in, int32_t index) {
  const Int8Variable *variable = encoding->variables ? &encoding->variables[index] : NULL;
  int32_t cell = in[variable ? variable->column : index];
  if (cell == INT32_MIN)
    return cell;
  cell = clamp_int8(cell, -INT8_LIMIT, INT8_LIMIT);
  if (!variable || variable->kind == INT8_NUMBER)
    return cell;
  if (variable->kind != INT8_TEXT)
    return date_part_int8(cell, variable->kind);
  return cell >= 0 && cell < variable->categories ? encoding->places[variable->places + cell] : -1;
}

/* The smooth clip is t / sqrt(1 + t^2), where t has 10 bits after the point. */
static int32_t input_int8(const Int8Rule *rule, const int8_t *codes, int32_t value) {
  if (value == INT32_MIN)
    return rule->missing;
  if (rule->kind == INT8_MATCH)
    return value == rule->centre ? rule->most : rule->least;
  if (rule->kind == INT8_EMBEDDED)
    return codes[rule->centre + value];
  int32_t t = rescale_int8(&rule->scale, value - rule->centre);
  if (rule->kind == INT8_LINEAR)
    return clamp_int8(narrow_int8(t), rule->least, rule->most);
  t = clamp_int8(t, -32768, 32768);
  int32_t share = 16384 + t * 16384 / root_int8(((int32_t)1 << 20) + t * t);
  return rule->least + (((rule->most - rule->least) * share + 16384) >> 15);
}

static void encode_int8(const Int8Encoding *encoding, const Int8Cell *in, int8_t *out) {
  for (const Int8Rule *rule = encoding->rules; rule < encoding->rules + encoding->rule_count;
       rule++)
    for (int32_t i = 0; i < rule->count; i++)
      *out++ = (int8_t)input_int8(rule, encoding->codes,
                                  variable_int8(encoding, in, rule->variable + i));
}

/* The epilogue: from a channel's sum to its fine value, through the activation. */
static int32_t activate_int8(const Int8Step *step, int32_t channel, int32_t sum) {
  int32_t fine = rescale_int8(&step->scales[channel], sum);
  if (!step->table)
    return fine < step->least ? step->least : fine;
  fine = clamp_int8(fine, INT16_MIN, INT16_MAX) + 32768;
  const int16_t *knot = step->table + (fine >> 8);
  return knot[0] + ((((int32_t)knot[1] - knot[0]) * (fine & 255)) >> 8);
}

static void store_int8(const Int8Step *step, int8_t *work, int32_t *out, int32_t at, int32_t fine) {
  if (step->to < 0)
    out[at] = fine;
  else
    work[step->to + at] = narrow_int8(fine);
}

/* The fine values of up to four channels from `first` on, which share each load of an input.
 * Returns how many there are. */
static int32_t matmul_int8(const Int8Step *step, const int8_t *in, int32_t first, int32_t *fine) {
  int32_t count = step->channels - first < 4 ? step->channels - first : 4;
  const int8_t *end = in + step->fan_in, *w0 = step->weights + first * step->fan_in;
  const int8_t *w1 = count > 1 ? w0 + step->fan_in : w0, *w2 = count > 2 ? w1 + step->fan_in : w0;
  const int8_t *w3 = count > 3 ? w2 + step->fan_in : w0;
  int32_t sum0 = 0, sum1 = 0, sum2 = 0, sum3 = 0;
  do {
    const int8_t x = *in++;
    sum0 += x * *w0++;
    sum1 += x * *w1++;
    sum2 += x * *w2++;
    sum3 += x * *w3++;
  } while (in != end);
  fine[0] = sum0, fine[1] = sum1, fine[2] = sum2, fine[3] = sum3;
  for (int32_t i = 0; i < count; i++)
    fine[i] = activate_int8(step, first + i, fine[i]);
  return count;
}

/* Stores every channel's value at one place. */
static void channels_int8(const Int8Step *step, const int8_t *in, int8_t *work, int32_t *out,
                          int32_t place) {
  int32_t fine[4];
  for (int32_t first = 0; first < step->channels; first += 4)
    for (int32_t count = matmul_int8(step, in, first, fine), i = 0; i < count; i++)
      store_int8(step, work, out, (first + i) * step->places + place, fine[i]);
}

static void dense_int8(const Int8Step *step, int8_t *work, int32_t *out) {
  channels_int8(step, work + step->from, work, out, 0);
}

/* Copies one place's window to the spare bytes. constants[0] is the zero that pads the image. */
static void im2col_int8(const Int8Step *step, int8_t *work, int32_t y, int32_t x) {
  const Int8Window w = *step->window;
  const int8_t *plane = work + step->from, zero = (int8_t)step->constants[0];
  int8_t *patch = work + step->spare;
  int32_t top = y * w.stride_y - w.pad_y, left = x * w.stride_x - w.pad_x;
  if (top >= 0 && left >= 0 && top + w.size_y <= w.height && left + w.size_x <= w.width) {
    plane += top * w.width + left;
    for (int32_t channel = 0; channel < w.channels; channel++, plane += w.height * w.width)
      for (int32_t row = 0; row < w.size_y; row++) {
        const int8_t *from = plane + row * w.width, *end = from + w.size_x;
        do
          *patch++ = *from++;
        while (from != end);
      }
    return;
  }
  for (int32_t channel = 0; channel < w.channels; channel++, plane += w.height * w.width)
    for (int32_t row = top; row < top + w.size_y; row++) {
      uint32_t width = row >= 0 && row < w.height ? (uint32_t)w.width : 0;
      for (int32_t column = left; column < left + w.size_x; column++)
        *patch++ = (int8_t)((uint32_t)column < width ? plane[row * w.width + column] : zero);
    }
}

static void conv_int8(const Int8Step *step, int8_t *work, int32_t *out) {
  for (int32_t place = 0; place < step->places; place++) {
    im2col_int8(step, work, place / step->window->out_width, place % step->window->out_width);
    channels_int8(step, work + step->spare, work, out, place);
  }
}

/* Takes the value at a tap of a pool's window into its running total. */
static int32_t pooled_int8(const Int8Pool *pool, int32_t tap, int32_t total, int32_t value) {
  return !tap ? value : !pool->largest ? total + value : value > total ? value : total;
}

/* A convolution whose results exist only as each channel's running total of one pool window. Those
 * lie at the start of the work. */
static void conv_pool_int8(const Int8Step *step, int8_t *work, int32_t *out) {
  const Int8Window *w = &step->pool->window;
  int32_t *totals = (int32_t *)(void *)work, fine[4];
  for (int32_t place = 0; place < step->places; place++)
    for (int32_t taps = w->size_y * w->size_x, tap = 0; tap < taps; tap++) {
      im2col_int8(step, work, place / w->out_width * w->stride_y + tap / w->size_x,
                  place % w->out_width * w->stride_x + tap % w->size_x);
      for (int32_t c = 0; c < step->channels;)
        for (int32_t count = matmul_int8(step, work + step->spare, c, fine), i = 0; i < count;
             i++, c++) {
          totals[c] =
              pooled_int8(step->pool, tap, totals[c], clamp_int8(fine[i], INT16_MIN, INT16_MAX));
          if (tap == taps - 1)
            store_int8(step, work, out, c * step->places + place,
                       rescale_int8(&step->pool->scale, totals[c]));
        }
    }
}

static void pool_int8(const Int8Step *step, int8_t *work, int32_t *out) {
  const Int8Window *w = &step->pool->window;
  for (int32_t at = 0; at < step->channels * step->places; at++) {
    int32_t place = at % step->places, tap = 0, total = 0;
    const int8_t *corner = work + step->from + at / step->places * w->height * w->width +
                           place / w->out_width * w->stride_y * w->width +
                           place % w->out_width * w->stride_x;
    for (int32_t row = 0; row < w->size_y; row++)
      for (int32_t column = 0; column < w->size_x; column++)
        total = pooled_int8(step->pool, tap++, total, corner[row * w->width + column]);
    store_int8(step, work, out, at, rescale_int8(&step->pool->scale, total));
  }
}

/* A batchnorm or an activation that no other layer takes in. */
static void affine_int8(const Int8Step *step, int8_t *work, int32_t *out) {
  for (int32_t at = 0; at < step->channels * step->places; at++)
    store_int8(step, work, out, at, activate_int8(step, at / step->places, work[step->from + at]));
}

/* Deviations have 6 bits after the point, and normalised values 12. constants[0] is the epsilon,
 * in the units of the variance. */
static void layernorm_int8(const Int8Step *step, int8_t *work, int32_t *out) {
  const int32_t channels = step->channels, places = step->places;
  for (int32_t place = 0; place < places; place++) {
    const int8_t *in = work + step->from + place;
    int32_t sum = 0, variance = step->constants[0], rest = 0;
    for (int32_t c = 0; c < channels; c++)
      sum += in[c * places] * 64;
    for (int32_t c = 0; c < channels; c++) {
      int32_t deviation = in[c * places] * 64 - sum / channels;
      rest += deviation * deviation;
      variance += rest / channels;
      rest %= channels;
    }
    for (int32_t root = root_int8(variance), c = 0; c < channels; c++)
      store_int8(step, work, out, c * places + place,
                 activate_int8(step, c, (in[c * places] * 64 - sum / channels) * 4096 / root));
  }
}

/* Opens a residual block: keeps its input in the spare bytes. */
static void save_skip_int8(const Int8Step *step, int8_t *work, int32_t *out) {
  (void)out;
  for (int32_t at = 0; at < step->places; at++)
    work[step->spare + at] = work[step->from + at];
}

/* Closes one. The constants bring the body's values and the kept ones to one scale. */
static void add_skip_int8(const Int8Step *step, int8_t *work, int32_t *out) {
  for (int32_t at = 0; at < step->places; at++) {
    int32_t sum =
        work[step->from + at] * step->constants[0] + work[step->spare + at] * step->constants[1];
    store_int8(step, work, out, at, activate_int8(step, 0, sum));
  }
}

/* Sorts each target's quantiles, so that they never cross. */
static void sort_int8(int32_t *values, int32_t count, int32_t levels) {
  for (int32_t i = 0; i < count; i++) {
    int32_t value = values[i], at = i;
    for (; at % levels && values[at - 1] > value; at--)
      values[at] = values[at - 1];
    values[at] = value;
  }
}

/* Each entry of `outputs` serves `run` values in a row. */
static void unscale_int8(int32_t *values, int32_t count, int32_t run, const Int8Output *outputs) {
  for (int32_t i = 0; i < count; i++)
    values[i] = clamp_int8(rescale_int8(&outputs[i / run].scale, values[i]), outputs[i / run].least,
                           INT8_LIMIT);
}

/* 2^x, where x has 16 bits after the point. The polynomial, over [0, 1), is good to 1e-5. */
static int32_t power_int8(int32_t x) {
  static const int32_t terms[] = {14326401, 56211775, 259040784, 744149668, 1073741824};
  int32_t whole = x >> 16, power = 0;
  if (whole < -1 || whole > 29)
    return whole < 0 ? 0 : INT8_LIMIT;
  for (int i = 0; i < 5; i++)
    power = (int32_t)(((int64_t)power * (x & 65535)) >> 16) + terms[i];
  return clamp_int8(((power >> (29 - whole)) >> 1) + ((power >> (29 - whole)) & 1), 0, INT8_LIMIT);
}

/* The link functions take logarithms to base 2, as power_int8 does. */
static void exp_int8(int32_t *values, int32_t count) {
  for (int32_t i = 0; i < count; i++)
    values[i] = power_int8(values[i]);
}

static void softmax_int8(int32_t *values, int32_t count) {
  int32_t largest = values[0];
  uint32_t sum = 0;
  for (int32_t i = 1; i < count; i++)
    largest = values[i] > largest ? values[i] : largest;
  for (int32_t i = 0; i < count; i++) {
    values[i] = power_int8(values[i] - largest + ((int32_t)15 << 16));
    sum += (uint32_t)values[i];
  }
  for (int32_t i = 0; i < count; i++)
    values[i] = (int32_t)(((uint32_t)values[i] * INT8_CERTAIN + sum / 2) / sum);
}

static void sigmoid_int8(int32_t *values, int32_t count) {
  for (int32_t i = 0; i < count; i++) {
    int32_t pair[2] = {values[i], 0};
    softmax_int8(pair, 2);
    values[i] = pair[0];
  }
}

/* The probabilities of two classes, from that of the later in out[0]. */
static void two_classes_int8(int32_t *out) {
  out[1] = out[0];
  out[0] = INT8_CERTAIN - out[1];
}

/* Takes the outputs of an ensemble's net, the nth from 1, into their running mean. */
static void average_int8(int32_t *mean, const int32_t *values, int32_t count, int32_t nth) {
  for (int32_t i = 0; i < count; i++) {
    int32_t before = nth > 1 ? mean[i] : 0, change = values[i] - before;
    mean[i] = before + (change + (change < 0 ? -nth : nth) / 2) / nth;
  }
}
