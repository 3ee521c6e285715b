/* The simplex's update for a basis with more edges than stored components. */
#ifndef TL_KERNEL_WIDE_EDGES_H
#define TL_KERNEL_WIDE_EDGES_H

#include "kernel/pivot.h"

typedef struct {
  /* edge[j] -= factor[j] * direction over the whole width. The squares and rates hold the share of
   * the components that are not stored, and that of the others is added. */
  void (*update)(const tl_edges *edges, const double *factor, const double *direction,
                 const double *gradient);
} tl_wide_edges_kernels;

TL_DECLARE_KERNELS(wide_edges)

#endif
