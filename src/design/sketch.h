/* A copy of dense columns at a byte an entry. A pass over it reads an eighth of the memory, and
 * gives each product with a bound on its error, so only those near a threshold need the true
 * column. */
#ifndef TL_DESIGN_SKETCH_H
#define TL_DESIGN_SKETCH_H

#include "kernel/coarse.h"

typedef struct {
  int n, p, padded;
  uint8_t *bytes;
  tl_coarse_scale *scale;
  double *slack; /* a product's error is at most slack[j] times the length of the vector */
} tl_sketch;

/* Lives in the context. Needs finite columns. */
tl_sketch tl_sketch_new(tl_context *context, const tl_matrix *x);

/* out[j] = about x_j'v */
void tl_sketch_cross(tl_context *context, const tl_sketch *sketch, const double *v, double *out);

#endif
