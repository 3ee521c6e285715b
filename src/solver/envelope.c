#include "solver/envelope.h"

#include <math.h>

/* The rounded norm's gradient is this point, projected on the ball of radius `norm`. */
static double reach(const tl_envelope *envelope, int k, int j, double coef) {
  return envelope->multiplier[j] + envelope->stiffness[k] * coef;
}

static double squared_reach(const tl_envelope *envelope, int k, const double *coef) {
  const tl_run_penalty *run = &envelope->run[k];
  double sum = 0;
  for (int j = run->from; j < run->from + run->count; j++) {
    const double value = reach(envelope, k, j, coef[j]);
    sum += value * value;
  }
  return sum;
}

/* min(1, norm / length): the factor of that projection. */
static double shrinkage(const tl_run_penalty *run, double squared) {
  if (run->norm == 0) return 0;
  return squared <= run->norm * run->norm ? 1 : run->norm / sqrt(squared);
}

void tl_envelope_add(const tl_envelope *envelope, int p, const double *coef, double *descent,
                     double *hessian) {
  for (int k = 0; k < envelope->runs; k++) {
    const tl_run_penalty *run = &envelope->run[k];
    const double squared = squared_reach(envelope, k, coef), shrink = shrinkage(run, squared);
    const bool outside = shrink > 0 && shrink < 1;
    const double across = outside && run->count == 1 ? 0 : shrink * envelope->stiffness[k];
    for (int j = run->from; j < run->from + run->count; j++) {
      const double own = reach(envelope, k, j, coef[j]);
      double *column = hessian + tl_offset(p, j);
      descent[j] -= shrink * own + run->ridge * coef[j];
      column[j] += across + run->ridge;
      for (int i = run->from; outside && i < run->from + run->count; i++)
        column[i] -= across * own * reach(envelope, k, i, coef[i]) / squared;
    }
  }
}

tl_bend tl_envelope_along(const tl_envelope *envelope, const double *coef, const double *direction,
                          double t) {
  tl_bend bend = {0, 0};
  for (int k = 0; k < envelope->runs; k++) {
    const tl_run_penalty *run = &envelope->run[k];
    double squared = 0, along = 0, length = 0;
    for (int j = run->from; j < run->from + run->count; j++) {
      const double moved = coef[j] + t * direction[j], value = reach(envelope, k, j, moved);
      squared += value * value;
      along += value * direction[j];
      length += direction[j] * direction[j];
      bend.slope += run->ridge * moved * direction[j];
    }
    const double shrink = shrinkage(run, squared);
    const double radial = shrink > 0 && shrink < 1 ? along * along / squared : 0;
    bend.slope += shrink * along;
    bend.curve += run->ridge * length + shrink * envelope->stiffness[k] * fmax(0, length - radial);
  }
  return bend;
}

void tl_envelope_update(tl_envelope *envelope, const double *coef, double *sparse) {
  for (int k = 0; k < envelope->runs; k++) {
    const tl_run_penalty *run = &envelope->run[k];
    const double shrink = shrinkage(run, squared_reach(envelope, k, coef));
    for (int j = run->from; j < run->from + run->count; j++) {
      envelope->multiplier[j] = shrink * reach(envelope, k, j, coef[j]);
      sparse[j] = shrink == 1 ? 0 : coef[j];
    }
  }
}
