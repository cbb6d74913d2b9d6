/* Messages and collectives among the ranks of MPI_COMM_WORLD, none of which spins while it waits.
 */
#ifndef MINNOW_LINK_H
#define MINNOW_LINK_H

#include <stdbool.h>
#include <stddef.h>

/* A minnow_sender and a minnow_receiver, with no context. */
int link_send(size_t to_rank, const void *bytes, size_t size, void *context);
int link_receive(size_t *from_rank, const void **bytes, size_t *size, void *context);

/* Each waits for every rank to call it. False if MPI fails, or if a signal has come and the others
 * do not, as one of them may be dead. */
/* Replaces each number with the largest that any rank has there. */
bool link_allreduce_max(int *numbers, int count);
/* The same, once all that was sent has been received or dropped. */
bool link_close(int *numbers, int count);

#endif
