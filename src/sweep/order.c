/* The order of work, and what a member's number says of its cohort, fold and values. */
#include "sweep/cohorts.h"

/* A cohort goes through this many configurations at a time, for each seed and in that for each
 * fold. Neighbours then take the same batches, and few candidates wait for their other folds. */
enum { BLOCK = 16 };

size_t mn_cohort_member(const Programme *programme, size_t cohort, size_t place) {
  const Mould *mould = &programme->moulds[cohort];
  const Space *space = &programme->space;
  size_t folds = mould->supply->fold_count, span = BLOCK * space->seeds * folds;
  size_t first = place / span * BLOCK, width = min_size(mould->configuration_count - first, BLOCK);
  size_t configuration = mould->configurations[first + place % span % width];
  size_t turn = place % span / width;
  return (configuration * space->seeds + turn / folds) * space->folds +
         mould->supply->folds[turn % folds];
}

size_t mn_member_at(const Programme *programme, size_t place_in_order) {
  if (mn_option_given(&programme->options, OPTION_ONLY))
    return mn_option_count(&programme->options, OPTION_ONLY);
  size_t low = 0, high = programme->cohort_count;
  while (high - low > 1) {
    size_t middle = (low + high) / 2;
    *(programme->cohorts[middle].first <= place_in_order ? &low : &high) = middle;
  }
  return mn_cohort_member(programme, low, place_in_order - programme->cohorts[low].first);
}

size_t mn_cohort_of(const Programme *programme, size_t member) {
  return programme->outline.cohort_count == 1 ? 0 : whole_cohort_of(programme, member);
}

size_t mn_fold_rows(const Programme *programme, size_t fold, int set) {
  const Fit *fit = &programme->store.stocks->fits[fold];
  if (set == SCORE_TEST)
    return fit->test ? fit->test->rows : 0;
  return set == SCORE_TRAIN ? fit->engine.member.training : fit->engine.member.held_out;
}

const char *mn_swept_name(const Programme *programme, size_t index) {
  return index < programme->space.axis_count ? programme->space.axes[index].name : NULL;
}

const char *mn_swept_value(const Programme *programme, size_t configuration, size_t index,
                           Phrase *room) {
  return mn_axis_value(&programme->space, &programme->space.axes[index], configuration, room);
}
