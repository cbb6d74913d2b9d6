/* The messages between rank 0 and the other ranks of a sweep.
 *
 * A rank says HELLO. Once all have, rank 0 sends it WAVEs, and it answers each with RESULTS, which
 * also asks for more. Whoever leaves a run says GOODBYE, with its status, and waits for nobody:
 * rank 0 to all, and any other to rank 0. The next run skips messages that one leaves unread. */
#ifndef MN_MESSAGES_H
#define MN_MESSAGES_H

#include "sweep/wave.h"

#define POLL_SECONDS 1e-3

/* This rank's link to the others. */
typedef struct {
  size_t rank, ranks;
  size_t place, places; /* among the ranks on its machine */
  minnow_sender send;
  minnow_receiver receive;
  void *context;
  uint32_t run; /* counts the calls of minnow_sweep_run */
} Channel;

typedef enum { NO_MESSAGE, HELLO, WAVE, RESULTS, GOODBYE } MessageKind;

/* A received message, which is valid until the next is received. */
typedef struct {
  MessageKind kind;
  size_t from;
  const char *bytes; /* that are still to be read */
  size_t size;
} Message;

/* Receives the next message, or NO_MESSAGE, without waiting. */
Status mn_receive(const Channel *channel, Message *message);
/* The failure for a message that is cut off, too long or out of turn. */
Status mn_garbled(const Message *message);

/* Sends the text of `hello`, which it takes over. */
Status mn_send_hello(const Channel *channel, json_t *hello);

Status mn_send_wave(const Channel *channel, const SweepPlan *plan, const Wave *wave);
/* Reads a WAVE. Free what it leaves in *made even after a failure. */
Status mn_read_wave(Message *message, const SweepPlan *plan, Wave **made);

Status mn_send_results(const Channel *channel, const SweepPlan *plan, const Wave *wave);
/* Reads RESULTS: moves their wave from the list `held` to *made, and fills it. Free that even after
 * a failure. */
Status mn_read_results(Message *message, const SweepPlan *plan, Wave **held, Wave **made);

/* Sends `status` and this thread's error message, which it leaves as it is. */
Status mn_send_goodbye(const Channel *channel, size_t to, Status status);
/* Returns the sender's status, with its message. */
Status mn_read_goodbye(Message *message);

#endif
