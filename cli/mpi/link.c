/* Non-blocking MPI, all on the main thread. */
#include "mpi/link.h"
#include "output/report.h"
#include "signals/signals.h"

#include <limits.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TAG = 1, NAP_MICROSECONDS = 500 };

typedef struct Message {
  struct Message *next;
  MPI_Request request;
  int rank, size;
  char bytes[];
} Message;

static Message *outgoing; /* a list of those that are not yet received */
static Message *incoming; /* being received; or, once its request is null, lent to the caller */

static Message *new_message(int rank, size_t size) {
  Message *message = size <= INT_MAX ? malloc(sizeof *message + size) : NULL;
  if (message)
    *message = (Message){NULL, MPI_REQUEST_NULL, rank, (int)size};
  return message;
}

static int free_delivered(void) {
  for (Message **link = &outgoing, *message; (message = *link);) {
    int done;
    if (MPI_Test(&message->request, &done, MPI_STATUS_IGNORE))
      return 1;
    if (done) {
      *link = message->next;
      free(message);
    } else {
      link = &message->next;
    }
  }
  return 0;
}

int link_send(size_t to_rank, const void *bytes, size_t size, void *context) {
  (void)context;
  Message *message = new_message((int)to_rank, size);
  if (!message)
    return 1;
  memcpy(message->bytes, bytes, size);
  message->next = outgoing;
  outgoing = message;
  return MPI_Issend(message->bytes, message->size, MPI_BYTE, message->rank, TAG, MPI_COMM_WORLD,
                    &message->request);
}

static int begin_receiving(void) {
  MPI_Status status;
  int found, size;
  if (MPI_Iprobe(MPI_ANY_SOURCE, TAG, MPI_COMM_WORLD, &found, &status))
    return 1;
  return found && (MPI_Get_count(&status, MPI_BYTE, &size) ||
                   !(incoming = new_message(status.MPI_SOURCE, (size_t)size)) ||
                   MPI_Irecv(incoming->bytes, size, MPI_BYTE, incoming->rank, TAG, MPI_COMM_WORLD,
                             &incoming->request));
}

int link_receive(size_t *from_rank, const void **bytes, size_t *size, void *context) {
  (void)context;
  *bytes = NULL;
  if (incoming && incoming->request == MPI_REQUEST_NULL) {
    free(incoming);
    incoming = NULL;
  }
  int done = 0;
  if (free_delivered() || (!incoming && begin_receiving()) ||
      (incoming && MPI_Test(&incoming->request, &done, MPI_STATUS_IGNORE)))
    return 1;
  if (done) {
    *from_rank = (size_t)incoming->rank;
    *bytes = incoming->bytes;
    *size = (size_t)incoming->size;
  }
  return 0;
}

/* Any rank's exit has the rest killed, so after a signal the others leave rank 0 time to save. */
static bool nap(bool drop_messages) {
  static double give_up_at;
  size_t from, size;
  const void *bytes;
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (signal_received() && !give_up_at)
    give_up_at = seconds_now() + (rank ? 10 : 0.5);
  usleep(NAP_MICROSECONDS);
  return !(drop_messages && link_receive(&from, &bytes, &size, NULL)) &&
         !(give_up_at && seconds_now() > give_up_at);
}

static bool allreduce_max(int *numbers, int count, bool drop_messages) {
  MPI_Request request;
  if (MPI_Iallreduce(MPI_IN_PLACE, numbers, count, MPI_INT, MPI_MAX, MPI_COMM_WORLD, &request))
    return false;
  int done = 0;
  while (!MPI_Test(&request, &done, MPI_STATUS_IGNORE) && !done && nap(drop_messages))
    continue;
  return done;
}

bool link_allreduce_max(int *numbers, int count) {
  return allreduce_max(numbers, count, false);
}

bool link_close(int *numbers, int count) {
  while (outgoing)
    if (!nap(true))
      return false;
  return allreduce_max(numbers, count, true) &&
         !(incoming && MPI_Wait(&incoming->request, MPI_STATUS_IGNORE));
}
