/* Tables as spreadsheets and databases save them: what would be misread is read right or refused.
 */
#include "data/table/dates.h"
#include "support/tables.h"

static void make_model(const char *settings) {
  minnow_model_free(model);
  model = NULL, purpose = MINNOW_FOR_TRAINING;
  assert_ok(read_again(settings));
  assert_ok(minnow_model_create(NULL, data, &model));
  assert_ok(minnow_model_save(model, "model"));
  minnow_model_free(model);
  assert_ok(minnow_model_load("model", &model));
  purpose = MINNOW_FOR_PREDICTION;
}

static void a_model_keeps_its_decimal_mark(void **state) {
  (void)state;
  write_text("t", "km;motor;y\n8.535;1,6;p\n6.441;2,0;q\n");
  make_model(NULL);
  static const Reading commas[] = {
      {"km;motor\n5.000;2\n", NULL, "km motor | 5000 2", "thousands, as in training"},
      {"km\tmotor\n5.000\t1,250\n", NULL, "km motor | 5000 1.25", "thousands, as in training"},
      {"km;motor\n5.000;1.5\n", NULL, "km motor | 5 1.5", NULL},
      {"km;motor\n5.000;2\n", "decimal=point", "km motor | 5 2", NULL},
  };
  check_readings(commas, COUNT(commas));
  write_text("t", "km;motor;y\n8,535;1.6;p\n6,441;2.0;q\n");
  make_model(NULL);
  assert_ok(read_table("km;motor\n5,000;2\n", NULL));
  assert_string_equal(shown(), "km motor | 5000 2");
}

#define SHOPS "shop,x,y\nn,1,10.5\ns,2,20\nn,3,30\ns,4,40\nn,5,50\ns,6,60\n"

static void summary_rows_are_left_out(void **state) {
  (void)state;
  static const struct {
    const char *text, *settings;
    size_t rows;
  } cases[] = {
      {SHOPS "Total,21,210.5\n", NULL, 6},
      {SHOPS "Average:,3.5,35.08\n", "drop=shop", 6},
      {SHOPS "Grand Total,21,210.5\nMean,3.5,35\nMax,6,60\n", NULL, 6},
      {SHOPS ",21,210.5\n", NULL, 6},
      {SHOPS "合計,21,210.5\n", NULL, 6},
      {"shop,x,y\nTotal,6,60.5\nn,1,10.5\ns,2,20\nn,3,30\n", NULL, 3},
      {"shop,x,y\nn,1,1.5\nn,2,2\nn Total,3,3.5\ns,3,3\ns,4,4\ns Total,7,7\nTotal,10,10.5\n", NULL,
       4},
      {"year,x,y\n2020,1,1.5\n2021,5,2\nAverage,3,1.75\n", NULL, 2},
      {"size,x,y\nAverage,1,1.5\nSmall,5,2\nAverage,3,7\nLarge,3,8\nAverage,2,2\n", NULL, 5},
      {"film,x,y\nUp,1,1.5\nJaws,5,2\nTotal Recall,3,7\n", NULL, 3},
      {"name,x,y\nAnn,1,1.5\nBo,5,2\nMax,3,7\n", NULL, 3},
      {SHOPS "n,7,70\n", NULL, 7},
      {SHOPS "All,3.5,35.083\n", NULL, 6},
      {SHOPS "mean,3.5,35.08\nSD,1.87,18.6\n", NULL, 6},
      {SHOPS "count,6,6\nmean,3.5,35.08\nstd,1.9,18.6\nmin,1,10.5\n25%,2.25,22.5\n50%,3.5,35\n"
             "75%,4.75,47.5\nmax,6,60\n",
       NULL, 6},
      {"shop,x,y\nAvg.,2.33,20.17\nn,1,10.5\ns,2,20\nn,4,30\n", NULL, 3},
      {SHOPS "Average,2,15\nAverage,9,11\n", NULL, 8},
      {SHOPS "n,4,35\n", NULL, 7},
  };
  for (size_t i = 0; i < COUNT(cases); i++) {
    assert_ok(read_table(cases[i].text, cases[i].settings));
    assert_int_equal(data->rows, cases[i].rows);
  }
  assert_ok(read_table("a,b,y\np,1,0\nq,2,1\np,4,1\nAverage,2.33,0.67\n", NULL));
  assert_string_equal(shown(), "a b > y | <p> 1 > <0> | <q> 2 > <1> | <p> 4 > <1>");
  assert_noted("line 5 sums up other rows");
  write_text("t", "a,y\n1,Average\n2,Poor\n4,Average\n");
  make_model(NULL);
  purpose = MINNOW_FOR_EVALUATION;
  assert_ok(read_table("a,y\n1,Poor\n2,Average\n", NULL));
  assert_int_equal(data->rows, 2);
  write_text("t", SHOPS "Total,21,210.5\n");
  make_model(NULL);
  assert_ok(read_again(NULL));
  assert_int_equal(data->rows, 7);
  purpose = MINNOW_FOR_EVALUATION;
  assert_ok(read_again(NULL));
  assert_int_equal(data->rows, 6);
}

