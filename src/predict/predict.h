/* What the files that predict and evaluate share, for one net or an ensemble. */
#ifndef MN_PREDICT_H
#define MN_PREDICT_H

#include "runner/score.h"

/* average.c */
/* Receives predictions[rows][prediction_width] of the rows from `first` on. */
typedef void PredictionSink(void *context, const double *predictions, size_t first, size_t rows);

/* Hands a model's final predictions, the mean of an ensemble's members' or one net's own, to `sink`
 * in order, a block at a time. The device is chosen for `whole` rows. Unless it is NULL,
 * spreads[rows][outputs] takes the members' standard deviations. */
Status mn_average(const minnow_model *model, const minnow_data *data, size_t whole, float *spreads,
                  PredictionSink *sink, void *context);

/* views.c */
enum { MOST_VIEWS = 6 };
/* Whether the option "tta" is set, so that even one net predicts through mn_average. */
bool mn_takes_views(const minnow_model *model);
/* The first view, and without that option the only one, is the image as it is. */
Status mn_list_views(const minnow_model *model, ImageView views[MOST_VIEWS], size_t *count);
/* Copies a dataset's rows of images through a view that cuts nothing out. */
void mn_take_view(ImageView view, Shape image, size_t rows, minnow_element element,
                  const void *from, void *to);

/* evaluate.c */
/* Tells the observer of `options` if one net never predicts some class of the rows, of which it
 * gets about the fraction `error` wrong. It is only advice, so a failure is passed over. */
void mn_note_unpredicted(const minnow_model *model, const minnow_options *options,
                         const char *device, const minnow_data *data, double error);

/* predictor.c */
/* A predictor whose inputs are less the origins that mn_find_origins gives for `data`. */
Status mn_predictor_create(const minnow_model *model, const minnow_data *data,
                           minnow_predictor **predictor);
/* As minnow_predictor_derive. One net with an encoding may be given its `cells` too, which can say
 * what features cannot: that a text column with no categories is missing. Else they are NULL. */
Status mn_predictor_derive(minnow_predictor *predictor, const float *inputs, const float *cells,
                           size_t rows, float *derivatives);

/* input_map.c */
/* Maps an ensemble's inputs to a member's. Start from zeroes, and close it whatever happens. */
typedef struct {
  size_t wide, narrow; /* the ensemble's inputs, and the member's */
  int32_t *places;     /* [wide]: the member's input that each one adds to, or < 0 */
  float *means;        /* [narrow]: what stands for a missing one; NaN if nothing does */
  bool same;           /* the map is the identity */
} InputMap;

/* A lone net may be both the ensemble and the member. */
Status mn_input_map_open(InputMap *map, const minnow_model *ensemble, const minnow_model *member);
/* Fills mapped[rows][narrow] from inputs[rows][wide], where NaN is missing. */
void mn_map_inputs(const InputMap *map, const void *inputs, minnow_element element, size_t rows,
                   float *mapped);
void mn_input_map_close(InputMap *map);

#endif
