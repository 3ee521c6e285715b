/* The simplex's loops for taking a vertex afresh from the original rows. Arrays are padded to
 * whole vectors with zeros, and n is that padded length. */
#ifndef TL_KERNEL_VERTEX_H
#define TL_KERNEL_VERTEX_H

#include "kernel/dispatch.h"

typedef struct {
  int n;
  const double *lo, *hi, *length, *reciprocal, *nudge;
  double *side; /* 1 above the plane, -1 below, 0 in the basis */
} tl_vertex_rows;

typedef struct {
  /* out = y - X coef, as if in twice the precision. */
  void (*basis_residuals)(const tl_matrix *x, const double *coef, const double *y, double *out);
  /* residual -= excess * length, except where it is 0. What is then within `noise` times the length
   * becomes 0. */
  void (*correct)(const tl_vertex_rows *rows, const double *excess, double noise, double *residual);
  /* Lists the rows whose residual is on the other side. */
  int (*strays)(const tl_vertex_rows *rows, const double *residual, int *listed);
  /* Gives each row its residual's side if that is beyond `least`, and lists the others. */
  int (*take_sides)(const tl_vertex_rows *rows, const double *residual, double least, int *listed);
  /* Residuals per unit row, on a scale of their own, and strictly on the side that each row has.
   * Infinite for the basis and for zero rows. */
  void (*working_residuals)(const tl_vertex_rows *rows, const double *residual, double *out);
  /* Each row's slope on its side, times `unit` and its length; `cap` in size if it is infinite. */
  void (*duals)(const tl_vertex_rows *rows, double unit, double cap, double *out);
} tl_vertex_kernels;

TL_DECLARE_KERNELS(vertex)

#endif
