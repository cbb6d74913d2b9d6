/* Convolutions and pools, on NHWC images [rows][places][channels]. Part of loops.h. */
#ifndef MN_PLAIN_IMAGES_H
#define MN_PLAIN_IMAGES_H

#include "backend/plain/dense.h"
#include "math/window.h"

FORMULA int taps_of(const Op *op) {
  return op->window.size_y * op->window.size_x;
}

/* The coordinates of one number in a batch of images. */
typedef struct {
  size_t row, channel;
  int place;
} Coordinates;

FORMULA Coordinates coordinates_of(size_t at, size_t width, int channels) {
  return (Coordinates){at / width, at % (size_t)channels, (int)(at % width / (size_t)channels)};
}

/* Where the channels of a place begin, in an operation's output and in its input. */
FORMULA size_t output_offset(const Op *op, size_t row, int place) {
  return row * op->outputs + (size_t)place * (size_t)op->window.out_channels;
}
FORMULA size_t input_offset(const Op *op, size_t row, int place) {
  return row * op->inputs + (size_t)place * (size_t)op->window.channels;
}

/* The weights are [filters][taps][channels]. */
FORMULA size_t weight_at(const Op *op, size_t filter, int tap, size_t channel) {
  return op->weights + filter * op->fan_in + (size_t)tap * (size_t)op->window.channels + channel;
}

static void conv(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_LANE
  for (size_t at = 0; at < pass->batch.rows * op->outputs; at++) {
    Coordinates out = coordinates_of(at, op->outputs, op->window.out_channels);
    real sum = 0;
    for (int tap = 0; tap < taps_of(op); tap++) {
      int place = place_read(op->window, out.place, tap);
      for (size_t c = 0; place >= 0 && c < (size_t)op->window.channels; c++)
        sum += pass->values[op->in][input_offset(op, out.row, place) + c] *
               pass->state[weight_at(op, out.channel, tap, c)];
    }
    store_epilogue(op, pass, at, with_bias(op, pass, out.channel, sum));
  }
}

static void conv_backward(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_LANE
  for (size_t at = 0; at < pass->batch.rows * op->inputs; at++) {
    Coordinates in = coordinates_of(at, op->inputs, op->window.channels);
    real sum = 0;
    for (int tap = 0; tap < taps_of(op); tap++) {
      int place = place_reading(op->window, in.place, tap);
      for (size_t filter = 0; place >= 0 && filter < op->units; filter++)
        sum += pass->deltas[op->out][output_offset(op, in.row, place) + filter] *
               pass->state[weight_at(op, filter, tap, in.channel)];
    }
    pass->deltas[op->in][at] *= sum;
  }
}

/* What one place of the result, in all of the rows, adds to a weight's gradient. */
FORMULA real gradient_at(const Op *op, const Pass *pass, int out_place, size_t filter, int tap,
                         size_t channel) {
  int place = place_read(op->window, out_place, tap);
  real sum = 0;
  for (size_t row = 0; place >= 0 && row < pass->batch.rows; row++)
    sum += pass->deltas[op->out][output_offset(op, row, out_place) + filter] *
           pass->values[op->in][input_offset(op, row, place) + channel];
  return sum;
}

static void conv_update(const Op *op, const Pass *pass) {
#pragma acc parallel loop collapse(3) BY_VECTOR
  for (size_t filter = 0; filter < op->units; filter++)
    for (int tap = 0; tap < taps_of(op); tap++)
      for (size_t c = 0; c < (size_t)op->window.channels; c++) {
        real gradient = 0;
#pragma acc loop vector reduction(+ : gradient)
        for (int place = 0; place < op->window.out_height * op->window.out_width; place++)
          gradient += gradient_at(op, pass, place, filter, tap, c);
        apply_update(op, pass, weight_at(op, filter, tap, c), gradient);
      }
}

/* What a pool's window sees at a tap. Pools have no padding. */
FORMULA real seen(const Op *op, const Pass *pass, Coordinates out, int tap) {
  int place = place_read(op->window, out.place, tap);
  return pass->values[op->in][input_offset(op, out.row, place) + out.channel];
}

FORMULA int argmax_tap(const Op *op, const Pass *pass, Coordinates out) {
  int argmax = 0;
  for (int tap = 1; tap < taps_of(op); tap++) {
    real candidate = seen(op, pass, out, tap), best = seen(op, pass, out, argmax);
    argmax = BEATS(candidate, best) ? tap : argmax;
  }
  return argmax;
}

static void pool(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_LANE
  for (size_t at = 0; at < pass->batch.rows * op->outputs; at++) {
    Coordinates out = coordinates_of(at, op->outputs, op->window.channels);
    real sum = 0;
    for (int tap = 0; op->average && tap < taps_of(op); tap++)
      sum += seen(op, pass, out, tap);
    store_epilogue(op, pass, at,
                   op->average ? sum / (real)taps_of(op)
                               : seen(op, pass, out, argmax_tap(op, pass, out)));
  }
}

static void pool_backward(const Op *op, const Pass *pass) {
#pragma acc parallel loop BY_LANE
  for (size_t at = 0; at < pass->batch.rows * op->inputs; at++) {
    Coordinates in = coordinates_of(at, op->inputs, op->window.channels), out = in;
    real sum = 0;
    for (int tap = 0; tap < taps_of(op); tap++) {
      out.place = place_reading(op->window, in.place, tap);
      if (out.place >= 0 && (op->average || argmax_tap(op, pass, out) == tap))
        sum += pass->deltas[op->out][output_offset(op, in.row, out.place) + in.channel];
    }
    pass->deltas[op->in][at] *= op->average ? sum / (real)taps_of(op) : sum;
  }
}

#endif
