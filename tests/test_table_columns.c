/* What a table's columns are taken for, on their own and for a model. */
#include "support/tables.h"

#define ABC "a,b,c\n1,p,0.5\n2,q,1.5\n"

static void options_choose_the_columns(void **state) {
  (void)state;
  static const Reading readings[] = {
      {ABC, NULL, "a b > c | 1 <p> > 0.5 | 2 <q> > 1.5", NULL},
      {ABC, "target=B", "a c > b | 1 0.5 > <p> | 2 1.5 > <q>", NULL},
      {ABC, "target=3,a", "b > c a | <p> > 0.5 1 | <q> > 1.5 2", NULL},
      {ABC, "drop=c", "a > b | 1 > <p> | 2 > <q>", NULL},
      {ABC, "sample-weight=c", "a > b | 1 > <p> | 2 > <q>", NULL},
      {ABC, "text=a,c drop=2", "a > c | <1> > <0.5> | <2> > <1.5>", NULL},
      {"a,A,y\n1,2,3\n", "target=A", "a y > A | 1 3 > <2>", NULL},
      {"a,\"a, b\",c,d\n1,2,3,4\n", "target=A,_b,a", "c d > a, b a | 3 4 > 2 1", NULL},
      {"Label,a,b\n1,2,3\n", NULL, "Label a > b | 1 2 > <3>",
       "column \"b\" is taken for the target, being last; if column \"Label\" is meant, name it "
       "with --target"},
      {"Label,a,b\n1,2,3\n", "target=b", "Label a > b | 1 2 > <3>", NULL},
      {"Label,a,b\n1,2,3\n", "drop=label", "a > b | 2 > <3>", NULL},
      {"x,1,2\n7,8,9\n", "header=yes target=1", "x 2 > 1 | 7 9 > <8>", "which is column 2"},
  };
  check_readings(readings, COUNT(readings));
  static const Refusal refusals[] = {
      {"price,y\n1,2\n", "target=prise", 2,
       "no column \"prise\" for --target; did you mean \"price\"?"},
      {ABC, "drop=0", 2, "numbered from 1 to 3"},
      {"1,5\n3,4\n", "target=y", 2, "it has no header"},
      {"ab,AB,y\n1,2,3\n", "target=Ab", 2, "several columns like \"Ab\""},
      {ABC, "target=a drop=a", 2, "cannot be both left out and a target"},
      {ABC, "text=a sample-weight=a", 2, "but a weight is a number"},
      {ABC, "target=a,1", 2, "named twice"},
      {ABC, "target=a,b", 3, "several targets must all be numbers"},
      {ABC, "target=b loss=mse", 3, "regression needs numbers"},
      {ABC, "drop=a,b", 3, "no column left for an input"},
      {"a,w,y\n1,-1,0\n", "sample-weight=w", 3,
       "line 2, column \"w\": \"-1\" is a negative weight"},
      {"a,w,y\n1,,0\n", "sample-weight=w", 3, "is a missing weight"},
      {"a,w,y\n1,0,0\n", "sample-weight=w", 3, "column \"w\": the weights are all zero"},
      {"a,y\n1,\n2,\n3,p\n", NULL, 2,
       "column \"y\", is mostly missing; name the one to predict with --target"},
      {"a,y\n1,\n", "target=y", 3, "no row with a value in column \"y\""},
  };
  check_refusals(refusals, COUNT(refusals));
  assert_ok(read_table("w,a,y\n2,1,p\n9,1,\n8,2,q\n", "sample-weight=w"));
  assert_memory_equal(data->weights, ((float[]){0.25F, 1}), 2 * sizeof(float));
  assert_string_equal(minnow_data_target_source(data), "column \"y\" (the last)");
  assert_int_equal(data->schema.columns, 3);
  assert_int_equal(data->schema.inputs[0].about.position, 2);
}