static void percentages_do_not_mix_with_bare_numbers(void **state) {
  (void)state;
  assert_fails(read_table("a,y\n58%,p\n0,q\n90,p\n", NULL), 3,
               "line 4, column \"a\": \"90\" has no %");
  assert_fails(read_table("a,y\n1,90\n2,58%\n", NULL), 3, "line 3, column \"y\": \"58%\" has a %");
  assert_fails(read_table("a,w,y\n1,58%,p\n2,90,q\n", "sample-weight=w"), 3,
               "line 3, column \"w\": \"90\" has no %");
  assert_ok(read_table("a,w,y\n1,100%,p\n2,0,q\n3,25%,q\n", "sample-weight=w"));
  assert_true(data->weights[0] == 1 && data->weights[1] == 0 && data->weights[2] == 0.25F);
  write_rows("a,y\n", 3000, "1,%zu.5\n", "5%,1\n");
  assert_fails(read_again(NULL), 3, "line 3002");
  write_text("t", "a,b,y\n58%,58,p\n0,90,q\n");
  make_model(NULL);
  assert_ok(read_table("a,b\n0.58,58\n", NULL));
  assert_fails(read_table("a,b\n58,58\n", NULL), 3, "no % sign, but the training rows had");
  assert_fails(read_table("a,b\n58%,58%\n", NULL), 3, "a % sign, but the training rows had none");
}

static void errors_and_the_users_words_are_missing(void **state) {
  (void)state;
  static const Reading cases[] = {
      {"a,y\n1,p\n#DIV/0!,p\n#NAME?,p\n#WERT!,p\nErr:502,p\n#NV,p\n", NULL,
       "a > y | 1 > <p> | ? > <p> | ? > <p> | ? > <p> | ? > <p> | ? > <p>", "5 in column \"a\""},
      {"1,-,5\n2,3,6\n4,5,7\n", "missing=-", "#1 #2 > #3 | 1 ? > <5> | 2 3 > <6> | 4 5 > <7>",
       "1 in column 2"},
  };
  check_readings(cases, COUNT(cases));
  assert_ok(read_table("a,b,y\n-,NONE,p\n2,-9.0,p\n3,4,-9\n4,5,q\n", "missing=-,None,-9"));
  assert_string_equal(shown(), "a b > y | ? ? > <p> | 2 ? > <p> | 4 5 > <q>");
  make_model("missing=-,None,-9");
  assert_ok(read_table("a,b\n-9,-\nx,none\n", "missing=x"));
  assert_string_equal(shown(), "a b | ? ? | ? ?");
  assert_fails(read_again(NULL), 3, "--missing");
  minnow_model_free(model);
  model = NULL, purpose = MINNOW_FOR_TRAINING;
  static const char *const words[] = {"-", ".", "None", "\\N"};
  for (size_t i = 0; i < COUNT(words); i++) {
    write_rows("a,y\n", 9, "%zu.5,1\n", "");
    FILE *file = fopen("t", "a");
    fprintf(file, "%s,2\n", words[i]);
    fclose(file);
    assert_fails(read_again(NULL), 3, "name it in --missing");
  }
}

