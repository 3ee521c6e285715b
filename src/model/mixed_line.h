/* The integral of exp(-t^2 / 2 - loss(t)) over the line, for a convex, piecewise linear loss. */
#ifndef TL_MODEL_MIXED_LINE_H
#define TL_MODEL_MIXED_LINE_H

#include "base/types.h"

/* At t = `at`, the loss `offset + slope t` gains `gain (t - at)`, with gain > 0. */
typedef struct {
  double at, gain;
  int row;
  double mass, moment; /* results: P(t < at) and E(t; t < at) under the normalised integrand */
} tl_kink;

/* `offset` and `slope` describe the loss left of all kinks. Sorts the kinks, fills in their results
 * and the `mean` of t, and returns the logarithm of the integral. */
double tl_line_integral(tl_kink *kinks, int count, double offset, double slope, double *mean);

#endif
