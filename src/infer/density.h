/* Kernel estimates of densities. */
#ifndef TL_INFER_DENSITY_H
#define TL_INFER_DENSITY_H

#include "base/context.h"

/* Lists the rows with |residual_i| < reach size_i, and returns how many there are. */
int tl_density_band(int n, const double *residuals, const double *size, double reach, int *rows);

/* out_i = mass_i K(residual_i / width_i) / width_i for the triweight kernel K on [-1, 1]; zero
 * where the width is. `mass` may be NULL. */
void tl_density_triweight(int n, const double *residuals, const double *width, const double *mass,
                          double *out);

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
