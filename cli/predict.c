/* minnow predict: each row's answer, or a layer's outputs, computed and written chunk by chunk. */
#include "cli.h"

#include <ctype.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum { CHUNK_BYTES = 64 << 20 }; /* of outputs */

/* Where the rows go: stdout, or a stream onto `file`. */
typedef struct {
  FILE *stream;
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
    sink->stream = stdout;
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

/* Waits until there is something to write, so that a failure before then leaves no trace. */
static minnow_status begin(const Job *job, Sink *sink, Rows *rows) {
  TRY(open_sink(sink, job->output_path));
  rows->stream = sink->stream;
  rows->terminal = !sink->file && isatty(STDOUT_FILENO);
  __fsetlocking(sink->stream, FSETLOCKING_BYCALLER);
  write_header(rows, minnow_data_rows(job->data));
  return MINNOW_OK;
}

/* `outputs` has room for `chunk` rows. A failed write ends the loop, and the sink reports it. */
static minnow_status predict_rows(Job *job, Sink *sink, Rows *rows, size_t layer, float *outputs,
                                  size_t chunk) {
  size_t total = minnow_data_rows(job->data);
  for (size_t first = 0; first < total; first += chunk) {
    size_t count = total - first < chunk ? total - first : chunk;
    job->part_start = (double)first / (double)total;
    job->part_size = (double)count / (double)total;
    CALL(rows->inner ? minnow_predict_layer(job->model, job->data, layer, first, count, outputs)
                     : minnow_predict(job->model, job->data, first, count, outputs));
    progress_clear();
    if (first == 0)
      TRY(begin(job, sink, rows));
    for (size_t i = 0; i < count; i++) {
      write_row(rows, first + i, outputs + i * rows->layer->outputs);
      if (signal_received())
        return MINNOW_STOPPED;
      if (ferror(sink->stream))
        return MINNOW_OK;
    }
  }
  return MINNOW_OK;
}

static minnow_status choose_form(const Job *job, Rows *rows) {
  const char *path = job->output_path, *extension = path ? strrchr(path, '.') : NULL;
  rows->form = job->json && !path ? FORM_JSON : FORM_CSV;
  if (extension && !strcasecmp(extension, ".npy"))
    rows->form = FORM_NPY;
  else if (extension && !strchr(extension, '/') && strcasecmp(extension, ".csv"))
    return fail(MINNOW_BAD_USAGE, "-o %s: %s files are not supported; name a .csv or .npy file",
                path, extension);
  return MINNOW_OK;
}

/* The one that --layer names, or the last. */
static minnow_status choose_layer(const Job *job, size_t *layer) {
  size_t last = 0;
  while (minnow_model_layer(job->model, last + 1))
    last++;
  char *end = NULL;
  *layer = job->layer ? strtoull(job->layer, &end, 10) : last;
  if (job->layer && (!isdigit((unsigned char)*job->layer) || *end || *layer > last))
    return fail(MINNOW_BAD_USAGE, "there is no --layer %s; those of \"%s\" count from 0 to %zu",
                job->layer, minnow_options_get(minnow_model_options(job->model), "layers"), last);
  return MINNOW_OK;
}

static minnow_status check_probabilities(const Job *job) {
  const char *loss = minnow_options_get(minnow_model_options(job->model), "loss");
  if (job->probabilities && job->layer)
    return fail(MINNOW_BAD_USAGE, "--probabilities go with the answers, which --layer replaces; "
                                  "leave one of them out");
  if (job->probabilities && !strcmp(loss, "mse"))
    return fail(MINNOW_BAD_USAGE,
                "--probabilities needs a classifier, but %s does regression; leave it out",
                job->model_path);
  return MINNOW_OK;
}

static minnow_status predict(Job *job) {
  size_t layer;
  TRY(job_load(job, MINNOW_FOR_PREDICTION));
  TRY(job_check_output(job));
  TRY(choose_layer(job, &layer));
  TRY(check_probabilities(job));
  Rows rows = {.model = job->model,
               .layer = minnow_model_layer(job->model, layer),
               .inner = job->layer != NULL,
               .classes = job->layer ? 0 : class_count(job->model),
               .probabilities = job->probabilities};
  TRY(choose_form(job, &rows));
  size_t total = minnow_data_rows(job->data), row_bytes = rows.layer->outputs * sizeof(float);
  size_t chunk = CHUNK_BYTES / row_bytes < total ? CHUNK_BYTES / row_bytes + 1 : total;
  float *outputs = malloc(chunk * row_bytes);
  if (!outputs)
    return out_of_memory();
  Sink sink = {0};
  minnow_status status = close_sink(&sink, predict_rows(job, &sink, &rows, layer, outputs, chunk));
  free(outputs);
  TRY(status);
  if (job->output_path)
    say(stderr, "Saved:  %s", job->output_path);
  job_done(job);
  return MINNOW_OK;
}

const Command predict_command = {
    .name = "predict",
    .summary = "Predict each row's class or targets, as CSV or .npy",
    .example = "minnow predict digits.safetensors mnist --probabilities -o digits.csv",
    .takes_model = true,
    .takes_data = true,
    .groups = MINNOW_GROUP_DATA | MINNOW_GROUP_DEVICE | GROUP_BARE | GROUP_PREDICTION,
    .run = predict,
};
