/* The model file: what is written, and that nothing unsound is loaded. */
#include "support/checksum.h"

#include "model/file.h"

#include <errno.h>
#include <math.h>

/* Spelled out from the format's description, as write_safetensors takes it. */
#define STANDARD "{`kind`:`standard`,`mean`:[0.10000000000000001,-2.5],`deviation`:[1.5,3.0]}"
#define TASK                                                                                       \
  "`loss`:`cross-entropy`,`inputs`:{`shape`:[2],`scaling`:" STANDARD "},`classes`:[`no`,`yes`]"
#define BY_CHANNEL "{`kind`:`standard_by_channel`,`mean`:[4.0],`deviation`:[0.5]}"
#define NONE "{`kind`:`none`}"
/* In place of TASK. */
#define TARGETS(loss, fields)                                                                      \
  "`loss`:`" loss "`,`inputs`:{`shape`:[1,2,1],`scaling`:" BY_CHANNEL "},`targets`:{" fields "}"
#define REGRESSION TARGETS("mse", "`count`:2,`scaling`:" STANDARD ",`levels`:[-1.0,1.0]")
static const char sample[] =
    "{'__metadata__':{'minnow':'{`format`:1,`layers`:`dense(2)`,`bias`:true," TASK
    ",`epochs_done`:7,`options`:{}}'},"
    "'0.weight':{'dtype':'F32','shape':[2,2],'data_offsets':[8,24]},"
    "'0.bias':{'dtype':'F32','shape':[2],'data_offsets':[0,8]}}";
static const float stored[] = {5, 6, 1, 2, 3, 4, 0}, parameters[] = {1, 2, 3, 4, 5, 6};

/* Writes the sample to "model", with `old` replaced in its header. */
static void write_sample(const char *old, const char *new, const float *values, size_t count) {
  write_safetensors("model", sample, old, new, values, count);
}

static minnow_model *load_sample(const char *old, const char *new) {
  write_sample(old, new, stored, 6);
  minnow_model *model;
  assert_ok(minnow_model_load("model", &model));
  return model;
}

static void assert_refused(const char *path, const char *words) {
  minnow_model *model;
  assert_fails(minnow_model_load(path, &model), MINNOW_BAD_DATA, words);
  assert_memory_equal(minnow_error(), path, strlen(path));
  assert_null(model);
}

static void a_model_survives_a_round_trip(void **state) {
  (void)state;
  minnow_model *model = load_sample("", ""), *again;
  assert_memory_equal(model->parameters, parameters, sizeof parameters);
  assert_true(model->scaling.mean[0] == 0.1 && model->epochs_done == 7);
  assert_string_equal(minnow_model_class(model, 1), "yes");
  model->scaling.mean[1] = 1e30 / 3;
  model->scaling.deviation[0] = 1e-30 / 7;
  assert_ok(minnow_options_set(minnow_model_options(model), "lr", "0.025"));
  assert_ok(minnow_model_save(model, "first"));

  size_t size;
  uint8_t *first = read_file("first", &size);
  assert_int_equal(first[0] % 8, 0);
  assert_ok(minnow_model_load_bytes(first, size, &again));
  assert_memory_equal(again->scaling.mean, model->scaling.mean, 2 * sizeof(double));
  assert_memory_equal(again->scaling.deviation, model->scaling.deviation, 2 * sizeof(double));
  assert_true(model->format == 1 && again->format == 1);
  assert_true(mn_option_real(&again->options, OPTION_LR) == 0.025);
  assert_ok(minnow_model_save(again, "second"));
  assert_same_files("first", "second");
  free(first);
  minnow_model_free(again);
  minnow_model_free(model);
}

static void the_metadata_is_as_documented(void **state) {
  (void)state;
  static const char start[] =
      "{\"format\":1,\"layers\":\"dense(2)\",\"bias\":true,\"loss\":\"cross-entropy\","
      "\"inputs\":{\"shape\":[2],\"scaling\":{\"kind\":\"divide\",\"by\":255}},"
      "\"classes\":[\"no\",\"yes\"],\"epochs_done\":7,\"options\":{";
  const char *json;
  minnow_model *model = load_sample(STANDARD, "{`by`:255.0,`kind`:`divide`}");
  assert_ok(minnow_model_metadata(model, &json));
  assert_memory_equal(json, start, strlen(start));
  model->scaling.divisor = 1;
  assert_ok(minnow_model_metadata(model, &json));
  assert_non_null(strstr(json, "\"scaling\":{\"kind\":\"none\"}"));
  minnow_model_free(model);
}

