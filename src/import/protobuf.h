/* The wire format of protocol buffers, read in place. Nothing here allocates or recurses, so no
 * length that a file claims can cost memory or stack. */
#ifndef MN_IMPORT_PROTOBUF_H
#define MN_IMPORT_PROTOBUF_H

#include "base/base.h"

typedef struct {
  const char *at;
  size_t size;
} Slice;

typedef enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 } Wire;

typedef struct {
  uint64_t number;
  Wire wire;
  uint64_t bits; /* of a number */
  Slice bytes;   /* of WIRE_BYTES; else empty */
} ProtoField;

/* Takes the first field off a message that is not empty. */
Status mn_proto_next(Slice *message, ProtoField *field);
/* Sets *field to the last one of that number, or to zeroes. */
Status mn_proto_find(Slice message, uint64_t number, ProtoField *field);
/* Counts the fields of that number, and stores the bytes of the first `room`. */
Status mn_proto_list(Slice message, uint64_t number, Slice *list, size_t room, size_t *count);
/* The same for a repeated field of numbers, packed or not, whose bits it stores. */
Status mn_proto_numbers(Slice message, uint64_t number, Wire wire, uint64_t *list, size_t room,
                        size_t *count);

static inline Slice slice_of(const char *text) {
  return (Slice){text, strlen(text)};
}
static inline bool same_slices(Slice one, Slice other) {
  return one.size == other.size && (!one.size || !memcmp(one.at, other.at, one.size));
}
static inline bool slice_is(Slice slice, const char *text) {
  return same_slices(slice, slice_of(text));
}
/* Its start, for a message, with "?" for each byte that is no printable UTF-8. */
Phrase mn_slice_text(Slice slice);

#endif
