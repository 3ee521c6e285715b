/* The passes over rows of a regression of a quantile's recentred influence function. */
#ifndef TL_MODEL_RIF_H
#define TL_MODEL_RIF_H

#include "base/context.h"

typedef struct {
  double tau, quantile;
  double ties;              /* how much of a row at the quantile counts as under it */
  double centre, bandwidth; /* of the normal kernel */
  double atom;              /* a value that the kernel leaves out, or NaN */
  bool smoothed;            /* is a row's share under the quantile the kernel's integral? */
} tl_rif_kernel;

/* Each row's `score`, tau less its share under the quantile, and the kernel's `height` there. With
 * weights w, the 2 p + 2 `sums` are Z'(w score), Z'(w height), the density and its slope. */
void tl_rif_scores(tl_context *context, const tl_matrix *z, const double *y, const double *weight,
                   const tl_rif_kernel *kernel, double *score, double *height, double *sums);

/* out = each row of Z times its residual, response - Z coef, enlarged for its leverage l as in HC2.
 * A small group can lie wholly on one side of the quantile and have no residuals, so none counts
 * for less than sqrt(l): the group gets the variance of one row on the other side. */
void tl_rif_terms(tl_context *context, const tl_matrix *z, const double *response,
                  const double *coef, const double *leverage, double *out);

#endif
