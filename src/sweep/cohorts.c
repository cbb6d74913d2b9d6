/* Checks a sweep's configurations and groups them into cohorts. There may be millions, so options
 * are read once for each variant, and preprocessing is fitted and nets are shaped once for each
 * family: the variants that differ in nothing that a population must share. */
#include "sweep/plan.h"

#include "model/augment.h"
#include "model/syntax.h"
#include "prepare/settings.h"

#include <stdlib.h>

typedef struct {
  SweepPlan *plan;
  char *key; /* room for what write_key writes */
  NameSet variants, families, cohorts;
  size_t *first_variants; /* [families]: the first variant of each */
  size_t link_count;
} Grouping;

Status mn_make_room(void *pointer, size_t count, size_t size) {
  void *array;
  memcpy(&array, pointer, sizeof array);
  if (!(count & (count - 1)) && !(array = realloc(array, max_size(2 * count, 1) * size)))
    return mn_out_of_memory(2 * (double)count * (double)size);
  memcpy(pointer, &array, sizeof array);
  memset((char *)array + count * size, 0, size);
  return MINNOW_OK;
}

/* Sets *index to the number of a key, which it frees, and *fresh to whether that is new. */
static Status look_up(NameSet *set, char *key, size_t *index, bool *fresh) {
  size_t before = set->list.count;
  int32_t found = 0;
  Status status = mn_name_set_add(set, key, strlen(key), &found);
  free(key);
  *index = (size_t)found;
  *fresh = set->list.count > before;
  return status;
}

/* Moves the dropout rates that a member can have of its own into *dropouts, and sets *text, for
 * free(), to the layers without them. */
static Status take_dropouts(const char *layers, Dropouts *dropouts, char **text) {
  Net net = {0};
  Status status = mn_layers_read(&net, layers);
  if (!status)
    status = ALLOCATE(*text, net.layer_count * sizeof net.layers->text + 1);
  for (size_t i = 0, masks = 0; !status && i < net.layer_count; i++) {
    Layer *layer = &net.layers[i];
    mn_layer_spell(layer);
    if (layer->epilogue.dropout > 0 && masks < OWN_DROPOUTS) {
      dropouts->rates[masks++] = layer->epilogue.dropout;
      stpcpy(layer->text, "dropout");
    }
  }
  if (!status)
    mn_layers_join(net.layers, net.layer_count, *text);
  mn_net_release(&net);
  return status;
}

static Status add_cohort(SweepPlan *plan, const Net *net, const Cohort *cohort) {
  size_t index = plan->cohort_count;
  TRY(MAKE_ROOM(plan->cohorts, index));
  plan->cohort_count++;
  plan->cohorts[index] = *cohort;
  return mn_format(&plan->cohorts[index].layers, "%s", net->text);
}

static Status link_cohort(Grouping *grouping, const minnow_model *model, const FoldSet *fold_set,
                          const SharedDataset *dataset) {
  SweepPlan *plan = grouping->plan;
  const Net *net = &model->net;
  const Problem *owner = dataset->owner;
  Cohort cohort = {.spec = spec_of(net),
                   .log_targets = model->log_targets,
                   .parameter_count = net->parameter_count,
                   .dataset = dataset,
                   .job = {.training = owner->sets,
                           .pass_rows = owner->job.pass_rows,
                           .keeps = owner->member.stopping.patience}};
  TRY(mn_check_smoothing(mn_space_axis(&plan->space, OPTION_LABEL_SMOOTHING) ||
                             !mn_option_at_default(&model->options, OPTION_LABEL_SMOOTHING),
                         net->loss));
  TRY(mn_check_l1(&model->options, net));
  TRY(mn_augment_of(model, &cohort.augment));
  TRY(mn_read_settings(&model->options, &cohort.job,
                       &(Member){.training = dataset->most_training}));
  for (const uint32_t *fold = dataset->folds; fold < dataset->folds + dataset->fold_count; fold++)
    TRY(mn_fingerprint_settle(
        plan, model, mn_fold_stopping(&fold_set->folds[*fold], &model->options, cohort.job.batch)));
  char *layers = NULL, *key;
  Status status = take_dropouts(net->text, &cohort.dropouts, &layers);
  if (!status)
    status = mn_format(&key, "%s;%d %p %d %zu %d %d %d %d %d %d", layers, net->bias,
                       (const void *)dataset, cohort.job.optimizer, cohort.job.batch,
                       cohort.job.shuffle, cohort.job.precision, cohort.job.averages,
                       cohort.augment.flip, cohort.augment.shift, cohort.augment.cutout);
  free(layers);
  TRY(status);
  size_t index;
  bool fresh;
  TRY(look_up(&grouping->cohorts, key, &index, &fresh));
  TRY(MAKE_ROOM(plan->links, grouping->link_count));
  plan->links[grouping->link_count++] = (uint32_t)index;
  return fresh ? add_cohort(plan, net, &cohort) : MINNOW_OK;
}

