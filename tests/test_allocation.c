/* Whichever allocation fails, in minnow or in a library under it, a call gives MINNOW_NO_MEMORY or
 * its usual result, and leaves no block, descriptor or temporary file behind. */
#include "support/heap.h"
#include "support/samples.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>

enum { MOST_NUMBERS = 1024 };

/* What a scenario holds. */
static struct {
  minnow_options *options;
  minnow_data *data;
  minnow_model *model;
  minnow_sweep *sweep;
  minnow_reader *reader;
  minnow_evaluation *evaluation;
  minnow_predictor *predictor;
  minnow_profile *profile;
  float outputs[MOST_NUMBERS];
} held;

typedef Status (*Step)(void);

typedef struct {
  const char *name, *path;
  const char *options[20]; /* names and values */
  Step tried;              /* meets the failures */
  Step before[5];          /* lead up to it */
} Scenario;

static const Scenario *scenario;

/* Thousands of saves need not wait for the disk. */
int fsync(int descriptor) {
  (void)descriptor;
  return 0;
}

/* ---- Steps ---- */

static Status set_options(void) {
  TRY(minnow_options_create(&held.options));
  TRY(minnow_options_set(held.options, "device", "cpu"));
  TRY(minnow_options_set(held.options, "threads", "1")); /* so that requests come in one order */
  for (const char *const *word = scenario->options; *word; word += 2)
    TRY(minnow_options_set(held.options, word[0], word[1]));
  return MINNOW_OK;
}

static Status load_data(void) {
  TRY(set_options());
  return minnow_data_read(scenario->path, MINNOW_FOR_TRAINING, NULL, held.options, &held.data);
}

static Status wrap(void) {
  static const float numbers[] = {1, 2, 3, 5};
  TRY(minnow_data_wrap(numbers, MINNOW_FLOAT32, 4, 1, &held.data));
  TRY(minnow_data_set_targets(held.data, numbers, MINNOW_FLOAT32, 1));
  TRY(minnow_data_set_labels(held.data, (const int32_t[]){7, -1, 7, 3}));
  return minnow_data_set_row_weights(held.data, numbers);
}

static Status wrap_doubles(void) {
  return minnow_data_wrap((const double[]){1e9, 1e9 + 1}, MINNOW_FLOAT64, 2, 1, &held.data);
}

static Status make_table(void) {
  static const char *const words[] = {"b", "a", "c"};
  static const double cells[] = {2, 0, 1};
  TRY(minnow_data_create_table(3, 2, &held.data));
  TRY(minnow_data_set_column(held.data, 0, "word", cells, words, 3));
  TRY(minnow_data_set_column(held.data, 1, "number", cells, NULL, 0));
  TRY(minnow_data_set_classes(held.data, (const int32_t[]){0, 1, 0}, words, 3));
  return minnow_data_name_targets(held.data, words, 1);
}

static Status interpret(void) {
  static const char *const words[] = {"1%", "2%", "-"};
  minnow_data *table = held.data;
  TRY(set_options());
  TRY(minnow_data_set_column(table, 1, "share", (const double[]){0, 1, 2}, words, 3));
  TRY(minnow_data_set_groups(table, (const int64_t[]){5, 6, 5}));
  TRY(minnow_data_set_times(table, (const double[]){3, 2, 1}));
  Status status = minnow_data_interpret(table, NULL, held.options, &held.data);
  if (!status && !(status = minnow_data_set_groups(held.data, NULL)) &&
      !(status = minnow_data_set_times(held.data, NULL)))
    status = minnow_data_set_validation(held.data, table);
  minnow_data_free(table);
  return status;
}

static Status create(void) {
  minnow_model_free(held.model);
  return minnow_model_create(held.options, held.data, &held.model);
}

static Status train(void) {
  return minnow_train(held.model, held.data, minnow_data_test(held.data));
}

static int stop_early(const minnow_event *event, void *context) {
  (void)context;
  return event->kind == MINNOW_EVENT_EPOCH && event->epoch == 1;
}

