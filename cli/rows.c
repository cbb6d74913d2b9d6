/* Lays predictions out as CSV, as lines of JSON or as a .npy array. */
#include "cli.h"

#include <stdlib.h>
#include <string.h>

static void write_number(const Rows *rows, const char *before, float value) {
  char text[NUMBER_SIZE];
  fputs(before, rows->stream);
  fwrite(text, 1, (size_t)(spell_number(text, value) - text), rows->stream);
}

static void write_numbers(const Rows *rows, const char *separator, const float *outputs) {
  for (size_t i = 0; i < rows->layer->outputs; i++)
    write_number(rows, i ? separator : "", outputs[i]);
}

static float probability(const Rows *rows, const float *outputs, size_t class) {
  if (rows->classes == rows->layer->outputs)
    return outputs[class];
  return class ? outputs[0] : 1 - outputs[0];
}

static const char *answer(const Rows *rows, const float *outputs) {
  return minnow_model_class(rows->model, minnow_model_decide(rows->model, outputs));
}

/* ---- CSV ---- */

static bool is_formula(const char *text) {
  if (!*text || !strchr("=+-@\t\r", *text))
    return false;
  char *end;
  strtod(text, &end);
  return *end || text[strspn(text, "+-.0123456789eE")];
}

static void write_cell(const Rows *rows, const char *text) {
  bool quoted = !*text || strpbrk(text, ",\"\r\n");
  if (quoted)
    fputc('"', rows->stream);
  if (is_formula(text))
    fputc('\'', rows->stream);
  if (rows->terminal)
    put_text(rows->stream, text);
  else
    for (; *text; text++) {
      if (*text == '"')
        fputc('"', rows->stream);
      fputc(*text, rows->stream);
    }
  if (quoted)
    fputc('"', rows->stream);
}

static void write_csv_header(const Rows *rows) {
  if (rows->classes || (!rows->inner && rows->layer->outputs == 1))
    fputs("prediction", rows->stream);
  else
    for (size_t i = 0; i < rows->layer->outputs; i++)
      fprintf(rows->stream, "%s%s_%zu", i ? "," : "", rows->inner ? "output" : "prediction", i);
  for (size_t i = 0; rows->probabilities && i < rows->classes; i++) {
    fputc(',', rows->stream);
    write_cell(rows, minnow_model_class(rows->model, i));
  }
  fputc('\n', rows->stream);
}

static void write_csv_row(const Rows *rows, const float *outputs) {
  if (rows->classes)
    write_cell(rows, answer(rows, outputs));
  else
    write_numbers(rows, ",", outputs);
  for (size_t i = 0; rows->probabilities && i < rows->classes; i++)
    write_number(rows, ",", probability(rows, outputs, i));
  fputc('\n', rows->stream);
}

/* ---- JSON, without building a tree for each of millions of rows ---- */

static void write_string(const Rows *rows, const char *text) {
  fputc('"', rows->stream);
  for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
    bool high_control = *at == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;
    at += high_control;
    if (high_control || *at < 0x20 || *at == 0x7f || *at == '"' || *at == '\\')
      fprintf(rows->stream, "\\u%04x", *at);
    else
      fputc(*at, rows->stream);
  }
  fputc('"', rows->stream);
}

static void write_json_row(const Rows *rows, size_t index, const float *outputs) {
  FILE *stream = rows->stream;
  fprintf(stream, "{\"event\": \"prediction\", \"row\": %zu, \"%s\": ", index,
          rows->inner ? "outputs" : "prediction");
  if (rows->classes) {
    write_string(rows, answer(rows, outputs));
  } else if (!rows->inner && rows->layer->outputs == 1) {
    write_number(rows, "", outputs[0]);
  } else {
    fputc('[', stream);
    write_numbers(rows, ", ", outputs);
    fputc(']', stream);
  }
  bool probabilities = rows->probabilities && rows->classes;
  for (size_t i = 0; probabilities && i < rows->classes; i++) {
    fputs(i ? ", " : ", \"probabilities\": {", stream);
    write_string(rows, minnow_model_class(rows->model, i));
    write_number(rows, ": ", probability(rows, outputs, i));
  }
  fputs(probabilities ? "}}\n" : "}\n", stream);
}

/* ---- .npy, format 1.0 ---- */

enum { NPY_PREAMBLE = 10, NPY_HEADER = 128 }; /* the limits on sizes keep the text within that */

static void write_npy_header(const Rows *rows, size_t count) {
  const size_t *image = rows->layer->shape;
  char shape[64], text[2 * NPY_HEADER];
  if (rows->layer->rank == 3 && !rows->classes)
    snprintf(shape, sizeof shape, "%zu, %zu, %zu", image[0], image[1], image[2]);
  else
    snprintf(shape, sizeof shape, "%zu", rows->layer->outputs);
  snprintf(text, sizeof text, "{'descr': '<f4', 'fortran_order': False, 'shape': (%zu, %s), }",
           count, shape);
  int length = NPY_HEADER - NPY_PREAMBLE;
  fprintf(rows->stream, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, length, 0, length - 1, text);
}

void write_header(const Rows *rows, size_t count) {
  if (rows->form == FORM_CSV)
    write_csv_header(rows);
  else if (rows->form == FORM_NPY)
    write_npy_header(rows, count);
}

void write_row(const Rows *rows, size_t index, const float *outputs) {
  if (rows->form == FORM_CSV)
    write_csv_row(rows, outputs);
  else if (rows->form == FORM_JSON)
    write_json_row(rows, index, outputs);
  else
    fwrite(outputs, sizeof *outputs, rows->layer->outputs, rows->stream);
}