static Status add_family(Grouping *grouping, Configuration *configuration, Variant *variant) {
  SweepPlan *plan = grouping->plan;
  Status status = mn_folds_find(plan, configuration, &variant->fold_set, &variant->weights);
  variant->start = mn_option_start(&configuration->options);
  variant->first_link = grouping->link_count;
  for (size_t i = 0; !status && i < variant->fold_set->dataset_count; i++) {
    const SharedDataset *dataset = &variant->fold_set->datasets[i];
    minnow_model *model = NULL;
    status =
        mn_fold_model(plan, variant->fold_set, *dataset->folds, &configuration->options, &model);
    if (!status)
      status = link_cohort(grouping, model, variant->fold_set, dataset);
    minnow_model_free(model);
  }
  return status;
}

/* Configurations that differ only in these are one variant. */
static bool is_hyperparameter(OptionId option) {
  return option == OPTION_LR || option == OPTION_MUON_LR || option == OPTION_WEIGHT_DECAY ||
         option == OPTION_MIN_GAIN || option == OPTION_SEED || option == OPTION_BETA1 ||
         option == OPTION_BETA2 || option == OPTION_WARMUP || option == OPTION_LABEL_SMOOTHING;
}

/* Variants that differ only in these are one family, if their nets are alike. Any other option, and
 * so a new one, has each of its values fitted and planned for. */
static bool stays_in_the_family(OptionId option) {
  return is_hyperparameter(option) || option == OPTION_EPOCHS || option == OPTION_PATIENCE ||
         option == OPTION_LAYERS || option == IN_LAYERS;
}

/* Writes a key of a configuration's values but those `left_out`, and returns its length. */
static size_t write_key(const Space *space, size_t number, bool (*left_out)(OptionId), char *key) {
  char *end = stpcpy(key, "");
  for (const Axis *axis = space->axes; axis < space->axes + space->axis_count; axis++) {
    Phrase room;
    double share;
    if (left_out(axis->option))
      continue;
    const char *value = mn_axis_value(space, axis, number, &room);
    if ((axis->option == OPTION_MOMENTUM || axis->option == OPTION_AVERAGE ||
         axis->option == OPTION_L1) &&
        mn_parse_real(value, &share))
      value = (float)share > 0 ? "1" : "0";
    end = stpcpy(stpcpy(end, value), ";");
  }
  return (size_t)(end - key);
}

/* Sets *key, for free(), to that of the configuration's family, and checks that its options go
 * together. */
static Status family_key(Grouping *grouping, size_t number, const minnow_options *options,
                         Dropouts *dropouts, char **key) {
  const char *written = mn_option_text(options, OPTION_LAYERS);
  char *layers = NULL;
  TRY(mn_read_settings(options, &(Job){0}, &(Member){.training = MAX_ROWS}));
  write_key(&grouping->plan->space, number, stays_in_the_family, grouping->key);
  Status status = take_dropouts(written ? written : "", dropouts, &layers);
  if (!status)
    status = mn_format(key, "%s;%s", layers, grouping->key);
  free(layers);
  return status;
}

