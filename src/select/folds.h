/* Cross-validation and resampling of any sequence of sparse fits. Folds and draws run in threads
 * and share x: a row is held out by giving it no weight. */
#ifndef TL_SELECT_FOLDS_H
#define TL_SELECT_FOLDS_H

#include "select/model.h"

typedef struct {
  tl_status (*run)(tl_context *context, const tl_selection *model, const void *settings, int fold,
                   tl_fit_sink sink);
  const void *settings;
  int steps;
} tl_sequence;

/* `fold` holds each row's fold, from 0. `losses`, steps x folds, gets the summed loss of the rows
 * held out; NaN for a step that was not reached. */
tl_status tl_cross_validate(tl_context *context, const tl_selection *model,
                            const tl_sequence *sequence, const int *fold, int folds,
                            double *losses);

/* One fit under each column of `weights`, in place of the model's own. `coef`, (p + 1) x draws,
 * gets the last step of each, with the intercept after the slopes. */
tl_status tl_refit_draws(tl_context *context, const tl_selection *model,
                         const tl_sequence *sequence, const tl_matrix *weights, double *coef);

#endif
