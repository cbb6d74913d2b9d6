/* Plain threads, begun as they are needed and gone when a run ends, so that a fork finds none.
 * Those that start do all the work; if none does, the calling thread trains while it would wait. */
#include "sweep/crew.h"

#include "base/host.h"
#include "base/thread.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

struct Crew {
  const Programme *programme;
  pthread_t *threads; /* [workers], of which `begun` are */
  size_t workers, begun;
  atomic_bool stop;
  pthread_mutex_t lock; /* over all that follows */
  pthread_cond_t work, news;
  Parcel *parcels;
  size_t busy;     /* parcels that are waiting or training */
  size_t stepping; /* waves that are */
  double stepping_since, stepping_seconds;
  Status failure; /* the first */
  char message[MESSAGE_SIZE];
};

Status mn_parcel_create(size_t cohort, size_t count, Parcel **parcel) {
  if (!(*parcel = mn_allocate(1, sizeof **parcel + count * sizeof(uint32_t))))
    return MINNOW_NO_MEMORY;
  (*parcel)->wave.cohort = cohort;
  (*parcel)->wave.count = count;
  (*parcel)->wave.members = (*parcel)->members;
  return MINNOW_OK;
}

void mn_parcel_free(Parcel *parcel) {
  for (Parcel *next; parcel; parcel = next) {
    next = parcel->next;
    free(parcel->wave.outcomes);
    free(parcel->wave.weights);
    free(parcel->wave.points);
    free(parcel);
  }
}

/* The link to the first parcel in that state, or the NULL at the end of the list. */
static Parcel **find(Crew *crew, unsigned state) {
  Parcel **link = &crew->parcels;
  while (*link && (*link)->state != state)
    link = &(*link)->next;
  return link;
}

static void time_steps(bool begins, void *context) {
  Crew *crew = context;
  pthread_mutex_lock(&crew->lock);
  if (begins && !crew->stepping++)
    crew->stepping_since = mn_seconds();
  if (!begins && !--crew->stepping)
    crew->stepping_seconds += mn_seconds() - crew->stepping_since;
  pthread_mutex_unlock(&crew->lock);
}

/* Trains the first parcel that is waiting, if there is one. The lock is held before and after. */
static bool train_next(Crew *crew) {
  Parcel *parcel = *find(crew, WAITING);
  if (!parcel)
    return false;
  parcel->state = TRAINING;
  pthread_mutex_unlock(&crew->lock);
  Status status = mn_wave_train(crew->programme, &parcel->wave);
  pthread_mutex_lock(&crew->lock);
  crew->busy--;
  if (!status) {
    parcel->state = TRAINED;
  } else if (!crew->stop) {
    crew->stop = true;
    crew->failure = status;
    memcpy(crew->message, minnow_error(), strlen(minnow_error()) + 1);
  }
  pthread_cond_signal(&crew->news);
  return true;
}

static void *work(void *context) {
  Crew *crew = context;
  pthread_mutex_lock(&crew->lock);
  while (!crew->stop)
    if (!train_next(crew))
      pthread_cond_wait(&crew->work, &crew->lock);
  pthread_mutex_unlock(&crew->lock);
  return NULL;
}

Status mn_crew_create(const Programme *programme, Crew **crew) {
  TRY(ALLOCATE(*crew, 1));
  pthread_condattr_t steady;
  pthread_condattr_init(&steady);
  pthread_condattr_setclock(&steady, CLOCK_MONOTONIC);
  pthread_cond_init(&(*crew)->news, &steady);
  pthread_condattr_destroy(&steady);
  pthread_cond_init(&(*crew)->work, NULL);
  pthread_mutex_init(&(*crew)->lock, NULL);
  (*crew)->programme = programme;
  (*crew)->workers = mn_programme_outline(programme)->workers;
  return ALLOCATE((*crew)->threads, (*crew)->workers);
}

void mn_crew_halt(Crew *crew) {
  pthread_mutex_lock(&crew->lock);
  crew->stop = true;
  pthread_cond_broadcast(&crew->work);
  pthread_mutex_unlock(&crew->lock);
}

double mn_crew_free(Crew *crew) {
  if (!crew)
    return 0;
  mn_crew_halt(crew);
  while (crew->begun)
    pthread_join(crew->threads[--crew->begun], NULL);
  double seconds = crew->stepping_seconds;
  mn_parcel_free(crew->parcels);
  pthread_cond_destroy(&crew->work);
  pthread_cond_destroy(&crew->news);
  pthread_mutex_destroy(&crew->lock);
  free(crew->threads);
  free(crew);
  return seconds;
}

Status mn_crew_give(Crew *crew, Parcel *parcel) {
  parcel->wave.stop = &crew->stop;
  parcel->wave.stepping = time_steps;
  parcel->wave.context = crew;
  pthread_mutex_lock(&crew->lock);
  Parcel **end = &crew->parcels;
  while (*end)
    end = &(*end)->next;
  *end = parcel;
  bool short_handed = crew->begun < min_size(++crew->busy, crew->workers);
  pthread_cond_signal(&crew->work);
  pthread_mutex_unlock(&crew->lock);
  if (short_handed && mn_thread_start(&crew->threads[crew->begun], work, crew))
    crew->begun++;
  return MINNOW_OK;
}

Status mn_crew_take(Crew *crew, Parcel **parcel) {
  Status status = MINNOW_OK;
  pthread_mutex_lock(&crew->lock);
  Parcel **link = find(crew, TRAINED);
  if ((*parcel = *link)) {
    *link = (*parcel)->next;
    (*parcel)->next = NULL;
  } else if (crew->failure) {
    status = FAIL(crew->failure, "%s", crew->message);
  }
  pthread_mutex_unlock(&crew->lock);
  return status;
}

void mn_crew_wait(Crew *crew, double seconds) {
  double whole, part = modf(mn_seconds() + seconds, &whole);
  struct timespec until = {(time_t)whole, (long)(part * 1e9)};
  pthread_mutex_lock(&crew->lock);
  if (!crew->begun && !crew->stop)
    train_next(crew);
  if (!crew->failure && !*find(crew, TRAINED))
    pthread_cond_timedwait(&crew->news, &crew->lock, &until);
  pthread_mutex_unlock(&crew->lock);
}

double mn_crew_progress(Crew *crew) {
  double seconds = 0;
  pthread_mutex_lock(&crew->lock);
  for (Parcel *parcel = crew->parcels; parcel; parcel = parcel->next)
    seconds +=
        parcel->wave.fraction * parcel_seconds(mn_programme_outline(crew->programme), parcel);
  pthread_mutex_unlock(&crew->lock);
  return seconds;
}
