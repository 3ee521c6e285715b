/* How many rows each stage of screening takes. The forms come from theory and the factors from
 * measurement. They affect only speed, which changes little within a factor of 1.5 of each. */
#ifndef TL_FIT_SIZES_H
#define TL_FIT_SIZES_H

#include "base/types.h"

#include <math.h>

/* A band is repaired so many times, and then widened by this factor. */
enum { TL_MAX_REPAIRS = 8 };
#define TL_WIDENING 3.0

static inline bool tl_worth_screening(int n, int p) { return p > 0 && n > 8.0 * p + 150; }

/* With ties there is no smoothing to narrow the band quickly, so the simplex takes over sooner. */
static inline bool tl_worth_screening_ties(int n, int p) { return n > 50.0 * p + 500; }

/* With fewer rows, repairing a band costs less than looking for the rows that might spoil it. */
static inline bool tl_leverage_matters(int n, int p) { return n > 1500 || p > 20; }

static inline bool tl_is_wide(int p) { return p >= 70; }

/* Is the interior point quicker than the simplex? */
static inline bool tl_interior_pays(int n, int p) { return tl_is_wide(p) && n > 2.2 * p; }

/* Are ADMM's hundred passes quicker than either? */
static inline bool tl_admm_pays(int n, int p) { return p >= 180 && n > 1.1 * p; }

/* The interior point's relative gap when screening takes over. About that share of the rows may
 * still change sides. */
#define TL_CENTRING_GAP 2e-2

/* When the simplex takes over, only a fraction of p should. */
static inline double tl_gap_for_simplex(int n, int p) { return fmin(TL_CENTRING_GAP, 0.2 * p / n); }

static inline double tl_fewest_kept(int p) { return 4.0 * p + 30; }

/* Rows to keep when a row's rank among the residuals is uncertain by `error` rows: so many standard
 * errors on both sides that a repair, which costs another pass, is unlikely. */
static inline double tl_rows_to_keep(int p, double error) {
  const double margin = 1.9 + 0.22 * log(error + 1);
  return fmax(tl_fewest_kept(p), 2 * margin * error);
}

/* m = 2 (n^2 p)^(1/3) balances the pilot's m rows against its band's n sqrt(p / m). */
static inline int tl_pilot_size(int n, int p) { return (int)fmin(n, 2 * cbrt((double)n * n * p)); }

/* A pilot of m rows misplaces a row's rank by about n sqrt(t (1 - t) p / m). t is `tail`, the share
 * of the rows on the rarer side of the plane, plus 2 p / m for tails of only a few sampled rows. */
static inline double tl_band_rows_after_pilot(int n, int p, double tail, int sampled) {
  const double share = fmin(0.5, tail + 2.0 * p / sampled);
  return tl_rows_to_keep(p, n * sqrt(share * (1 - share) * p / sampled));
}

/* Smoothing over k rows moves a row's rank by about 0.4 sqrt(k p). */
static inline double tl_band_rows_after_smoothing(int p, double support_rows) {
  return tl_rows_to_keep(p, 0.4 * sqrt(support_rows * p));
}

/* Rows to smooth over. More than the tail holds would bias the plane. */
static inline double tl_smoothed_rows(int n, int p, double tail) {
  return fmax(3.0 * p + 10, fmin(1.0 / 8, tail) * n);
}

/* The same for a pilot, whose bias must also stay within the share of rows kept after it. */
static inline double tl_smoothed_pilot_rows(int sampled, int p, double tail, double kept_share) {
  return fmax(5.0 * p + 10, fmin(fmin(0.2, 2 * kept_share), tail) * sampled);
}

#endif