static void a_sentinel_target_is_refused(void **state) {
  (void)state;
  static const char *const cases[][3] = {
      {"1,%zu.5\n", "1,-9999\n1,-9999.0\n", "--missing -9999 "},
      {"1,%zu.5\n", "1,999.9\n", "--missing 999.9 "},
      {"1,%zu00.5\n", "1,-99\n", "--missing -99 "},
      {"1,%zu.5\n", "1,-8888\n1,-9999\n", "--missing -9999 "},
      {"1,%zu.5\n", "1,-32768\n1,-32768\n1,-32768\n", "--missing -32768 "},
      {"%zu.5,%zu\n", "1,-999\n", "--missing -999 "},
      {"1,%zu0.5\n", "1,999\n1,999\n1,999\n", "--missing 999 "},
      {"1,%zu.5\n", "1,-1\n1,-1\n1,-1\n", "--missing -1 "},
      {"1,0.%zu\n", "1,99\n", "--missing 99 "},
      {"1,%zu.5\n", "1,9.96921e36\n", "--missing 9.96921e"},
      {"1,%zu\n", "1,-1\n1,-1\n1,-1\n", NULL},
      {"1,9.99\n1,29.99\n", "1,99.99\n1,99.99\n1,99.99\n", NULL},
      {"1,727\n1,737\n", "1,777\n1,777\n1,777\n", NULL},
      {"1,%zu0.5\n", "1,999\n", NULL},
      {"1,100%zu.5\n", "1,0\n1,0\n1,0\n", NULL},
      {"%zu.5,%zu\n", "1,99\n", NULL},
  };
  for (size_t i = 0; i < COUNT(cases); i++) {
    write_rows("a,y\n", 40, cases[i][0], cases[i][1]);
    if (cases[i][2])
      assert_fails(read_again(NULL), 3, cases[i][2]);
    else
      assert_ok(read_again(NULL));
  }
  write_rows("a,y\n", 40, cases[0][0], cases[0][1]);
  assert_ok(read_again("missing=-9999"));
  assert_int_equal(data->rows, 40);
  assert_ok(read_again("numbers=y"));
  assert_int_equal(data->rows, 42);
  assert_ok(read_again("target=a"));
  assert_noted("column \"y\" has -9999 in 2 rows");
  write_rows("a,y\n", 40, "1,%zu00.5\n", "");
  make_model(NULL);
  purpose = MINNOW_FOR_EVALUATION;
  write_rows("a,y\n", 40, "1,%zu.5\n", "1,888\n");
  assert_ok(read_again(NULL));
  write_rows("a,y\n", 40, "1,%zu.5\n", "1,-9999\n");
  assert_fails(read_again(NULL), 3, "--missing -9999 ");
}

static void spellings_of_one_name_merge(void **state) {
  (void)state;
  static const Reading cases[] = {
      {"a,y\nOslo,Yes\nOSLO,yes\nOSLO,yes\nRome,no\n", NULL,
       "a > y | <OSLO> > <yes> | <OSLO> > <yes> | <OSLO> > <yes> | <Rome> > <no>", "taken for one"},
      {"a,y\n1,Élevé\n2,élevé\n3,e\u0301leve\u0301\n4,élevé\n5,bas\n", NULL,
       "a > y | 1 > <élevé> | 2 > <élevé> | 3 > <élevé> | 4 > <élevé> | 5 > <bas>",
       "taken for one"},
      {"a,y\n1,New  York\n2,new york\n3,Rome\n", NULL,
       "a > y | 1 > <New  York> | 2 > <New  York> | 3 > <Rome>", "taken for one"},
      {"a,y\nAA,1\nAa,2\naa,1\n", NULL, "a > y | <AA> > <1> | <Aa> > <2> | <aa> > <1>", NULL},
      {"a,y\né,a\nÉ,A\n", "header=yes", "a > y | <é> > <a> | <É> > <A>", NULL},
      {"a,y\n1,AA\n2,Aa\n3,é\n4,e\u0301\n5,é\n", "text=y",
       "a > y | 1 > <AA> | 2 > <Aa> | 3 > <é> | 4 > <é> | 5 > <é>", "taken for one"},
  };
  check_readings(cases, COUNT(cases));
  Names known = {(char *[]){"Café", "café"}, 2}, found = {(char *[]){"cafe\u0301"}, 1};
  int32_t place;
  assert_ok(mn_names_match(&known, &found, &place));
  assert_int_equal(place, 1);
}

static void na_is_a_code_among_codes(void **state) {
  (void)state;
  static const Reading cases[] = {
      {"a,y\nUS,EU\nNA,NA\nDE,AS\n", "header=yes",
       "a > y | <US> > <EU> | <NA> > <NA> | <DE> > <AS>", "so it is a value"},
      {"a,y\nFe,EMEA\nNa,NA\nCu,APAC\n", "text=a header=yes",
       "a > y | <Fe> > <EMEA> | <Na> > <NA> | <Cu> > <APAC>", "so it is a value"},
      {"a,y\nMALE,1\nNA,1\nFEMALE,1\n", NULL, "a > y | <MALE> > <1> | ? > <1> | <FEMALE> > <1>",
       "1 input cell"},
      {"a,y\n\"US\",1\nNA,1\n", NULL, "a > y | <US> > <1> | ? > <1>", "1 input cell"},
      {"a,y\nUS,1\nNA,1\n", "missing=NA", "a > y | <US> > <1> | ? > <1>", "1 input cell"},
  };
  check_readings(cases, COUNT(cases));
  write_text("t", cases->text);
  make_model(NULL);
  purpose = MINNOW_FOR_EVALUATION;
  assert_ok(read_table("a,y\nNA,NA\n", NULL));
  assert_string_equal(shown(), "a > y | <NA> > <NA>");
}

