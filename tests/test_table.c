/* How tables are spelled: separators, quotes, titles, headers, encodings, numbers and limits. */
#include "support/tables.h"

#define CLEAN "a b > y | 1.5 <red> > <cat> | -2 <dark blue> > <dog>"
#define BARE "#1 #2 > #3 | 1.5 <red> > <cat> | -2 <dark blue> > <dog>"
#define ROWS "1.5,red,cat\n-2,dark blue,dog\n"
#define TITLE "is taken for a title"

static void dialects_give_the_clean_table(void **state) {
  (void)state;
  static const Reading cases[] = {
      {"a,b,y\n" ROWS, NULL, CLEAN, NULL},
      {"a;b;y\r\n1,5;red;cat\r\n-2;dark blue;dog", NULL, CLEAN, NULL},
      {"\ufeffa\tb\ty\r1.5\tred\tcat\r-2\tdark blue\tdog\r", NULL, CLEAN, NULL},
      {"a | b | y\n1.5 | red | cat\n-2 | dark blue | dog\n", NULL, CLEAN, NULL},
      {"  a  b   y\n 1.5 red\tcat \n-2   \"dark blue\"\t\"dog\"\n", NULL, CLEAN, NULL},
      {"a b y\n1,5 red cat\n-2 \"dark blue\" dog\n", NULL, CLEAN, NULL},
      {"a\tb\ty\n1.5\t\tred\tcat\n-2\tdark blue\t\t\tdog\n", NULL, CLEAN, "several tabs"},
      {"\"a\", \"b\" ,y\n\"1,5\",\" red \",cat\n\"-2\",dark blue\u00a0,\u00a0dog\n", NULL, CLEAN,
       NULL},
      {"\n \na,b,y\n,,\n1.5,red,cat\n\n , ,\n-2,dark blue,dog\n\n\n", NULL, CLEAN, NULL},
      {"a,b,y\n1.5,red,cat,\n-2,dark blue,dog,\n", NULL, CLEAN, NULL},
      {"a,b,y,,\n1.5,red,cat,,\n-2,dark blue,dog,,\n", NULL, CLEAN, NULL},
      {"a,b,y,\n" ROWS, NULL, CLEAN, NULL},
      {"a:b:y\n1.5:red:cat\n-2:dark blue:dog\n", "separator=:", CLEAN, NULL},
      {"sep=:\r\na:b:y\n1.5:red:cat\n-2:dark blue:dog\n", NULL, CLEAN, NULL},
      {"Pets\nSeen in May, 2024\n\na,b,y\n" ROWS, NULL, CLEAN, TITLE},
      {"Pets,,\nYear:,2024,\n,,\na,b,y\n" ROWS, NULL, CLEAN, TITLE},
      {"\"Pets, all\" of them\na,b,y\n" ROWS, NULL, CLEAN, TITLE},
      {"# made by me, \"today\n#\n# one, two, three\na,b,y\n" ROWS "# the end\n", NULL, CLEAN,
       NULL},
      {"# pets\n# a,b,y\n" ROWS, NULL, CLEAN, NULL},
      {"# a b y\n1.5 red cat\n-2 \"dark blue\" dog\n", NULL, CLEAN, NULL},
      {",a,b,y\n0,1.5,red,cat\n1,-2,dark blue,dog\n", NULL, CLEAN, "an index"},
      {"a b y\n\"1\" 1.5 red cat\n\"2\" -2 \"dark blue\" dog\n", NULL, CLEAN, "an index"},
      {"#one\n#two\nthree\nfour\nfive\na,b,y\n" ROWS, NULL, CLEAN, TITLE},
      {ROWS, NULL, BARE, NULL},
      {"Pets\n" ROWS, NULL, BARE, TITLE},
      {"Pets,,\n" ROWS, NULL, BARE, TITLE},
      {"# pets\n" ROWS, NULL, BARE, NULL},
      {"1.5,red,cat,\n-2,dark blue,dog,\n", NULL, BARE, "column 4 is empty"},
      {"1.5  red\t\"cat\"\n-2   \"dark blue\"\t\"dog\"\n", NULL, BARE, NULL},
  };
  check_readings(cases, COUNT(cases));
}

