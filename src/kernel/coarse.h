/* Columns rounded to a byte an entry, and their products with a vector, in single precision. */
#ifndef TL_KERNEL_COARSE_H
#define TL_KERNEL_COARSE_H

#include "kernel/dispatch.h"

/* Lengths are padded to a multiple of TL_COARSE_UNIT. A product makes fewer than 2 * TL_COARSE_RUN
 * additions in a row in single precision, which bounds its rounding. */
enum { TL_COARSE_UNIT = 8 * TL_MAX_LANES, TL_COARSE_RUN = 32 };

/* Entry i stands for low + step * byte_i, and the errors have the Euclidean length `error`. */
typedef struct {
  double low, step, error;
} tl_coarse_scale;

typedef struct {
  /* Rounds n values, padded with copies of the first. Only `dot` knows the order of the bytes. */
  tl_coarse_scale (*round)(int n, const double *values, uint8_t *bytes);
  /* The sum of (1 + byte_i / 256) v_i over the padded length n. */
  double (*dot)(int n, const uint8_t *bytes, const float *v);
} tl_coarse_kernels;

TL_DECLARE_KERNELS(coarse)

#endif