static void targets_are_classes_or_values(void **state) {
  (void)state;
  assert_ok(read_table("a,y\n1,10\n2,2.0\n3,2\n4,-0\n5,0\n", NULL));
  assert_string_equal(shown(), "a > y | 1 > <10> | 2 > <2.0> | 3 > <2.0> | 4 > <-0> | 5 > <-0>");
  assert_memory_equal(data->labels, ((int32_t[]){2, 1, 1, 0, 0}), 5 * sizeof(int32_t));
  assert_true(data->schema.targets[0].about.categorical);
  assert_ok(read_again("loss=mse"));
  assert_string_equal(shown(), "a > y | 1 > 10 | 2 > 2 | 3 > 2 | 4 > -0 | 5 > 0");
  assert_false(data->schema.targets[0].about.categorical);
  assert_ok(read_table("a,y\n1,9007199254740992\n2,9007199254740993\n", NULL));
  assert_int_equal(data->classes.count, 2);
  assert_ok(read_table("a,y\n1,1700000000.5\n2,1700000001.5\n", NULL));
  assert_true(exact_target(data, 1) == 1700000001.5);

  write_rows("y,a\n", 20, "%zu,%zu\n", "");
  assert_ok(read_again("target=y"));
  assert_int_equal(data->classes.count, 20);
  write_rows("y,a\n", 21, "%zu,%zu\n", "");
  assert_ok(read_again("target=y"));
  assert_true(data->targets[20] == 20);
  assert_ok(read_again("target=y loss=cross-entropy"));
  assert_int_equal(data->classes.count, 21);
  write_rows("a,y\n", 30, "1,id%zu\n", "");
  assert_fails(read_again(NULL), 2, "nearly unique, like names or ids; name the one");
}

static void inputs_of_no_use_are_left_out(void **state) {
  (void)state;
  static const struct {
    size_t rows;
    const char *format, *settings;
    size_t features;
    const char *note;
  } cases[] = {
      {30, "id%zu,%zu,%zu\n", NULL, 1, "column \"a\" is left out, as nearly all its text differs"},
      {50000, "id%zu,%zu,%zu\n", NULL, 1, "column \"a\" is left out, as nearly all"},
      {30, "id%zu,%zu,%zu\n", "text=a", 2, NULL},
      {6, "id%zu,%zu,%zu\n", NULL, 2, NULL},
      {30, "NA,%zu.5,%zu\n", NULL, 1, "column \"a\" is left out, as it has no values"},
      {9, "2024-05-1%zu 10:00,%zu,%zu\n", "dates=no", 1, "it holds dates"},
      {9, "\"May 1%zu, 2024\",%zu,%zu\n", "dates=no", 1, "it holds dates"},
      {30, "%zu,%zu,%zu\n", NULL, 1, "column \"a\" is left out, as it holds ids"},
      {30, "%zu,%zu,%zu\n", "numbers=a", 2, NULL},
      {30, "PC %zu,%zu,%zu\n7,0,0\n8,1,1\n", NULL, 2, "column \"a\" mixes numbers with words"},
      {9, "%zu kg,%zu,%zu\n", NULL, 2, "write them without their units"},
      {30, "1%2$zu.03.20%1$02zu,%2$zu,%3$zu\n", "dates=no", 1, "it holds dates"},
      {30, "1%2$zu.03.%1$02zu,%2$zu,%3$zu\n", "dates=no", 1, "it holds dates"},
      {30, "%1$zu kg,1,%2$zu\n%1$zu kg,2,%3$zu\n", NULL, 2, "looks like numbers with a unit"},
      {9, "-%zu m2,%zu,%zu\n", NULL, 2, "looks like numbers with a unit"},
      {9, "1 20%zu kg,%zu,%zu\n", NULL, 2, "looks like numbers with a unit"},
      {1, "red.,%zu,%zu\nred,1,1\n", NULL, 2, "has both \"red.\" and \"red\""},
  };
  for (size_t i = 0; i < COUNT(cases); i++) {
    write_rows("a,b,y\n", cases[i].rows, cases[i].format, "");
    assert_ok(read_again(cases[i].settings));
    assert_int_equal(data->features, cases[i].features);
    if (cases[i].note)
      assert_noted(cases[i].note);
    else
      assert_string_equal(notes, "");
    assert_string_equal(data->schema.inputs[data->features - 1].about.name, "b");
  }
  FILE *file = fopen("t", "w"); /* each word is new for 2,000 rows, and then they come again */
  for (int row = 0; row < 8000; row++)
    fprintf(file, "w%04d,%d\n", row % 2000, row % 2);
  fclose(file);
  assert_ok(read_again(NULL));
  assert_int_equal(data->schema.inputs[0].categories.count, 2000);
  assert_true(data->cells[7999] == 1999);
}

