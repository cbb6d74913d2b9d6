/* Checks a sweep's configurations and sorts them into cohorts. There may be millions, so the costly
 * part is done once for each variant, and the costliest once for each family: the variants that
 * differ in nothing that a population must share. */
#include "sweep/cohorts.h"

#include "model/syntax.h"
#include "train/settings.h"

#include <stdlib.h>

typedef struct {
  Programme *programme;
  char *key; /* room for what write_key writes */
  NameSet variants, families, cohorts;
  size_t *founders; /* [families]: the first variant of each */
  size_t link_count;
} Sorting;

/* For one more in an array of `count`, which is NULL while that is 0. */
static Status make_room(void *pointer, size_t count, size_t size) {
  void *array;
  memcpy(&array, pointer, sizeof array);
  if (!(count & (count - 1)) && !(array = realloc(array, max_size(2 * count, 1) * size)))
    return mn_out_of_memory(2 * (double)count * (double)size);
  memcpy(pointer, &array, sizeof array);
  memset((char *)array + count * size, 0, size);
  return MINNOW_OK;
}
#define MAKE_ROOM(array, count) make_room(&(array), count, sizeof *(array))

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

/* Sets *text, for free(), to the layers without the shares that a member can have of its own. */
static Status take_dropouts(const char *layers, Dropouts *dropouts, char **text) {
  Net net = {0};
  Status status = mn_layers_read(&net, layers);
  if (!status)
    status = ALLOCATE(*text, net.layer_count * sizeof net.layers->text + 1);
  char *end = *text;
  for (size_t i = 0, masks = 0; !status && i < net.layer_count; i++) {
    Layer *layer = &net.layers[i];
    bool own = layer->epilogue.dropout > 0 && masks < OWN_DROPOUTS;
    if (own)
      dropouts->rates[masks++] = layer->epilogue.dropout;
    else
      mn_layer_spell(layer);
    end = stpcpy(stpcpy(end, own ? "dropout" : layer->text), " ");
  }
  mn_net_release(&net);
  return status;
}

static Status add_cohort(Programme *programme, const Net *net, const Mould *mould) {
  size_t index = programme->cohort_count;
  TRY(MAKE_ROOM(programme->cohorts, index));
  TRY(MAKE_ROOM(programme->moulds, index));
  programme->cohort_count++;
  programme->cohorts[index].parameter_count = net->parameter_count;
  programme->moulds[index] = *mould;
  return mn_format(&programme->moulds[index].layers, "%s", net->text);
}

static Status link_cohort(Sorting *sorting, const minnow_model *model, const Stock *stock,
                          const Supply *supply) {
  Programme *programme = sorting->programme;
  const Net *net = &model->net;
  const Engine *owner = supply->owner;
  Mould mould = {.spec = {net->input, net->outputs, net->loss, net->bias},
                 .supply = supply,
                 .job = {.training = owner->sets,
                         .pass_rows = owner->job.pass_rows,
                         .keeps = owner->stopping.patience}};
  TRY(mn_read_settings(&model->options, &mould.job, &(Member){.training = supply->most_training}));
  for (const uint32_t *fold = supply->folds; fold < supply->folds + supply->fold_count; fold++)
    TRY(mn_terms_settle(programme, model,
                        mn_fit_stopping(&stock->fits[*fold], &model->options, mould.job.batch)));
  char *layers = NULL, *key;
  Status status = take_dropouts(net->text, &mould.dropouts, &layers);
  if (!status)
    status = mn_format(&key, "%s%d %p %d %zu %d", layers, net->bias, (const void *)supply,
                       mould.job.optimizer, mould.job.batch, mould.job.shuffle);
  free(layers);
  TRY(status);
  size_t cohort;
  bool fresh;
  TRY(look_up(&sorting->cohorts, key, &cohort, &fresh));
  TRY(MAKE_ROOM(programme->links, sorting->link_count));
  programme->links[sorting->link_count++] = (uint32_t)cohort;
  return fresh ? add_cohort(programme, net, &mould) : MINNOW_OK;
}

static Status found_family(Sorting *sorting, Configuration *configuration, Variant *variant) {
  Store *store = &sorting->programme->store;
  Status status = mn_store_serve(store, configuration, &variant->stock, &variant->weights);
  variant->zeros = mn_option_is(&configuration->options, OPTION_INIT, "zeros");
  variant->first_link = sorting->link_count;
  for (size_t i = 0; !status && i < variant->stock->supply_count; i++) {
    const Supply *supply = &variant->stock->supplies[i];
    minnow_model *model = NULL;
    status = mn_stock_model(store, variant->stock, *supply->folds, &configuration->options, &model);
    if (!status)
      status = link_cohort(sorting, model, variant->stock, supply);
    minnow_model_free(model);
  }
  return status;
}

/* Configurations that differ only in these are one variant. */
static bool is_a_mere_number(OptionId option) {
  return option == OPTION_LR || option == OPTION_WEIGHT_DECAY || option == OPTION_MIN_GAIN ||
         option == OPTION_SEED;
}

/* Variants that differ only in these are one family, if their nets are alike. Any other option, and
 * so a new one, has each of its values fitted and planned for. */
static bool stays_in_the_family(OptionId option) {
  return is_a_mere_number(option) || option == OPTION_EPOCHS || option == OPTION_PATIENCE ||
         option == OPTION_LAYERS || option == IN_LAYERS;
}

