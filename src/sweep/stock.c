/* Fits each fold once for each kind of scaling, by the very code that fits a single net. */
#include "sweep/stock.h"

#include "base/host.h"
#include "sweep/versions.h"
#include "train/create.h"
#include "train/resume.h"
#include "train/scaling.h"
#include "train/score.h"

#include <stdlib.h>

static Origin origin_of(const Store *store, const Stock *stock, const minnow_options *options) {
  return (Origin){store->data, mn_option_init_file(options), stock->parent};
}

/* Arrays are borrowed as they are, unless they have origins to lose. */
static Supply *supply_for(Stock *stock, const Engine *engine, const minnow_data *data) {
  Supply *supply = stock->supplies;
  while (supply < stock->supplies + stock->supply_count &&
         (supply->owner->graph.features != engine->graph.features ||
          (!data->cells && !supply->owner->origins != !engine->origins)))
    supply++;
  return supply;
}

static Status take_rows(const Store *store, Stock *stock, size_t fold) {
  const minnow_data *data = store->data;
  Fit *fit = &stock->fits[fold];
  Engine *engine = &fit->engine;
  Member *member = &engine->member;
  TRY(mn_engine_centre(engine, data));
  TRY(mn_engine_centre_targets(engine, data));
  Supply *supply = supply_for(stock, engine, data);
  fit->supply = (size_t)(supply - stock->supplies);
  if (supply->owner) {
    TRY(mn_hold_out(engine->options, data, &engine->holdout));
    member->rows = engine->holdout.rows;
    member->training = engine->holdout.training;
    member->held_out = engine->holdout.held_out;
  } else {
    stock->supply_count++;
    supply->owner = engine;
    TRY(ALLOCATE(supply->folds, store->folds - fold));
    TRY(mn_engine_add_set(engine, data, SET_TRAINING));
  }
  supply->folds[supply->fold_count++] = (uint32_t)fold;
  supply->most_training = max_size(supply->most_training, member->training);
  const Dataset *set = supply->owner->sets;
  fit->on_levels[SCORE_TRAIN] = mn_on_levels(fit->model, set, member, ROWS_TRAINING);
  fit->on_levels[SCORE_VALIDATION] = mn_on_levels(fit->model, set, member, ROWS_HELD_OUT);
  if (supply->owner == engine || !supply->owner->encoded[0] || stock->parent)
    return MINNOW_OK;
  return mn_supply_add_versions(supply, engine, data);
}

static size_t input_bytes(const Dataset *set) {
  return set->rows * set->features * element_size(set->element);
}

static bool same_inputs(const Dataset *one, const Dataset *other) {
  return one->inputs == other->inputs || (input_bytes(one) == input_bytes(other) &&
                                          !memcmp(one->inputs, other->inputs, input_bytes(one)));
}

static Status take_test(Store *store, Stock *stock, Fit *fit) {
  Engine *engine = &fit->engine;
  size_t index = engine->set_count;
  store->at_test = true;
  TRY(mn_engine_add_set(engine, store->test, SET_SCORED));
  store->at_test = false;
  fit->test = &engine->sets[index];
  fit->on_levels[SCORE_TEST] = mn_on_levels(fit->model, fit->test, &engine->member, ROWS_ALL);
  const Fit *twin = stock->fits;
  while (!same_inputs(twin->test, fit->test))
    twin++;
  if (twin < fit) {
    fit->test = twin->test;
    free(engine->encoded[index]);
    mn_truth_release(&engine->truths[index]);
    engine->set_count--;
  }
  return MINNOW_OK;
}

static Status fit_fold(Store *store, Stock *stock, Configuration *configuration, size_t fold) {
  const Origin origin = origin_of(store, stock, &configuration->options);
  Fit *fit = &stock->fits[fold];
  if (store->folds > 1)
    mn_configure_count(configuration, OPTION_FOLD, fold);
  TRY(mn_model_fit(&configuration->options, &origin, &fit->model));
  free(fit->model->parameters);
  fit->model->parameters = NULL;
  TRY(mn_engine_open(&fit->engine, fit->model));
  TRY(take_rows(store, stock, fold));
  return store->test ? take_test(store, stock, fit) : MINNOW_OK;
}

