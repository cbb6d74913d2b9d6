/* Lays predictions out as CSV, as lines of JSON or as a .npy array. */
#include "output/names.h"
#include "results/results.h"

#include <math.h>

static void write_number(const PredictionWriter *rows, const char *before, float value) {
  if (*before)
    fputs(before, rows->stream);
  put_number(rows->stream, value);
}

static void write_numbers(const PredictionWriter *rows, const char *separator,
                          const float *outputs) {
  for (size_t i = 0; i < rows->layer->outputs; i++) {
    if (rows->exact)
      fprintf(rows->stream, "%s%.17g", i ? separator : "", rows->exact[i]);
    else
      write_number(rows, i ? separator : "", outputs[i]);
    if (rows->spreads && rows->form == FORM_CSV)
      write_number(rows, separator, rows->spreads[i]);
  }
}

/* Two classes with a lone output share its spread. */
static float class_spread(const PredictionWriter *rows, size_t class) {
  return rows->spreads[rows->classes == rows->layer->outputs ? class : 0];
}

static float probability(const PredictionWriter *rows, const float *outputs, size_t class) {
  if (rows->classes == rows->layer->outputs)
    return outputs[class];
  return class ? outputs[0] : 1 - outputs[0];
}

static const char *answer(const PredictionWriter *rows, const float *outputs) {
  return minnow_model_class(rows->model, minnow_model_decide(rows->model, outputs));
}

/* Text and dates have no derivative. */
static bool is_number(const PredictionWriter *rows, size_t input) {
  const minnow_column *column = minnow_data_input(rows->part, input);
  return !column || !(column->categorical || minnow_model_input_is_date(rows->model, input));
}

/* An input's name in the model's table. One with none gets its place in `room`. */
static const char *input_name(const PredictionWriter *rows, size_t input, Label *room) {
  const minnow_column *column = minnow_model_input(rows->model, input);
  if (column && column->name)
    return column->name;
  *room = column ? label_of("column_%zu", column->position) : label_of("input_%zu", input);
  return room->text;
}

/* ---- CSV ---- */

static void write_cell(const PredictionWriter *rows, const char *text, const char *suffix) {
  put_cell(rows->stream, text, suffix, rows->terminal);
}

static bool is_kept_with(const PredictionWriter *rows, const char *name, const char *suffix) {
  const char *kept;
  for (size_t i = 0; (kept = minnow_data_kept_name(rows->part, i)); i++)
    if (!strncmp(kept, name, strlen(name)) && !strcmp(kept + strlen(name), suffix))
      return true;
  return false;
}

bool is_kept(const PredictionWriter *rows, const char *name) {
  return is_kept_with(rows, name, "");
}

static void write_column_name(const PredictionWriter *rows, const char *name, const char *suffix) {
  write_cell(rows, name,
             label_of("%s%s", suffix, is_kept_with(rows, name, suffix) ? "_predicted" : "").text);
}

/* An output's name is the result, which may be in `room`, and then *level_text. */
static const char *output_name(const PredictionWriter *rows, size_t output, Label *room,
                               Label *level_text) {
  size_t each = rows->inner ? 1 : outputs_per_target(rows->model), index = output / each;
  const double *level = rows->inner ? NULL : minnow_model_quantile(rows->model, output % each);
  const char *name = rows->inner || rows->classes ? NULL : target_name(rows->model, index);
  *room = label_of("prediction");
  if (rows->inner || (!rows->classes && rows->layer->outputs > each))
    *room = label_of("%s_%zu", rows->inner ? "output" : "prediction", index);
  const Label feature = !rows->inner && minnow_model_is_autoencoder(rows->model)
                            ? feature_name(rows->model, index, LABEL_SIZE / 8)
                            : (Label){0};
  if (*feature.text)
    *room = feature;
  *level_text = level ? label_of("_q%.15g", *level) : (Label){0};
  return name ? name : room->text;
}

static void write_output_name(const PredictionWriter *rows, size_t output, const char *suffix) {
  Label room, level;
  const char *name = output_name(rows, output, &room, &level);
  write_column_name(rows, name, label_of("%s%s", level.text, suffix).text);
}

/* "d(price)/d(area)". A lone output is the later class's. Names are cut to fit a label. */
static void write_derivative_names(const PredictionWriter *rows) {
  const size_t outputs = rows->layer->outputs;
  for (size_t o = 0; o < outputs; o++) {
    Label room, level, input_room;
    const char *name = output_name(rows, o, &room, &level);
    if (rows->classes)
      name = minnow_model_class(rows->model, rows->classes - outputs + o);
    for (size_t i = 0; i < rows->inputs; i++)
      if (is_number(rows, i)) {
        fputc(',', rows->stream);
        write_cell(
            rows,
            label_of("d(%s%s)/d(%s)", name, level.text, input_name(rows, i, &input_room)).text, "");
      }
  }
}

