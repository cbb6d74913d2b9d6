/* Reads a file for training, and prints the seconds that this alone took and the rows. */
#include "clock.h"

#include <minnow/minnow.h>
#include <stdio.h>

int main(int count, char **words) {
  minnow_data *data;
  double start = seconds();
  if (minnow_data_read(count == 2 ? words[1] : NULL, MINNOW_FOR_TRAINING, NULL, NULL, &data)) {
    fprintf(stderr, "%s\n", minnow_error());
    return 1;
  }
  printf("%f %zu\n", seconds() - start, minnow_data_rows(data));
  minnow_data_free(data);
  return 0;
}
