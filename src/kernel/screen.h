/* The loops of screening, over one block of rows. Sets of rows are bits, eight rows to a byte. */
#ifndef TL_KERNEL_SCREEN_H
#define TL_KERNEL_SCREEN_H

#include "base/problem.h"
#include "kernel/dispatch.h"

/* Row i is near the plane if |r_i| <= width * s * max(1, boost * s), s being its spread, or 1. */
typedef struct {
  double width, boost;
} tl_band;

/* Residuals of all the rows, or of a sample in which row i stands for inflation[i]. */
typedef struct {
  int n, p;
  const double *residual;
  const double *spread, *inflation; /* each may be NULL */
} tl_residuals;

typedef struct {
  int n;
  double *residual;
  const double *lo, *hi;
  const double *spread; /* may be NULL */
  uint8_t *above, *below;
} tl_screen_block;

typedef struct {
  /* Writes the slopes of some rows out in full. */
  void (*fill_slopes)(const tl_slopes *slopes, tl_range rows, double *lo, double *hi);
  /* The rows within the band, or those that they stand for. */
  double (*count_within)(const tl_residuals *rows, tl_band band);
  /* Marks the rows beyond the band as above or below, and lists the others, absent ones aside.
   * Overwrites each residual by the row's dual, or by 0 if it is listed. */
  int (*classify)(const tl_screen_block *block, tl_band band, int *near);
  /* Lists the rows with a residual other than 0 that is on the wrong side or below `small`. Sets
   * `*tied` if a marked row has a residual of 0. */
  int (*suspects)(const tl_screen_block *block, double small, int *rows, bool *tied);
  double (*loss)(const tl_screen_block *block);
  /* out = a - b */
  void (*subtract)(int n, const double *a, const double *b, double *out);
} tl_screen_kernels;

TL_DECLARE_KERNELS(screen)

#endif
