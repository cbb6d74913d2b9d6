/* minnow predict: each row's answer, or a layer's outputs, read and written a part at a time. */
#include "commands/commands.h"
#include "files/files.h"
#include "output/names.h"
#include "plots/plots.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

enum { CHUNK_BYTES = 16 << 20 }; /* of outputs */

typedef struct {
  Job *job;
  PredictionWriter rows;
  size_t layer;
  float *outputs; /* [chunk][the layer's outputs] */
  double *exact;  /* the same, for spreads or targets that need more digits than float32; or NULL */
  float *spreads; /* the same; or NULL */
  float *derivatives; /* [chunk][outputs][inputs]; or NULL */
  double *errors;     /* [chunk], of an autoencoder; or NULL */
  size_t *worst;      /* the same */
  bool writes_exact;
  size_t chunk;
  size_t next; /* the first row of job->data that is still to do */
  Sink sink;
  FILE *spool; /* holds the rows of a .npy file until their number, which comes first, is known */
} Prediction;

static size_t rows_left(const Prediction *run) {
  return run->job->data ? minnow_data_rows(run->job->data) - run->next : 0;
}

/* Computes up to `most` more rows, all of one part. Sets job->chunk_rows, to 0 at the end. */
static minnow_status compute(Prediction *run, size_t most, float *outputs) {
  Job *job = run->job;
  job->rows_done += job->chunk_rows;
  run->next += job->chunk_rows;
  if (!rows_left(run)) {
    TRY(job_next_part(job));
    run->next = 0;
  }
  size_t count = job->chunk_rows = rows_left(run) < most ? rows_left(run) : most;
  if (count && run->errors) {
    CALL(minnow_predict_errors(job->model, job->data, run->next, count, run->errors, run->worst));
  } else if (count && run->spreads) {
    CALL(minnow_predict_spread(job->model, job->data, run->next, count, run->exact, run->spreads));
    for (size_t i = 0; i < count * run->rows.layer->outputs; i++)
      outputs[i] = (float)run->exact[i];
  } else if (count && run->exact)
    CALL(minnow_predict_double(job->model, job->data, run->next, count, run->exact));
  else if (count)
    CALL(run->rows.inner
             ? minnow_predict_layer(job->model, job->data, run->layer, run->next, count, outputs)
             : minnow_predict(job->model, job->data, run->next, count, outputs));
  if (count && run->derivatives)
    CALL(minnow_predict_derivatives(job->model, job->data, run->next, count, run->derivatives));
  progress_clear();
  return MINNOW_OK;
}

static minnow_status draw_maps(Prediction *run) {
  Job *job = run->job;
  size_t rows = 0;
  do {
    TRY(compute(run, run->chunk - rows, run->outputs + rows * run->rows.layer->outputs));
    rows += job->chunk_rows;
  } while (job->chunk_rows && rows < run->chunk);
  if (rows != job->rows)
    say(stderr, "Note:   the picture shows only the first %zu row%s; a .npy file holds them all",
        rows, plural(rows));
  TRY(sink_open(&run->sink, job->output_path));
  return write_maps(run->sink.stream, run->rows.layer, run->outputs, rows);
}

static minnow_status spool_failed(const Prediction *run) {
  return fail(MINNOW_WRITE_FAILED, "cannot keep the rows of %s in a temporary file beside it: %s",
              run->job->output_path, strerror(errno));
}

/* Opens a temporary file beside the output, where the rows must fit anyway; /tmp may be memory. */
static minnow_status open_spool(Prediction *run) {
  const char *path = run->job->output_path, *slash = strrchr(path, '/');
  char name[PATH_MAX];
  snprintf(name, sizeof name, "%.*s.minnow-XXXXXX", slash ? (int)(slash + 1 - path) : 0, path);
  int descriptor = mkstemp(name);
  if (descriptor < 0)
    return spool_failed(run);
  unlink(name);
  if ((run->rows.stream = run->spool = fdopen(descriptor, "w+")))
    return MINNOW_OK;
  close(descriptor);
  return out_of_memory();
}

static minnow_status unspool(Prediction *run) {
  if (ferror(run->spool) || fflush(run->spool) || fseek(run->spool, 0, SEEK_SET))
    return spool_failed(run);
  run->rows.stream = run->sink.stream;
  write_header(&run->rows, run->job->rows_done);
  char block[1 << 16];
  while (!feof(run->spool) && !ferror(run->sink.stream)) {
    size_t size = fread(block, 1, sizeof block, run->spool);
    if (ferror(run->spool))
      return spool_failed(run);
    fwrite(block, 1, size, run->sink.stream);
    if (signal_received())
      return MINNOW_STOPPED;
  }
  return MINNOW_OK;
}

static minnow_status begin(Prediction *run) {
  PredictionWriter *rows = &run->rows;
  TRY(sink_open(&run->sink, run->job->output_path));
  rows->terminal = !run->sink.file && isatty(STDOUT_FILENO);
  if (rows->form == FORM_NPY && !run->job->rows)
    return open_spool(run);
  rows->stream = run->sink.stream;
  write_header(rows, run->job->rows);
  return MINNOW_OK;
}

