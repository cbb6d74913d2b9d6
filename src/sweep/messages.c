/* Writes messages as 32-bit words and arrays as they lie, and reads them trusting no length. */
#include "sweep/messages.h"

#include "sweep/results.h"

#include <stdlib.h>
#include <sys/uio.h>

#define PART(bytes, size)                                                                          \
  { .iov_base = (void *)(bytes), .iov_len = (size) }

/* A message begins with these words. Every release must keep them and HELLO's text as they are, so
 * that it can tell that a rank runs another. */
enum { HEADER_KIND, HEADER_RUN, HEADER_WORDS };

static Status send_parts(const Channel *channel, size_t to, MessageKind kind,
                         const struct iovec *parts, size_t count) {
  uint32_t header[HEADER_WORDS] = {[HEADER_KIND] = kind, [HEADER_RUN] = channel->run};
  size_t size = sizeof header;
  for (size_t i = 0; i < count; i++)
    size += parts[i].iov_len;
  char small[2 * MESSAGE_SIZE]; /* a GOODBYE must get through when memory has run out */
  char *bytes = size <= sizeof small ? small : mn_allocate(size, 1);
  if (!bytes)
    return MINNOW_NO_MEMORY;
  char *end = mempcpy(bytes, header, sizeof header);
  for (size_t i = 0; i < count; i++)
    if (parts[i].iov_len)
      end = mempcpy(end, parts[i].iov_base, parts[i].iov_len);
  int failed = channel->send(to, bytes, size, channel->context);
  if (bytes != small)
    free(bytes);
  return failed ? FAIL(MINNOW_DEVICE_FAILED, "could not send %s to rank %zu",
                       mn_bytes_text((double)size).text, to)
                : MINNOW_OK;
}

Status mn_garbled(const Message *message) {
  return FAIL(
      MINNOW_DEVICE_FAILED,
      "a message from rank %zu makes no sense; every rank must run the same build of minnow",
      message->from);
}

static Status take(Message *message, void *bytes, size_t size) {
  if (size > message->size)
    return mn_garbled(message);
  memcpy(bytes, message->bytes, size);
  message->bytes += size;
  message->size -= size;
  return MINNOW_OK;
}

/* Whether rank 0 says that every member is finished. That holds for later runs too: a rank that
 * stopped just then has yet to hear it. */
static bool is_final(Message message) {
  uint32_t status;
  return message.kind == GOODBYE && !message.from && !take(&message, &status, sizeof status) &&
         (status == MINNOW_OK || status == MINNOW_DIVERGED);
}

Status mn_receive(const Channel *channel, Message *message) {
  uint32_t header[HEADER_WORDS] = {0};
  do {
    const void *bytes = NULL;
    *message = (Message){.kind = NO_MESSAGE};
    if (channel->ranks > 1 &&
        channel->receive(&message->from, &bytes, &message->size, channel->context))
      return FAIL(MINNOW_DEVICE_FAILED, "could not receive from the other ranks");
    if (!(message->bytes = bytes))
      break;
    TRY(take(message, header, sizeof header));
    if (header[HEADER_KIND] < HELLO || header[HEADER_KIND] > GOODBYE ||
        header[HEADER_RUN] > channel->run || message->from >= channel->ranks ||
        !message->from == !channel->rank)
      return mn_garbled(message);
    message->kind = header[HEADER_KIND];
  } while (header[HEADER_RUN] != channel->run && !is_final(*message));
  return MINNOW_OK;
}

Status mn_send_hello(const Channel *channel, json_t *hello) {
  char *text;
  TRY(mn_json_print(hello, &text));
  Status status = send_parts(channel, 0, HELLO, &(struct iovec)PART(text, strlen(text)), 1);
  free(text);
  return status;
}

/* ---- WAVE: its settings, its members and any progress that they have made ---- */

static size_t progress_size(const SweepPlan *plan, const Wave *wave) {
  return plan->searches * wave->count * progress_bytes(&plan->cohorts[wave->cohort]);
}

Status mn_send_wave(const Channel *channel, const SweepPlan *plan, const Wave *wave) {
  const uint32_t settings[] = {(uint32_t)wave->threads,     wave->retention.curves,
                               wave->retention.eval_every,  (uint32_t)wave->count,
                               (uint32_t)wave->first_epoch, (uint32_t)wave->pause};
  const struct iovec parts[] = {
      PART(settings, sizeof settings), PART(wave->members, wave->count * sizeof *wave->members),
      PART(wave->progress, wave->first_epoch ? progress_size(plan, wave) : 0)};
  return send_parts(channel, wave->rank, WAVE, parts, COUNT(parts));
}

