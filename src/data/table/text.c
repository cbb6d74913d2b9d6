/* Turns a file's bytes into text, or says where they are none. */
#include "data/table/text.h"

#include "base/host.h"
#include "base/utf8.h"
#include "data/table/cell.h"

#include <errno.h>
#include <stdlib.h>

enum {
  CHUNK = 1 << 18,
  MOST_GROWTH = 12, /* UTF-8 bytes for one of any other encoding */
  LARGE = 1 << 22,
};

Status mn_reserve(void *array, size_t *room, size_t count, size_t size) {
  if (count <= *room)
    return MINNOW_OK;
  count = max_size(count, *room + *room / 2);
  double bytes = (double)count * (double)size;
  if (bytes > LARGE)
    TRY(mn_host_fits(bytes, "reading the table"));
  void *memory;
  memcpy(&memory, array, sizeof memory);
  if (!(memory = realloc(memory, count * size)))
    return mn_out_of_memory(bytes);
  mn_ask_for_huge_pages(memory);
  memcpy(array, &memory, sizeof memory);
  *room = count;
  return MINNOW_OK;
}

/* Text has no control codes to speak of, but for the halves of UTF-16 characters. */
static bool is_binary(const Text *text) {
  if (starts_with(text->bytes, "\xff\xfe") || starts_with(text->bytes, "\xfe\xff"))
    return false;
  size_t size = min_size(text->size, 1024), controls = 0, zeros = 0;
  for (size_t i = 0; i < size; i++) {
    unsigned char byte = text->bytes[i];
    zeros += !byte;
    controls += byte && byte < ' ' && !strchr("\t\n\f\r\x1b", byte);
  }
  return controls > size / 32 || zeros > size - size / 5;
}

static Status refuse_byte(const Text *text, size_t offset) {
  if (!text->encoding && is_binary(text))
    return BAD(text->file, " is binary, and none of the formats that minnow reads: a table, IDX, "
                           ".npy, .npz, PNG or JPEG");
  size_t line = text->first.line;
  for (size_t i = 0; i < offset; i++)
    line += ends_line(text->bytes + i);
  if (offset < text->size && !text->bytes[offset])
    return BAD(text->file,
               ", line %zu holds a zero byte; remove it, or if the text is not %s, name its "
               "encoding with --encoding, such as UTF-16",
               line, text->encoding ? text->encoding : "UTF-8");
  return BAD(text->file,
             ", line %zu: the text is not %s; name its encoding with --encoding, such as "
             "windows-1252 or UTF-16, or save it as UTF-8",
             line, text->encoding ? text->encoding : "UTF-8");
}

static Status check(Text *text) {
  size_t at = text->checked;
  while (at < text->size) {
    uint64_t word = eight_bytes(text->bytes + at);
    if (!((word | (word - EACH_BYTE(1))) & EACH_BYTE(0x80))) { /* all from 1 to 127 */
      at += sizeof word;
      continue;
    }
    size_t size = character_size((const unsigned char *)text->bytes + at);
    if (!size && (text->ended || text->size - at >= 4))
      return refuse_byte(text, at);
    if (!size)
      break;
    at += size;
  }
  text->checked = at;
  return MINNOW_OK;
}

static Status append_chunk(Text *text) {
  size_t most = text->encoding ? MOST_GROWTH * CHUNK : CHUNK, wanted = CHUNK - text->waiting, got;
  TRY(RESERVE(text->bytes, text->room, text->size + most + TEXT_SLACK));
  char *end = text->bytes + text->size;
  TRY(mn_stream_read_some(text->file, text->encoding ? text->raw + text->waiting : end, wanted,
                          &got));
  text->ended = got < wanted;
  bool sound = true;
  if (text->encoding) {
    char *next = text->raw;
    text->waiting += got;
    sound = iconv(text->converter, &next, &text->waiting, &end, &most) != (size_t)-1 ||
            (errno == EINVAL && !text->ended);
    if (text->ended) /* some encodings hold a letter back, in case an accent follows */
      iconv(text->converter, NULL, NULL, &end, &most);
    memmove(text->raw, next, text->waiting);
  } else {
    end += got;
  }
  memset(end, 0, TEXT_SLACK);
  text->size = (size_t)(end - text->bytes);
  return sound ? check(text) : refuse_byte(text, text->size);
}

Status mn_text_more(Text *text, size_t least) {
  for (size_t goal = text->size + least; !text->ended && text->size < goal;)
    TRY(append_chunk(text));
  return MINNOW_OK;
}

static void forget(Text *text, size_t count) {
  text->size -= count;
  text->checked -= count;
  text->first.offset += count;
  memmove(text->bytes, text->bytes + count, text->size + TEXT_SLACK);
}

static Status start_again(Text *text, Place place) {
  TRY(mn_stream_seek(text->file, place.offset));
  if (text->encoding)
    iconv(text->converter, NULL, NULL, NULL, NULL);
  text->first = place;
  text->size = text->checked = text->waiting = 0;
  text->ended = false;
  return append_chunk(text);
}

Status mn_text_move(Text *text, Place place) {
  bool behind = place.offset < text->first.offset;
  if (behind || (text->seekable && place.offset > text->first.offset + text->size))
    TRY(start_again(text, text->seekable ? place : (Place){0, 1}));
  while (place.offset > text->first.offset + text->checked) {
    if (text->ended)
      return mn_text_changed(text);
    forget(text, text->checked);
    TRY(append_chunk(text));
  }
  forget(text, place.offset - text->first.offset);
  text->first = place;
  return MINNOW_OK;
}

Status mn_text_changed(const Text *text) {
  return BAD(text->file, " changed while it was being read; try again once it is written");
}

Status mn_text_open(Text *text, Stream *file, const char *encoding) {
  text->file = file;
  text->first.line = 1;
  if (strcasecmp(encoding, "UTF-8") && strcasecmp(encoding, "UTF8")) {
    if (starts_with((const char *)file->head, "\ufeff"))
      return FAIL(MINNOW_BAD_USAGE,
                  "%s starts with the mark of UTF-8, so it is not %s; leave --encoding out",
                  file->path, encoding);
    TRY(ALLOCATE(text->raw, CHUNK));
    text->converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)text->converter == -1)
      return errno == ENOMEM ? mn_out_of_memory(CHUNK)
                             : FAIL(MINNOW_BAD_USAGE,
                                    "--encoding %s is not one that iconv knows; `iconv -l` lists "
                                    "them, such as windows-1252 and UTF-16",
                                    encoding);
    text->encoding = encoding;
  }
  text->seekable = !text->encoding && mn_stream_is_plain_file(file);
  TRY(mn_text_more(text, 1));
  return mn_text_move(text, (Place){starts_with(text->bytes, "\ufeff") ? 3 : 0, 1});
}

void mn_text_close(Text *text) {
  if (text->encoding)
    iconv_close(text->converter);
  free(text->raw);
  free(text->bytes);
}
