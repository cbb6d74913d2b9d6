/* The rows of a sweep as its members take them, and what is fitted to each fold. */
#ifndef MN_STOCK_H
#define MN_STOCK_H

#include "sweep/space.h"
#include "train/engine.h"
#include "train/task.h"

/* One dataset, and the folds that train on it: all those whose inputs are equally wide. It is the
 * first one's encoding of the data, followed by the rows that the others encode otherwise. */
typedef struct {
  Engine *owner; /* the first fold's, whose first set it is */
  uint32_t *folds;
  size_t fold_count;
  size_t most_training; /* rows, in any of them */
  uint32_t *originals;  /* [room]: the row of the data that each appended one stands for */
  size_t room;
  void *extended[3]; /* its labels, targets and weights, if rows were appended */
} Supply;

/* What the members of one fold share. */
typedef struct {
  minnow_model *model; /* with the fold's columns, scaling and levels, but no weights */
  Engine engine;       /* never started: its member has the fold's rows and scaling */
  size_t supply;
  const Dataset *test; /* its own engine's or an earlier fold's; or NULL */
  bool on_levels[SCORE_COUNT];
} Fit;

/* For all nets that scale, encode and weigh the rows alike. */
typedef struct Stock {
  struct Stock *next;
  const minnow_model *parent;
  Fit *fits; /* [folds] */
  Supply *supplies;
  size_t supply_count;
} Stock;

/* A file of starting weights. */
typedef struct Start {
  struct Start *next;
  const char *file;
  minnow_model *parent; /* if it is a minnow model */
  float *weights;       /* [count], in the order that all nets that it fits have */
  size_t count;
} Start;

/* Set the first three and zero the rest. Release it whatever happens. */
typedef struct {
  const minnow_data *data, *test;
  size_t folds;
  Stock *stocks;
  Start *starts;
  bool at_test; /* the notes that come now are about the test set */
} Store;

/* Finds or makes the stock for a configuration, and checks any starting weights against its net.
 * Sets *weights to those, or to NULL. */
Status mn_store_serve(Store *store, Configuration *configuration, const Stock **stock,
                      const float **weights);
/* A model with zero weights, as minnow_model_create would make it for that fold. Free it even after
 * a failure. */
Status mn_stock_model(const Store *store, const Stock *stock, size_t fold,
                      const minnow_options *options, minnow_model **model);
/* For a member of that fold. */
EarlyStopping mn_fit_stopping(const Fit *fit, const minnow_options *options, size_t batch);
/* Of all that training and scoring read. */
Key mn_store_hash(const Store *store);
double mn_store_bytes(const Store *store);
/* Replaces any earlier upload. */
Status mn_store_upload(Store *store, const Device *device);
void mn_store_release(Store *store);

#endif