/* This and `sweep_once` leave a checkpoint that serves all the plays of their scenario. */
static Status train_part_way(void) {
  if (!access("stopped", F_OK))
    return MINNOW_OK;
  minnow_options_observe(minnow_model_options(held.model), stop_early, NULL);
  assert_int_equal(train(), MINNOW_STOPPED);
  return minnow_model_save_checkpoint(held.model, "stopped");
}

static Status resume(void) {
  TRY(minnow_options_set(held.options, "resume", "stopped"));
  TRY(create());
  return train();
}

static Status save(void) {
  return minnow_model_save(held.model, "out");
}

static Status check_output(void) {
  return minnow_output_check("out", MINNOW_OUTPUT_CHECKPOINT, NULL);
}

static Status export_onnx(void) {
  TRY(minnow_model_export(held.model, "out.onnx"));
  return rename("out.onnx", "out") ? MINNOW_BAD_USAGE : MINNOW_OK;
}

static Status export_c(void) {
  TRY(minnow_model_export(held.model, "out.c"));
  return remove("out.h") || rename("out.c", "out") ? MINNOW_BAD_USAGE : MINNOW_OK;
}

static Status export_int8(const char *path) {
  minnow_export_report *report;
  TRY(minnow_export(held.model, held.data, path, &report));
  minnow_export_report_free(report);
  (void)remove("out.h");
  return rename(path, "out") ? MINNOW_BAD_USAGE : MINNOW_OK;
}

static Status export_int8_c(void) {
  return export_int8("out.c");
}

static Status export_int8_onnx(void) {
  return export_int8("out.onnx");
}

static Status import_onnx(void) {
  minnow_model_free(held.model);
  return minnow_model_import("out", NULL, &held.model);
}

static Status write_named_weights(void) {
  static const char header[] =
      "{\"fc.weight\":{\"dtype\":\"F16\",\"shape\":[2,1],\"data_offsets\":[0,4]}}";
  const uint64_t length = strlen(header);
  FILE *file = fopen("named", "wb");
  fwrite(&length, sizeof length, 1, file);
  fprintf(file, "%s1234", header);
  return fclose(file) ? MINNOW_WRITE_FAILED : MINNOW_OK;
}

static Status import_weights(void) {
  return minnow_model_import("named", held.options, &held.model);
}

static Status load(void) {
  minnow_model_free(held.model);
  return minnow_model_load("out", &held.model);
}

static Status start_from_saved(void) {
  TRY(minnow_options_set(held.options, "init", "out"));
  return create();
}

static Status evaluate(void) {
  minnow_data_free(held.data);
  TRY(minnow_data_read(scenario->path, MINNOW_FOR_EVALUATION, held.model, NULL, &held.data));
  TRY(minnow_evaluate(held.model, held.data, &held.evaluation));
  held.outputs[0] = (float)minnow_evaluation_score(held.evaluation)->loss;
  held.outputs[1] = (float)minnow_evaluation_score(held.evaluation)->error;
  return MINNOW_OK;
}

static Status find_importance(void) {
  static double rises[MOST_NUMBERS];
  TRY(minnow_importance(held.model, held.data, rises));
  held.outputs[0] = (float)rises[0];
  return MINNOW_OK;
}

static Status predict(void) {
  return minnow_predict(held.model, held.data, 0, minnow_data_rows(held.data), held.outputs);
}

static Status derive(void) {
  return minnow_predict_derivatives(held.model, held.data, 0, 1, held.outputs);
}

static Status find_errors(void) {
  double error;
  TRY(minnow_predict_errors(held.model, held.data, 1, 1, &error, NULL));
  held.outputs[0] = (float)error;
  return MINNOW_OK;
}

static Status stream(void) {
  TRY(minnow_reader_open(scenario->path, held.model, NULL, &held.reader));
  for (;;) {
    minnow_data *part;
    TRY(minnow_reader_next(held.reader, &part));
    if (!part)
      return predict();
    minnow_data_free(held.data);
    held.data = part;
  }
}

