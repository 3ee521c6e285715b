/* Kernel estimates of densities. */
#ifndef TL_INFER_DENSITY_H
#define TL_INFER_DENSITY_H

#include "base/context.h"

/* A mixture of n normal or Cauchy laws, whose centres rise. */
typedef struct {
  int n;
  const double *centre, *scale, *mass;
  bool cauchy;
} tl_mixture;

/* The three columns of `out` get its density f at `count` points, f' and f''. */
void tl_density_mixture(tl_context *context, const tl_mixture *mixture, const double *points,
                        int count, double *out);

#endif