static void addresses_and_versions_are_text(void **state) {
  (void)state;
  static const char *const forms[] = {"10.0.1.%", "10.10.10.1%", "192.168.100.1%", "10.0.%",
                                      "v1.%",     "1.%-beta",    "1.%rc1",         "iOS 1.%"};
  for (size_t i = 0; i < 2 * COUNT(forms); i++) {
    const char *form = forms[i / 2], *hole = strchr(form, '%');
    FILE *file = fopen("t", "w");
    fputs("a;y\n", file);
    for (int row = 0; row < 90; row++)
      fprintf(file, "%.*s%d%s;0%c5\n", (int)(hole - form), form, 10 + row % 30, hole + 1,
              ".,"[i % 2]);
    fclose(file);
    assert_ok(read_again(NULL));
    assert_int_equal(data->schema.inputs[0].categories.count, 30);
    assert_true(data->targets[0] == 0.5);
  }
  assert_ok(read_table("a;y\n1.200.100.200;1\n1.200.300.400;2\n", NULL));
  assert_string_equal(shown(), "a > y | 1200100200 > <1> | 1200300400 > <2>");
}

static void make_model(const char *text, const char *settings) {
  minnow_model_free(model);
  model = NULL, purpose = MINNOW_FOR_TRAINING;
  assert_ok(read_table(text, settings));
  assert_ok(minnow_model_create(NULL, data, &model));
  purpose = MINNOW_FOR_PREDICTION;
}

#define FOUND "age zip | 30 <007> | 41 <AB1>"

