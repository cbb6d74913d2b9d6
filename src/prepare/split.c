/* Stratified, grouped and time-ordered splits, as a fraction of the rows or as a fold. All are
 * seeded. */
#include "prepare/split.h"

#include "data/data.h"

#include <math.h>
#include <stdlib.h>

/* ---- By row ---- */

typedef struct {
  uint32_t rows, held; /* that are still to come, and to be held out */
  uint32_t place;      /* of its next row, with all rows sorted by class */
} Stratum;

static size_t class_of(const SplitRequest *split, size_t row) {
  return split->labels ? (size_t)split->labels[row] : 0;
}

static double rows_wanted(const SplitRequest *split, double rows) {
  return fmax(round(split->fraction * rows), 1);
}

/* Rounds the running total, so that many small classes still give their fraction. No class gives a
 * whole row more than its own fraction, and each keeps a row to train on. */
static void set_quotas(const SplitRequest *split, Stratum *strata) {
  const double rows = (double)count_weighted(split->weights, split->rows);
  const double wanted = rows_wanted(split, rows);
  size_t seen = 0, held = 0;
  for (Stratum *stratum = strata; stratum < strata + split->classes; stratum++) {
    seen += stratum->rows;
    size_t due = (size_t)round(wanted * (double)seen / rows) - held;
    size_t most =
        min_size((size_t)ceil(split->fraction * stratum->rows), max_size(stratum->rows, 1) - 1);
    stratum->held = (uint32_t)min_size(due, most);
    held += stratum->held;
  }
}

/* Selection sampling: in one pass, every subset of a class is as likely as any other. */
static Status draw_fraction(const SplitRequest *split, Stratum *strata, uint8_t *sides) {
  set_quotas(split, strata);
  for (uint32_t row = 0, drawn = 0; row < split->rows; row++) {
    if (sides[row] == SIDE_UNUSED)
      continue;
    Stratum *stratum = &strata[class_of(split, row)];
    sides[row] = (random_bits(split->key, drawn++) >> 32) * stratum->rows-- >> 32 < stratum->held;
    stratum->held -= sides[row];
  }
  return MINNOW_OK;
}

/* Deals the rows out to the folds like cards: class after class, each of them shuffled. */
static Status deal_fold(const SplitRequest *split, Stratum *strata, uint8_t *sides) {
  size_t dealt = split->fold;
  bool *held;
  TRY(ALLOCATE(held, split->rows));
  for (uint32_t i = 0, start = 0; i < split->classes; start += strata[i++].rows) {
    strata[i].place = start;
    for (; dealt < start + strata[i].rows; dealt += split->folds)
      held[start + shuffled(random_bits(split->key, i), strata[i].rows, (unsigned)dealt - start)] =
          true;
  }
  for (size_t row = 0; row < split->rows; row++)
    if (sides[row] != SIDE_UNUSED)
      sides[row] = held[strata[class_of(split, row)].place++];
  free(held);
  return MINNOW_OK;
}

Status mn_split_rows(const SplitRequest *split, uint8_t *sides) {
  Stratum *strata;
  TRY(ALLOCATE(strata, split->classes));
  for (size_t row = 0; row < split->rows; row++)
    strata[class_of(split, row)].rows += has_weight(split->weights, row);
  Status status = (split->folds ? deal_fold : draw_fraction)(split, strata, sides);
  free(strata);
  return status;
}

/* ---- By group ---- */

typedef struct {
  uint32_t id, rows;
  uint32_t label, lead; /* the class of most of its rows, by a majority vote, and its lead */
  Key order;            /* among the groups of its class */
} RowGroup;

static int by_class_then_order(const void *first, const void *second) {
  const RowGroup *a = first, *b = second;
  return a->label != b->label ? (a->label > b->label) - (a->label < b->label)
                              : (a->order > b->order) - (a->order < b->order);
}

/* Fills zeroed groups[rows] from the start, class by class, and returns how many there are. Their
 * order is random; for folds the larger come first, so that the small ones even the folds out. */
static size_t list_groups(const SplitRequest *split, RowGroup *groups) {
  for (size_t row = 0; row < split->rows; row++) {
    if (!has_weight(split->weights, row))
      continue;
    RowGroup *group = &groups[split->groups[row]];
    if (!group->lead)
      group->label = (uint32_t)class_of(split, row);
    group->lead += group->label == class_of(split, row) ? 1 : UINT32_MAX;
    group->rows++;
  }
  uint32_t count = 0;
  for (uint32_t id = 0; id < split->rows; id++)
    if (groups[id].rows) {
      Key size = split->folds ? (Key)(UINT32_MAX - groups[id].rows) << 32 : 0;
      groups[id].id = id;
      groups[id].order = size | shuffled(split->key, (unsigned)split->rows, id);
      groups[count++] = groups[id];
    }
  qsort(groups, count, sizeof *groups, by_class_then_order);
  return count;
}

/* Holds a group out whenever that brings the running total nearer to the fraction of the classes so
 * far. Each class keeps a group to train on. If that holds none of the user's groups out, the
 * smallest is. */
