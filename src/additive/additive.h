/* A penalised fit of the smoothed check loss. With u = (y - X b) / scale and d = b - prior,
 *
 *   minimise over b >= lower:  sum_i w_i loss(u_i) / kappa + sum_j lambda_j d'S_j d / 2.
 *
 * The loss is the check loss at `tau`, convolved with Epanechnikov's kernel. kappa is the variance
 * of its slope over its mean curvature, which gives the sum the curvature of a log-likelihood.
 * Each of Newton's steps first chooses the lambdas for its quadratic model. */
#ifndef TL_ADDITIVE_ADDITIVE_H
#define TL_ADDITIVE_ADDITIVE_H

#include "additive/penalty.h"
#include "additive/tabulated.h"

typedef struct {
  tl_tabulated x;
  const double *y, *weight, *scale; /* n each; the weights sum to the effective number of rows */
  double tau, bandwidth;
  const double *gram;          /* X' diag(weight / scale^2) X */
  bool pooled;                 /* give all rows the mean curvature, so that `gram` serves? */
  const double *prior, *lower; /* p each */
  tl_penalties penalties;      /* their lambdas are the start, and the result */
} tl_additive;

/* The caller owns the arrays. */
typedef struct {
  double *coef;    /* p: the start, and the result */
  double *scores;  /* n: the loss's slope at each u, over kappa */
  double *hessian; /* p x p, of the first sum */
  double loss;     /* that sum, times kappa */
  double kappa;
  bool converged;
} tl_additive_fit;

tl_status tl_fit_additive(tl_context *context, const tl_additive *problem, tl_additive_fit *fit);

#endif
