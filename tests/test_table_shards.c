/* A large table gives the same rows, notes and messages on one thread as on several. */
#include "base/host.h"
#include "data/data.h"
#include "math/random.h"
#include "support/files.h"

enum { ROWS = 80000 }; /* of 27 bytes or more on average, which makes two shards */

typedef struct {
  const char *ending;
  const char *odd_line; /* stands in for every `every`th row from row `from` on */
  int from, every;
} Variant;

/* Later rows bring categories and classes that the earlier lack, in another order. */
static void write_table(Variant variant) {
  FILE *file = fopen("t.csv", "w");
  fprintf(file, "id,x,town,share,w,y%s", variant.ending);
  for (int row = 0; row < ROWS; row++) {
    Key bits = random_bits(7, (Key)row);
    if (variant.odd_line && row >= variant.from && (row - variant.from) % variant.every == 0)
      fputs(variant.odd_line, file);
    else
      fprintf(file, "k%016lx,%.9f,%s%d,%d%%,%d,%s", bits, (double)random_fraction(bits, 0),
              bits % 11 ? "town " : "hill ", 9 - row / 9000, row % 90, 1 + row % 3,
              bits % 50 ? (const char *[]){"b", "c", "a"}[bits % (2 + row / 60000)] : "NA");
    fputs(row + 1 < ROWS ? variant.ending : "", file);
  }
  fclose(file);
}

static int write_note(const minnow_event *event, void *stream) {
  fprintf(stream, "%s\n", event->message);
  return 0;
}

/* All that reading gives, as bytes for free(). */
static char *read_table(const char *threads, size_t *size, Status *status) {
  char *bytes;
  FILE *stream = open_memstream(&bytes, size);
  minnow_options *options;
  minnow_data *data;
  assert_ok(minnow_options_create(&options));
  assert_ok(minnow_options_set(options, "threads", threads));
  assert_ok(minnow_options_set(options, "sample-weight", "w"));
  minnow_options_observe(options, write_note, stream);
  if ((*status = minnow_data_read("t.csv", MINNOW_FOR_TRAINING, NULL, options, &data))) {
    fputs(minnow_error(), stream);
  } else {
    fwrite(data->cells, sizeof *data->cells, data->rows * data->features, stream);
    fwrite(data->labels, sizeof *data->labels, data->rows, stream);
    fwrite(data->weights, sizeof *data->weights, data->rows, stream);
    for (size_t i = 0; i < data->schema.inputs[1].categories.count; i++)
      fputs(data->schema.inputs[1].categories.names[i], stream);
  }
  fclose(stream);
  minnow_data_free(data);
  minnow_options_free(options);
  return bytes;
}

static void threads_change_nothing(void **state) {
  (void)state;
  static const struct {
    Variant variant;
    Status status;
  } cases[] = {{{.ending = "\n"}, MINNOW_OK},
               {{"\r\n", "", 100, 5}, MINNOW_OK},
               {{.ending = "\r"}, MINNOW_OK},
               {{"\n", "q,1.5,\"two\nlines\nand\nmore\",5%,1,a", 2000, 2}, MINNOW_OK},
               {{"\n", "q,1.5,\"x,5%,1,a\nq,1.5,y\",5%,1,a", 70000, ROWS}, MINNOW_OK},
               {{"\n", "Total,1.5,town 1,5%,1,a", ROWS - 1, ROWS}, MINNOW_OK},
               {{"\n", "q,oops,town 1,5%,1,a", 70000, 1000}, MINNOW_BAD_DATA},
               {{"\n", "q,1.5,town 1,$5,1,a", 39000, 1}, MINNOW_BAD_DATA},
               {{"\n", "q,1.5,town 1,5%,-1,a", 79000, ROWS}, MINNOW_BAD_DATA},
               {{"\n", "q,1.5,town 1", 70000, ROWS}, MINNOW_BAD_DATA},
               {{"\n", "q,1.5,t\xf6wn,5%,1,a", 70000, ROWS}, MINNOW_BAD_DATA}};
  if (mn_host_cores() < 2)
    skip();
  for (size_t i = 0; i < COUNT(cases); i++) {
    write_table(cases[i].variant);
    size_t size, other_size;
    Status status, other_status;
    char *one = read_table("1", &size, &status),
         *other = read_table("4", &other_size, &other_status);
    if (status != cases[i].status || other_status != status || size != other_size ||
        memcmp(one, other, size) != 0)
      fail_msg("case %zu: status %d, %.300s; against %d, %.300s", i, status, one, other_status,
               other);
    free(one);
    free(other);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {scratch_test(threads_change_nothing)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
