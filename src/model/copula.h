/* Quantile regression under sample selection (Arellano and Bonhomme 2017). A row is seen when a
 * uniform V is below its chance p, and V and the response's rank have the copula C. Among the seen
 * rows, the quantile of level tau is then at the level C(tau, p) / p. */
#ifndef TL_MODEL_COPULA_H
#define TL_MODEL_COPULA_H

#include "base/context.h"

/* A copula's `strength` s lies between -1 and 1. It is the Gaussian's correlation; Frank's
 * parameter is 6 s / sqrt(1 - s^2), which has about the same rank correlation. */
typedef struct {
  tl_matrix x; /* the seen rows; finite */
  const double *y, *weight;
  const double *index; /* p = Phi(index) */
  bool frank;
  int levels;
  const double *tau, *normal; /* the levels, and the normal quantiles there */
} tl_selected;

/* out = each row's C(tau, p) / p at level k. */
void tl_copula_levels(const tl_selected *problem, int k, double strength, double *out);

/* `coef` is p x levels. Escapes with the status of a fit that fails. */
void tl_copula_fit(tl_context *context, const tl_selected *problem, double strength, double *coef);

/* The same, at the strength where p no longer predicts the side of the planes that a row lies on.
 * If there is none, takes the nearest and returns false. */
bool tl_copula_estimate(tl_context *context, const tl_selected *problem, double *strength,
                        double *coef);

#endif
