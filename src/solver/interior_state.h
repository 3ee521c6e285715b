/* What the interior point's start and its iterations share. */
#ifndef TL_SOLVER_INTERIOR_STATE_H
#define TL_SOLVER_INTERIOR_STATE_H

#include "kernel/barrier.h"
#include "solver/interior.h"

typedef struct interior interior;

/* What one slice of rows adds up in a pass. */
typedef struct {
  tl_barrier_sums sums;
  double *rhs, *centring; /* p each */
} tally;

typedef void (*block_step)(const tl_context *context, const interior *work, tl_range rows,
                           tally *own);

struct interior {
  tl_context *context;
  const tl_design *x;
  const tl_problem *problem;
  tl_barrier_rows rows;
  tl_barrier_plan plan;
  bool is_warm; /* started on the central path round given coefficients */
  double *coef, *d_coef;
  double pairs, typical_width, typical_row, typical_residual, rounding;
  double farthest; /* the coefficients' largest size since the residuals were computed */
  block_step step;
  int slices;
  tally *tallies;
};

/* Runs `step` on every block. The result's vectors last until the next pass. */
tally tl_interior_pass(interior *work, block_step step);

/* Computes the residuals from the coefficients themselves, free of the steps' rounding. */
void tl_interior_refresh(interior *work);

/* Sets the first iterate and the typical sizes, from `coef` or (NULL) from least squares. */
tl_status tl_interior_start(interior *work, const double *coef);

#endif