static void point_to_first_row(Prediction *run) {
  PredictionWriter *rows = &run->rows;
  rows->part = run->job->data;
  rows->exact = run->writes_exact ? run->exact : NULL;
  rows->spreads = run->spreads;
  rows->derivatives = run->derivatives;
  rows->error = run->errors;
  rows->worst = run->worst;
}

/* A failed write ends the loop, and the owner of the stream reports it. */
static minnow_status write_rows(Prediction *run) {
  Job *job = run->job;
  PredictionWriter *rows = &run->rows;
  TRY(compute(run, run->chunk, run->outputs)); /* first, so that a failure leaves no trace */
  rows->part = job->data;
  if (job->output_path && may_hold_truth(job->output_path, rows, run->outputs, job->chunk_rows))
    CALL(minnow_output_check(job->output_path, MINNOW_OUTPUT_OTHER, job->options));
  TRY(begin(run));
  while (job->chunk_rows) {
    point_to_first_row(run);
    for (size_t i = 0; i < job->chunk_rows && !signal_received(); i++) {
      write_row(rows, run->next + i, job->rows_done + i, run->outputs + i * rows->layer->outputs);
      advance_row(rows);
    }
    if (signal_received())
      return MINNOW_STOPPED;
    if (ferror(rows->stream))
      break;
    TRY(compute(run, run->chunk, run->outputs));
  }
  return run->spool ? unspool(run) : MINNOW_OK;
}

static bool is_text(const PredictionWriter *rows) {
  return rows->form == FORM_CSV || rows->form == FORM_JSON;
}

static minnow_status choose_form(const Job *job, PredictionWriter *rows) {
  const char *path = job->output_path, *kind = extension_of(path);
  rows->form = !strcasecmp(kind, ".npy")   ? FORM_NPY
               : !strcasecmp(kind, ".png") ? FORM_PNG
               : job->json && !path        ? FORM_JSON
                                           : FORM_CSV;
  if (is_text(rows) && *kind && strcasecmp(kind, ".csv"))
    return fail(MINNOW_BAD_USAGE,
                "-o %s: %s files are not supported; name a .csv, .npy or .png file", path, kind);
  if (!is_text(rows) && minnow_options_get(job->options, "keep"))
    return fail(MINNOW_BAD_USAGE, "-o %s has no place for the columns of --keep; name a .csv file",
                path);
  if ((job->spread || job->threshold) && (!is_text(rows) || job->layer))
    return fail(MINNOW_BAD_USAGE, "--%s goes with the answers, which %s does not give; %s",
                job->spread ? "spread" : "threshold", job->layer ? "--layer" : path,
                job->layer ? "leave one of them out" : "name a .csv file");
  if (job->derivatives && (job->layer || rows->form == FORM_PNG))
    return fail(MINNOW_BAD_USAGE, "--derivatives go with the answers, which %s does not give; %s",
                job->layer ? "--layer" : path,
                job->layer ? "leave one of them out" : "name a .csv or .npy file");
  return MINNOW_OK;
}

/* Sets *layer to the one that --layer names, or to the last. */
static minnow_status choose_layer(const Job *job, size_t *layer) {
  size_t last = last_layer(job->model);
  char *end = NULL;
  if (job->layer && minnow_model_member(job->model, 0))
    return fail(MINNOW_BAD_USAGE,
                "%s is an ensemble, whose nets have their own layers; leave --layer out, or name a "
                "model of one net, such as train saves, or sweep --only for a member of a grid",
                job->model_path);
  *layer = job->layer ? strtoull(job->layer, &end, 10) : last;
  if (job->layer && (!isdigit((unsigned char)*job->layer) || *end || *layer > last))
    return fail(MINNOW_BAD_USAGE, "there is no --layer %s; those of \"%s\" count from 0 to %zu",
                job->layer, minnow_options_get(minnow_model_options(job->model), "layers"), last);
  return MINNOW_OK;
}

static minnow_status check_drawable(const Job *job, size_t layer) {
  size_t images = 0; /* they come first: no layer makes an image of a flat row */
  while (images <= layer && minnow_model_layer(job->model, images)->rank == 3)
    images++;
  if (images > layer)
    return MINNOW_OK;
  char cure[64] = "the net has none, so name a .csv or .npy file";
  if (minnow_model_member(job->model, 0))
    return fail(MINNOW_BAD_USAGE,
                "-o %s draws feature maps, but %s is an ensemble, which shows only its outputs; "
                "name a .csv or .npy file",
                job->output_path, job->model_path);
  if (images)
    snprintf(cure, sizeof cure, "choose a --layer from 0 to %zu", images - 1);
  return fail(MINNOW_BAD_USAGE, "-o %s draws feature maps, but layer %zu, %s, is not an image; %s",
              job->output_path, layer, minnow_model_layer(job->model, layer)->text, cure);
}

