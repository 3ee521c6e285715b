/* Quadratic penalties on a quadratic model of a loss,
 *
 *   minimise over d:  d'H d / 2 - g'd + sum_j lambda_j d'S_j d / 2,
 *
 * and their choice by marginal likelihood, with the Fellner-Schall update (Wood and Fasiolo 2017).
 */
#ifndef TL_ADDITIVE_PENALTY_H
#define TL_ADDITIVE_PENALTY_H

#include "base/context.h"

/* The penalties of one term share their `columns`, and together have full rank there. */
typedef struct {
  tl_range columns;
  const double *matrix; /* S, on those columns */
  int rank;             /* 0 if its range overlaps another's, as in a tensor product */
  bool fixed;           /* is its lambda given? */
} tl_roughness;

typedef struct {
  int p, count;
  const tl_roughness *penalty;
  double *lambda;
} tl_penalties;

/* a += sum_j lambda_j S_j, which is p x p */
void tl_add_penalties(const tl_penalties *penalties, double *a);

/* Moves `lambda` to the best for the model with this `hessian` H and `pull` g, and returns the
 * degrees of freedom that the fit then has. `departure` is the d at which the fit stands. */
double tl_choose_penalties(tl_context *context, const tl_penalties *penalties,
                           const double *hessian, const double *pull, const double *departure);

/* The d that minimises d'A d / 2 - g'd subject to d >= lower, where lower <= 0 may be infinite. */
void tl_bounded_minimum(tl_context *context, int p, const double *a, const double *g,
                        const double *lower, double *d);

#endif
