/* An ensemble's file: what it means, what is written, and that nothing unsound is loaded. */
#include "support/files.h"

#include "base/base.h"

#include <math.h>

/* Spelled out from the format's description, as write_safetensors takes it. */
#define PREPROCESSING(width, scaling, column)                                                      \
  "{`inputs`:{`shape`:[" width "],`scaling`:{`kind`:`none`}},`targets`:{`count`:1,`scaling`:"      \
  "{`kind`:" scaling "}},`table`:{`columns`:2,`inputs`:[{`name`:`town`,`position`:1," column       \
  "}],`targets`:[{`name`:`price`,`position`:2}]}}"
#define FIRST                                                                                      \
  PREPROCESSING("2", "`none`", "`categories`:[`a`],`pooled`:[`b`,`c`],`shares`:[0.5,0.5]")
#define SECOND PREPROCESSING("1", "`divide`,`by`:10", "`categories`:[`c`],`shares`:[1.0]")
#define MEMBER(index)                                                                              \
  "{`layers`:`dense(1)`,`bias`:false,`loss`:`mse`,`epochs_done`:7,`options`:{},"                   \
  "`preprocessing`:" index "}"
#define START "{`format`:1,`preprocessing`:[" FIRST "," SECOND "],`members`:["
#define MEMBERS MEMBER("0") "," MEMBER("1") "," MEMBER("0")
static const char sample[] =
    "{'__metadata__':{'minnow':'" START MEMBERS "]}'},"
    "'members.0.0.weight':{'dtype':'F32','shape':[1,2],'data_offsets':[0,8]},"
    "'members.1.0.weight':{'dtype':'F32','shape':[1,1],'data_offsets':[8,12]},"
    "'members.2.0.weight':{'dtype':'F32','shape':[1,2],'data_offsets':[12,20]}}";
static const float stored[] = {3, 6, 9, 30, 60};

static void it_means_what_it_says(void **state) {
  (void)state;
  static const float wanted[] = {(3 + 0 + 30) / 3., (6 + 0 + 60) / 3., (6 + 90 + 60) / 3., 0,
                                 (4.5 + 90 + 45) / 3};
  minnow_model *model;
  minnow_data *data;
  minnow_predictor *predictor;
  float inputs[5 * 3], outputs[5];
  write_safetensors("model", sample, "", "", stored, 5);
  write_text("new.csv", "town,price\na,1\nb,1\nc,1\nd,1\nNA,1\n");
  assert_ok(minnow_model_load("model", &model));
  assert_ok(minnow_data_read("new.csv", MINNOW_FOR_PREDICTION, model, NULL, &data));
  assert_ok(minnow_predict(model, data, 0, 5, outputs));
  assert_memory_equal(outputs, wanted, sizeof wanted);
  assert_int_equal(minnow_model_features(model), 3);
  assert_ok(minnow_model_encode(model, data, 0, 5, inputs));
  assert_ok(minnow_predictor_create(model, &predictor));
  assert_ok(minnow_predictor_run(predictor, inputs, 5, outputs));
  assert_memory_equal(outputs, wanted, sizeof wanted);
  minnow_predictor_free(predictor);
  minnow_data_free(data);
  minnow_model_free(model);
}

static void it_is_written_as_documented(void **state) {
  (void)state;
  char start[] = START "{`layers`:`dense(1)`,`bias`:false,`loss`:`mse`,`epochs_done`:7,`options`:{";
  for (char *quote; (quote = strchr(start, '`'));)
    *quote = '"';
  minnow_model *model;
  const char *json;
  write_safetensors("model", sample, "", "", stored, 5);
  assert_ok(minnow_model_load("model", &model));
  assert_ok(minnow_model_metadata(model, &json));
  assert_memory_equal(json, start, strlen(start));
  assert_non_null(strstr(json, "},\"preprocessing\":0}]}"));
  assert_ok(minnow_model_save(model, "saved"));
  size_t size;
  uint8_t *bytes = read_file("saved", &size);
  assert_memory_equal(bytes + size - sizeof stored, stored, sizeof stored);
  free(bytes);
  minnow_model_free(model);
}

static void headers_that_do_not_add_up_are_refused(void **state) {
  (void)state;
  static const char *const cases[][3] = {
      {"`format`:1", "`format`:2", "newer"},
      {MEMBERS, MEMBER("0"), "lists 1"},
      {MEMBERS, MEMBER("0") "," MEMBER("1"), "\"members.2.0.weight\" is extra"},
      {MEMBERS, MEMBERS "," MEMBER("1"), "\"members.3.0.weight\" is missing"},
      {MEMBER("1"), MEMBER("0"), "\"members.1.0.weight\" has shape"},
      {MEMBER("1"), MEMBER("2"), "member 1 has no number"},
      {MEMBER("1"), MEMBER("-1"), "member 1 has no number"},
      {MEMBER("1"), MEMBER("0.0"), "member 1 has no number"},
      {MEMBER("1"), "7", "member 1 has no number"},
      {SECOND, "7", "member 1: a field is missing"},
      {"dense(1)", "dunce(1)", "member 0: "},
      {"`by`:10", "`by`:0", "member 1: in \"targets\""},
      {"`b`,`c`", "`a`,`c`", "\"a\" is there twice"},
      {"`town`", "`city`", "member 1 has other input columns"},
      {"`price`", "`cost`", "member 1 has other targets"},
      {"`members`", "`classes`:[`x`],`members`", "either"},
  };
  minnow_model *model;
  for (size_t i = 0; i < COUNT(cases); i++) {
    write_safetensors("model", sample, cases[i][0], cases[i][1], stored, 5);
    assert_fails(minnow_model_load("model", &model), MINNOW_BAD_DATA, cases[i][2]);
  }
  write_safetensors("model", sample, "", "", (float[]){0, 0, 0, 0, NAN}, 5);
  assert_fails(minnow_model_load("model", &model), MINNOW_BAD_DATA,
               "\"members.2.0.weight\" is not finite at index 1");
}

static void mutations_are_survived(void **state) {
  (void)state;
  size_t size;
  write_safetensors("model", sample, "", "", stored, 5);
  uint8_t *bytes = read_file("model", &size), *damaged = malloc(size);
  for (unsigned seed = 0; seed < 2000; seed++) {
    minnow_model *model;
    mutate(bytes, size, seed, damaged);
    Status status = minnow_model_load_bytes(damaged, size, &model);
    if (status != (model ? MINNOW_OK : MINNOW_BAD_DATA))
      fail_msg("seed %u gave status %d", seed, status);
    minnow_model_free(model);
  }
  free(damaged);
  free(bytes);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      scratch_test(it_means_what_it_says),
      scratch_test(it_is_written_as_documented),
      scratch_test(headers_that_do_not_add_up_are_refused),
      scratch_test(mutations_are_survived),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