static void a_model_finds_its_columns(void **state) {
  (void)state;
  make_model("id,kind,age,zip\n1,cat,5,AB1\n2,dog,6,CD2\n", "target=kind drop=id");
  static const Reading readings[] = {
      {"ZIP ;extra; Age\n007;x;30\nAB1;y;41\n", NULL, FOUND, NULL},
      {"age,zip,kind\n30,007,\n41,AB1,oops\n", NULL, FOUND, NULL},
      {"1,cat,30,007\n2,dog,41,AB1\n", NULL, FOUND, NULL},
      {"1,30,007\n2,41,AB1\n", NULL, FOUND, "without the target"},
      {"30,007\n41,AB1\n", NULL, FOUND, NULL},
      {"30,007,x\n41,AB1,y\n", "drop=3", FOUND, NULL},
      {"x,30,007\ny,41,AB1\n", "target=1", FOUND, "without the target"},
      {"age,zip\n30,007\n41,AB1\n", "target=kind text=zip", FOUND, NULL},
      {"age,zip\n30,007\n41,AB1\n", "target=sort", FOUND, "no column \"sort\", so --target"},
      {"30,AB1\n41,007\n", NULL, "age zip | 30 <AB1> | 41 <007>", NULL},
      {"NA,XY9\n", NULL, "age zip | ? <XY9>", "1 input cell"},
      {"30,\n", NULL, "age zip | 30 ?", "1 input cell"},
      {"age,zip\nNA,\n,\n", NULL, "age zip | ? ?", "1 line of only separators at the end gets no"},
      {"id,age,zip\n\" 0,\"\"1\",30,007\nNA,41,AB1\n", "keep=ID,2",
       "age zip | 30 <007> id= 0,\"1 age=30 | 41 <AB1> id=NA age=41", NULL},
  };
  check_readings(readings, COUNT(readings));
  static const Refusal refusals[] = {
      {"agee,zip\n1,A\n", NULL, 3,
       "lacks column \"age\", which is an input of the model; did you mean \"agee\"?"},
      {"AGE,Age,zip\n1,2,A\n", NULL, 3, "several columns like column \"age\""},
      {"age,zip\nold,A\n", NULL, 3, "line 2, column \"age\": \"old\" is not a number"},
      {"1,2,3,4,9\n", NULL, 3, "has 5 columns, but it has no header"},
      {"age,zip\n1,A\n", "keep=id", 2, "no column \"id\" for --keep"},
      {"age,zip\n1,A\n", "drop=age", 2, "an input of the model, so --drop cannot"},
      {"age,zip\n1,A\n", "keep=age,1", 2, "named twice in --keep"},
      {"age,zip\n1,A\n", "text=age", 2, "but the model takes numbers there"},
      {"age,zip\n1,A\n", "target=age", 2, "both an input and a target"},
  };
  check_refusals(refusals, COUNT(refusals));

  purpose = MINNOW_FOR_EVALUATION;
  static const Reading evaluated[] = {
      {"zip,age,Kind\nA,1,cat\nB,2,\n", NULL, "age zip > kind | 1 <A> > <cat>",
       "1 row has no target"},
      {"kind,zip,age\ncat,A,1\n", "target=2", "age zip > kind | 1 <A> > <cat>", NULL},
      {"zip,age,truth\nA,1,cat\n", "target=truth", "age zip > kind | 1 <A> > <cat>", NULL},
      {"9,cat,1,AB1\n", "target=kind drop=id", "age zip > kind | 1 <AB1> > <cat>",
       "no column \"id\", so --drop does nothing"},
  };
  check_readings(evaluated, COUNT(evaluated));
  assert_fails(read_table("zip,age,kind\nA,1,cat\n", "drop=kind"), 2, "is a target, so --drop");
  assert_fails(read_table("zip,age\nA,1\n", NULL), 3, "lacks column \"kind\", which is a target");
}

static void true_and_false_are_a_models_one_and_zero(void **state) {
  (void)state;
  make_model("a,b,y\n1,5,0.5\n0,6,1\n", NULL);
  static const Reading cases[] = {
      {"a,b\nTrue,5\nFALSE,6\n", NULL, "a b | 1 5 | 0 6", NULL},
      {"true,5\nNA,6\n", NULL, "a b | 1 5 | ? 6", "1 input cell"},
  };
  check_readings(cases, COUNT(cases));
  assert_fails(read_table("a,b\n1,5\n0,True\n", NULL), 3,
               "line 3, column \"b\": \"True\" is among");
  purpose = MINNOW_FOR_EVALUATION;
  assert_ok(read_table("a,b,y\n1,5,False\n", NULL));
  assert_string_equal(shown(), "a b > y | 1 5 > 0");
}

static void names_match_however_they_are_spelled(void **state) {
  (void)state;
  Names known = {(char *[]){"False", "True", "007", "New York"}, 4};
  Names found = {(char *[]){"0", "1.0", " TRUE", "7", "new\u00a0 york ", "NewYork", "2"}, 7};
  int32_t places[7];
  assert_ok(mn_classes_match(&known, &found, places));
  assert_holds(places, int32_t, 0, 1, 1, 2, 3, NAME_UNKNOWN, NAME_UNKNOWN);
  assert_ok(mn_names_match(&known, &found, places));
  assert_holds(places, int32_t, NAME_UNKNOWN, NAME_UNKNOWN, 1, NAME_UNKNOWN, 3);
  assert_ok(mn_classes_match(&found, &known, places));
  assert_holds(places, int32_t, 0, 2, 3, 4); /* the closer likeness wins */
}