static Status add_variant(Grouping *grouping, size_t number, Configuration *configuration,
                          size_t index) {
  SweepPlan *plan = grouping->plan;
  TRY(MAKE_ROOM(plan->variants, index));
  Variant *variant = &plan->variants[index];
  Dropouts dropouts = {0};
  char *key;
  size_t family;
  bool fresh;
  TRY(family_key(grouping, number, &configuration->options, &dropouts, &key));
  TRY(look_up(&grouping->families, key, &family, &fresh));
  if (fresh) {
    TRY(MAKE_ROOM(grouping->first_variants, family));
    grouping->first_variants[family] = index;
    TRY(add_family(grouping, configuration, variant));
  }
  *variant = plan->variants[grouping->first_variants[family]];
  variant->dropouts = dropouts;
  const uint32_t *links = plan->links + variant->first_link;
  for (size_t i = 0; i < variant->fold_set->dataset_count; i++) {
    Cohort *cohort = &plan->cohorts[links[i]];
    for (size_t mask = 0; mask < OWN_DROPOUTS; mask++)
      cohort->job.own_dropouts |=
          dropouts.rates[mask] > 0 && dropouts.rates[mask] != cohort->dropouts.rates[mask];
  }
  variant->epochs = (double)mn_expected_epochs(mn_fold_stopping(
      variant->fold_set->folds, &configuration->options, plan->cohorts[*links].job.batch));
  return MINNOW_OK;
}

static size_t key_size(const Space *space) {
  size_t size = 1;
  for (const Axis *axis = space->axes; axis < space->axes + space->axis_count; axis++) {
    size_t longest = sizeof(Phrase);
    for (size_t i = 0; i < axis->values.count; i++)
      longest = max_size(longest, strlen(axis->values.names[i]));
    size += longest + 1;
  }
  return size;
}

static Status group_configuration(Grouping *grouping, size_t number) {
  SweepPlan *plan = grouping->plan;
  const Space *space = &plan->space;
  size_t before = grouping->variants.list.count;
  int32_t index;
  TRY(mn_name_set_add(&grouping->variants, grouping->key,
                      write_key(space, number, is_hyperparameter, grouping->key), &index));
  plan->variant_of[number] = (uint32_t)index;
  if ((size_t)index < before)
    return MINNOW_OK;
  Configuration configuration;
  mn_configure(space, number, &configuration);
  Status status = mn_configure_layers(space, number, &configuration);
  if (!status)
    status = add_variant(grouping, number, &configuration, (size_t)index);
  free(configuration.layers);
  return status ? mn_blame_configuration(status, space, number) : MINNOW_OK;
}

/* Counts each cohort's configurations, and lists them once it has an array for that. Returns the
 * total. */
static size_t list_configurations(SweepPlan *plan) {
  size_t total = 0;
  for (size_t number = 0; number < plan->space.configurations; number++) {
    const Variant *variant = &plan->variants[plan->variant_of[number]];
    for (size_t i = 0; i < variant->fold_set->dataset_count; i++, total++) {
      Cohort *cohort = &plan->cohorts[plan->links[variant->first_link + i]];
      if (cohort->configurations) {
        cohort->configurations[cohort->configuration_count] = (uint32_t)number;
        cohort->epochs += variant->epochs;
      }
      cohort->configuration_count++;
    }
  }
  return total;
}

static Status lay_out(SweepPlan *plan) {
  TRY(ALLOCATE(plan->sorted, list_configurations(plan)));
  for (size_t i = 0, listed = 0; i < plan->cohort_count; i++) {
    Cohort *cohort = &plan->cohorts[i];
    cohort->count = cohort->configuration_count * plan->space.seeds * cohort->dataset->fold_count;
    cohort->job.cohort_size = cohort->count > 1 ? cohort->count : 0;
    cohort->configurations = plan->sorted + listed;
    listed += cohort->configuration_count;
    cohort->configuration_count = 0;
  }
  list_configurations(plan);
  return MINNOW_OK;
}

Status mn_cohorts_group(SweepPlan *plan) {
  const Space *space = &plan->space;
  Grouping grouping = {.plan = plan};
  TRY(ALLOCATE(plan->variant_of, space->configurations));
  Status status = ALLOCATE(grouping.key, key_size(space));
  for (size_t number = 0; !status && number < space->configurations; number++)
    status = group_configuration(&grouping, number);
  free(grouping.key);
  free(grouping.first_variants);
  mn_name_set_release(&grouping.variants);
  mn_name_set_release(&grouping.families);
  mn_name_set_release(&grouping.cohorts);
  return status ? status : lay_out(plan);
}

Status mn_cohort_build(const Cohort *cohort, Net *net, Graph *graph, Job *job) {
  *job = cohort->job;
  job->graph = graph;
  TRY(mn_net_parse(net, cohort->layers, cohort->spec));
  graph->log_targets = cohort->log_targets;
  graph->augment = cohort->augment;
  return mn_graph_build(graph, net);
}
