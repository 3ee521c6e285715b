/* The simplex's loops. Arrays are padded to whole vectors, and lengths are multiples of them. */
#ifndef TL_KERNEL_PIVOT_H
#define TL_KERNEL_PIVOT_H

#include "kernel/dispatch.h"

/* A residual that rounding has brought within this of zero, or across it, is put back at a tiny
 * random distance on its own side. No step then has length zero, and no basis recurs. */
#define TL_VANISHED 1e-120
#define TL_NUDGE 1e-60

/* The edges of a vertex: the columns of the basis's inverse. Component k of edge j is
 * component[k][j], so that one vector operation serves several edges. */
typedef struct {
  int p, width; /* width: p, padded */
  double *const *component;
  double *square; /* each edge's squared length */
  double *rate;   /* the gradient along each edge */
} tl_edges;

typedef struct {
  /* Zeroes the `change`s of at most `least`, sets speed = change / residual, the reciprocal of
   * the step at which a row crosses the plane, and returns the greatest. */
  double (*speeds)(int n, double least, double *change, const double *residual, double *speed);
  /* Lists the rows with floor < speed <= ceiling; `*next` is the greatest speed left below. */
  int (*collect)(int n, const double *speed, double floor, double ceiling, int *rows, double *next);
  /* residual -= step * change, without letting any change sign; see TL_VANISHED. */
  void (*shift)(int n, double step, const double *change, const double *nudge, double *residual);
  /* Lists the rows with |residual| < radius. */
  int (*within)(int n, const double *residual, double radius, int *rows);
  /* edge[j] -= factor[j] * direction for all j, then the squares and rates afresh. */
  void (*update_edges)(const tl_edges *edges, const double *factor, const double *direction,
                       const double *gradient);
  /* The steepest edge among those that gain more than `tolerance` per unit length, or -1. The
   * gain is max(rate + lo, -rate - hi). */
  int (*steepest)(const tl_edges *edges, const double *lo, const double *hi, double tolerance);
  /* Scales the rows of z to unit length, leaving their lengths and the reciprocals; 0 for both
   * where a row is zero. */
  void (*normalise)(int n, int p, double *const *z, double *length, double *reciprocal);
} tl_pivot_kernels;

TL_DECLARE_KERNELS(pivot)

#endif
