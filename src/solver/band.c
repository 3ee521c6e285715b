#include "solver/band.h"

#include <math.h>

enum { MAX_ROUNDS = 48, PROBES = 8 };
/* Rows to hold for each coefficient, however few rows bear on it. */
static const double ROWS_PER_COEFFICIENT = 4;
static const double CLOSE_ENOUGH = 0.12;

typedef struct {
  double width, count;
} trial;

static double first_width(const tl_residuals *rows, double wanted) {
  double distance = 0, stands_for = 0;
  for (int k = 0; k < PROBES; k++) {
    const int i = (int)((int64_t)rows->n * k / PROBES);
    distance += fabs(rows->residual[i]) / PROBES;
    stands_for += (rows->inflation ? rows->inflation[i] : 1) / PROBES;
  }
  const double width = 1.4 * distance * wanted / (stands_for * rows->n);
  return width > 0 && width < INFINITY ? width : 1;
}

/* The count is about proportional to the width. Where it is not, as with ties, the steps grow
 * until they bracket the answer, and every other one then halves the bracket. */
static double next_width(trial narrow, trial wide, double wanted, int round) {
  if (narrow.width > 0 && wide.width < INFINITY) {
    const double share = (wanted - narrow.count) / (wide.count - narrow.count);
    return round > 3 && round % 2 ? sqrt(narrow.width) * sqrt(wide.width)
                                  : narrow.width + share * (wide.width - narrow.width);
  }
  const trial last = narrow.width > 0 ? narrow : wide;
  const double factor = wanted / (last.count + 0.5);
  return last.width * (round < 2 ? factor : pow(factor, 1 << tl_min(round - 1, 4)));
}

static double width_holding(const tl_context *context, const tl_residuals *rows, double wanted) {
  trial narrow = {0, 0}, wide = {INFINITY, INFINITY};
  tl_band band = {first_width(rows, wanted), 0};
  for (int round = 0; round < MAX_ROUNDS && band.width > 1e-280 && band.width < 1e280; round++) {
    const double count = tl_screen(context)->count_within(rows, band);
    if (fabs(count - wanted) <= CLOSE_ENOUGH * wanted) return band.width;
    *(count < wanted ? &narrow : &wide) = (trial){band.width, count};
    if (wide.width < 1.01 * narrow.width) break;
    band.width = next_width(narrow, wide, wanted, round);
  }
  return wide.width;
}

tl_band tl_band_holding(const tl_context *context, const tl_residuals *rows, double wanted) {
  return (tl_band){rows->n > 0 ? width_holding(context, rows, wanted) : INFINITY,
                   fmin(2, ROWS_PER_COEFFICIENT * rows->p / wanted)};
}