static minnow_status check_probabilities(const Job *job, const PredictionWriter *rows) {
  if (job->probabilities && job->layer)
    return fail(MINNOW_BAD_USAGE, "--probabilities go with the answers, which --layer replaces; "
                                  "leave one of them out");
  if (job->probabilities && !minnow_model_gives_probabilities(job->model))
    return fail(MINNOW_BAD_USAGE,
                "--probabilities needs a classifier, but %s does regression; leave it out",
                job->model_path);
  if (job->probabilities && (!is_text(rows) || !class_count(job->model)))
    say(stderr, "Note:   --probabilities adds nothing here, as the outputs are probabilities");
  return MINNOW_OK;
}

static minnow_status check_derivable(const Job *job) {
  const minnow_column *column;
  size_t i = 0;
  while ((column = minnow_model_input(job->model, i)) &&
         (column->categorical || minnow_model_input_is_date(job->model, i)))
    i++;
  return column || !i
             ? MINNOW_OK
             : fail(MINNOW_BAD_USAGE,
                    "--derivatives are by numbers, but %s takes only text and dates; leave it out",
                    job->model_path);
}

/* Sizes a chunk, and makes room for all that is written of it. */
static minnow_status allocate(Prediction *run) {
  const Job *job = run->job;
  const PredictionWriter *rows = &run->rows;
  const size_t row_bytes = rows->layer->outputs * sizeof(float);
  const size_t derivative_bytes = job->derivatives ? row_bytes * rows->inputs : 0;
  run->chunk = rows->form == FORM_PNG ? maps_capacity(rows->layer)
                                      : CHUNK_BYTES / (row_bytes + derivative_bytes) + 1;
  if (job->rows && job->rows < run->chunk)
    run->chunk = job->rows;
  const bool errors = minnow_model_is_autoencoder(job->model) && is_text(rows) && !job->layer &&
                      !job->spread && !job->derivatives;
  run->writes_exact = !rows->inner && rows->form != FORM_PNG &&
                      minnow_model_output_element(job->model) == MINNOW_FLOAT64;
  const bool exact = run->writes_exact || job->spread;
  if ((run->outputs = malloc(run->chunk * row_bytes)) &&
      (!exact || (run->exact = malloc(2 * run->chunk * row_bytes))) &&
      (!job->spread || (run->spreads = malloc(run->chunk * row_bytes))) &&
      (!derivative_bytes || (run->derivatives = malloc(run->chunk * derivative_bytes))) &&
      (!errors || ((run->errors = malloc(run->chunk * sizeof *run->errors)) &&
                   (run->worst = malloc(run->chunk * sizeof *run->worst)))))
    return MINNOW_OK;
  out_of_memory();
  return MINNOW_NO_MEMORY;
}

static minnow_status prepare(Prediction *run) {
  Job *job = run->job;
  PredictionWriter *rows = &run->rows;
  TRY(choose_form(job, rows));
  TRY(check_outputs(job));
  TRY(job_load(job, MINNOW_FOR_PREDICTION));
  TRY(check_outputs(job));
  TRY(choose_layer(job, &run->layer));
  TRY(check_probabilities(job, rows));
  if (job->derivatives)
    TRY(check_derivable(job));
  if (rows->form == FORM_PNG)
    TRY(check_drawable(job, run->layer));
  rows->model = job->model;
  rows->layer = minnow_model_layer(job->model, run->layer);
  rows->inner = job->layer != NULL;
  rows->classes = job->layer ? 0 : class_count(job->model);
  rows->probabilities = job->probabilities || job->spread;
  rows->inputs = minnow_data_features(job->data);
  TRY(allocate(run));
  point_to_first_row(run);
  if (job->output_path && !is_predictions(job->output_path, rows))
    CALL(minnow_output_check(job->output_path, MINNOW_OUTPUT_OTHER, job->options));
  return MINNOW_OK;
}

static minnow_status predict(Job *job) {
  Prediction run = {.job = job};
  minnow_status status = prepare(&run);
  if (!status)
    status = sink_close(&run.sink, run.rows.form == FORM_PNG ? draw_maps(&run) : write_rows(&run));
  if (run.spool)
    fclose(run.spool);
  free(run.outputs);
  free(run.exact);
  free(run.spreads);
  free(run.derivatives);
  free(run.errors);
  free(run.worst);
  TRY(status);
  if (job->unseen > job->unseen_said)
    say(stderr, "Note:   that count was of the first rows; in all, %zu cells hold such a category",
        job->unseen);
  if (job->output_path)
    say(stderr, "Saved:  %s", job->output_path);
  job_done(job);
  return MINNOW_OK;
}

const Command predict_command = {
    .name = "predict",
    .summary = "Predict each row's class or targets; draw feature maps",
    .example = "minnow predict model new.csv",
    .more_examples = "  minnow predict model new.csv --keep id --probabilities -o answers.csv\n"
                     "  minnow predict model new.csv --derivatives\n"
                     "  minnow predict digits seven.png --layer 1 -o maps.png\n",
    .takes_model = true,
    .takes_data = true,
    .groups =
        GROUP_PROFILE | MINNOW_GROUP_DATA | MINNOW_GROUP_DEVICE | GROUP_BARE | GROUP_PREDICTION,
    .run = predict,
};