/* Of a configuration's values, less those that are `left_out`. Returns its length. */
static size_t write_key(const Space *space, size_t number, bool (*left_out)(OptionId), char *key) {
  char *end = stpcpy(key, "");
  for (const Axis *axis = space->axes; axis < space->axes + space->axis_count; axis++) {
    Phrase room;
    double momentum;
    if (left_out(axis->option))
      continue;
    const char *value = mn_axis_value(space, axis, number, &room);
    if (axis->option == OPTION_MOMENTUM && mn_parse_real(value, &momentum))
      value = (float)momentum > 0 ? "1" : "0";
    end = stpcpy(stpcpy(end, value), ";");
  }
  return (size_t)(end - key);
}

/* Also checks that the options go together. */
static Status family_key(Sorting *sorting, size_t number, const minnow_options *options,
                         Dropouts *dropouts, char **key) {
  const char *written = mn_option_text(options, OPTION_LAYERS);
  char *layers = NULL;
  TRY(mn_read_settings(options, &(Job){0}, &(Member){.training = MAX_ROWS}));
  write_key(&sorting->programme->space, number, stays_in_the_family, sorting->key);
  Status status = take_dropouts(written ? written : "", dropouts, &layers);
  if (!status)
    status = mn_format(key, "%s%s", layers, sorting->key);
  free(layers);
  return status;
}

static Status add_variant(Sorting *sorting, size_t number, Configuration *configuration,
                          size_t index) {
  Programme *programme = sorting->programme;
  TRY(MAKE_ROOM(programme->variants, index));
  Variant *variant = &programme->variants[index];
  Dropouts dropouts = {0};
  char *key;
  size_t family;
  bool fresh;
  TRY(family_key(sorting, number, &configuration->options, &dropouts, &key));
  TRY(look_up(&sorting->families, key, &family, &fresh));
  if (fresh) {
    TRY(MAKE_ROOM(sorting->founders, family));
    sorting->founders[family] = index;
    TRY(found_family(sorting, configuration, variant));
  }
  *variant = programme->variants[sorting->founders[family]];
  variant->dropouts = dropouts;
  const uint32_t *links = programme->links + variant->first_link;
  for (size_t i = 0; i < variant->stock->supply_count; i++) {
    Mould *mould = &programme->moulds[links[i]];
    for (size_t mask = 0; mask < OWN_DROPOUTS; mask++)
      mould->job.own_dropouts |=
          dropouts.rates[mask] > 0 && dropouts.rates[mask] != mould->dropouts.rates[mask];
  }
  variant->epochs = (double)mn_expected_epochs(mn_fit_stopping(
      variant->stock->fits, &configuration->options, programme->moulds[*links].job.batch));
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

static Status sort_configuration(Sorting *sorting, size_t number) {
  Programme *programme = sorting->programme;
  const Space *space = &programme->space;
  size_t before = sorting->variants.list.count;
  int32_t index;
  TRY(mn_name_set_add(&sorting->variants, sorting->key,
                      write_key(space, number, is_a_mere_number, sorting->key), &index));
  programme->variant_of[number] = (uint32_t)index;
  if ((size_t)index < before)
    return MINNOW_OK;
  Configuration configuration;
  mn_configure(space, number, &configuration);
  Status status = mn_configure_layers(space, number, &configuration);
  if (!status)
    status = add_variant(sorting, number, &configuration, (size_t)index);
  free(configuration.layers);
  return status ? mn_blame_configuration(status, space, number) : MINNOW_OK;
}

/* Counts each mould's configurations, and lists them if it has a place for that. */
static size_t enrol(Programme *programme) {
  size_t total = 0;
  for (size_t number = 0; number < programme->space.configurations; number++) {
    const Variant *variant = &programme->variants[programme->variant_of[number]];
    for (size_t i = 0; i < variant->stock->supply_count; i++, total++) {
      Mould *mould = &programme->moulds[programme->links[variant->first_link + i]];
      if (mould->configurations) {
        mould->configurations[mould->configuration_count] = (uint32_t)number;
        mould->epochs += variant->epochs;
      }
      mould->configuration_count++;
    }
  }
  return total;
}

static Status lay_out(Programme *programme) {
  TRY(ALLOCATE(programme->sorted, enrol(programme)));
  for (size_t i = 0, listed = 0, place = 0; i < programme->cohort_count; i++) {
    Mould *mould = &programme->moulds[i];
    Cohort *cohort = &programme->cohorts[i];
    cohort->first = place;
    cohort->count = mould->configuration_count * programme->space.seeds * mould->supply->fold_count;
    mould->job.cohort_size = cohort->count > 1 ? cohort->count : 0;
    mould->configurations = programme->sorted + listed;
    place += cohort->count;
    listed += mould->configuration_count;
    mould->configuration_count = 0;
  }
  enrol(programme);
  return MINNOW_OK;
}

Status mn_cohorts_sort(Programme *programme) {
  const Space *space = &programme->space;
  Sorting sorting = {.programme = programme};
  TRY(ALLOCATE(programme->variant_of, space->configurations));
  Status status = ALLOCATE(sorting.key, key_size(space));
  for (size_t number = 0; !status && number < space->configurations; number++)
    status = sort_configuration(&sorting, number);
  free(sorting.key);
  free(sorting.founders);
  mn_name_set_release(&sorting.variants);
  mn_name_set_release(&sorting.families);
  mn_name_set_release(&sorting.cohorts);
  return status ? status : lay_out(programme);
}

Status mn_cast(const Mould *mould, Cast *cast) {
  cast->job = mould->job;
  cast->job.graph = &cast->graph;
  TRY(mn_net_parse(&cast->net, mould->layers, mould->spec));
  return mn_graph_build(&cast->graph, &cast->net);
}

void mn_cast_release(Cast *cast) {
  mn_graph_release(&cast->graph);
  mn_net_release(&cast->net);
}