static void cells_keep_what_they_hold(void **state) {
  (void)state;
  static const Reading cases[] = {
      {"a,y\n\"x,\"\"1\"\"\r\nz\",1\n5\" nail,2\n\"Big\" Jim,1\n", NULL,
       "a > y | <x,\"1\"\nz> > <1> | <5\" nail> > <2> | <\"Big\" Jim> > <1>", "lines 2 to 3"},
      {"a\tb\ty\n1\t\t0.5\n\t2\t1.5\n", NULL, "a b > y | 1 ? > 0.5 | ? 2 > 1.5", "2 input cells"},
      {"1\t\t0.5\n\t2\t1.5\n", NULL, "#1 #2 > #3 | 1 ? > 0.5 | ? 2 > 1.5", "2 input cells"},
      {"a;y\nSmith, J;1\nLee, K;2\n", NULL, "a > y | <Smith, J> > <1> | <Lee, K> > <2>", NULL},
      {"1 2,5 3\n4 5,5 6\n7 8,5 9\n", NULL, "#1 #2 > #3 | 1 2.5 > <3> | 4 5.5 > <6> | 7 8.5 > <9>",
       NULL},
      {"1 p\n2 q\n3 r|s\n4 r|s\n", NULL, "#1 > #2 | 1 > <p> | 2 > <q> | 3 > <r|s> | 4 > <r|s>",
       NULL},
      {"a,y\np;q,1\nr;s,2\n", NULL, "a > y | <p;q> > <1> | <r;s> > <2>", NULL},
      {"y,a\n0,1 2 3 4 5\n1,6 7 8 9 1\n", "target=y",
       "a > y | <1 2 3 4 5> > <0> | <6 7 8 9 1> > <1>", NULL},
      {"#,# of cats,y\n#1,2,3\n#2,4,5\n", NULL, "# # of cats > y | <#1> 2 > <3> | <#2> 4 > <5>",
       NULL},
      {"a,a,a.1,y\n1,2,3,4\n", NULL, "a a.1 a.1.1 > y | 1 2 3 > <4>", "is called \"a.1\""},
      {"a,y\n1,0\nna,0\nNaN,0\nn/A,0\nNULL,0\n?,0\n#N/A,0\n\"\",0\n1,NA\n", NULL,
       "a > y | 1 > <0> | ? > <0> | ? > <0> | ? > <0> | ? > <0> | ? > <0> | ? > <0> | ? > <0>",
       "7 input cells are missing, and filled in from the training rows: 7 in column \"a\"\nt: 1 "
       "row has no "
       "target"},
      {"a,b,y\n\",1,2\np,3,4\n\",5,6\nq,7,8\n", NULL,
       "a b > y | <,1,2\np,3,4\n> 5 > <6> | <q> 7 > <8>",
       "line 2, column \"a\": quotes make one row of lines 2 to 4"},
      {"a,b,y\n1,p,2\n3,\",4\n5,\",6\n", NULL, "a b > y | 1 <p> > <2> | 3 <,4\n5,> > <6>",
       "lines 3 to 4"},
      {"a b y\n1 p 2\n3 \"q  4\n 5 r\" 6\n", NULL, "a b > y | 1 <p> > <2> | 3 <q  4\n 5 r> > <6>",
       "lines 3 to 4"},
      {"a,y\n\"High St\nLeeds, UK\",1\n", NULL, "a > y | <High St\nLeeds, UK> > <1>", NULL},
      {"a,y\np,1\nTOTAL:,1\n,\n", NULL, "a > y | <p> > <1>", "line 3 sums up other rows"},
      {",a,y\n0,p,1\n1,Sum,1\n", NULL, "a > y | <p> > <1>", "line 3 sums up other rows"},
      {"a,y\nTotal,1\np,1\n", NULL, "a > y | <Total> > <1> | <p> > <1>", NULL},
      {"a,y\ncaf\xe9,1\n", "encoding=windows-1252", "a > y | <café> > <1>", NULL},
  };
  check_readings(cases, COUNT(cases));
}

