/* Finds out before training whether a sweep's model could be made and saved, whichever candidates
 * win. Each part of the ensemble's header is counted for those that would make it largest. */
#include "base/host.h"
#include "model/ensemble.h"
#include "model/metadata.h"
#include "model/preprocessing_json.h"
#include "sweep/sweep.h"

#include <malloc.h>
#include <stdlib.h>

enum {
  HEADER_FRAME = 256, /* bytes around the lists of the header */
  MEMBER_SLACK = 32, /* for a member's own digits, and as much again for each value that is swept */
  JSON_OVERHEAD = 8, /* bytes of memory for each byte of a header that is being made */
};

/* The parts of the estimate, in bytes of header unless they are of memory. */
typedef struct {
  size_t nets, top;
  size_t preprocessing;
  size_t member;        /* the longest description, but for its layers */
  double member_memory; /* the most that one net's model takes, but for its Net and weights */
  size_t net_memory;    /* and its Net */
} Estimate;

static Status add_fold(Estimate *estimate, PreprocessingList *list, const minnow_model *model,
                       size_t *preprocessing) {
  json_t *member = mn_metadata_to_json(model, false), *entry;
  size_t bytes = 0;
  /* Each of a model's names and arrays is an allocation of its own, which doubles the figure. */
  estimate->member_memory =
      fmax(estimate->member_memory, sizeof *model + 2 * mn_json_model_bytes(member));
  Status status = mn_preprocessing_take(list, member, &entry);
  if (!status && entry)
    status = mn_json_add_quoted_size(entry, preprocessing);
  if (!status)
    status = mn_json_add_quoted_size(json_incref(member), &bytes);
  json_decref(member);
  TRY(status);
  estimate->member = max_size(estimate->member, bytes - strlen(model->net.text));
  return MINNOW_OK;
}

/* Adds the preprocessing, which the candidates of one fold set share. Fold sets from different
 * models of "init" may have little in common with the first entry, so theirs is not abridged. */
static Status add_preprocessing(Estimate *estimate, const SweepPlan *plan) {
  size_t all = 0, largest = 0;
  for (const FoldSet *fold_set = plan->fold_sets; fold_set; fold_set = fold_set->next) {
    PreprocessingList list = {.abridged = estimate->top == 1 || !plan->init_files ||
                                          !plan->fold_sets->next};
    size_t bytes = 0, fold = 0;
    Status status = MINNOW_OK;
    while (!status && fold < plan->space.folds && bytes <= MAX_MODEL_HEADER)
      status = add_fold(estimate, &list, fold_set->folds[fold++].model, &bytes);
    mn_preprocessing_release(&list);
    TRY(status);
    if (fold && fold < plan->space.folds) /* past the limit already, so the rest are extrapolated */
      bytes = bytes / fold * plan->space.folds;
    all += bytes;
    largest = max_size(largest, bytes);
  }
  estimate->preprocessing = min_size(all, estimate->top * largest);
  return MINNOW_OK;
}

/* What each of `count` members takes. */
typedef struct {
  size_t bytes, count;
} MemberBytes;

static int by_falling_bytes(const void *first, const void *second) {
  size_t one = ((const MemberBytes *)first)->bytes, other = ((const MemberBytes *)second)->bytes;
  return (one < other) - (one > other);
}

static size_t sum_of_largest(MemberBytes *sizes, size_t count, size_t nets) {
  size_t sum = 0;
  qsort(sizes, count, sizeof *sizes, by_falling_bytes);
  for (const MemberBytes *size = sizes; size < sizes + count; nets -= min_size(nets, size++->count))
    sum += size->bytes * min_size(nets, size->count);
  return sum;
}

/* Adds the largest members' descriptions to *header, and sets *weights to their bytes.
 * sizes[cohorts] is scratch. */
static Status add_members(Estimate *estimate, const SweepPlan *plan, MemberBytes *sizes,
                          size_t *header, size_t *weights) {
  size_t count = plan->cohort_count;
  for (size_t i = 0; i < count; i++)
    sizes[i] = (MemberBytes){.bytes = plan->cohorts[i].parameter_count * sizeof(float),
                             .count = plan->cohorts[i].count};
  *weights = sum_of_largest(sizes, count, estimate->nets);
  Phrase prefix = mn_member_prefix(estimate->nets - 1);
  for (size_t i = 0; i < count; i++) {
    Net net = {0};
    Status status = mn_net_parse(&net, plan->cohorts[i].layers, plan->cohorts[i].spec);
    Group group = net_group(&net, prefix.text, NULL);
    if (!status)
      sizes[i] = (MemberBytes){.bytes = estimate->member + strlen(net.text) +
                                        MEMBER_SLACK * (1 + plan->space.axis_count) +
                                        mn_safetensors_entry_bytes(&group, *weights),
                               .count = plan->cohorts[i].count};
    estimate->net_memory = max_size(estimate->net_memory, malloc_usable_size(net.layers) +
                                                              malloc_usable_size(net.tensors) +
                                                              malloc_usable_size(net.text));
    mn_net_release(&net);
    TRY(status);
  }
  *header += sum_of_largest(sizes, count, estimate->nets);
  return MINNOW_OK;
}

static Status check_size(const SweepPlan *plan, Estimate *estimate, const char *asked) {
  TRY(add_preprocessing(estimate, plan));
  size_t header = HEADER_FRAME + estimate->preprocessing, weights;
  TRY(mn_json_add_quoted_size(mn_names_to_json(&plan->first_model->classes), &header));
  MemberBytes *sizes;
  TRY(ALLOCATE(sizes, plan->cohort_count));
  Status status = add_members(estimate, plan, sizes, &header, &weights);
  free(sizes);
  TRY(status);
  const char *option =
      estimate->top == 1 || estimate->preprocessing > MAX_MODEL_HEADER ? "--folds" : "--top";
  if (header > MAX_MODEL_HEADER)
    return FAIL(MINNOW_BAD_USAGE,
                "the model could not be saved: %s would take up to %s of header, past the limit of "
                "%s; lower %s",
                asked, mn_bytes_text((double)header).text, mn_bytes_text(MAX_MODEL_HEADER).text,
                option);
  /* The sweep keeps the weights, makes a model of each net, and copies those into the ensemble. */
  double models =
      (double)estimate->nets * (estimate->member_memory + (double)estimate->net_memory) +
      (double)weights;
  if (mn_host_fits((double)weights + models + fmax(models, JSON_OVERHEAD * (double)header),
                   "making its model"))
    return FAIL(MINNOW_NO_MEMORY, "%s: %s; lower %s", asked, minnow_error(), option);
  return MINNOW_OK;
}

minnow_status minnow_sweep_check_model(const minnow_sweep *sweep) {
  NEED(sweep);
  const SweepPlan *plan = sweep->plan;
  size_t folds = min_size(plan->space.folds, plan->work);
  Estimate estimate = {.top = min_size(plan->asked.top, plan->work / folds)};
  estimate.nets = estimate.top * folds;
  Phrase asked;
  snprintf(asked.text, sizeof asked.text, "--top %zu x %zu fold%s", plan->asked.top, folds,
           plural(folds));
  if (estimate.nets > MAX_ENSEMBLE)
    return FAIL(MINNOW_BAD_USAGE, "%s is past the limit of %zu nets in a model; lower %s",
                asked.text, MAX_ENSEMBLE, folds > MAX_ENSEMBLE ? "--folds" : "--top");
  /* One net's header was checked when its preprocessing was fitted. */
  return estimate.nets > 1 ? check_size(sweep->plan, &estimate, asked.text) : MINNOW_OK;
}
