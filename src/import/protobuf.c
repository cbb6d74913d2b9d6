/* Takes a protocol buffer's message apart, a field at a time. */
#include "import/protobuf.h"

#include "base/utf8.h"

#include <inttypes.h>

#define CUT_OFF "the file is cut off or damaged: "

static Slice cut(Slice *from, size_t size) {
  Slice part = {from->at, size};
  *from = (Slice){from->at + size, from->size - size};
  return part;
}

static Status read_number(Slice *from, Wire wire, uint64_t *bits) {
  const size_t fixed = wire == WIRE_FIXED32 ? 4 : wire == WIRE_FIXED64 ? 8 : 0;
  *bits = 0;
  if (fixed && fixed <= from->size) {
    memcpy(bits, cut(from, fixed).at, fixed);
    return MINNOW_OK;
  }
  for (unsigned shift = 0; !fixed && from->size && shift < 64; shift += 7) {
    const unsigned char byte = (unsigned char)*cut(from, 1).at;
    *bits |= (uint64_t)(byte & 127) << shift;
    if (byte < 128)
      return MINNOW_OK;
  }
  return FAIL(MINNOW_BAD_DATA, CUT_OFF "a number has no end; " AGAIN);
}

Status mn_proto_next(Slice *message, ProtoField *field) {
  uint64_t tag, length;
  TRY(read_number(message, WIRE_VARINT, &tag));
  *field = (ProtoField){.number = tag >> 3, .wire = (Wire)(tag & 7)};
  if (!field->number || (field->wire > WIRE_BYTES && field->wire != WIRE_FIXED32))
    return FAIL(MINNOW_BAD_DATA, "the file is damaged: a field is of no known kind; " AGAIN);
  if (field->wire != WIRE_BYTES)
    return read_number(message, field->wire, &field->bits);
  TRY(read_number(message, WIRE_VARINT, &length));
  if (length > message->size)
    return FAIL(MINNOW_BAD_DATA,
                CUT_OFF "a field claims %" PRIu64 " bytes, but only %zu follow; " AGAIN, length,
                message->size);
  field->bytes = cut(message, length);
  return MINNOW_OK;
}

Status mn_proto_find(Slice message, uint64_t number, ProtoField *field) {
  *field = (ProtoField){0};
  for (ProtoField next; message.size;) {
    TRY(mn_proto_next(&message, &next));
    if (next.number == number)
      *field = next;
  }
  return MINNOW_OK;
}

Status mn_proto_list(Slice message, uint64_t number, Slice *list, size_t room, size_t *count) {
  *count = 0;
  for (ProtoField field; message.size;) {
    TRY(mn_proto_next(&message, &field));
    if (field.number == number && ++*count <= room)
      list[*count - 1] = field.bytes;
  }
  return MINNOW_OK;
}

Status mn_proto_numbers(Slice message, uint64_t number, Wire wire, uint64_t *list, size_t room,
                        size_t *count) {
  *count = 0;
  for (ProtoField field; message.size;) {
    TRY(mn_proto_next(&message, &field));
    if (field.number == number && field.wire == wire && ++*count <= room)
      list[*count - 1] = field.bits;
    while (field.number == number && field.bytes.size) {
      TRY(read_number(&field.bytes, wire, &field.bits));
      if (++*count <= room)
        list[*count - 1] = field.bits;
    }
  }
  return MINNOW_OK;
}

Phrase mn_slice_text(Slice slice) {
  char text[sizeof(Phrase)] = "";
  const size_t size = min_size(slice.size, sizeof text - 1);
  if (size)
    memcpy(text, slice.at, size);
  for (size_t at = 0, step; at < size; at += max_size(step, 1)) {
    step = character_size((const unsigned char *)text + at);
    if (!step || (unsigned char)text[at] < ' ' || text[at] == 127)
      text[at] = '?';
  }
  return mn_excerpt(text);
}