static void a_regression_model_means_what_it_says(void **state) {
  (void)state;
  minnow_model *model = load_sample(TASK, REGRESSION);
  minnow_predictor *predictor;
  float outputs[2];
  assert_ok(minnow_predictor_create(model, &predictor));
  assert_ok(minnow_predictor_run(predictor, (float[]){5, 3.5F}, 1, outputs));
  /* The inputs become 2 and -1. */
  assert_true(fabs(outputs[0] - ((2 - 2 + 5) * 1.5 + 0.1)) < 1e-5);
  assert_true(fabs(outputs[1] - ((6 - 4 + 6) * 3 - 2.5)) < 1e-5);
  char wanted[] = REGRESSION;
  for (char *quote; (quote = strchr(wanted, '`'));)
    *quote = '"';
  const char *json;
  assert_ok(minnow_model_metadata(model, &json));
  assert_non_null(strstr(json, wanted));
  minnow_predictor_free(predictor);
  minnow_model_free(model);
}

static void only_a_default_rate_follows_the_optimiser(void **state) {
  (void)state;
  static const char *const cases[][2] = {{"`options`:{`lr`:0.001}", "0.1"},
                                         {"`options`:{`lr`:0.5}", "0.5"}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    minnow_model *model = load_sample("`options`:{}", cases[i][0]);
    assert_ok(minnow_options_set(&model->options, "optimizer", "sgd"));
    assert_string_equal(minnow_options_get(&model->options, "lr"), cases[i][1]);
    minnow_model_free(model);
  }
}

static int keep_note(const minnow_event *event, void *note) {
  if (event->kind == MINNOW_EVENT_NOTE)
    snprintf(note, MESSAGE_SIZE, "%s", event->message);
  return 0;
}

static void a_later_releases_options_are_kept_until_it_is_trained(void **state) {
  (void)state;
  minnow_model *copy,
      *model = load_sample(
          "`options`:{}", "`options`:{`smoothing`:0.5,`optimizer`:`lion`,`init`:`eye`,`epochs`:0}");
  assert_ok(minnow_model_combine((const minnow_model *[]){model}, 1, &copy));
  minnow_model_free(model);
  const char *json;
  assert_ok(minnow_model_metadata(copy, &json));
  assert_true(strstr(json, "\"init\":\"eye\",\"optimizer\":\"lion\"") &&
              strstr(json, "\"smoothing\":0.5"));
  minnow_data *data;
  char note[MESSAGE_SIZE] = "";
  assert_ok(minnow_data_wrap(parameters, MINNOW_FLOAT32, 2, 2, &data));
  assert_ok(minnow_data_set_classes(data, (int32_t[]){0, 1}, (const char *[]){"no", "yes"}, 2));
  minnow_options_observe(&copy->options, keep_note, note);
  assert_ok(minnow_train(copy, data, NULL));
  assert_non_null(strstr(note, "trained with --smoothing 0.5"));
  assert_ok(minnow_model_metadata(copy, &json));
  assert_true(strstr(json, "\"optimizer\":\"adam\"") && !strstr(json, "\"smoothing"));
  minnow_data_free(data);
  minnow_model_free(copy);
}

