/* Penalties on runs of coefficients: norm * |b_run| + ridge / 2 * |b_run|^2. The norm's kink is
 * rounded by its Moreau envelope about a multiplier, as the method of multipliers needs. */
#ifndef TL_SOLVER_ENVELOPE_H
#define TL_SOLVER_ENVELOPE_H

#include "kernel/ramp.h"

/* The coefficients from, ..., from + count - 1. */
typedef struct {
  int from, count;
  double norm, ridge;
} tl_run_penalty;

typedef struct {
  int runs;
  const tl_run_penalty *run;
  double *stiffness;  /* one a run: the curvature that stands in for the kink */
  double *multiplier; /* one a coefficient; a run's have a length of at most its `norm` */
} tl_envelope;

/* Takes the penalty's gradient from `descent`, and adds its Hessian to the p x p `hessian`. */
void tl_envelope_add(const tl_envelope *envelope, int p, const double *coef, double *descent,
                     double *hessian);

/* Its derivatives in t at coef + t direction. */
tl_bend tl_envelope_along(const tl_envelope *envelope, const double *coef, const double *direction,
                          double t);

/* Moves the multipliers to the gradient at `coef`, and writes to `sparse` the coefficients with
 * true zeros for the runs that lie within their rounded kink. */
void tl_envelope_update(tl_envelope *envelope, const double *coef, double *sparse);

#endif
