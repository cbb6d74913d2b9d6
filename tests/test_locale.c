/* The library gives the same files and messages in a program that has chosen a locale. */
#include "support/files.h"

#include <locale.h>

/* Its decimal point is two bytes, as Pashto's is, and I has no small letter, as in Turkish. */
static void choose_an_odd_locale(void) {
  FILE *map = fopen("map", "w");
  fputs("<code_set_name> UTF-8\n<escape_char> /\n<mb_cur_min> 1\n<mb_cur_max> 2\nCHARMAP\n", map);
  for (int i = 0; i < 128; i++)
    fprintf(map, "<U%04X> /x%02x\n", i, i);
  fputs("<U066B> /xd9/xab\nEND CHARMAP\n", map);
  fclose(map);
  write_text("source", "LC_NUMERIC\ndecimal_point \"<U066B>\"\nthousands_sep \".\"\ngrouping 3\n"
                       "END LC_NUMERIC\nLC_CTYPE\ntolower (<U0041>,<U0061>)\nEND LC_CTYPE\n");
  /* It ends with 1 over the parts that are left out. */
  int status = system("localedef -c --quiet -f ./map -i ./source ./odd"); // NOLINT(cert-env33-c)
  assert_in_range(WEXITSTATUS(status), 0, 1);
  char *here = getcwd(NULL, 0);
  setenv("LOCPATH", here, 1);
  free(here);
  assert_true(setlocale(LC_NUMERIC, "odd") && setlocale(LC_CTYPE, "odd"));
  unsetenv("LOCPATH");
  assert_string_equal(localeconv()->decimal_point, "\xd9\xab");
}

static void train_and_export(void) {
  static const char *const settings[][2] = {{"layers", "dense(3) SIGMOID leaky_relu(0.25) dense"},
                                            {"lr", "0.025"},
                                            {"epochs", "2"},
                                            {"checkpoint", "run"},
                                            {"resume", "run"},
                                            {"device", "cpu"}};
  minnow_options *options;
  minnow_data *data;
  minnow_model *model;
  assert_ok(minnow_options_create(&options));
  assert_fails(minnow_options_set(options, "validation", "1.5"), MINNOW_BAD_USAGE, "0 to 0.99,");
  for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
    assert_ok(minnow_options_set(options, settings[i][0], settings[i][1]));
  write_text("table.csv", "x,y\n0.5,1.25\n1e-30,2.5\n2.12345678901234567890123,-0.75\n");
  assert_ok(minnow_data_read("table.csv", MINNOW_FOR_TRAINING, NULL, options, &data));
  assert_ok(minnow_model_create(options, data, &model));
  assert_ok(minnow_train(model, data, NULL));
  assert_ok(minnow_model_save(model, "model"));
  minnow_model_free(model);
  assert_ok(minnow_model_load("model", &model));
  assert_ok(minnow_model_export(model, "net.c"));
  minnow_model_free(model);
  minnow_data_free(data);
  minnow_options_free(options);
}

static void a_locale_changes_no_byte(void **state) {
  (void)state;
  static const char *const names[] = {"model", "run", "net.c"};
  enum { FILES = sizeof names / sizeof *names };
  uint8_t *wanted[FILES];
  size_t sizes[FILES], size;
  train_and_export();
  for (int i = 0; i < FILES; i++)
    wanted[i] = read_file(names[i], &sizes[i]);
  choose_an_odd_locale();
  train_and_export();
  assert_string_equal(localeconv()->decimal_point, "\xd9\xab");
  setlocale(LC_ALL, "C");
  for (int i = 0; i < FILES; i++) {
    uint8_t *found = read_file(names[i], &size);
    assert_int_equal(size, sizes[i]);
    assert_memory_equal(found, wanted[i], size);
    free(found);
    free(wanted[i]);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {scratch_test(a_locale_changes_no_byte)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