static Status run_predictor(void) {
  float inputs[MOST_NUMBERS];
  TRY(minnow_model_encode(held.model, held.data, 0, 1, inputs));
  TRY(minnow_predictor_create(held.model, &held.predictor));
  return minnow_predictor_derive(held.predictor, inputs, 1, held.outputs,
                                 held.outputs + minnow_model_outputs(held.model));
}

/* With a net that has not seen some of the categories. */
static Status combine(void) {
  minnow_model *nets[2] = {held.model};
  TRY(minnow_options_set(held.options, "validation", "0.75"));
  TRY(minnow_model_create(held.options, held.data, &nets[1]));
  Status status = minnow_model_combine((const minnow_model **)nets, 2, &held.model);
  minnow_model_free(nets[0]);
  minnow_model_free(nets[1]);
  return status;
}

static Status sweep(void) {
  minnow_sweep_free(held.sweep);
  minnow_model_free(held.model);
  held.model = NULL;
  TRY(minnow_sweep_create(held.options, held.data, NULL, &held.sweep));
  TRY(minnow_sweep_check_model(held.sweep));
  return minnow_sweep_run(held.sweep);
}

static Status sweep_once(void) {
  if (!access("swept", F_OK))
    return MINNOW_OK;
  TRY(sweep());
  return rename("out", "swept") ? MINNOW_BAD_USAGE : MINNOW_OK;
}

static Status sweep_again(void) {
  TRY(minnow_options_set(held.options, "checkpoint", NULL));
  TRY(minnow_options_set(held.options, "resume", "swept"));
  TRY(sweep());
  minnow_cursor *cursor;
  TRY(minnow_cursor_create(held.sweep, &cursor));
  minnow_cursor_free(cursor);
  return minnow_sweep_model(held.sweep, &held.model);
}

static Status train_with_a_profile(void) {
  TRY(minnow_profile_create(&held.profile));
  minnow_options_profile(minnow_model_options(held.model), held.profile);
  return train();
}

static Status time_nets(void) {
  return minnow_bench(held.options, (const char *[]){"cpu", "plain"}, 2);
}

#define NET "layers", "dense(3) leaky_relu(0.25) dropout(0.5) dense", "lr", "0.05"
#define SENTINEL "layers", "dense", "missing", "-99"
#define LINEAR "layers", "dense", "drop", "id,size,age"
#define ENCODED "layers", "dense", "preset", "table", "bins", "2", "embed", "1", "epochs", "1"
#define AUTOENCODER "layers", "dense", "autoencoder", "true"
#define STEERED NET, "validation", "0.25", "patience", "1", "epochs", "3"
#define SWEPT LINEAR, "epochs", "1", "curves", "true", "checkpoint", "out"
#define ARRAYS                                                                                     \
  "x.npy", {                                                                                       \
    "labels", "y.npy", "layers", "conv(2,2) maxpool(1) dense", "epochs", "1"                       \
  }

