#include "solver/knots.h"

#include <math.h>
#include <string.h>

typedef struct {
  int place;
  double excess;
} candidate;

static void consider(candidate *best, int place, double excess) {
  if (excess > best->excess) *best = (candidate){place, excess};
}

static void propose(candidate best, double *excess) {
  excess[best.place] = fmax(excess[best.place], best.excess);
}

/* The duals z of the places strictly between `from` and `to` must lie within the prices. Where a
 * monotone spline is flat, its constraints may lower z by any rising amount up to `slack`. */
static void price_stretch(const double *z, int from, int to, double slack, double lo, double hi,
                          double *excess) {
  candidate low = {from, 0}, high = low, fall = low, fall_from = low;
  int peak = from + 1;
  for (int j = from + 1; j < to; j++) {
    consider(&low, j, lo - z[j]);
    consider(&high, j, z[j] - slack - hi);
    if (z[j] > z[peak]) peak = j;
    const double drop = z[peak] - z[j] - (hi - lo);
    if (drop > fall.excess) fall_from = (candidate){peak, drop};
    consider(&fall, j, drop);
  }
  propose(low, excess);
  propose(high, excess);
  propose(fall, excess);
  propose(fall_from, excess);
}

/* sums[j] = the duals of the rows at place j or beyond. */
static double *sums_from_right(tl_context *context, const tl_spline *spline, const double *dual) {
  double *sums = TL_ZEROS(context, double, spline->places);
  for (int i = 0; i < spline->n; i++) sums[spline->index[i]] += dual[i];
  for (int j = spline->places - 1; j > 0; j--) sums[j - 1] += sums[j];
  return sums;
}

void tl_price_knots(tl_context *context, const tl_spline *spline, const double *dual,
                    const double *knot_dual, double *excess) {
  double *z = sums_from_right(context, spline, dual);
  memset(excess, 0, (size_t)spline->places * sizeof *excess);
  /* A falling spline is a rising one upside down. */
  const double sign = spline->direction < 0 ? -1 : 1;
  const double lo = sign < 0 ? -spline->hi : spline->lo, hi = sign < 0 ? -spline->lo : spline->hi;
  for (int k = 0; k < spline->count; k++) {
    const bool is_last = k == spline->count - 1;
    const int from = spline->knot[k], to = is_last ? spline->places : spline->knot[k + 1];
    double slack = 0;
    if (spline->order == 1 && !is_last) {
      z[from] = sign * knot_dual[k];
      for (int j = from + 1; j <= to; j++)
        z[j] = z[j - 1] - sign * z[j] * (spline->place[j] - spline->place[j - 1]);
      if (spline->direction != 0) slack = fmax(0, z[to] - sign * knot_dual[k + 1]);
    }
    price_stretch(z, from, to, slack, lo, hi, excess);
  }
}
