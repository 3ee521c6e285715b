/* The loops of infer/scan.h over one block of rows. A row has the norm |z_i|, and w_i |z_i| is the
 * root of its leverage l_i. Lists count the rows from `rows.from`; the arrays start there. */
#ifndef TL_KERNEL_LEVERAGE_H
#define TL_KERNEL_LEVERAGE_H

#include "kernel/dispatch.h"

/* Row i is near the plane if |r_i| <= |z_i| max(plain, remote w_i |z_i|). */
typedef struct {
  double plain, remote;
} tl_nearness;

typedef struct {
  double squares, far_squares; /* sum_i c_i l_i^2, and its terms with l_i above `far` */
  double largest;
} tl_leverage_sums;

typedef struct {
  /* `counts` may be NULL for ones. */
  tl_leverage_sums (*sum_leverages)(int n, const double *roots, const double *counts, double far);
  int (*list_near)(tl_range rows, const double *residuals, const double *norms, const double *roots,
                   tl_nearness nearness, int *list);
  /* Lists the rows whose residual has the sign of `side`. */
  int (*list_side)(tl_range rows, const double *residuals, double side, int *list);
} tl_leverage_kernels;

TL_DECLARE_KERNELS(leverage)

#endif
