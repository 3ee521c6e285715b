#include "solver/rounding.h"

#include <float.h>
#include <math.h>

enum { SAMPLE = 16, FEWEST_UNEQUAL = 9, PROBED_ROWS = 4 };
static const double ROW_TOLERANCE = 3 * DBL_EPSILON;      /* of |y| + |x|'|b| */
static const double SPREAD_TOLERANCE = 256 * DBL_EPSILON; /* of the response's spread */

/* From the smallest gaps, so that outliers cannot widen it. */
double tl_response_spread(const double *y, int n) {
  const int size = tl_min(n, SAMPLE);
  double gap[SAMPLE] = {0};
  int count = 0;
  for (int k = 1, last = 0, row; k < size; k++, last = row) {
    row = tl_max(k, (int)((int64_t)n * k / SAMPLE));
    gap[count] = fabs(y[row] - y[last]);
    count += gap[count] > 0;
  }
  double spread = 0;
  if (count < FEWEST_UNEQUAL) return spread;
  for (int half = 0; half < 2; half++) {
    double least = INFINITY;
    for (int k = half * count / 2; k < (half + 1) * count / 2; k++)
      least = gap[k] < least ? gap[k] : least;
    spread += least;
  }
  return spread;
}

static double row_magnitude(const tl_problem *problem, const double *coef, int row) {
  double sum = fabs(problem->y[row]);
  for (int j = 0; j < problem->x.p; j++) sum += fabs(problem->x.column[j][row] * coef[j]);
  return sum;
}

tl_rounding tl_rounding_at(const tl_problem *problem, const double *coef, double spread) {
  const int64_t n = problem->x.n;
  double largest = spread;
  for (int k = 0; k < PROBED_ROWS && n > 0; k++)
    largest = fmax(largest, row_magnitude(problem, coef, (int)(n * k / PROBED_ROWS)));
  return (tl_rounding){problem, coef, SPREAD_TOLERANCE * spread, 1e3 * ROW_TOLERANCE * largest};
}

bool tl_is_on_plane(const tl_rounding *rounding, int row, double residual) {
  const double excess = fabs(residual) - rounding->slack;
  return excess <= 0 ||
         excess <= ROW_TOLERANCE * row_magnitude(rounding->problem, rounding->coef, row);
}
