/* The letters between rank 0 and the other ranks of a sweep.
 *
 * A rank says HELLO. Once all have, rank 0 sends it WAVEs, and it answers each with RESULTS, which
 * also asks for more. Whoever leaves a run says GOODBYE, with its status, and waits for nobody:
 * rank 0 to all, and any other to rank 0. Letters that a run leaves unread are passed over by the
 * next. */
#ifndef MN_POST_H
#define MN_POST_H

#include "sweep/crew.h"

#define POLL_SECONDS 1e-3

typedef struct {
  size_t rank, ranks;
  minnow_sender send;
  minnow_receiver receive;
  void *context;
  uint32_t run; /* counts the calls of minnow_sweep_run */
} Post;

typedef enum { NO_LETTER, HELLO, WAVE, RESULTS, GOODBYE } LetterKind;

/* Valid until the next is fetched. */
typedef struct {
  LetterKind kind;
  size_t from;
  const char *bytes; /* that are still to be read */
  size_t size;
} Letter;

/* Does not wait. */
Status mn_post_fetch(const Post *post, Letter *letter);
/* The failure for one that is cut off, too long or out of turn. */
Status mn_garbled(const Letter *letter);

/* Takes over `hello`. Its text is all of the letter. */
Status mn_post_hello(const Post *post, json_t *hello);

Status mn_post_wave(const Post *post, size_t to, const Parcel *parcel);
/* Free what it leaves in *parcel even after a failure. */
Status mn_read_wave(Letter *letter, const Programme *programme, Parcel **parcel);

Status mn_post_results(const Post *post, const Outline *outline, const Parcel *parcel);
/* Moves the parcel that they are of from the list `held` to *parcel, and fills its results. Free it
 * even after a failure. */
Status mn_read_results(Letter *letter, const Outline *outline, Parcel **held, Parcel **parcel);

/* Passes on `status` and this thread's message, which it leaves as it is. */
Status mn_post_goodbye(const Post *post, size_t to, Status status);
/* Returns the sender's status, with its message. */
Status mn_read_goodbye(Letter *letter);

#endif
