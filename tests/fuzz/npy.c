/* Fuzzes .npy files. The parts: options, the inputs' file and the labels' file. */
#include "fuzz.h"

static const char *as_npy(Slot slot, Bytes bytes) {
  return as_file_with_header(slot, bytes, (Bytes){"\x93NUMPY\1\0", 8}, 2);
}

void fuzz(Bytes input) {
  Bytes words = next_part(&input), inputs = next_part(&input);
  check_arrays(words, as_npy(FIRST_FILE, inputs), as_npy(SECOND_FILE, input));
}
