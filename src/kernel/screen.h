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

/* Some rows and a plane. The arrays start at the first of the rows. */
typedef struct {
  const tl_matrix *x;
  tl_range rows;
  const double *y, *coef; /* with no `coef`, y is the residual */
  const double *lo, *hi;
  uint8_t *above, *below;
  double *scratch; /* for each row */
} tl_screen_block;

/* What the check of a block adds up. */
typedef struct {
  double *residual, *fitted; /* to fill; `fitted` may be NULL */
  double small;              /* residuals up to this may be only rounding */
  double loss;               /* of the rows with a greater one */
  bool tied;                 /* a marked row has a residual of 0 */
} tl_screen_tally;

typedef struct {
  /* Writes the slopes of some rows out in full. */
  void (*fill_slopes)(const tl_slopes *slopes, tl_range rows, double *lo, double *hi);
  /* The rows within the band, or those that they stand for. */
  double (*count_within)(const tl_residuals *rows, tl_band band);
  /* Marks the rows beyond the band as above or below and adds them to the pull, and lists the
   * others, absent ones aside. `spread` may be NULL. */
  int (*classify)(const tl_screen_block *block, tl_band band, const double *spread, double *pull,
                  int *near);
  /* Lists the rows with a residual other than 0 that is small or on the wrong side. */
  int (*check)(const tl_screen_block *block, tl_screen_tally *tally, int *suspects);
} tl_screen_kernels;

TL_DECLARE_KERNELS(screen)

#endif