static Status fill(Store *store, Stock *stock, Configuration *configuration) {
  double bytes =
      (double)store->folds * (double)(sizeof(Fit) + store->data->rows * sizeof(uint32_t));
  if (store->folds > 1 && mn_host_fits(bytes, "a list of rows for each fold"))
    return FAIL(MINNOW_NO_MEMORY, "%s; use fewer --folds", minnow_error());
  TRY(ALLOCATE(stock->fits, store->folds));
  TRY(ALLOCATE(stock->supplies, store->folds));
  for (size_t fold = 0; fold < store->folds; fold++)
    TRY(fit_fold(store, stock, configuration, fold));
  for (size_t i = 0; i < stock->supply_count; i++)
    TRY(mn_supply_complete(&stock->supplies[i], store->data));
  return MINNOW_OK;
}

Status mn_stock_model(const Store *store, const Stock *stock, size_t fold,
                      const minnow_options *options, minnow_model **model) {
  const Origin origin = origin_of(store, stock, options);
  return mn_model_fit_like(options, &origin, stock->fits[fold].model, model);
}

EarlyStopping mn_fit_stopping(const Fit *fit, const minnow_options *options, size_t batch) {
  const Member *member = &fit->engine.member;
  return mn_stopping(options, divide_up(member->training, batch), member->held_out,
                     mn_option_loss(&fit->model->options) == LOSS_MSE);
}

static ScalingKind kind_of(const Store *store, const minnow_model *model) {
  return mn_scaling_kind(model, store->data, mn_option_init_file(&model->options));
}

static bool take_rows_alike(const Store *store, const minnow_model *one,
                            const minnow_model *other) {
  ScalingKind kind = kind_of(store, one), other_kind = kind_of(store, other);
  return kind.pixels == other_kind.pixels && kind.target_pixels == other_kind.target_pixels &&
         kind.input_groups == other_kind.input_groups &&
         kind.target_groups == other_kind.target_groups && one->net.loss == other->net.loss &&
         one->net.outputs == other->net.outputs &&
         mn_options_agree(&one->options, &other->options, OPTION_CLASS_WEIGHT);
}

/* Sets *draft to the configuration's model of the first fold. */
static Status find_stock(Store *store, Configuration *configuration, const minnow_model *parent,
                         const Stock **found, minnow_model **draft) {
  Stock **stock = &store->stocks;
  for (; *stock; stock = &(*stock)->next) {
    if ((*stock)->parent != parent)
      continue;
    if (!*draft)
      TRY(mn_stock_model(store, *stock, 0, &configuration->options, draft));
    *found = *stock;
    if (take_rows_alike(store, *draft, (*stock)->fits->model))
      return MINNOW_OK;
  }
  TRY(ALLOCATE(*stock, 1));
  (*stock)->parent = parent;
  *found = *stock;
  TRY(fill(store, *stock, configuration));
  return *draft ? MINNOW_OK : mn_stock_model(store, *stock, 0, &configuration->options, draft);
}

static Status find_start(Store *store, const char *file, Start **found) {
  Start **start = &store->starts;
  while (*start && strcmp((*start)->file, file) != 0)
    start = &(*start)->next;
  if (!*start) {
    TRY(ALLOCATE(*start, 1));
    (*start)->file = file;
    TRY(mn_origin_load(file, &(*start)->parent));
  }
  *found = *start;
  return MINNOW_OK;
}

/* The file must fit the net of every width. */
static Status load_weights(const Store *store, const Stock *stock, const minnow_options *options,
                           Start *start) {
  const Origin origin = origin_of(store, stock, options);
  Status status = MINNOW_OK;
  for (size_t i = 0; !status && i < stock->supply_count; i++) {
    minnow_model *model = NULL;
    if (!(status = mn_stock_model(store, stock, *stock->supplies[i].folds, options, &model)) &&
        !(status = mn_model_start_weights(model, &origin)) && !start->weights) {
      start->weights = model->parameters;
      start->count = model->net.parameter_count;
      model->parameters = NULL;
    }
    minnow_model_free(model);
  }
  return status;
}

