/* An IDX file is two zero bytes, an element type, a rank, one 32-bit size for each axis, and then
 * the elements in row-major order. All of it is big-endian. */
#include "data/idx.h"

static const NumberType types[] = {
    [0x08] = {NUMBER_UNSIGNED, 1}, [0x09] = {NUMBER_SIGNED, 1}, [0x0B] = {NUMBER_SIGNED, 2},
    [0x0C] = {NUMBER_SIGNED, 4},   [0x0D] = {NUMBER_FLOAT, 4},  [0x0E] = {NUMBER_FLOAT, 8}};

bool mn_is_idx(const uint8_t magic[4]) {
  return !magic[0] && !magic[1] && magic[2] < COUNT(types) && types[magic[2]].size && magic[3];
}

Status mn_idx_describe(Array *array) {
  uint8_t magic[4];
  TRY(mn_stream_read(&array->file, magic, sizeof magic));
  array->type = types[magic[2]];
  array->rank = magic[3];
  array->big_endian = array->no_targets = true;
  for (size_t axis = 0; axis < array->rank; axis++) {
    uint8_t bytes[4];
    TRY(mn_stream_read(&array->file, bytes, sizeof bytes));
    array->axes[axis] = unsigned_from(bytes, sizeof bytes, true);
  }
  return MINNOW_OK;
}
