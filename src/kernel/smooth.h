/* The loops of a smoothed loss. A row's score is mid + half * K(u), where u is its residual over
 * its bandwidth and K rises from -1 to 1. smooth_loops.h writes both loops for any K. */
#ifndef TL_KERNEL_SMOOTH_H
#define TL_KERNEL_SMOOTH_H

#include "kernel/screen.h"

/* The arrays are padded to whole vectors, and n is that padded length. Where the rows are all
 * alike, one vector of `mid`, `half` and `sharpness` serves them all: row i's entry is `i &
 * varies`. */
typedef struct {
  int n, varies; /* -1, or 0 if alike */
  double *residual, *mid, *half;
  double *sharpness; /* 1 / bandwidth */
} tl_smooth_rows;

/* The rate at which the rows' loss falls along a line, and its second derivative. */
typedef struct {
  double fall, curvature;
} tl_line_point;

typedef struct {
  /* residual -= step * change, then each row's score. `score` may be `change`. */
  void (*scores)(const tl_smooth_rows *rows, double step, const double *change, double *score);
  /* At residual - step * change. */
  tl_line_point (*along)(const tl_smooth_rows *rows, double step, const double *change);
} tl_smoother;

typedef struct {
  tl_smoother uniform; /* K is u, clipped */
  /* Turns the slopes held in `mid` and `half`, lo and hi, into those two. */
  void (*centre_slopes)(const tl_smooth_rows *rows);
  /* Sets the sharpness from the bandwidth, and sums the curvature of the rows within it. */
  double (*set_bandwidth)(const tl_smooth_rows *rows, double bandwidth, const double *spread,
                          int n);
  /* Lists the rows present within the bandwidth. */
  int (*list_support)(const tl_smooth_rows *rows, int *near);
} tl_smooth_kernels;

TL_DECLARE_KERNELS(smooth)

#endif
