/* The law that a quantile process gives one candidate of model/latent.h. */
#ifndef TL_MODEL_LATENT_LAW_H
#define TL_MODEL_LATENT_LAW_H

#include "model/latent.h"

#include <math.h>

/* The least distance between a candidate's quantiles, in spreads, so that its density is finite. */
static const double LEAST_GAP = 1e-6;

static inline double fitted_at(const tl_matrix *x, int row, const double *coef) {
  double sum = 0;
  for (int j = 0; j < x->p; j++) sum += x->column[j][row] * coef[j];
  return sum;
}

/* A candidate's quantiles at the knots, sorted and kept apart. */
static inline void quantiles_of(const tl_latent *problem, const double *process, int row,
                                double *q) {
  for (int k = 0; k < problem->knot_count; k++) {
    const double value = fitted_at(&problem->x, row, process + tl_offset(problem->x.p, k));
    int at = k;
    for (; at > 0 && q[at - 1] > value; at--) q[at] = q[at - 1];
    q[at] = value;
  }
  for (int k = 1; k < problem->knot_count; k++) {
    const double least = q[k - 1] + LEAST_GAP * problem->spread + 1e-15 * fabs(q[k - 1]);
    if (q[k] < least) q[k] = least;
  }
}

static inline int count_below(const double *rising, int count, double value) {
  int k = 0;
  while (k < count && rising[k] < value) k++;
  return k;
}

/* The mass of bin k, which lies between the knots k - 1 and k. */
static inline double bin_mass(const tl_latent *problem, int k) {
  return (k < problem->knot_count ? problem->knots[k] : 1) - (k > 0 ? problem->knots[k - 1] : 0);
}

#endif
