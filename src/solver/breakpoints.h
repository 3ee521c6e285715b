/* Where a long step ends, among the rows that it crosses. */
#ifndef TL_SOLVER_BREAKPOINTS_H
#define TL_SOLVER_BREAKPOINTS_H

/* A row that a step may carry across the plane. Its speed is 1 / the step length at which it
 * crosses. */
typedef struct {
  double speed, cost; /* cost: the rise in the loss's slope there */
  int at;
} tl_breakpoint;

/* Weighted selection: the point at which the costs, fastest first, add up to `*gain`, the rate at
 * which the loss falls at first. The points before it end up in front of it. Returns -1, with the
 * gain that is left, if they do not. */
int tl_exhaust_gain(tl_breakpoint *points, int count, double *gain);

#endif
