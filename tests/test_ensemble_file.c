/* An ensemble's file: what it means, what is written, and that nothing unsound is loaded. */
#include "support/files.h"

#include "model/safetensors.h"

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

static void assert_has(const char *text, char *part) {
  for (char *quote; (quote = strchr(part, '`'));)
    *quote = '"';
  assert_non_null(strstr(text, part));
}

static void it_is_written_as_documented(void **state) {
  (void)state;
  char start[] = START "{`layers`:`dense(1)`,`bias`:false,`loss`:`mse`,`epochs_done`:7,`options`:{";
  minnow_model *model;
  const char *json;
  write_safetensors("model", sample, "", "", stored, 5);
  assert_ok(minnow_model_load("model", &model));
  assert_ok(minnow_model_metadata(model, &json));
  assert_has(json, start);
  assert_non_null(strstr(json, "},\"preprocessing\":0}]}"));
  assert_ok(minnow_model_save(model, "saved"));
  size_t size;
  uint8_t *bytes = read_file("saved", &size);
  assert_memory_equal(bytes + size - sizeof stored, stored, sizeof stored);
  free(bytes);
  minnow_model_free(model);
}

/* A text column of two inputs, and a column of numbers, in format 2. */
#define ENTRY(scaling, town, size, price)                                                          \
  "{`inputs`:{`shape`:[3],`scaling`:" scaling "},`targets`:{`count`:1,`scaling`:{`kind`:`none`}}," \
  "`table`:{`columns`:3,`inputs`:[{" town "},{" size "}],`targets`:[{" price "}]}}"
#define MEAN(of_size) "{`kind`:`standard`,`mean`:[0.0,0.0," of_size "],`deviation`:[1.0,1.0,2.0]}"
#define TOWN "`name`:`town`,`position`:1,`categories`:[`a`],`pooled`:[`b`],`shares`:"
#define UNPOOLED "`name`:`town`,`position`:1,`categories`:[`a`,`b`],`shares`:[0.5,0.5]"
#define SIZE "`name`:`size`,`position`:2,`mean`:"
#define PRICE "`name`:`price`,`position`:3"
#define WHOLE ENTRY(MEAN("4.0"), TOWN "[0.5,0.5]", SIZE "4.0", PRICE)
#define SHORT ENTRY(MEAN("5.0"), "`shares`:[0.25,0.75]", "", "")
#define SHORT_IN_FULL ENTRY(MEAN("5.0"), TOWN "[0.25,0.75]", SIZE "5.0", PRICE)
#define UNSCALED ENTRY("{`kind`:`none`}", UNPOOLED, "`mean`:4.0", "")
#define UNSCALED_IN_FULL ENTRY("{`kind`:`none`}", UNPOOLED, SIZE "4.0", PRICE)
#define ABRIDGED WHOLE "," SHORT "," UNSCALED
#define IN_FULL WHOLE "," SHORT_IN_FULL "," UNSCALED_IN_FULL
#define ONE_EACH MEMBER("0") "," MEMBER("1") "," MEMBER("2")

static void later_entries_leave_out_what_is_said_already(void **state) {
  (void)state;
  static const char header[] =
      "{'__metadata__':{'minnow':'{`format`:2,`preprocessing`:[" ABRIDGED "],`members`:[" ONE_EACH
      "]}'},"
      "'members.0.0.weight':{'dtype':'F32','shape':[1,3],'data_offsets':[0,12]},"
      "'members.1.0.weight':{'dtype':'F32','shape':[1,3],'data_offsets':[12,24]},"
      "'members.2.0.weight':{'dtype':'F32','shape':[1,3],'data_offsets':[24,36]}}";
  minnow_model *model;
  const char *json;
  write_safetensors("model", header, "", "", (float[9]){0}, 9);
  assert_ok(minnow_model_load("model", &model));
  assert_ok(minnow_model_metadata(model, &json));
  assert_has(json, (char[]){"[" IN_FULL "]"});
  assert_ok(minnow_model_save(model, "saved"));
  minnow_model_free(model);
  Safetensors file = {0};
  assert_ok(mn_safetensors_open(&file, "saved"));
  assert_has(file.metadata, (char[]){"{`format`:2,`preprocessing`:[" ABRIDGED "]"});
  mn_safetensors_close(&file);

  write_safetensors("model", header, "{`mean`:4.0}", "{}", (float[9]){0}, 9);
  assert_fails(minnow_model_load("model", &model), MINNOW_BAD_DATA, "member 2: in \"table\"");
}

static void headers_that_do_not_add_up_are_refused(void **state) {
  (void)state;
  static const char *const cases[][3] = {
      {"`format`:1", "`format`:3", "newer"},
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
      scratch_test(later_entries_leave_out_what_is_said_already),
      scratch_test(headers_that_do_not_add_up_are_refused),
      scratch_test(mutations_are_survived),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