Status mn_store_serve(Store *store, Configuration *configuration, const Stock **stock,
                      const float **weights) {
  const char *file = mn_option_init_file(&configuration->options);
  Start *start = &(Start){0};
  if (file)
    TRY(find_start(store, file, &start));
  minnow_model *draft = NULL;
  Status status = find_stock(store, configuration, start->parent, stock, &draft);
  minnow_model_free(draft);
  if (!status && file)
    status = load_weights(store, *stock, &configuration->options, start);
  *weights = start->weights;
  return status;
}

static Key hash_engine(Key hash, const Engine *engine) {
  const Member *member = &engine->member;
  size_t outputs = engine->graph.outputs;
  for (const Dataset *set = engine->sets; set < engine->sets + engine->set_count; set++) {
    hash = mn_hash_bytes(hash, set->inputs, input_bytes(set));
    hash = mn_hash_bytes(hash, set->labels, set->rows * sizeof *set->labels);
    hash = mn_hash_bytes(hash, set->targets, set->rows * outputs * sizeof *set->targets);
    hash = mn_hash_bytes(hash, set->weights, set->rows * sizeof *set->weights);
  }
  hash = random_bits(hash, mn_holdout_hash(&engine->holdout));
  hash = mn_hash_bytes(hash, &member->scale, sizeof member->scale);
  hash = mn_hash_bytes(hash, engine->input_factors, 2 * engine->graph.features * sizeof(float));
  return mn_hash_bytes(hash, engine->target_factors, 2 * outputs * sizeof(float));
}

Key mn_store_hash(const Store *store) {
  Key hash = 0;
  for (const Stock *stock = store->stocks; stock; stock = stock->next)
    for (size_t fold = 0; fold < store->folds; fold++)
      hash = hash_engine(hash, &stock->fits[fold].engine);
  for (const Start *start = store->starts; start; start = start->next)
    hash = mn_hash_bytes(hash, start->weights, start->count * sizeof *start->weights);
  return hash;
}

double mn_store_bytes(const Store *store) {
  double bytes = 0;
  for (const Stock *stock = store->stocks; stock; stock = stock->next)
    for (const Fit *fit = stock->fits; fit < stock->fits + store->folds; fit++)
      for (size_t i = 0; i < fit->engine.set_count; i++)
        bytes += mn_dataset_bytes(&fit->engine.sets[i], fit->engine.graph.outputs);
  return bytes;
}

static Status upload(Engine *engine, const Device *device) {
  for (Dataset *set = engine->sets; set < engine->sets + engine->set_count; set++)
    if (set->uploaded)
      backend_of(engine)->discard(set);
  engine->choice.device = *device;
  for (size_t i = 0; device->backend->upload && i < engine->set_count; i++)
    TRY(device->backend->upload(device, &engine->graph, &engine->sets[i]));
  return MINNOW_OK;
}

Status mn_store_upload(Store *store, const Device *device) {
  for (Stock *stock = store->stocks; stock; stock = stock->next)
    for (size_t fold = 0; fold < store->folds; fold++)
      TRY(upload(&stock->fits[fold].engine, device));
  return MINNOW_OK;
}

static void free_stock(Stock *stock, size_t folds) {
  for (size_t fold = 0; stock->fits && fold < folds; fold++) {
    mn_engine_close(&stock->fits[fold].engine);
    minnow_model_free(stock->fits[fold].model);
  }
  for (size_t i = 0; i < stock->supply_count; i++) {
    Supply *supply = &stock->supplies[i];
    free(supply->folds);
    free(supply->originals);
    for (size_t column = 0; column < COUNT(supply->extended); column++)
      free(supply->extended[column]);
  }
  free(stock->fits);
  free(stock->supplies);
  free(stock);
}

void mn_store_release(Store *store) {
  for (Stock *stock; (stock = store->stocks);) {
    store->stocks = stock->next;
    free_stock(stock, store->folds);
  }
  for (Start *start; (start = store->starts);) {
    store->starts = start->next;
    minnow_model_free(start->parent);
    free(start->weights);
    free(start);
  }
}
