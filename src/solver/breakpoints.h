/* Where a long step ends, among the rows that it crosses. */
#ifndef TL_SOLVER_BREAKPOINTS_H
#define TL_SOLVER_BREAKPOINTS_H

/* A row that a step may carry across the plane. */
typedef struct {
  double speed, cost; /* cost: what crossing takes from the gain */
  int at;
} tl_breakpoint;

/* Weighted selection: the point at which the costs, fastest first, use up `*gain`. The points
 * before it end up in front of it. Returns -1, with the gain that is left, if they do not. */
int tl_exhaust_gain(tl_breakpoint *points, int count, double *gain);

#endif
