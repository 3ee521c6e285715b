/* A regression that is to use few of its columns, under the check loss or the expectile loss. */
#ifndef TL_SELECT_MODEL_H
#define TL_SELECT_MODEL_H

#include "base/problem.h"
#include "design/features.h"

typedef struct {
  tl_features x;
  const double *y;
  const double *weight; /* NULL: all 1 */
  double tau;
  bool expectile, intercept;
  double tame[2]; /* a response outside these ends must not set the scale of a tolerance */
} tl_selection;

/* One step of a sequence of fits: the coefficients that are not zero. Column p is the intercept. */
typedef struct {
  int count;
  const int *column;
  const double *coef;
  double loss;   /* summed over the rows */
  double tuning; /* the step's lambda or size */
  double gap;    /* objective less a lower bound, as a share of the objective; NaN if unknown */
} tl_sparse_fit;

/* Receives each step as it is finished. The fit is valid only during the call. */
typedef struct {
  void (*take)(tl_context *context, void *data, int step, const tl_sparse_fit *fit);
  void *data;
} tl_fit_sink;

/* The loss of n residuals under the given weights, which may be NULL. */
double tl_selection_loss(const tl_selection *model, const double *weight, const double *residuals);

/* The loss of a fit that is perfect but for rounding, given that of a first, simple fit. */
static inline double tl_selection_rounding(const tl_selection *model, double first_loss) {
  const double share = 1e-12;
  return first_loss * (model->expectile ? share * share : share);
}

/* The exact, unpenalised fit on the columns `x`, of which there may be none. `start` is NULL or a
 * nearby point. `out` needs `coef` and `residuals`; its `dual`, if any, gets each row's score. */
tl_status tl_selection_refit(tl_context *context, const tl_selection *model, const tl_matrix *x,
                             const double *start, tl_solution *out);

#endif
