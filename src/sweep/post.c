/* Writes letters as 32-bit words and arrays as they lie, and reads them trusting no length. */
#include "sweep/post.h"

#include "sweep/results.h"

#include <stdlib.h>

/* Every release must keep this and HELLO's text as they are, to tell that it is another. */
typedef struct {
  uint32_t kind, run;
} Heading;

typedef struct {
  const void *bytes;
  size_t size;
} Part;

static Status send_parts(const Post *post, size_t to, LetterKind kind, const Part *parts,
                         size_t count) {
  Heading heading = {kind, post->run};
  size_t size = sizeof heading;
  for (size_t i = 0; i < count; i++)
    size += parts[i].size;
  char small[2 * MESSAGE_SIZE]; /* a GOODBYE must get through when memory has run out */
  char *bytes = size <= sizeof small ? small : mn_allocate(size, 1);
  if (!bytes)
    return MINNOW_NO_MEMORY;
  char *end = mempcpy(bytes, &heading, sizeof heading);
  for (size_t i = 0; i < count; i++)
    if (parts[i].size)
      end = mempcpy(end, parts[i].bytes, parts[i].size);
  int failed = post->send(to, bytes, size, post->context);
  if (bytes != small)
    free(bytes);
  return failed ? FAIL(MINNOW_DEVICE_FAILED, "could not send %s to rank %zu",
                       mn_bytes_text((double)size).text, to)
                : MINNOW_OK;
}

Status mn_garbled(const Letter *letter) {
  return FAIL(
      MINNOW_DEVICE_FAILED,
      "a message from rank %zu makes no sense; every rank must run the same build of minnow",
      letter->from);
}

static Status take(Letter *letter, void *bytes, size_t size) {
  if (size > letter->size)
    return mn_garbled(letter);
  memcpy(bytes, letter->bytes, size);
  letter->bytes += size;
  letter->size -= size;
  return MINNOW_OK;
}

/* Whether rank 0 says that every member is finished. That holds for later runs too: a rank that
 * stopped just then has yet to hear it. */
static bool is_final(Letter letter) {
  uint32_t status;
  return letter.kind == GOODBYE && !letter.from && !take(&letter, &status, sizeof status) &&
         (status == MINNOW_OK || status == MINNOW_DIVERGED);
}

Status mn_post_fetch(const Post *post, Letter *letter) {
  Heading heading = {0};
  do {
    const void *bytes = NULL;
    *letter = (Letter){.kind = NO_LETTER};
    if (post->ranks > 1 && post->receive(&letter->from, &bytes, &letter->size, post->context))
      return FAIL(MINNOW_DEVICE_FAILED, "could not receive from the other ranks");
    if (!(letter->bytes = bytes))
      break;
    TRY(take(letter, &heading, sizeof heading));
    if (heading.kind < HELLO || heading.kind > GOODBYE || heading.run > post->run ||
        letter->from >= post->ranks || !letter->from == !post->rank)
      return mn_garbled(letter);
    letter->kind = heading.kind;
  } while (heading.run != post->run && !is_final(*letter));
  return MINNOW_OK;
}

Status mn_post_hello(const Post *post, json_t *hello) {
  char *text;
  TRY(mn_json_print(hello, &text));
  Status status = send_parts(post, 0, HELLO, &(Part){text, strlen(text)}, 1);
  free(text);
  return status;
}

/* ---- WAVE: its threads, its curves and its members ---- */

Status mn_post_wave(const Post *post, size_t to, const Parcel *parcel) {
  uint32_t threads = (uint32_t)parcel->wave.threads;
  const Part parts[] = {{&threads, sizeof threads},
                        {&parcel->wave.curves, sizeof(Curves)},
                        {parcel->members, parcel->wave.count * sizeof *parcel->members}};
  return send_parts(post, to, WAVE, parts, COUNT(parts));
}