static void headers_that_do_not_add_up_are_refused(void **state) {
  (void)state;
  static const char *const cases[][3] = {
      {"'0.bias'", "'0.weight'", "duplicate"},
      {"'0.bias'", "'1.bias'", "\"0.bias\" is missing"},
      {"`bias`:true", "`bias`:false", "\"0.bias\" is extra"},
      {"[2,2]", "[4,1]", "[4, 1], but must be [2, 2]"},
      {"[2,2]", "[2,3]", "offsets span 16"},
      {"[2,2]", "[4294967296,4294967296]", "impossible shape"},
      {"[2,2]", "[-2,-2]", "impossible shape"},
      {"[8,24]", "[4,20]", "overlap"},
      {"[8,24]", "[12,28]", "gap"},
      {"[8,24]", "[24,8]", "data_offsets"},
      {"F32", "BF16", "BF16"},
      {"`format`:1", "`format`:3", "newer"},
      {"`format`:1,", "", "format"},
      {"dense(2)", "dunce(2)", "a later release may: layer 0: \"dunce\""},
      {"dense(2)", "dense(3)", "2 classes"},
      {"dense(2)", "dense(9000) dense(200000) dense(2)", "0.weight"},
      {"cross-entropy", "hinge", "a later release may: --loss"},
      {"`yes`", "`no`", "twice"},
      {"`yes`", "1", "class 1 is not"},
      {"`shape`:[2]", "`shape`:[0]", "0 inputs"},
      {"[1.5,3.0]", "[1.5]", "1 values, not 2"},
      {"`shape`:[2]", "`shape`:[1,2]", "one or three"},
      {"`shape`:[2]", "`shape`:[-1,-2,1]", "at least 1"},
      {"`shape`:[2]", "`shape`:[4294967296,4294967296,1]", "limit"},
      {STANDARD, BY_CHANNEL, "no image"},
      {"cross-entropy", "mse", "needs \"targets\""},
      {"`classes`", "`kinds`", "either"},
      {"`classes`", "`targets`:{},`classes`", "either"},
      {TASK, TARGETS("cross-entropy", "`count`:2,`scaling`:" NONE), "needs \"classes\""},
      {TASK, TARGETS("mse", "`count`:3,`scaling`:" NONE), "3 targets for 2 outputs"},
      {TASK, TARGETS("mse", "`count`:2"), "in \"targets\""},
      {TASK, TARGETS("mse", "`count`:2,`scaling`:" NONE ",`levels`:[1,0]"), "levels"},
      {TASK, TARGETS("mse", "`count`:2,`scaling`:" NONE ",`levels`:[0,1e39]"), "levels"},
      {TASK, TARGETS("binary-cross-entropy", "`count`:2,`scaling`:" STANDARD), "probabilities"},
      {"[1.5,3.0]", "[1.5,0]", "deviation[1]"},
      {"[1.5,3.0]", "[1.5,1e-300]", "deviation[1]"},
      {"-2.5]", "-1e300]", "mean[1]"},
      {"[1.5,3.0]", "[1.5,1e999]", "overflow"},
      {STANDARD, "{`kind`:`divide`,`by`:0}", "positive"},
      {"standard", "robust", "robust"},
      {"`epochs_done`:7", "`epochs_done`:-1", "epochs_done"},
      {"`epochs_done`:7,", "", "epochs_done"},
      {"`options`:{}", "`options`:{`lr`:[1]}", "\"lr\" is not a string"},
      {"`options`:{}", "`options`:{`checkpoint`:`run`}", "not an option that a model stores"},
      {"'minnow'", "'other'", "--layers"},
  };
  for (size_t i = 0; i < COUNT(cases); i++) {
    write_sample(cases[i][0], cases[i][1], stored, 6);
    assert_refused("model", cases[i][2]);
  }
}

static void other_files_are_named(void **state) {
  (void)state;
  assert_refused("absent", "No such file");
  assert_refused(".", "folder");
  static const char *const cases[][2] = {
      {"", "empty"},
      {"<!DOCTYPE html>", "web page"},
      {"PK\3\4 and so on", "torch.save"},
      {"\x80\2 and so on", "torch.save"},
      {"some other text", "not a safetensors file"},
      {"12345678{}", "limit is 100"},
  };
  for (size_t i = 0; i < COUNT(cases); i++) {
    write_text("model", cases[i][0]);
    assert_refused("model", cases[i][1]);
  }
  write_sample("", "", stored, 7);
  assert_refused("model", "trailing bytes");
}

static void weights_must_be_finite(void **state) {
  (void)state;
  minnow_model *model = load_sample("", "");
  model->parameters[5] = INFINITY;
  assert_fails(minnow_model_save(model, "saved"), MINNOW_DIVERGED, "0.bias");
  assert_int_equal(access("saved", F_OK), -1);
  minnow_model_free(model);
  write_sample("", "", (float[]){0, 0, 0, NAN, 0, 0}, 6);
  assert_refused("model", "\"0.weight\" is not finite at index 1");
}