static const Scenario scenarios[] = {
    {"read a table", "table.csv", {"target", "kind", "test", "table.csv"}, load_data, {0}},
    {"read a packed table", "latin.csv.gz", {"encoding", "latin1", "drop", "2"}, load_data, {0}},
    {"read .npy files", ARRAYS, load_data, {0}},
    {"read an .npz file", "both.npz", {0}, load_data, {0}},
    {"read a folder of IDX files", "idx", {0}, load_data, {0}},
    {"read a folder of images", "images", {"shape", "3x4x4"}, load_data, {0}},
    {"wrap arrays", NULL, {0}, wrap, {0}},
    {"wrap doubles", NULL, {0}, wrap_doubles, {0}},
    {"make a table", NULL, {0}, make_table, {0}},
    {"interpret a table", NULL, {"missing", "-"}, interpret, {make_table}},
    {"read a messy table",
     "messy.csv",
     {"missing", "-9", "group", "who", "time", "day"},
     load_data,
     {0}},
    {"read a validation set", "table.csv", {"validation-data", "table.csv"}, load_data, {0}},
    {"read groups and times",
     "x.npy",
     {"labels", "y.npy", "group", "y.npy", "time", "y.npy"},
     load_data,
     {0}},
    {"split copies",
     "messy.csv",
     {"missing", "-9", "drop", "who", "folds", "2", "fold", "0"},
     create,
     {load_data}},
    {"split by time", "messy.csv", {"group", "who", "time", "day"}, create, {load_data}},
    {"create with the defaults", "table.csv", {0}, create, {load_data}},
    {"create a regression", "table.csv", {NET, "target", "size"}, create, {load_data}},
    {"create from a model", "table.csv", {NET}, start_from_saved, {load_data, create, save}},
    {"train", "table.csv", {STEERED, "checkpoint", "out"}, train, {load_data, create}},
    {"train on images", ARRAYS, train, {load_data, create}},
    {"profile", ARRAYS, train_with_a_profile, {load_data, create}},
    {"bench",
     NULL,
     {NET, "shape", "2x2", "grid", "batch=1,2", "steps", "1", "runs", "1"},
     time_nets,
     {set_options}},
    {"resume", "table.csv", {STEERED}, resume, {load_data, create, train_part_way}},
    {"sweep", "table.csv", {SWEPT, "grid", "lr=0.1,0.2", "folds", "2"}, sweep, {load_data}},
    {"resume a sweep",
     "table.csv",
     {SWEPT, "seeds", "2", "validation", "0"},
     sweep_again,
     {load_data, sweep_once}},
    {"train an encoded net",
     "table.csv",
     {ENCODED, "checkpoint", "out"},
     train,
     {load_data, create}},
    {"load an encoded net", "table.csv", {ENCODED}, load, {load_data, create, save}},
    {"derive an encoded net", "table.csv", {ENCODED}, run_predictor, {load_data, create}},
    {"export dates as ONNX",
     "messy.csv",
     {ENCODED, "missing", "-9"},
     export_onnx,
     {load_data, create}},
    {"export dates as C", "messy.csv", {ENCODED, "missing", "-9"}, export_c, {load_data, create}},
    {"search", "table.csv", {ENCODED, "search", "2", "folds", "2"}, sweep, {load_data}},
    {"save", "table.csv", {NET}, save, {load_data, create}},
    {"check an output",
     "table.csv",
     {STEERED, "checkpoint", "out"},
     check_output,
     {load_data, create, train}},
    {"load", "table.csv", {NET}, load, {load_data, create, save}},
    {"evaluate", "table.csv", {NET}, evaluate, {load_data, create}},
    {"find importance", "table.csv", {LINEAR}, find_importance, {load_data, create}},
    {"predict", ARRAYS, predict, {load_data, create}},
    {"derive", "messy.csv", {ENCODED}, derive, {load_data, create}},
    {"make an autoencoder", "table.csv", {AUTOENCODER}, create, {load_data}},
    {"find its errors", "table.csv", {AUTOENCODER}, find_errors, {load_data, create}},
    {"stream a table", "table.csv", {NET, "keep", "town"}, stream, {load_data, create}},
    {"stream an array", "both.npz", {NET}, stream, {load_data, create}},
    {"stream images", "images", {NET, "shape", "3x4x4"}, stream, {load_data, create}},
    {"run a predictor", "table.csv", {NET}, run_predictor, {load_data, create}},
    {"combine", "table.csv", {LINEAR}, combine, {load_data, create}},
    {"save an ensemble", "table.csv", {LINEAR}, save, {load_data, create, combine}},
    {"load an ensemble", "table.csv", {LINEAR}, load, {load_data, create, combine, save}},
    {"evaluate an ensemble", "table.csv", {LINEAR}, evaluate, {load_data, create, combine}},
    {"export as ONNX", "table.csv", {LINEAR}, export_onnx, {load_data, create, combine}},
    {"import a convolution", ARRAYS, import_onnx, {load_data, create, export_onnx}},
    {"import bins",
     NULL,
     {NET, "bins", "2"},
     import_onnx,
     {set_options, wrap, create, export_onnx}},
    {"import named weights",
     NULL,
     {"layers", "dense", "no-bias", "true", "classes", "a,b", "divide", "2"},
     import_weights,
     {set_options, write_named_weights}},
    {"export dates in int8", "messy.csv", {ENCODED}, export_int8_c, {load_data, create}},
    {"export int8 ONNX", "table.csv", {NET}, export_int8_onnx, {load_data, create}},
    {"export as C", "table.csv", {LINEAR}, export_c, {load_data, create, combine}},
    {"export a far target as ONNX", "far.csv", {SENTINEL}, export_onnx, {load_data, create}},
    {"export a far target as C", "far.csv", {SENTINEL}, export_c, {load_data, create}},
    {"derive an ensemble", "table.csv", {LINEAR}, run_predictor, {load_data, create, combine}},
};