static void zero_padded_integers_are_codes(void **state) {
  (void)state;
  static const Reading cases[] = {
      {"a,y\n08074,01\n48954,1\n08074,001\n", NULL,
       "a > y | <08074> > <01> | <48954> > <1> | <08074> > <001>", "zero-padded"},
      {"a,y\n07,01\n8,1\n", "numbers=a,y", "a > y | 7 > 1 | 8 > 1", NULL},
      {"a,b,y\n07,07,0\n8.5,-8,1\n", NULL, "a b > y | 7 7 > <0> | 8.5 -8 > <1>", NULL},
  };
  check_readings(cases, COUNT(cases));
  write_text("t", cases->text);
  make_model(NULL);
  purpose = MINNOW_FOR_EVALUATION;
  assert_ok(read_table("a,y\n8074,1\n8074,01\n", NULL));
  assert_string_equal(shown(), "a > y | <8074> > <1> | <8074> > <01>");
}

static void write_column(const char *name, long (*value)(long row), const char *target) {
  FILE *file = fopen("t", "w");
  fprintf(file, "%s,b,y\n", name);
  for (long row = 0; row < 120; row++)
    fprintf(file, "%ld,0.%ld,%ld%s\n", value(row), row * 7 % 10, row / 60, target);
  fclose(file);
}

static long counting(long row) {
  return row + 1;
}
static long with_gaps(long row) {
  return 1000 + 3 * row + row % 2;
}
static long permuted(long row) {
  return row * 49 % 120;
}
static long scattered(long row) {
  return permuted(row) * 7919;
}
static long grid(long row) {
  return 20 + 3 * row;
}
static long cycling(long row) {
  return row % 24;
}

static void ids_are_left_out_and_coordinates_kept(void **state) {
  (void)state;
  static const struct {
    const char *name;
    long (*value)(long row);
    const char *target;
    bool kept;
    const char *note;
  } cases[] = {
      {"id", with_gaps, ".5", false, "--numbers keeps it"},
      {"PassengerId", scattered, "", false, "is left out"},
      {"Unnamed: 0", permuted, "", false, "is left out"},
      {"order_no", with_gaps, ".5", false, "is left out"},
      {"thing", with_gaps, "", false, "is left out"},
      {"thing", permuted, "", false, "is left out"},
      {"hour", cycling, "", true, NULL},
      {"thing", cycling, "", true, NULL},
      {"x", counting, "", true, NULL},
      {"depth (m)", with_gaps, "", true, NULL},
      {"year", counting, "", true, NULL},
      {"Reynolds number", scattered, ".5", true, NULL},
      {"atomic_number", counting, ".5", true, "may hold row numbers"},
      {"spend_per_customer", scattered, "", true, NULL},
      {"lipid", scattered, "", true, NULL},
      {"dose", grid, "", true, NULL},
      {"CUSTOMERID", scattered, "", false, "is left out"},
      {"id_cliente", scattered, "", false, "is left out"},
      {"EmployeeNumber", scattered, "", false, "is left out"},
      {"patient_id", cycling, "", true, "--group with this column"},
      {"timestamp", scattered, "", true, "--time with this column"},
  };
  for (size_t i = 0; i < COUNT(cases); i++) {
    write_column(cases[i].name, cases[i].value, cases[i].target);
    assert_ok(read_again(NULL));
    assert_int_equal(data->features, 1 + cases[i].kept);
    if (cases[i].note)
      assert_noted(cases[i].note);
    else
      assert_string_equal(notes, "");
    assert_ok(read_again("numbers=1"));
    assert_int_equal(data->features, 2);
  }
}

static void a_column_called_label_holds_classes(void **state) {
  (void)state;
  static const char *const names[] = {"label",         "Cover_Type", "class_size",
                                      "lines_of_code", "n_species",  "y"};
  for (size_t i = 0; i < COUNT(names); i++) {
    FILE *file = fopen("t", "w");
    fprintf(file, "x,%s\n", names[i]);
    for (int row = 0; row < 2600; row++)
      fprintf(file, "0.%d,%d\n", row, row % 26);
    fclose(file);
    assert_ok(read_again(NULL));
    assert_int_equal(data->classes.count, i < 2 ? 26 : 0);
  }
  write_rows("label,x\n", 100, "%zu,%zu\n", "");
  assert_ok(read_again("target=label"));
  assert_non_null(data->targets);
}