/* "_spread" would give price's spread the name of a target called price_spread. */
static const char *spread_suffix(const PredictionWriter *rows) {
  const char *name;
  for (size_t i = 0; (name = (rows->classes ? minnow_model_class : target_name)(rows->model, i));
       i++)
    if (strstr(name, "_spread"))
      return "_deviation";
  return "_spread";
}

static void write_csv_header(const PredictionWriter *rows) {
  const char *suffix = rows->spreads ? spread_suffix(rows) : NULL;
  for (size_t i = 0; minnow_data_kept_name(rows->part, i); i++) {
    write_cell(rows, minnow_data_kept_name(rows->part, i), "");
    fputc(',', rows->stream);
  }
  if (rows->error) {
    write_column_name(rows, "reconstruction_error", "");
    fputc(',', rows->stream);
    write_column_name(rows, "worst_input", "");
  }
  for (size_t i = 0; !rows->error && i < (rows->classes ? 1 : rows->layer->outputs); i++) {
    fputs(i ? "," : "", rows->stream);
    write_output_name(rows, i, "");
    if (suffix && !rows->classes) {
      fputc(',', rows->stream);
      write_output_name(rows, i, suffix);
    }
  }
  for (size_t i = 0; rows->probabilities && i < rows->classes; i++) {
    const char *name = minnow_model_class(rows->model, i);
    fputc(',', rows->stream);
    if (strcmp(name, "prediction") != 0)
      write_column_name(rows, name, "");
    else
      write_cell(rows, name, "_probability");
    if (suffix) {
      fputc(',', rows->stream);
      write_column_name(rows, name, suffix);
    }
  }
  if (rows->derivatives)
    write_derivative_names(rows);
  fputc('\n', rows->stream);
}

static void write_csv_row(const PredictionWriter *rows, size_t row, const float *outputs) {
  const char *kept;
  for (size_t i = 0; (kept = minnow_data_kept(rows->part, row, i)); i++) {
    if (*kept)
      write_cell(rows, kept, "");
    fputc(',', rows->stream);
  }
  if (rows->error && isnan(*rows->error)) {
    fputc(',', rows->stream);
  } else if (rows->error) {
    Label room;
    fprintf(rows->stream, "%.7g,", *rows->error);
    write_cell(rows, input_name(rows, *rows->worst, &room), "");
  } else if (rows->classes) {
    write_cell(rows, answer(rows, outputs), "");
  } else {
    write_numbers(rows, ",", outputs);
  }
  for (size_t i = 0; rows->probabilities && i < rows->classes; i++) {
    write_number(rows, ",", probability(rows, outputs, i));
    if (rows->spreads)
      write_number(rows, ",", class_spread(rows, i));
  }
  for (size_t i = 0; rows->derivatives && i < rows->layer->outputs * rows->inputs; i++)
    if (is_number(rows, i % rows->inputs))
      write_number(rows, ",", rows->derivatives[i]);
  fputc('\n', rows->stream);
}

/* ---- JSON, without building a tree for each of millions of rows ---- */

static void write_json_kept(const PredictionWriter *rows, size_t row) {
  const char *name;
  for (size_t i = 0; (name = minnow_data_kept_name(rows->part, i)); i++) {
    fputs(i ? ", " : ", \"kept\": {", rows->stream);
    put_json_string(rows->stream, name);
    fputs(": ", rows->stream);
    put_json_string(rows->stream, minnow_data_kept(rows->part, row, i));
  }
  fputs(minnow_data_kept_name(rows->part, 0) ? "}" : "", rows->stream);
}

/* The spreads have the shape of the prediction, or of the probabilities. */
static void write_json_spreads(const PredictionWriter *rows) {
  size_t outputs = rows->layer->outputs;
  fputs(", \"spread\": ", rows->stream);
  for (size_t i = 0; i < rows->classes; i++) {
    fputs(i ? ", " : "{", rows->stream);
    put_json_string(rows->stream, minnow_model_class(rows->model, i));
    write_number(rows, ": ", class_spread(rows, i));
  }
  for (size_t i = 0; !rows->classes && i < outputs; i++)
    write_number(rows, i ? ", " : outputs > 1 ? "[" : "", rows->spreads[i]);
  fputs(rows->classes ? "}" : outputs > 1 ? "]" : "", rows->stream);
}