/* ---- What came of it ---- */

static uLong add(uLong sum, const void *bytes, size_t size) {
  return bytes ? crc32_z(sum, bytes, size) : sum;
}

static uLong add_names(uLong sum, const Names *names) {
  for (size_t i = 0; i < names->count; i++)
    sum = add(sum, names->names[i], strlen(names->names[i]) + 1);
  return sum;
}

static uLong add_data(uLong sum) {
  for (const minnow_data *set = held.data; set; set = set->test) {
    size_t count = set->rows * set->features;
    sum = add(sum, set->inputs, count * element_size(set->element));
    sum = add(sum, set->residuals, count * sizeof *set->residuals);
    sum = add(sum, set->cells, count * sizeof *set->cells);
    sum = add(sum, set->labels, set->rows * sizeof *set->labels);
    sum = add(sum, set->targets, set->rows * set->target_count * sizeof *set->targets);
    sum = add(sum, set->weights, set->rows * sizeof *set->weights);
    sum = add_names(add_names(sum, &set->classes), &set->kept);
    for (size_t i = 0; i < set->schema.input_count; i++)
      sum = add_names(sum, &set->schema.inputs[i].categories);
  }
  return sum;
}

static uLong checksum(void) {
  size_t size = 0;
  uint8_t *bytes = access("out", F_OK) ? NULL : read_file("out", &size);
  uLong sum = add_data(add(add(0, bytes, size), held.outputs, sizeof held.outputs));
  free(bytes);
  if (!held.model)
    return sum;
  const char *metadata;
  assert_ok(minnow_model_metadata(held.model, &metadata));
  sum = add(sum, metadata, strlen(metadata));
  return add(sum, held.model->parameters, held.model->net.parameter_count * sizeof(float));
}

static void release(void) {
  minnow_predictor_free(held.predictor);
  minnow_evaluation_free(held.evaluation);
  minnow_reader_free(held.reader);
  minnow_sweep_free(held.sweep);
  minnow_model_free(held.model);
  minnow_data_free(held.data);
  minnow_options_free(held.options);
  minnow_profile_free(held.profile);
  memset(&held, 0, sizeof held);
}

static int count_descriptors(void) {
  int count = 0;
  for (int descriptor = 0; descriptor < 32; descriptor++)
    count += fcntl(descriptor, F_GETFD) >= 0;
  return count;
}

typedef struct {
  Status status;
  uLong sum;     /* of all that is held, after a success */
  long requests; /* for memory, by the step that is tried */
} Outcome;

static Outcome play(long first_refused, long last_refused) {
  remove("out");
  for (const Step *step = scenario->before; *step; step++)
    assert_ok((*step)());
  mn_set_error("no message");
  heap_refuse(first_refused, last_refused);
  Outcome outcome = {.status = scenario->tried()};
  outcome.requests = heap.requests;
  heap_refuse(0, 0);
  outcome.sum = outcome.status ? 0 : checksum();
  release();
  return outcome;
}

/* libzip 1.7 loses one small block if it runs out of memory part-way through opening a member. */
static bool libzip_lost_it(long blocks) {
  Dl_info place;
  return blocks == 1 && strstr(minnow_error(), "array \"") && dladdr(heap.caller, &place) &&
         strstr(place.dli_fname, "libzip");
}

