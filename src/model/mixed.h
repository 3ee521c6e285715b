/* The likelihood of a quantile regression with normal random effects (Geraci and Bottai 2014).
 * In units of the asymmetric Laplace scale, a group's rows contribute the logarithm of
 *
 *   E exp(-sum_j w_j rho_tau(r_j - a_j'v)),   v standard normal in q dimensions.
 *
 * In v's first coordinate the exponent is piecewise quadratic, so that integral is exact. The
 * others take Gauss-Hermite nodes, moved and scaled to each group's posterior. */
#ifndef TL_MODEL_MIXED_H
#define TL_MODEL_MIXED_H

#include "base/context.h"

enum { TL_MIXED_MOST_EFFECTS = 6 };

typedef struct {
  double tau;
  const double *residual, *weight; /* r and w; the rows are in the order of their groups */
  tl_matrix loading;               /* a, n x q */
  int groups;
  const int *start; /* each group's first row, and then n */
  /* A node in each row, the largest first, in q - 1 columns; and the logarithm of its weight over
   * the standard normal density. */
  tl_matrix node;
  const double *log_node_weight;
} tl_mixed;

/* The caller owns the arrays. With psi_j the slope of rho_tau at row j's residual: */
typedef struct {
  double *log_likelihood; /* one for each group */
  double *score;          /* n x (1 + q): posterior means of w_j psi_j, and of that times v */
  /* A column for each group: v's posterior mean, q; and the upper Cholesky factor of the posterior
   * covariance of its last q - 1 coordinates. On entry, a guess that places the nodes. */
  double *mean, *root;
} tl_mixed_posterior;

tl_status tl_mixed_integrate(tl_context *context, const tl_mixed *model, tl_mixed_posterior *out);

#endif
