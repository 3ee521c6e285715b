/* The per-row steps of the interior-point solver, over a range of rows padded to whole vectors.
 *
 * A row's residual is split as r = above - below, and its dual a has the slacks
 * to_hi = hi - a and to_lo = a - lo. The solver drives above * to_hi and below * to_lo to zero.
 * A side with an infinite slope has no such pair: its part of r is exactly 0. A row with neither
 * pair is an equation, or absent; its `to_hi` is how far its dual may move in one step. */
#ifndef TL_KERNEL_BARRIER_H
#define TL_KERNEL_BARRIER_H

#include "kernel/dispatch.h"

typedef struct {
  double *residual, *above, *below, *dual, *to_hi, *to_lo;
  double *weight;                             /* the diagonal D of the Newton system */
  double *d_fit, *d_above, *d_below, *d_dual; /* the direction; d_fit = X d_coef */
} tl_barrier_rows;

/* Step lengths: `primal` moves the coefficients and residuals, `dual` the duals. */
typedef struct {
  double primal, dual;
} tl_steps;

/* What a pass learns about its rows. Each kernel adds to its own fields. */
typedef struct {
  double products;                    /* the pairs' products, summed */
  double gap;                         /* the duality gap: the same with max(r, 0) and max(-r, 0) */
  double cost;                        /* the rows' absolute costs, each capped */
  double violation;                   /* the largest residual on a forbidden side */
  double by_primal, by_dual, by_both; /* how `products` changes with the steps and their product */
  tl_steps crowding;                  /* the reciprocals of the longest steps that stay interior */
} tl_barrier_sums;

typedef struct {
  tl_steps steps;
  double target; /* the product that each pair is steered to */
  double cost_cap;
} tl_barrier_plan;

/* Vectors `rhs` and `centring` start at the range's first row. */
typedef struct {
  /* Takes the plan's steps and sets the weights. X'rhs + pull is the predictor's right side. */
  void (*advance)(const tl_barrier_rows *state, tl_range rows, const tl_barrier_plan *plan,
                  double *rhs, tl_barrier_sums *sums);
  /* From the predictor's d_fit. The corrector adds X'(rhs + target * centring) to that side. */
  void (*predict)(const tl_barrier_rows *state, tl_range rows, double *rhs, double *centring,
                  tl_barrier_sums *sums);
  /* From the corrector's d_fit, the rest of the direction. */
  void (*correct)(const tl_barrier_rows *state, tl_range rows, double target,
                  tl_barrier_sums *sums);
} tl_barrier_kernels;

TL_DECLARE_KERNELS(barrier)

#endif