/* NULL if all is well. It gives the number of requests that were made. */
static const char *find_fault(long first_refused, long last_refused, uLong usual_sum,
                              long *requests) {
  long blocks = heap.blocks;
  heap.caller = NULL;
  Outcome outcome = play(first_refused, last_refused);
  *requests = outcome.requests;
  if (outcome.status && (outcome.status != MINNOW_NO_MEMORY || !strstr(minnow_error(), "memory")))
    return "the wrong failure";
  if (!outcome.status && outcome.sum != usual_sum)
    return "another result";
  if (heap.blocks != blocks) { /* glibc's caches settle, but a leak comes again */
    blocks = heap.blocks;
    play(first_refused, last_refused);
  }
  long lost = heap.blocks - blocks;
  return lost && !libzip_lost_it(lost) ? "a leak" : NULL;
}

static void fail_each_allocation(void **state) {
  scenario = *state;
  release();
  assert_ok(play(0, 0).status); /* libraries keep some things from their first call */
  Outcome usual = play(0, 0);
  int descriptors = count_descriptors();
  assert_true(usual.requests > 0);
  for (long request = 1; request <= usual.requests; request++) {
    long made = LONG_MAX; /* if the refused request is the last, there are no more to refuse */
    for (int lasting = 0; lasting < 2 && made > request; lasting++) {
      const char *fault = find_fault(request, lasting ? LONG_MAX : request, usual.sum, &made);
      if (fault)
        fail_msg("refusing request %ld of %ld%s gives %s: %s", request, usual.requests,
                 lasting ? " and all later ones" : "", fault, minnow_error());
    }
  }
  assert_int_equal(count_descriptors(), descriptors);
  glob_t found;
  assert_int_equal(glob(".minnow-*", 0, NULL, &found), GLOB_NOMATCH);
}

static void predicting_allocates_nothing(void **state) {
  (void)state;
  enum { ROWS = 150 };
  static float inputs[ROWS * 16], outputs[ROWS * 3], slopes[ROWS * 16 * 3];
  static const Scenario models[] = {
      {"dense", "table.csv", {NET}, create, {load_data}},
      {"encoded", "table.csv", {ENCODED}, create, {load_data}},
      {"convolutional", ARRAYS, create, {load_data}},
      {"ensemble", "table.csv", {LINEAR}, combine, {load_data, create}},
  };
  for (scenario = models; scenario < models + COUNT(models); scenario++) {
    for (const Step *step = scenario->before; *step; step++)
      assert_ok((*step)());
    assert_ok(scenario->tried());
    assert_true(minnow_model_features(held.model) <= 16 && minnow_model_outputs(held.model) <= 3);
    assert_ok(minnow_predictor_create(held.model, &held.predictor));
    heap_refuse(0, 0);
    for (size_t rows = 1; rows <= ROWS; rows += ROWS - 1) {
      assert_ok(minnow_predictor_run(held.predictor, inputs, rows, outputs));
      assert_ok(minnow_predictor_derive(held.predictor, inputs, rows, outputs, slopes));
    }
    assert_int_equal(heap.requests, 0);
    release();
  }
}

int main(void) {
#ifdef MINNOW_SANITIZED
  puts("Skipped: AddressSanitizer has an allocator of its own.");
  return SKIPPED;
#endif
  struct CMUnitTest tests[COUNT(scenarios) + 1] = {cmocka_unit_test(predicting_allocates_nothing)};
  for (size_t i = 0; i < COUNT(scenarios); i++)
    tests[i + 1] = (struct CMUnitTest){scenarios[i].name, fail_each_allocation,
                                       .initial_state = (void *)&scenarios[i]};
  void *folder;
  if (enter_scratch(&folder))
    return 1;
  write_sample_tables();
  write_text("far.csv", "x,y\n1,1700000000.5\n-99,1700000002\n4,1700000007\n");
  write_sample_arrays();
  write_sample_images();
  int failed = cmocka_run_group_tests(tests, NULL, NULL);
  return leave_scratch(&folder) || failed;
}