static void headers_are_told_from_data(void **state) {
  (void)state;
  static const Reading cases[] = {
      {"0,1,2\n.5,.25,3\n", NULL, "0 1 > 2 | 0.5 0.25 > <3>", "--header no"},
      {"0,1,2\n3,4,5\n", NULL, "#1 #2 > #3 | 0 1 > <2> | 3 4 > <5>", "--header yes"},
      {"0,1,2\n3,4,5\n", "header=yes", "0 1 > 2 | 3 4 > <5>", NULL},
      {"0,0,0\n0,1,1\n", NULL, "#1 #2 > #3 | 0 0 > <0> | 0 1 > <1>", NULL},
      {"0,1,y\n7,9,5\n", NULL, "0 1 > y | 7 9 > <5>", "--header no"},
      {"land,2019,2020\nPeru,3,4\n", NULL, "land 2019 > 2020 | <Peru> 3 > <4>", "--header no"},
      {"a,y\np,q\np,r\n", NULL, "a > y | <p> > <q> | <p> > <r>", "--header no"},
      {"p,q\np,r\n", NULL, "#1 > #2 | <p> > <q> | <p> > <r>", "--header yes"},
      {"p,,q\np,s,r\n", NULL, "#1 #2 > #3 | <p> ? > <q> | <p> <s> > <r>", "--header yes"},
      {"a,y\np,q\n", "header=no", "#1 > #2 | <a> > <y> | <p> > <q>", NULL},
      {"p,q,1\np,s,NA\nr,s,2\n", NULL, "#1 #2 > #3 | <p> <q> > <1> | <r> <s> > <2>",
       "1 row has no"},
      {"p,NA,?\nq,1,2\n", NULL, "#1 #2 > #3 | <q> 1 > <2>", "1 row has no target"},
      {"p,?,s\nq,1,t\n", NULL, "#1 #2 > #3 | <p> ? > <s> | <q> 1 > <t>", "1 input cell"},
  };
  check_readings(cases, COUNT(cases));
}

static void dressed_numbers_are_read_or_refused(void **state) {
  (void)state;
  static const Reading readings[] = {
      {"a;b;c;y\n1,234.50;12%;$5;\u22122\n1,234,567;0.5 %;-$1,000.25;3\n", NULL,
       "a b c > y | 1234.5 0.12 5 > <-2> | 1234567 0.005 -1000.25 > <3>", "are read as numbers"},
      {"a;b;c;y\n1.234,5;5 €;1\u202f234;1,0\n1.234;(2,5);3-;2\n", NULL,
       "a b c > y | 1234.5 5 1234 > <1.0> | 1234 -2.5 -3 > <2>", "are read as numbers"},
      {"a,y\n+1.e2,1\n-.5E-1,2\n1'000,1\n007,2\n", NULL,
       "a > y | 100 > <1> | -0.05 > <2> | 1000 > <1> | 7 > <2>", "are read as numbers"},
      {"a,y\n\"1,234\",1\n", NULL, "a > y | 1234 > <1>", "thousands; if not, use --decimal comma"},
      {"a;y\n1,234;1\n", NULL, "a > y | 1.234 > <1>", "decimals; if not, use --decimal point"},
      {"a;y\n1.234;1\n", NULL, "a > y | 1.234 > <1>", "decimals; if not, use --decimal comma"},
      {"a\ty\n1,234\t1\n0,123\t1\n", NULL, "a > y | 1.234 > <1> | 0.123 > <1>", NULL},
      {"a\ty\n1,234\t1\n", "decimal=comma", "a > y | 1.234 > <1>", NULL},
  };
  check_readings(readings, COUNT(readings));
  static const Refusal refusals[] = {
      {"a\ty\n1,234\t1\n", NULL, 3,
       "line 2, column \"a\": \"1,234\" may have decimals or thousands"},
      {"a;y\n1.5;1\n2.5;1\n1,5;1\n", NULL, 3,
       "line 4, column \"a\": \"1,5\" is not a number where"},
      {"a;y\n1,5;1\n", "decimal=point", 3, "--decimal"},
      {"a,y\n$5,1\n€5,1\n", NULL, 3, "line 3, column \"a\": \"€5\" has another unit"},
      {"a,y\n1,1\n-Inf,1\n", NULL, 3, "line 3, column \"a\": \"-Inf\" is infinite"},
      {"a,y\n1,1\n2,4e38\n", NULL, 3, "line 3, column \"y\": \"4e38\" is too large for float32"},
  };
  check_refusals(refusals, COUNT(refusals));
  write_rows("a,y\n", 30, "%zu.5 kg,%zu\n", "");
  assert_fails(read_again(NULL), 3, "line 2, column \"a\": \"0.5 kg\" is not a number");
  write_rows("a,y\n", 20, "%zu.5*,%zu\n1.5,0\n2.5,1\n", "");
  assert_fails(read_again(NULL), 3, "line 2, column \"a\": \"0.5*\" is not a number");
  write_rows("a,y\n", 20, "%zu.5,%zu\n-,0\n-,1\n", "");
  assert_fails(read_again(NULL), 3, "line 3, column \"a\": \"-\" is not a number");
}