static void pick_fraction(const SplitRequest *split, const RowGroup *groups, size_t count,
                          bool *held) {
  const double rows = (double)count_weighted(split->weights, split->rows);
  double fraction = rows_wanted(split, rows) / rows, due = 0;
  const RowGroup *smallest = groups;
  bool any = false;
  for (size_t first = 0, end; first < count; first = end) {
    for (end = first; end < count && groups[end].label == groups[first].label; end++)
      due += fraction * groups[end].rows;
    for (size_t i = first, left = end - first; i < end; i++) {
      smallest = groups[i].rows < smallest->rows ? &groups[i] : smallest;
      if (left > 1 && groups[i].rows < 2 * due)
        any = held[groups[i].id] = true, due -= groups[i].rows, left--;
    }
  }
  held[smallest->id] |= !any && count > 1 && !split->copies;
}

/* Gives each group to the fold with the fewest rows so far, which a binary heap finds. */
static Status pick_fold(const SplitRequest *split, const RowGroup *groups, size_t count,
                        bool *held) {
  uint64_t *heap; /* a fold's rows, and below them its number */
  TRY(ALLOCATE(heap, split->folds));
  for (size_t fold = 0; fold < split->folds; fold++)
    heap[fold] = fold;
  for (const RowGroup *group = groups; group < groups + count; group++) {
    held[group->id] = (uint32_t)*heap == split->fold;
    uint64_t grown = *heap + ((uint64_t)group->rows << 32);
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < split->folds; at = child) {
      child += child + 1 < split->folds && heap[child + 1] < heap[child];
      if (heap[child] > grown)
        break;
      heap[at] = heap[child];
    }
    heap[at] = grown;
  }
  free(heap);
  return MINNOW_OK;
}

Status mn_split_groups(const SplitRequest *split, uint8_t *sides) {
  RowGroup *groups;
  bool *held = NULL;
  TRY(ALLOCATE(groups, split->rows));
  Status status = ALLOCATE(held, split->rows);
  size_t count = status ? 0 : list_groups(split, groups);
  if (!status && !split->folds)
    pick_fraction(split, groups, count, held);
  else if (!status && count >= split->folds)
    status = pick_fold(split, groups, count, held);
  for (size_t row = 0; !status && row < split->rows; row++)
    if (sides[row] != SIDE_UNUSED)
      sides[row] = held[split->groups[row]];
  free(held);
  free(groups);
  return status;
}

/* ---- By time ---- */

static double time_of(const SplitRequest *split, size_t row) {
  return split->times ? split->times[row] : (double)row;
}

/* The one of steps[count] that is nearest to `wanted`, from index *previous on and with `later`
 * more after it. */
static size_t find_cut(const uint32_t *steps, size_t count, size_t *previous, size_t wanted,
                       size_t later) {
  size_t at = *previous;
  while (at + 1 + later < count && (size_t)steps[at] + steps[at + 1] < 2 * wanted)
    at++;
  *previous = at + 1;
  return steps[at];
}

/* Sets the times from which rows are held out, and from which they are unused again. */
static Status find_window(const SplitRequest *split, double *sorted, double window[2]) {
  size_t rows = 0, count = 0, previous = 0;
  uint32_t *steps; /* the places in `sorted` where a later time begins */
  TRY(ALLOCATE(steps, split->rows));
  for (size_t row = 0; row < split->rows; row++)
    if (has_weight(split->weights, row))
      sorted[rows++] = time_of(split, row);
  qsort(sorted, rows, sizeof *sorted, compare_doubles);
  for (uint32_t i = 1; i < rows; i++)
    if (sorted[i] > sorted[i - 1])
      steps[count++] = i;
  size_t cuts = max_size(split->folds, 1);
  for (size_t cut = 0; count >= cuts && cut < min_size(cuts, split->fold + 2); cut++) {
    size_t wanted = split->folds ? (cut + 1) * rows / (cuts + 1)
                                 : rows - (size_t)rows_wanted(split, (double)rows);
    size_t place = find_cut(steps, count, &previous, wanted, cuts - cut - 1);
    if (cut >= split->fold)
      window[cut - split->fold] = sorted[place];
  }
  free(steps);
  return MINNOW_OK;
}

static Status spare_held_groups(const SplitRequest *split, uint8_t *sides) {
  bool *held;
  TRY(ALLOCATE(held, split->rows));
  for (size_t row = 0; row < split->rows; row++)
    held[split->groups[row]] |= sides[row] == SIDE_HELD_OUT;
  for (size_t row = 0; row < split->rows; row++)
    if (sides[row] == SIDE_TRAINING && held[split->groups[row]])
      sides[row] = SIDE_UNUSED;
  free(held);
  return MINNOW_OK;
}

Status mn_split_by_time(const SplitRequest *split, uint8_t *sides) {
  double *sorted, window[] = {INFINITY, INFINITY};
  TRY(ALLOCATE(sorted, split->rows));
  Status status = find_window(split, sorted, window);
  free(sorted);
  TRY(status);
  for (size_t row = 0; row < split->rows; row++)
    if (sides[row] != SIDE_UNUSED)
      sides[row] = time_of(split, row) < window[0]   ? SIDE_TRAINING
                   : time_of(split, row) < window[1] ? SIDE_HELD_OUT
                                                     : SIDE_UNUSED;
  return split->groups ? spare_held_groups(split, sides) : MINNOW_OK;
}