static void people_stay_out_of_the_model(void **state) {
  (void)state;
  static const char *const forms[] = {"pat%d@example.org", "Pat <p%d@example.org>",
                                      "+44 20 7946 0%03d"};
  for (size_t i = 0; i < COUNT(forms); i++) {
    FILE *file = fopen("t", "w");
    fputs("who,town,y\n", file);
    for (int row = 0; row < 200; row++) {
      fprintf(file, forms[i], row % 25);
      fprintf(file, ",%s,%d\n", row == 3 ? "Hamlet" : row % 2 ? "Oslo" : "Rome", row % 2);
    }
    fclose(file);
    const char *json;
    make_model(NULL);
    assert_ok(minnow_model_metadata(model, &json));
    assert_true(!strstr(json, "who") && !strstr(json, "Hamlet") && strstr(json, "Oslo"));
    make_model("text=who");
    assert_int_equal(minnow_model_features(model), 25 + 2);
  }
}

static void dates_are_put_in_order(void **state) {
  (void)state;
  static const struct {
    const char *text;
    double seconds; /* from `date -u +%s` */
  } cases[] = {
      {"2024-03-01", 1709251200},
      {"2024-03-01T01:00:00.5+01:00", 1709251200.5},
      {"2024/3/1 00:00Z", 1709251200},
      {"01.03.24", 1709251200},
      {"1 March 2024", 1709251200},
      {"Mar 1, 2024 12:30 AM", 1709253000},
      {"2024-03", 1709251200},
      {"Mar-2024", 1709251200},
      {"2024-Q2", 1711929600},
      {"4:05 pm", 57900},
      {"2024-02-29 19:00-0500", 1709251200},
  };
  double seconds;
  for (size_t i = 0; i < COUNT(cases); i++) {
    assert_true(mn_parse_time(cases[i].text, DAY_FIRST, &seconds));
    assert_true(seconds == cases[i].seconds);
  }
  static const char *const others[] = {"2023-02-29", "13/13/2024", "1.5", "2024-03-01 x",
                                       "25:00",      "",           "Mar"};
  for (size_t i = 0; i < COUNT(others); i++)
    assert_false(mn_parse_time(others[i], DAY_FIRST, &seconds));
  assert_ok(read_table("x,y,t\n1,p,12/31/2023\n2,q,1/2/2024\n", "time=t"));
  assert_string_equal(shown(), "x t > y | 1 1703980800 > <p> | 2 1704153600 > <q>");
  assert_true(data->times[1] - data->times[0] == 2 * 86400);
  assert_fails(read_table("t,x,y\n01/02/2024,1,p\n02/01/2024,2,q\n", "time=t"), 3, "day first");
  static const char *const doubtful[] = {"23-01-31,1,p\n23-02-01,2,q\n", "23:59,1,p\n00:01,2,q\n",
                                         "12.2022,1,p\n01.2023,2,q\n", "Jan 31,1,p\nFeb 01,2,q\n",
                                         "Jan-31 09:00,1,p\nFeb-01 09:00,2,q\n"};
  for (size_t i = 0; i < COUNT(doubtful); i++) {
    write_rows("t,x,y\n", 0, "", doubtful[i]);
    assert_fails(read_again("time=t"), 3, "--time rows");
  }
  static const char *const months[] = {"Jan-24,1,p\nDec-23,2,q\n", "Jan 2024,1,p\nDec 2023,2,q\n",
                                       "Jan 01 24,1,p\nDec 01 23,2,q\n"};
  for (size_t i = 0; i < COUNT(months); i++) {
    write_rows("t,x,y\n", 0, "", months[i]);
    assert_ok(read_again("time=t"));
    assert_true(data->times[0] - data->times[1] == 31 * 86400);
  }
  assert_ok(read_table("t,x,y\n31.12.23,1,p\n13.01.24,2,q\n", "time=t"));
  assert_true(data->times[1] - data->times[0] == 13 * 86400);
  assert_fails(read_table("t,x,y\n2024-01-02,1,p\n,2,q\n", "time=t"), 3, "row 2, column \"t\"");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      table_test(a_model_keeps_its_decimal_mark),
      table_test(summary_rows_are_left_out),
      table_test(percentages_do_not_mix_with_bare_numbers),
      table_test(errors_and_the_users_words_are_missing),
      table_test(a_sentinel_target_is_refused),
      table_test(spellings_of_one_name_merge),
      table_test(na_is_a_code_among_codes),
      table_test(zero_padded_integers_are_codes),
      table_test(ids_are_left_out_and_coordinates_kept),
      table_test(a_column_called_label_holds_classes),
      table_test(people_stay_out_of_the_model),
      table_test(dates_are_put_in_order),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