static void broken_tables_are_refused_with_their_place(void **state) {
  (void)state;
  static const Refusal cases[] = {
      {"age,y\n1,0\n4O,1\n2,0\n", NULL, 3, "t, line 3, column \"age\": \"4O\" is not a number"},
      {"a,y\r\"p\rq\",0\r\rr,1\rs\r", NULL, 3, "line 6, column \"y\": the row ends early"},
      {"a,y\n1,0\n2,1,3\n4,0\n", NULL, 3, "line 3, column 3: the row goes on"},
      {"a,b,y\n1,0\n2,1\n", NULL, 3, "line 1 has 3 cells, but most lines have 2"},
      {"a,y\n1.5,0,1\n2.5,1,1\n", NULL, 3, "line 1 has 2 cells, but most lines have 3"},
      {"1,2\n3,4,5\n6,7,8\n", NULL, 3, "line 1 has 2 cells, but most lines have 3"},
      {"1,4O,5\n3,4,5\n6,7,8\n", NULL, 3, "line 1, column 2: \"4O\" is not a number"},
      {"a,y\n1,2\n3,4\na,y\n5,6\n", NULL, 3, "line 4 repeats the header"},
      {",a,y\n0,p,2\n\ufeff,\"a\",y\n0,q,6\n", NULL, 3, "line 3 repeats the header"},
      {"a,y\np,q\na,y\n", "header=yes", 3, "line 3 repeats the header"},
      {"a,y\n#f01,2\n#f01\n#f02,3\n", NULL, 3, "line 3, column \"y\": the row ends early"},
      {"a,y\n1,p\n2,\"q\n3,r\n", NULL, 3, "line 3, column 2: a quote is never closed"},
      {"a,y\n1,\"p\n2,\"q\"\n3,r\n", NULL, 3, "line 2, column 2: a quote is not closed"},
      {"a,y\np,1\ncaf\xe9,2\n", NULL, 3,
       "line 3: the text is not UTF-8; name its encoding with --encoding"},
      {"a,y\n\xed\xa0\x80,1\n", NULL, 3, "not UTF-8"},
      {"\ufeffa,y\n1,2\n", "encoding=latin1", 2, "starts with the mark of UTF-8"},
      {"a,y\n\xc0\xaf,1\n", NULL, 3, "not UTF-8"},
      {"a,y\n1,\xe2\x82", NULL, 3, "not UTF-8"},
      {"a,y\n\x81,1\n", "encoding=windows-1252", 3, "line 2: the text is not windows-1252"},
      {"\1\2\x90\3\4\x85\5\6\xfe", NULL, 3, "is binary"},
      {"a,y\n1,2\n", "encoding=klingon", 2, "--encoding klingon"},
      {"a,y\n1,2\n", "separator=ab", 2, "--separator takes"},
      {"a,y\n", NULL, 3, "no rows below its header"},
      {"\n,,\n", NULL, 3, "has no rows"},
      {"a\n1\n2\n", NULL, 3, "no column left for an input"},
  };
  check_refusals(cases, COUNT(cases));
}

static unsigned seed;

static size_t below(size_t count) {
  return (size_t)rand_r(&seed) % count;
}