Status mn_read_wave(Message *message, const SweepPlan *plan, Wave **made) {
  size_t first = mn_option_count(&plan->options, OPTION_ONLY);
  uint32_t settings[6];
  TRY(take(message, settings, sizeof settings));
  size_t count = settings[3];
  if (!settings[0] || !count || count > message->size / sizeof(uint32_t) ||
      (!plan->searches && (settings[4] || settings[5])))
    return mn_garbled(message);
  TRY(mn_wave_create(0, count, made));
  Wave *wave = *made;
  TRY(take(message, wave->members, count * sizeof *wave->members));
  wave->first_epoch = settings[4];
  wave->pause = settings[5];
  wave->threads = min_size(settings[0], mn_option_threads(&plan->options));
  wave->retention = (Retention){.curves = settings[1], .eval_every = settings[2]};
  for (size_t i = 0; i < count; i++) {
    if (wave->members[i] - first >= plan->work)
      return mn_garbled(message);
    size_t cohort = member_cohort(plan, wave->members[i]);
    if (i && cohort != wave->cohort)
      return mn_garbled(message);
    wave->cohort = cohort;
  }
  if (count > plan->cohorts[wave->cohort].most ||
      message->size != (wave->first_epoch ? progress_size(plan, wave) : 0))
    return mn_garbled(message);
  TRY(mn_wave_add_progress(plan, wave));
  return message->size ? take(message, wave->progress, message->size) : MINNOW_OK;
}

/* ---- RESULTS: the wave's first member, and its outcomes, progress, weights and points ---- */

static size_t weight_count(const SweepPlan *plan, const Wave *wave) {
  return wave->count * plan->cohorts[wave->cohort].parameter_count;
}

Status mn_send_results(const Channel *channel, const SweepPlan *plan, const Wave *wave) {
  const struct iovec parts[] = {
      PART(wave->members, sizeof *wave->members),
      PART(wave->outcomes, wave->count * sizeof *wave->outcomes),
      PART(wave->progress, progress_size(plan, wave)),
      PART(wave->weights, weight_count(plan, wave) * sizeof *wave->weights),
      PART(wave->points, wave_points(wave) * sizeof *wave->points)};
  return send_parts(channel, 0, RESULTS, parts, COUNT(parts));
}

Status mn_read_results(Message *message, const SweepPlan *plan, Wave **held, Wave **made) {
  uint32_t first;
  TRY(take(message, &first, sizeof first));
  while (*held && (*held)->members[0] != first)
    held = &(*held)->next;
  Wave *wave = *made = *held;
  if (!wave)
    return mn_garbled(message);
  *held = wave->next;
  wave->next = NULL;
  TRY(ALLOCATE(wave->outcomes, wave->count));
  TRY(take(message, wave->outcomes, wave->count * sizeof *wave->outcomes));
  for (size_t i = 0; i < wave->count; i++)
    if (!is_sound(&wave->outcomes[i]))
      return mn_garbled(message);
  if (wave->progress)
    TRY(take(message, wave->progress, progress_size(plan, wave)));
  size_t weights = weight_count(plan, wave), points = wave_points(wave);
  if (message->size != weights * sizeof *wave->weights + points * sizeof *wave->points)
    return mn_garbled(message);
  TRY(ALLOCATE(wave->weights, weights));
  TRY(ALLOCATE(wave->points, points));
  TRY(take(message, wave->weights, weights * sizeof *wave->weights));
  return take(message, wave->points, message->size);
}

/* ---- GOODBYE: a status, and its message ---- */

Status mn_send_goodbye(const Channel *channel, size_t to, Status status) {
  char message[MESSAGE_SIZE];
  uint32_t word = status;
  snprintf(message, sizeof message, "%s", status ? minnow_error() : "");
  size_t length = strlen(message);
  const struct iovec parts[] = {PART(&word, sizeof word), PART(message, length)};
  Status sent = send_parts(channel, to, GOODBYE, parts, COUNT(parts));
  return status ? FAIL(status, "%s", message) : sent;
}

Status mn_read_goodbye(Message *message) {
  uint32_t status;
  TRY(take(message, &status, sizeof status));
  if (status > MINNOW_DEVICE_FAILED || message->size >= MESSAGE_SIZE || (message->from && !status))
    return mn_garbled(message);
  return status ? FAIL((Status)status, "%.*s", (int)message->size, message->bytes) : MINNOW_OK;
}