static void bare_weights_can_start_a_net(void **state) {
  (void)state;
  write_sample("'minnow'", "'other'", stored, 6);
  minnow_model *model;
  assert_ok(mn_model_load_if_ours("model", &model));
  assert_null(model);
  Net net = {0}, wider = {0};
  float values[8];
  assert_ok(mn_net_parse(&net, "dense(2)", (NetSpec){.input.channels = 2, .bias = true}));
  assert_ok(mn_weights_load("model", &net, values));
  assert_memory_equal(values, parameters, sizeof parameters);
  assert_ok(mn_net_parse(&wider, "dense(2)", (NetSpec){.input.channels = 3, .bias = true}));
  assert_fails(mn_weights_load("model", &wider, values), MINNOW_BAD_DATA, "0.weight");
  mn_net_release(&net);
  mn_net_release(&wider);
}

static void cut_and_mutate(const char *task) {
  minnow_model *model = load_sample(TASK, task);
  assert_ok(minnow_model_save(model, "model"));
  minnow_model_free(model);
  size_t size;
  uint8_t *bytes = read_file("model", &size), *damaged = malloc(size);
  for (size_t kept = 1; kept < size; kept++)
    assert_fails(minnow_model_load_bytes(bytes, kept, &model), MINNOW_BAD_DATA, "cut off");
  drop_checksum(bytes, size);
  for (unsigned seed = 0; seed < 5000; seed++) {
    mutate(bytes, size, seed, damaged);
    Status status = minnow_model_load_bytes(damaged, size, &model);
    if (status != (model ? MINNOW_OK : MINNOW_BAD_DATA))
      fail_msg("seed %u gave status %d", seed, status);
    minnow_model_free(model);
  }
  free(damaged);
  free(bytes);
}

static void cuts_and_mutations_are_survived(void **state) {
  (void)state;
  cut_and_mutate(TASK);
  cut_and_mutate(REGRESSION);
}

/* A flip in the checksum's key or in the padding may pass, and changes nothing. */
static void no_flipped_bit_gives_another_model(void **state) {
  (void)state;
  minnow_model *model = load_sample(TASK, REGRESSION), *other;
  const char *json, *other_json;
  assert_ok(minnow_model_save(model, "model"));
  minnow_model_free(model);
  assert_ok(minnow_model_load("model", &model));
  assert_ok(minnow_model_metadata(model, &json));
  size_t size;
  uint8_t *bytes = read_file("model", &size);
  for (size_t bit = 0; bit < 8 * size; bit++) {
    bytes[bit / 8] ^= 1 << bit % 8;
    Status status = minnow_model_load_bytes(bytes, size, &other);
    bytes[bit / 8] ^= 1 << bit % 8;
    if (status == MINNOW_BAD_DATA)
      continue;
    assert_ok(status || minnow_model_metadata(other, &other_json));
    assert_string_equal(other_json, json);
    assert_memory_equal(other->parameters, parameters, sizeof parameters);
    minnow_model_free(other);
  }
  free(bytes);
  minnow_model_free(model);
}

static long allocations_left; /* the one that finds this at 0 fails */

static void *scarce_malloc(size_t size) {
  if (allocations_left--)
    return malloc(size);
  errno = ENOMEM;
  return NULL;
}

static void a_save_that_runs_out_of_memory_spoils_nothing(void **state) {
  (void)state;
  minnow_model *model = load_sample("", "");
  assert_ok(minnow_model_save(model, "model"));
  assert_ok(minnow_model_save(model, "copy"));
  for (long sound = 0; allocations_left < 0 || !sound; sound++) {
    allocations_left = sound;
    json_set_alloc_funcs(scarce_malloc, free);
    Status status = minnow_model_save(model, "model");
    json_set_alloc_funcs(malloc, free);
    assert_true(status == MINNOW_OK || status == MINNOW_NO_MEMORY);
    assert_same_files("model", "copy");
  }
  minnow_model_free(model);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      scratch_test(a_model_survives_a_round_trip),
      scratch_test(the_metadata_is_as_documented),
      scratch_test(a_regression_model_means_what_it_says),
      scratch_test(only_a_default_rate_follows_the_optimiser),
      scratch_test(a_later_releases_options_are_kept_until_it_is_trained),
      scratch_test(headers_that_do_not_add_up_are_refused),
      scratch_test(other_files_are_named),
      scratch_test(weights_must_be_finite),
      scratch_test(bare_weights_can_start_a_net),
      scratch_test(a_save_that_runs_out_of_memory_spoils_nothing),
      scratch_test(cuts_and_mutations_are_survived),
      scratch_test(no_flipped_bit_gives_another_model),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
