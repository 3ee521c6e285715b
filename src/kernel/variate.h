/* The usual cases of algorithm SA for exponential variates (see resample/variates.c), worked out
 * for a variate that would start at each of a run of uniforms. */
#ifndef TL_KERNEL_VARIATE_H
#define TL_KERNEL_VARIATE_H

#include "kernel/dispatch.h"

/* The usual variate takes at most this many uniforms. */
enum { TL_USUAL_UNIFORMS = 4, TL_MANTISSA_BITS = 52, TL_EXPONENT_OF_ONE = 1023 };

typedef struct {
  /* taken[i] is the number of uniforms used, and rest[i] the variate less its multiple of log 2.
   * If it needs more than the usual, they are 0 and f. `series` holds the partial sums of
   * (log 2)^j / j!. The arrays are padded to whole vectors, and `u` by the usual number more. */
  void (*exponentials)(int n, const double *series, const double *u, int64_t *taken, double *rest);
} tl_variate_kernels;

TL_DECLARE_KERNELS(variate)

#endif
