/* Fuzzes IDX files. The parts: options, the inputs' file and the labels' file. */
#include "fuzz.h"

void fuzz(Bytes input) {
  Bytes words = next_part(&input), inputs = next_part(&input);
  check_arrays(words, as_file(FIRST_FILE, inputs), as_file(SECOND_FILE, input));
}