static void prediction_drops_no_row_in_silence(void **state) {
  (void)state;
  make_model("c,x,y\n#f01,1,p\n#f02,2,q\n", NULL);
  static const Reading cases[] = {
      {"c,x\n,\n#f01,2\n,\n\n\"\",\"\"\n#f02,3\n,\n,\n", NULL,
       "c x | ? ? | <#f01> 2 | ? ? | ? ? | <#f02> 3",
       "2 lines of only separators at the end get no"},
      {",\n#f01,2\n", NULL, "c x | ? ? | <#f01> 2", "2 input cells"},
      {"c,x,id\n,\n#f01,2,7\n", "keep=id", "c x | ? ? id= | <#f01> 2 id=7", "2 input cells"},
      {"c,x\n#f01,2\n\n# so far\n#f02,3\n", NULL, "c x | <#f01> 2 | <#f02> 3", "1 comment line"},
      {"c x\n#f01 2\n \n#f02 3\n", NULL, "c x | <#f01> 2 | <#f02> 3", "1 blank line"},
  };
  check_readings(cases, COUNT(cases));
  assert_fails(read_table("c,x\n#f01,2\n#f01\n#f02,3\n", NULL), 3,
               "line 3, column \"x\": the row ends");
  make_model("x,y\n1,p\n2,q\n", NULL);
  static const Reading narrow[] = {
      {"x\n1\n\n\n2\n\n", NULL, "x | 1 | 2", "2 blank lines among the rows get no prediction"},
      {"x\n1\n2\n\n", NULL, "x | 1 | 2", NULL},
      {"\"\"\n1\n\"\"\n", NULL, "x | ? | 1 | ?", "2 input cells"},
  };
  check_readings(narrow, COUNT(narrow));
}

static void doubtful_matches_name_the_way_out(void **state) {
  (void)state;
  make_model("id,x1,x2,y\n1,2,3,p\n4,5,6,q\n", "drop=id");
  static const Reading cases[] = {
      {"7,5,9\n", NULL, "x1 x2 | 5 9", "the model's inputs with the target, use --drop 3"},
      {"7,5,9\n", "drop=3", "x1 x2 | 7 5", NULL},
  };
  check_readings(cases, COUNT(cases));
  assert_fails(read_table("X2,y\n1,p\n", NULL), 3, "an input of the model; add it");
  assert_fails(read_table("x2,x_1\n1,2\n", NULL), 3, "did you mean \"x_1\"");
}

static void small_and_nameless_models_find_theirs(void **state) {
  (void)state;
  make_model("city,y\nNew York,1\nSan Jose,2\n", NULL);
  assert_ok(read_table("city\nNew York\n\"\"\nSan Jose\n", NULL));
  assert_string_equal(shown(), "city | <New York> | ? | <San Jose>");
  make_model("x,y\n1,1.5\n2,2.5\n", NULL);
  assert_ok(read_table("x\n1,5\n2,25\n", NULL));
  assert_string_equal(shown(), "x | 1.5 | 2.25");
  make_model("a,A,y\n1,2,p\n3,4,q\n", NULL);
  assert_fails(read_table("A,y\n1,2\n", NULL), 3, "lacks column \"a\"");
  make_model("0,1,2\n.5,.5,1\n.25,1,2\n", NULL);
  assert_ok(read_table("1,0\n7.5,8.5\n", NULL));
  assert_string_equal(shown(), "0 1 | 8.5 7.5");
  assert_ok(read_table("1,0\n0,1\n", "header=no"));
  assert_string_equal(shown(), "0 1 | 1 0 | 0 1");
  make_model("1,7,p\n3,4,q\n", NULL);
  assert_ok(read_table(",u,v\n0,5,6\n", NULL));
  assert_string_equal(shown(), "#1 #2 | 5 6");
  assert_fails(read_table("9,5,6\n", "keep=1"), 2, "name it in --drop too");
  assert_ok(read_again("keep=1 drop=1"));
  assert_string_equal(shown(), "#1 #2 | 5 6 column 1=9");
  assert_ok(read_again("keep=1 drop=3"));
  assert_string_equal(shown(), "#1 #2 | 9 5 column 1=9");
}