static void numbers_are_those_of_strtod(void **state) {
  (void)state;
  enum { NUMBERS = 60000 };
  static const char *const hard[] = {"9007199254740993",
                                     "9007199254740992.5",
                                     "4503599627370497.5",
                                     "4503599627370496.5",
                                     "0.5000000000000000",
                                     "-0",
                                     "-0.0",
                                     "18446744073709551616",
                                     "9999999999999999999",
                                     "4.9e-324",
                                     "1e-400",
                                     "1e23",
                                     "3.4028234e38",
                                     "0e999999999999999999999",
                                     "9007199254740993.00000000000000000000000001",
                                     "0.000000000000000000000000000001234"};
  static double wanted[NUMBERS];
  FILE *file = fopen("t", "w");
  seed = 1;
  for (size_t i = 0; i < NUMBERS; i++) {
    char text[64], *end = text + sprintf(text, "%s", below(2) ? "-" : "");
    size_t whole = 1 + below(i % 2 ? 3 : 20), length = whole + below(20), zeros = below(80);
    for (size_t j = 0; j < length; j++)
      end += sprintf(end, "%s%zu", j == whole ? "." : "", j > zeros ? 0 : below(10));
    if (!below(4))
      sprintf(end, "e%d", (int)below(50) - 35);
    if (i % 5 == 4) /* half-way between two doubles */
      sprintf(text, "%llu.%s", (1ULL << (52 - i % 2)) + below(1000), i % 2 ? "25" : "5");
    const char *number = i < COUNT(hard) ? hard[i] : text;
    wanted[i] = strtod(number, NULL);
    fprintf(file, i % 7 ? "%s,0\n" : "\"%s\",0\n", number);
  }
  fclose(file);
  assert_ok(read_again("header=no"));
  assert_int_equal(data->rows, NUMBERS);
  assert_memory_equal(data->cells, wanted, sizeof wanted);
}

typedef struct {
  char separator;
  bool comma, quoted, padded, blank_rows, trailing;
  const char *newline;
} Spelling;

static void write_cell(FILE *file, const Spelling *how, const char *text, bool number, bool last) {
  bool blanks = how->separator == ' ', comma = number && how->comma;
  bool quote = how->quoted || strpbrk(text, (char[]){how->separator, '"', '\n', 0}) ||
               (comma && how->separator == ',') || (blanks && !*text);
  fprintf(file, "%*s%s", how->padded ? (int)below(3) : 0, "", quote ? "\"" : "");
  for (; *text; text++)
    if (*text == '"' || *text == '\n')
      fputs(*text == '"' ? "\"\"" : how->newline, file);
    else
      fputc(comma && *text == '.' ? ',' : *text, file);
  fprintf(file, "%s%*s", quote ? "\"" : "", how->padded ? (int)below(3) : 0, "");
  if (!last || how->trailing)
    fputc(how->separator, file);
  for (int lines = last + (last && how->blank_rows && !below(4)); lines; lines--)
    fputs(how->newline, file);
}

/* The table depends on `table` alone. Its first column has numbers, so that its header shows. */
static void write_spelled(unsigned table, size_t rows, const Spelling *how, const char *start) {
  static const char *const words[] = {"red",      "dark blue", "a,b", "x;y", "5\" nail",
                                      "2\nlines", "é|ü",       "",    "NA"};
  size_t columns = 2 + (size_t)rand_r(&table) % 6;
  int texts = rand_r(&table) & ~1;
  FILE *file = fopen("t", "w");
  fputs(start, file);
  for (size_t row = 0; row <= rows; row++)
    for (size_t i = 0; i < columns; i++) {
      char text[32];
      int value = rand_r(&table);
      bool number = row && !(texts >> i & 1), last = i + 1 == columns;
      if (number && i && !last && value % 9 == 0)
        *text = 0;
      else if (number)
        sprintf(text, "%.*f", (int)i % 3, value % 99999 / 7.0 - 99);
      else
        sprintf(text, row ? "%s" : "name %.0s%c", words[value % (last ? 7 : 9)], (int)('a' + i));
      write_cell(file, how, text, number, last);
    }
  fclose(file);
}

static void any_spelling_gives_the_same_cells(void **state) {
  (void)state;
  for (unsigned table = 0; table < 100; table++) {
    size_t rows = 4 + table % 20;
    write_spelled(table, rows, &(Spelling){',', .newline = "\n"}, "");
    assert_ok(read_again(NULL));
    assert_int_equal(data->rows, rows);
    char *wanted = strdup(shown());
    for (unsigned round = 0; round < 12; round++) {
      seed = table * 100 + round;
      Spelling how = {",;\t| "[below(5)],
                      .newline = (const char *[]){"\n", "\r\n", "\r"}[below(3)]};
      how.comma = below(2), how.quoted = below(2), how.padded = below(2);
      how.blank_rows = below(2), how.trailing = below(2);
      write_spelled(table, rows, &how,
                    (const char *[]){"", "\ufeff", "Some of the rows that I had at hand\n",
                                     "# c\n\n"}[below(4)]);
      if (!below(10))
        gzip_in_place("t");
      const char *got = read_again(NULL) ? minnow_error() : shown();
      if (strcmp(got, wanted))
        fail_msg("table %u, round %u:\n%s\n%s\n%s", table, round, wanted, got,
                 read_file("t", &rows));
    }
    free(wanted);
  }
}

