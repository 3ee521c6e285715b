#include "model/mixed_line.h"

#include <math.h>
#include <stdlib.h>

static const double ROOT_TWO_PI = 2.5066282746310002;

/* Below this logarithm, relative to its peak, the integrand counts as zero. */
static const double NEGLIGIBLE = -40;

/* Mills' ratio: the normal tail beyond x >= 0 over the density at x. */
static double mills(double x) {
  if (x < 30) return 0.5 * ROOT_TWO_PI * erfc(x * sqrt(0.5)) * exp(0.5 * x * x);
  const double u = 1 / (x * x);
  return (1 - u * (1 - 3 * u * (1 - 5 * u * (1 - 7 * u * (1 - 9 * u))))) / x;
}

/* The integral of a normal curve beyond a point at this height and distance from its centre. */
static double tail(double height, double distance) {
  return height > 0 ? height * mills(fabs(distance)) : 0;
}

static int by_position(const void *a, const void *b) {
  const double left = ((const tl_kink *)a)->at, right = ((const tl_kink *)b)->at;
  return (left > right) - (left < right);
}

static double exponent(double offset, double slope, double t) {
  return -offset - t * (slope + 0.5 * t);
}

/* The largest exponent. On each piece it peaks at t = -slope, and the slopes rise. */
static double peak(const tl_kink *kinks, int count, double offset, double slope) {
  double from = -INFINITY;
  for (int k = 0; k < count && kinks[k].at < -slope; k++) {
    from = kinks[k].at;
    offset -= kinks[k].gain * from;
    slope += kinks[k].gain;
  }
  return exponent(offset, slope, fmax(from, -slope));
}

double tl_line_integral(tl_kink *kinks, int count, double offset, double slope, double *mean) {
  qsort(kinks, (size_t)count, sizeof *kinks, by_position);
  const double top = peak(kinks, count, offset, slope);
  offset += top;
  double mass = 0, moment = 0, from = -INFINITY, left = 0;
  for (int k = 0; k <= count; k++) {
    const double to = k < count ? kinks[k].at : INFINITY;
    const double power = k < count ? exponent(offset, slope, to) : -INFINITY;
    const double right = power > NEGLIGIBLE ? exp(power) : 0;
    const double before = tail(left, from + slope), after = tail(right, to + slope);
    double piece = from + slope >= 0 ? before - after : after - before;
    if (from + slope < 0 && to + slope > 0)
      piece = ROOT_TWO_PI * exp(exponent(offset, slope, -slope)) - before - after;
    mass += piece;
    moment += left - right - slope * piece;
    if (k == count) break;
    kinks[k].mass = mass;
    kinks[k].moment = moment;
    offset -= kinks[k].gain * to;
    slope += kinks[k].gain;
    from = to;
    left = right;
  }
  for (int k = 0; k < count; k++) {
    kinks[k].mass /= mass;
    kinks[k].moment /= mass;
  }
  *mean = moment / mass;
  return top + log(mass);
}
