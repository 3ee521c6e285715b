/* The global minimum of Powell's loss along a line of planes, in about linear time. */
#ifndef TL_MODEL_POWELL_LINE_H
#define TL_MODEL_POWELL_LINE_H

#include "model/powell.h"

/* A row that a step of unit length moves by less than this is parallel to the line. The columns
 * of X must be orthonormal for this to be free of units. */
#define TL_PARALLEL_SPEED 1e-11

/* Scratch space for one thread. */
typedef struct tl_powell_line tl_powell_line;

typedef struct {
  int row; /* that the plane passes through; -1 if no step was low enough */
  double step, loss;
} tl_line_minimum;

tl_powell_line *tl_powell_line_new(tl_context *context, const tl_powell *problem);

/* The step t, of either sign, at which the residuals `residual - t speed` have the least loss,
 * provided that it is below `bound`. */
tl_line_minimum tl_powell_line_minimum(tl_powell_line *line, const double *residual,
                                       const double *speed, double bound);

#endif
