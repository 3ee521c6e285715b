/* The passes over rows of a regression of a quantile's recentred influence function, and the
 * sums that carry influences through reweighting. */
#ifndef TL_MODEL_RIF_H
#define TL_MODEL_RIF_H

#include "base/context.h"
#include "kernel/convolution.h"

/* Each row's score: tau less its share under the quantile. */
void tl_rif_scores(tl_context *context, const tl_quantile_kernel *kernel, int n, const double *y,
                   double *score);

typedef struct {
  tl_matrix z;
  const double *y;
  const tl_quantile_kernel *kernels;
  int count; /* of kernels, one for each level */
} tl_rif_problem;

/* With weights w, each level's 2 p + 2 `sums` are Z'(w score), Z'(w height), the density and its
 * slope. */
void tl_rif_sums(tl_context *context, const tl_rif_problem *problem, const double *weight,
                 double *sums);

/* The fit at the problem's first level. Its residuals are response + shift - Z coef. */
typedef struct {
  const double *response; /* NULL for the scores */
  const double *coef, *leverage;
  double shift, density;
} tl_rif_fit;

/* The p + 2 columns of `terms` are Z times the residuals, the heights less the density, and the
 * scores. A residual is enlarged for its leverage l as in HC2. A small group can lie wholly on one
 * side of the quantile and have no residuals, so none counts for less than sqrt(l): the group gets
 * the variance of one row on the other side. */
void tl_rif_terms(tl_context *context, const tl_rif_problem *problem, const tl_rif_fit *fit,
                  double *terms);

/* The weighted Gram matrix of those terms, which are never held whole. */
void tl_rif_gram(tl_context *context, const tl_rif_problem *problem, const tl_rif_fit *fit,
                 const double *weight, double *gram);

/* diag(scale) X B */
typedef struct {
  const double *scale;
  tl_matrix x, by;
} tl_scaled_product;

/* out = the sum of `count` such products, all of one shape. */
void tl_sum_products(tl_context *context, const tl_scaled_product *products, int count,
                     double *out);

#endif
