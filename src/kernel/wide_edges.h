/* The loops of the lasso's simplex, whose basis has more edges than stored components. */
#ifndef TL_KERNEL_WIDE_EDGES_H
#define TL_KERNEL_WIDE_EDGES_H

#include "kernel/pivot.h"

/* Rows whose running `residual` holds their side, and is infinite if they have none. */
typedef struct {
  int n;
  double *residual, *dual;
  const double *nudge, *weight; /* `weight` may be NULL */
  double lo, hi;
} tl_sided_rows;

typedef struct {
  /* edge[j] -= factor[j] * direction over the whole width. The squares and rates hold the share of
   * the components that are not stored, and that of the others is added. */
  void (*update)(const tl_edges *edges, const double *factor, const double *direction,
                 const double *gradient);
  /* Rounds the `fresh` residuals of at most `zero` to 0 in place, and gives the rows these and
   * their duals; at 0 a row keeps its side. True if none has changed side. */
  bool (*adopt)(const tl_sided_rows *rows, double zero, double *fresh);
} tl_wide_edges_kernels;

TL_DECLARE_KERNELS(wide_edges)

#endif