Status mn_read_wave(Letter *letter, const Programme *programme, Parcel **parcel) {
  const Outline *outline = mn_programme_outline(programme);
  size_t first = mn_option_count(outline->options, OPTION_ONLY);
  uint32_t threads;
  Curves curves;
  TRY(take(letter, &threads, sizeof threads));
  TRY(take(letter, &curves, sizeof curves));
  size_t count = letter->size / sizeof(uint32_t);
  if (!threads || !count || letter->size % sizeof(uint32_t))
    return mn_garbled(letter);
  TRY(mn_parcel_create(0, count, parcel));
  TRY(take(letter, (*parcel)->members, letter->size));
  Wave *wave = &(*parcel)->wave;
  wave->curves = curves;
  wave->threads = min_size(threads, mn_option_threads(outline->options));
  for (size_t i = 0; i < count; i++) {
    if (wave->members[i] - first >= outline->work)
      return mn_garbled(letter);
    size_t cohort = mn_cohort_of(programme, wave->members[i]);
    if (i && cohort != wave->cohort)
      return mn_garbled(letter);
    wave->cohort = cohort;
  }
  return count <= outline->cohorts[wave->cohort].most ? MINNOW_OK : mn_garbled(letter);
}

/* ---- RESULTS: the wave's first member, and its outcomes, weights and points ---- */

static size_t weight_count(const Outline *outline, const Wave *wave) {
  return wave->count * outline->cohorts[wave->cohort].parameter_count;
}

static size_t point_count(const Wave *wave) {
  size_t count = 0;
  for (size_t i = 0; i < wave->count; i++)
    count += (size_t)wave->outcomes[i].point_count;
  return count;
}

Status mn_post_results(const Post *post, const Outline *outline, const Parcel *parcel) {
  const Wave *wave = &parcel->wave;
  const Part parts[] = {{wave->members, sizeof *wave->members},
                        {wave->outcomes, wave->count * sizeof *wave->outcomes},
                        {wave->weights, weight_count(outline, wave) * sizeof *wave->weights},
                        {wave->points, point_count(wave) * sizeof *wave->points}};
  return send_parts(post, 0, RESULTS, parts, COUNT(parts));
}

Status mn_read_results(Letter *letter, const Outline *outline, Parcel **held, Parcel **parcel) {
  uint32_t first;
  TRY(take(letter, &first, sizeof first));
  while (*held && (*held)->members[0] != first)
    held = &(*held)->next;
  if (!(*parcel = *held))
    return mn_garbled(letter);
  *held = (*parcel)->next;
  (*parcel)->next = NULL;

  Wave *wave = &(*parcel)->wave;
  TRY(ALLOCATE(wave->outcomes, wave->count));
  TRY(take(letter, wave->outcomes, wave->count * sizeof *wave->outcomes));
  for (size_t i = 0; i < wave->count; i++)
    if (!is_sound(&wave->outcomes[i]))
      return mn_garbled(letter);
  size_t weights = weight_count(outline, wave), points = point_count(wave);
  if (letter->size != weights * sizeof *wave->weights + points * sizeof *wave->points)
    return mn_garbled(letter);
  TRY(ALLOCATE(wave->weights, weights));
  TRY(ALLOCATE(wave->points, points));
  TRY(take(letter, wave->weights, weights * sizeof *wave->weights));
  return take(letter, wave->points, letter->size);
}

/* ---- GOODBYE: a status, and its message ---- */

Status mn_post_goodbye(const Post *post, size_t to, Status status) {
  char message[MESSAGE_SIZE];
  uint32_t word = status;
  size_t length = (size_t)snprintf(message, sizeof message, "%s", status ? minnow_error() : "");
  const Part parts[] = {{&word, sizeof word}, {message, length}};
  Status sent = send_parts(post, to, GOODBYE, parts, COUNT(parts));
  return status ? FAIL(status, "%s", message) : sent;
}

Status mn_read_goodbye(Letter *letter) {
  uint32_t status;
  TRY(take(letter, &status, sizeof status));
  if (status > MINNOW_DEVICE_FAILED || letter->size >= MESSAGE_SIZE || (letter->from && !status))
    return mn_garbled(letter);
  return status ? FAIL((Status)status, "%.*s", (int)letter->size, letter->bytes) : MINNOW_OK;
}