static void a_model_of_arrays_takes_numbers_by_position(void **state) {
  (void)state;
  assert_ok(minnow_data_wrap((float[]){1, 2, 3, 4}, MINNOW_FLOAT32, 2, 2, &data));
  assert_ok(minnow_data_set_labels(data, (int32_t[]){0, 1}));
  assert_ok(minnow_model_create(NULL, data, &model));
  purpose = MINNOW_FOR_PREDICTION;
  static const Reading cases[] = {
      {"5,3\n", NULL, "#1 #2 | 5 3", NULL},
      {"a,b,y\n5,3,\n", NULL, "a b | 5 3", "column \"y\" is taken for the target"},
      {"label,a,b\n1,5,3\n", NULL, "label a | 1 5",
       "if column \"label\" is meant, name it with --target"},
      {"label,a,b\n1,5,3\n", "target=label", "a b | 5 3", NULL},
      {"id,a,b\nx,5,3\n", "keep=id", "a b | 5 3 id=x", NULL},
  };
  check_readings(cases, COUNT(cases));
  assert_fails(read_table("a,b\np,3\n", NULL), 3, "\"p\" is not a number");
  assert_fails(read_table("4,3,2,1\n", NULL), 3, "has 4 columns to use, but the model takes 2");
  purpose = MINNOW_FOR_EVALUATION;
  assert_ok(read_table("5,3,1\n", NULL));
  assert_string_equal(shown(), "#1 #2 > #3 | 5 3 > <1>");
  assert_fails(read_table("5,3\n", NULL), 3, "and needs 1 target");
}

static void prediction_comes_in_parts(void **state) {
  (void)state;
  enum { ROWS = 40000 };
  make_model("a,b,y\n1,p,0\n2,q,1\n", NULL);
  char format[512];
  snprintf(format, sizeof format, "%%zu,w%%zu,%450s\n", "x");
  write_rows("a,b,c\n", ROWS, format, "NA,,\n");
  minnow_reader *reader;
  minnow_options_observe(minnow_model_options(model), keep_note, NULL);
  assert_ok(minnow_reader_open("t", model, NULL, &reader));
  size_t rows = 0, parts = 0;
  for (*notes = 0;; parts++) {
    minnow_data_free(data);
    assert_ok(minnow_reader_next(reader, &data));
    if (!data)
      break;
    for (size_t i = 0; i < data->rows && rows + i < ROWS; i++) {
      assert_true(data->cells[2 * i] == (double)(rows + i));
      const char *word = data->schema.inputs[1].categories.names[(size_t)data->cells[2 * i + 1]];
      assert_int_equal(word[1] - '0', (rows + i) % 3);
    }
    rows += data->rows;
  }
  minnow_reader_free(reader);
  assert_true(rows == ROWS + 1 && parts > 1);
  assert_string_equal(
      notes, "t: 2 input cells are missing, and filled in from the training rows: 1 in "
             "column \"a\", 1 in column \"b\"; such rows' answers may be surer than is right\n");
  assert_ok(read_again(NULL));
  assert_int_equal(data->rows, ROWS + 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      table_test(options_choose_the_columns),
      table_test(targets_are_classes_or_values),
      table_test(inputs_of_no_use_are_left_out),
      table_test(addresses_and_versions_are_text),
      table_test(prediction_drops_no_row_in_silence),
      table_test(a_model_finds_its_columns),
      table_test(true_and_false_are_a_models_one_and_zero),
      table_test(names_match_however_they_are_spelled),
      table_test(doubtful_matches_name_the_way_out),
      table_test(small_and_nameless_models_find_theirs),
      table_test(a_model_of_arrays_takes_numbers_by_position),
      table_test(prediction_comes_in_parts),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