static void write_json_derivatives(const PredictionWriter *rows) {
  const size_t inputs = rows->inputs;
  fputs(", \"derivatives\": [[", rows->stream);
  for (size_t i = 0; i < rows->layer->outputs * inputs; i++)
    write_number(rows, i % inputs ? ", " : i ? "], [" : "", rows->derivatives[i]);
  fputs("]]", rows->stream);
}

static void write_json_error(const PredictionWriter *rows) {
  Label room;
  if (isnan(*rows->error)) {
    fputs(", \"reconstruction_error\": null, \"worst_input\": null}\n", rows->stream);
    return;
  }
  fprintf(rows->stream, ", \"reconstruction_error\": %.7g, \"worst_input\": ", *rows->error);
  put_json_string(rows->stream, input_name(rows, *rows->worst, &room));
  fputs("}\n", rows->stream);
}

static void write_json_row(const PredictionWriter *rows, size_t row, size_t index,
                           const float *outputs) {
  FILE *stream = rows->stream;
  fprintf(stream, "{\"event\": \"prediction\", \"row\": %zu", index);
  write_json_kept(rows, row);
  if (rows->error) {
    write_json_error(rows);
    return;
  }
  fputs(rows->inner ? ", \"outputs\": " : ", \"prediction\": ", stream);
  if (rows->classes) {
    put_json_string(stream, answer(rows, outputs));
  } else if (!rows->inner && rows->layer->outputs == 1) {
    write_numbers(rows, "", outputs);
  } else {
    fputc('[', stream);
    write_numbers(rows, ", ", outputs);
    fputc(']', stream);
  }
  if (rows->spreads)
    write_json_spreads(rows);
  if (rows->derivatives)
    write_json_derivatives(rows);
  bool probabilities = rows->probabilities && rows->classes;
  for (size_t i = 0; probabilities && i < rows->classes; i++) {
    fputs(i ? ", " : ", \"probabilities\": {", stream);
    put_json_string(stream, minnow_model_class(rows->model, i));
    write_number(rows, ": ", probability(rows, outputs, i));
  }
  fputs(probabilities ? "}}\n" : "}\n", stream);
}

/* ---- .npy, format 1.0 ---- */

enum { NPY_HEADER = 128 }; /* the limits on sizes keep the text within that */

static void write_npy_header(const PredictionWriter *rows, size_t count) {
  const size_t *image = rows->layer->shape;
  char shape[64], text[2 * NPY_HEADER];
  if (rows->derivatives)
    snprintf(shape, sizeof shape, "%zu, %zu", rows->layer->outputs, rows->inputs);
  else if (rows->layer->rank == 3 && !rows->classes)
    snprintf(shape, sizeof shape, "%zu, %zu, %zu", image[0], image[1], image[2]);
  else
    snprintf(shape, sizeof shape, "%zu", rows->layer->outputs);
  snprintf(text, sizeof text,
           "{'descr': '<f%d', 'fortran_order': False, 'shape': (%zu, %s" NPY_ENDING,
           rows->exact && !rows->derivatives ? 8 : 4, count, shape);
  int length = NPY_HEADER - NPY_PREAMBLE;
  fprintf(rows->stream, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, length, 0, length - 1, text);
}

void write_header(const PredictionWriter *rows, size_t count) {
  if (rows->form == FORM_CSV)
    write_csv_header(rows);
  else if (rows->form == FORM_NPY)
    write_npy_header(rows, count);
}

void write_row(const PredictionWriter *rows, size_t row, size_t index, const float *outputs) {
  if (rows->form == FORM_CSV)
    write_csv_row(rows, row, outputs);
  else if (rows->form == FORM_JSON)
    write_json_row(rows, row, index, outputs);
  else if (rows->derivatives)
    fwrite(rows->derivatives, sizeof *rows->derivatives, rows->layer->outputs * rows->inputs,
           rows->stream);
  else if (rows->exact)
    fwrite(rows->exact, sizeof *rows->exact, rows->layer->outputs, rows->stream);
  else
    fwrite(outputs, sizeof *outputs, rows->layer->outputs, rows->stream);
}

void advance_row(PredictionWriter *rows) {
  const size_t outputs = rows->layer->outputs;
  rows->exact = rows->exact ? rows->exact + outputs : NULL;
  rows->spreads = rows->spreads ? rows->spreads + outputs : NULL;
  rows->derivatives = rows->derivatives ? rows->derivatives + outputs * rows->inputs : NULL;
  rows->error = rows->error ? rows->error + 1 : NULL;
  rows->worst = rows->worst ? rows->worst + 1 : NULL;
}