/* The text comes in chunks of 2^18 bytes. Each byte of a record falls on such an edge in turn. */
static void records_are_whole_across_chunks(void **state) {
  (void)state;
  const char record[] = "-12.5,\u00a0\"a\"\"\r\né\" ,€\r\n", head[] = "a,b,y\r\n";
  for (size_t shift = 0; shift < sizeof record; shift++) {
    FILE *file = fopen("t", "w");
    fprintf(file, "%s1,b,c\n%*s\n%s2,b,c\n", head, (1 << 18) - 14 - (int)shift, "", record);
    fclose(file);
    assert_ok(read_again(NULL));
    assert_string_equal(shown(), "a b > y | 1 <b> > <c> | -12.5 <a\"\né> > <€> | 2 <b> > <c>");
  }
}

static void later_rows_overturn_a_guess(void **state) {
  (void)state;
  enum { ROWS_BEFORE = 60000 };
  for (int gzipped = 0; gzipped < 2; gzipped++) {
    write_rows("\ufeffa;b;y\n1.234;;1\n", ROWS_BEFORE, "%zu;;%zu\n", "2,5;red;0,5\n");
    if (gzipped)
      gzip_in_place("t");
    assert_ok(read_again(NULL));
    assert_int_equal(data->rows, ROWS_BEFORE + 2);
    assert_true(data->cells[0] == 1234 && data->cells[2 * ROWS_BEFORE + 2] == 2.5);
    assert_string_equal(data->schema.inputs[1].categories.names[0], "red");
    assert_true(data->targets[ROWS_BEFORE + 1] == 0.5);
  }
  write_rows("a,y\n", ROWS_BEFORE, "%zu,%zu\n", "oops,1\n1,1\n");
  assert_fails(read_again(NULL), 3, "line 60002, column \"a\": \"oops\" is not a number");
  write_rows("a,y\n", ROWS_BEFORE, "%zu,%zu\n", "1,\xe9\n");
  assert_fails(read_again(NULL), 3, "line 60002: the text is not UTF-8");
}

static void write_repeated(const char *head, const char *piece, size_t count, const char *tail) {
  size_t length = strlen(piece);
  char *text = malloc(strlen(head) + count * length + strlen(tail) + 1), *end = stpcpy(text, head);
  for (size_t i = 0; i < count * length; i++)
    *end++ = piece[length == 1 ? 0 : i % length];
  write_file("t", text, (size_t)(stpcpy(end, tail) - text));
  free(text);
}

static void limits_hold_exactly(void **state) {
  (void)state;
  write_repeated("a,y\n1,p\n2,\"", "x", 1 << 24, "\"\n");
  assert_ok(read_again("separator=, header=yes"));
  assert_int_equal(strlen(data->classes.names[1]), 1 << 24);
  write_repeated("a,y\n1,p\n2,", "x", (1 << 24) + 1, "\n");
  assert_fails(read_again(NULL), 3, "line 3, column 2: the cell is past the limit of 16 MiB");
  write_repeated("", "1,", MAX_COLUMNS - 1, "2\n");
  assert_ok(read_again("separator=, header=no"));
  assert_int_equal(data->features, MAX_COLUMNS - 1);
  write_repeated("", "1,", MAX_COLUMNS, "2\n");
  assert_fails(read_again(NULL), 3, "past the limit of 1048576 columns");
  write_rows("y,a\n", MAX_CLASSES, "c%zu,%zu\n", "");
  assert_ok(read_again("target=y"));
  assert_int_equal(data->classes.count, MAX_CLASSES);
  write_rows("y,a\n", MAX_CLASSES + 1, "c%zu,%zu\n", "");
  assert_fails(read_again("target=y"), 3, "100001 classes, past the limit of 100000");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      table_test(dialects_give_the_clean_table),
      table_test(cells_keep_what_they_hold),
      table_test(headers_are_told_from_data),
      table_test(dressed_numbers_are_read_or_refused),
      table_test(broken_tables_are_refused_with_their_place),
      table_test(numbers_are_those_of_strtod),
      table_test(any_spelling_gives_the_same_cells),
      table_test(records_are_whole_across_chunks),
      table_test(later_rows_overturn_a_guess),
      table_test(limits_hold_exactly),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
