/* Sizes waves and deals them out. None of this changes a result. */
#include "sweep/rota.h"

#include "base/host.h"

#include <stdlib.h>

/* A wave is long enough to be worth making a population for, and short enough that little is lost
 * with it. Between the two it is this share of what is left for each worker, so that all finish
 * together even where the estimates are off. */
#define SHARE (1.0 / 3)
#define LEAST_SECONDS(outline) ((outline)->on_host ? 0.01 : 0.25)
#define MOST_SECONDS(outline) ((outline)->on_host ? 1.0 : 3.0)
#define MOST_BYTES 1e9    /* of its results, which may have to be one message */
#define MOST_ON_HOST 4096 /* members: any more only push each other out of the cache */

static Status read_cap(uint64_t *cap) {
  const char *text = mn_environment("MINNOW_WAVE");
  *cap = MAX_MEMBERS;
  if (!text || (mn_parse_count(text, cap) && *cap))
    return MINNOW_OK;
  return FAIL(MINNOW_BAD_USAGE, "MINNOW_WAVE is \"%s\", but must be a number of members from 1 up",
              mn_excerpt(text).text);
}

Status mn_rota_open(Rota *rota, const Results *results, size_t ranks) {
  const Outline *outline = mn_programme_outline(results->programme);
  uint64_t cap;
  *rota = (Rota){.results = results, .outline = outline, .ranks = ranks};
  TRY(read_cap(&cap));
  TRY(ALLOCATE(rota->hands, ranks));
  TRY(ALLOCATE(rota->piles, outline->cohort_count));
  for (size_t i = 0; i < outline->cohort_count; i++) {
    const Cohort *cohort = &outline->cohorts[i];
    Pile *pile = &rota->piles[i];
    double bytes = mn_outcome_bytes(results) + (double)(cohort->parameter_count * sizeof(float));
    pile->most = max_size(1, min_size(min_size(cohort->most, cap), (size_t)(MOST_BYTES / bytes)));
    if (outline->on_host)
      pile->most = min_size(pile->most, max_size(MOST_ON_HOST, cohort->group_size));
    pile->members = cohort->count;
    for (size_t at = 0; results->finished && at < cohort->count; at++)
      pile->members -= is_finished(results, mn_member_at(results->programme, cohort->first + at));
    rota->seconds += (double)pile->members * cohort->seconds;
  }
  rota->all_seconds = rota->seconds;
  return MINNOW_OK;
}

void mn_rota_release(Rota *rota) {
  free(rota->hands);
  free(rota->piles);
}

static size_t company_of(const Rota *rota, size_t cohort) {
  return max_size(1, min_size(rota->outline->cohorts[cohort].group_size, rota->piles[cohort].most));
}

/* No wave is more than one core's or card's share of the sweep, lest a few members leave some idle.
 */
static void count_companies(Rota *rota) {
  size_t share = divide_up(rota->results->slots - rota->results->finished,
                           rota->outline->on_host ? rota->workers : rota->ranks);
  for (size_t i = 0; i < rota->outline->cohort_count; i++) {
    rota->piles[i].most = min_size(rota->piles[i].most, share);
    rota->companies += divide_up(rota->piles[i].members, company_of(rota, i));
  }
}

void mn_rota_join(Rota *rota, size_t rank, size_t workers, size_t threads) {
  rota->hands[rank] = (Hand){.workers = workers, .threads = threads};
  rota->workers += workers;
  if (++rota->joined == rota->ranks)
    count_companies(rota);
}

static size_t next_size(const Rota *rota) {
  const Outline *outline = rota->outline;
  const Pile *pile = &rota->piles[rota->cohort];
  size_t group_size = company_of(rota, rota->cohort), most = pile->most / group_size;
  double seconds = rota->workers > 1 ? SHARE * rota->seconds / (double)rota->workers : INFINITY;
  seconds = fmin(fmax(seconds, LEAST_SECONDS(outline)), MOST_SECONDS(outline));
  double companies = seconds / (outline->cohorts[rota->cohort].seconds * (double)group_size);
  return min_size(pile->members, group_size * (size_t)fmax(1, fmin(companies, (double)most)));
}

/* The next rank in turn that holds fewer than `depth` waves for each worker, or `ranks`. */
static size_t find_room(const Rota *rota, size_t depth) {
  for (size_t i = 0; i < rota->ranks; i++) {
    size_t rank = (rota->turn + i) % rota->ranks;
    if (rota->hands[rank].waves < depth * rota->hands[rank].workers)
      return rank;
  }
  return rota->ranks;
}

/* A worker's share, or more if too few waves are left for the rank's idle workers. */
static size_t threads_for(const Rota *rota, const Hand *hand) {
  size_t usual = max_size(1, hand->threads / hand->workers);
  if (hand->waves >= hand->workers || hand->lent >= hand->threads)
    return usual;
  size_t waves = min_size(hand->workers - hand->waves, divide_up(rota->companies, rota->ranks));
  return divide_up(hand->threads - hand->lent, waves);
}

Status mn_rota_deal(Rota *rota, size_t *rank, Parcel **parcel) {
  *parcel = NULL;
  if (!rota->companies)
    return MINNOW_OK;
  while (!rota->piles[rota->cohort].members)
    rota->cohort++;
  const Cohort *cohort = &rota->outline->cohorts[rota->cohort];
  size_t count = next_size(rota);
  double seconds = (double)count * cohort->seconds;
  /* A wave must not wait on one rank while another runs out. */
  bool plenty = rota->seconds >= 2 * seconds * (double)rota->workers;
  if ((*rank = find_room(rota, 1)) == rota->ranks && plenty)
    *rank = find_room(rota, 2);
  if (*rank == rota->ranks)
    return MINNOW_OK;

  TRY(mn_parcel_create(rota->cohort, count, parcel));
  (*parcel)->wave.curves = rota->results->keeping.curves;
  rota->place = max_size(rota->place, cohort->first);
  for (size_t taken = 0; taken < count;) {
    size_t member = mn_member_at(rota->results->programme, rota->place++);
    if (!is_finished(rota->results, member))
      (*parcel)->members[taken++] = (uint32_t)member;
  }
  Hand *hand = &rota->hands[*rank];
  hand->lent += (*parcel)->wave.threads = threads_for(rota, hand);
  hand->waves++;
  rota->turn = *rank + 1;
  rota->piles[rota->cohort].members -= count;
  rota->companies -= divide_up(count, company_of(rota, rota->cohort));
  rota->seconds -= seconds;
  return MINNOW_OK;
}

void mn_rota_return(Rota *rota, size_t rank, const Parcel *parcel) {
  rota->hands[rank].waves--;
  rota->hands[rank].lent -= parcel->wave.threads;
  rota->returned_seconds += parcel_seconds(rota->outline, parcel);
}
