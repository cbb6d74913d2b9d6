/* minnow predict: the class of each row, as CSV or JSON, computed and written chunk by chunk. */
#include "cli.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { CHUNK_BYTES = 64 << 20 }; /* of outputs */

/* Where the rows go: stdout, or a stream onto `file`. */
typedef struct {
  FILE *stream;
  bool terminal;
  minnow_writer *file;
  minnow_status status; /* of the first failed write to `file` */
} Sink;

static ssize_t write_file(void *cookie, const char *bytes, size_t size) {
  Sink *sink = cookie;
  if (!sink->status)
    sink->status = reported(minnow_writer_write(sink->file, bytes, size));
  return sink->status ? 0 : (ssize_t)size;
}

static minnow_status open_sink(Sink *sink, const char *path) {
  if (!path) {
    *sink = (Sink){.stream = stdout, .terminal = isatty(STDOUT_FILENO)};
    return MINNOW_OK;
  }
  CALL(minnow_writer_open(path, &sink->file));
  sink->stream = fopencookie(sink, "w", (cookie_io_functions_t){.write = write_file});
  return sink->stream ? MINNOW_OK : out_of_memory();
}

/* Keeps the file only if all went well, which `status` says so far. */
static minnow_status close_sink(Sink *sink, minnow_status status) {
  if (sink->file && sink->stream)
    fclose(sink->stream);
  if (sink->file && !status)
    status = sink->status ? sink->status : reported(minnow_writer_commit(sink->file));
  minnow_writer_free(sink->file);
  return status;
}

static bool is_formula(const char *text) {
  if (!*text || !strchr("=+-@\t\r", *text))
    return false;
  char *end;
  strtod(text, &end);
  return *end || text[strspn(text, "+-.0123456789eE")];
}

static void write_cell(const Sink *sink, const char *text) {
  bool quoted = !*text || strpbrk(text, ",\"\r\n");
  if (quoted)
    fputc('"', sink->stream);
  if (is_formula(text))
    fputc('\'', sink->stream);
  if (sink->terminal)
    put_text(sink->stream, text);
  else
    for (; *text; text++) {
      if (*text == '"')
        fputc('"', sink->stream);
      fputc(*text, sink->stream);
    }
  if (quoted)
    fputc('"', sink->stream);
}

/* outputs[minnow_model_outputs] belong to row `row`; row 0 brings the header with it. */
static void write_row(const Job *job, const Sink *sink, size_t row, const float *outputs) {
  size_t columns = job->probabilities ? minnow_model_outputs(job->model) : 0;
  if (row == 0) {
    fputs("prediction", sink->stream);
    for (size_t i = 0; i < columns; i++) {
      fputc(',', sink->stream);
      write_cell(sink, minnow_model_class(job->model, i));
    }
    fputc('\n', sink->stream);
  }
  write_cell(sink, minnow_model_class(job->model, minnow_model_decide(job->model, outputs)));
  for (size_t i = 0; i < columns; i++)
    fprintf(sink->stream, ",%.*g", FLOAT_DIGITS, outputs[i]);
  fputc('\n', sink->stream);
}

static void emit_row(const Job *job, size_t row, const float *outputs) {
  const minnow_model *model = job->model;
  json_t *probabilities = job->probabilities ? json_object() : NULL;
  for (size_t i = 0; probabilities && i < minnow_model_outputs(model); i++)
    json_object_set_new(probabilities, minnow_model_class(model, i),
                        real_json(outputs[i], FLOAT_DIGITS));
  emit(json_pack("{ss sI so so*}", "event", "prediction", "row", (json_int_t)row, "prediction",
                 text_json(minnow_model_class(model, minnow_model_decide(model, outputs))),
                 "probabilities", probabilities));
}

/* `outputs` has room for `chunk` rows. A failed write ends the loop, and the sink reports it. */
static minnow_status predict_rows(Job *job, Sink *sink, float *outputs, size_t chunk) {
  size_t rows = minnow_data_rows(job->data), width = minnow_model_outputs(job->model);
  for (size_t first = 0; first < rows; first += chunk) {
    size_t count = rows - first < chunk ? rows - first : chunk;
    job->part_start = (double)first / (double)rows;
    job->part_size = (double)count / (double)rows;
    CALL(minnow_predict(job->model, job->data, first, count, outputs));
    progress_clear();
    if (first == 0)
      TRY(open_sink(sink, job->output_path));
    for (size_t i = 0; i < count; i++) {
      if (job->json && !sink->file)
        emit_row(job, first + i, outputs + i * width);
      else
        write_row(job, sink, first + i, outputs + i * width);
      if (signal_received())
        return MINNOW_STOPPED;
      if (ferror(sink->stream))
        return MINNOW_OK;
    }
  }
  return MINNOW_OK;
}

static minnow_status check_extension(const char *path) {
  const char *extension = path ? strrchr(path, '.') : NULL;
  if (extension && !strchr(extension, '/') && strcasecmp(extension, ".csv"))
    return fail(MINNOW_BAD_USAGE, "-o %s: %s files are not supported; name a .csv file", path,
                extension);
  return MINNOW_OK;
}

static minnow_status predict(Job *job) {
  TRY(job_load(job, MINNOW_FOR_PREDICTION));
  TRY(job_check_output(job));
  TRY(check_extension(job->output_path));
  size_t rows = minnow_data_rows(job->data);
  size_t row_bytes = minnow_model_outputs(job->model) * sizeof(float);
  size_t chunk = CHUNK_BYTES / row_bytes < rows ? CHUNK_BYTES / row_bytes + 1 : rows;
  float *outputs = malloc(chunk * row_bytes);
  if (!outputs)
    return out_of_memory();
  Sink sink = {0};
  minnow_status status = close_sink(&sink, predict_rows(job, &sink, outputs, chunk));
  free(outputs);
  TRY(status);
  if (job->output_path)
    say(stderr, "Saved:  %s", job->output_path);
  job_done(job);
  return MINNOW_OK;
}

const Command predict_command = {
    .name = "predict",
    .summary = "Predict the class of each row, as CSV",
    .example = "minnow predict digits.safetensors mnist --probabilities -o digits.csv",
    .takes_model = true,
    .takes_data = true,
    .groups = MINNOW_GROUP_DATA | MINNOW_GROUP_DEVICE | GROUP_BARE | GROUP_PREDICTION,
    .run = predict,
};
