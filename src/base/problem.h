/* The one problem that every estimator reduces to. With r = y - X b,
 *
 *   minimise over b:  sum_i max(lo_i r_i, hi_i r_i) - pull'b.
 *
 * b is optimal exactly when some a, with a_i = hi_i where r_i > 0, a_i = lo_i where r_i < 0 and
 * lo_i <= a_i <= hi_i elsewhere, has X'a + pull = 0. That a is the dual, or certificate. */
#ifndef TL_BASE_PROBLEM_H
#define TL_BASE_PROBLEM_H

#include "base/types.h"

/* Row i has the slopes w_i lo_i <= w_i hi_i. An infinite slope forbids that side of the plane,
 * and needs a positive weight. A row whose slopes are equal is absent: it has no kink, and does
 * not count towards the rank. */
typedef struct {
  double lo, hi;                 /* shared by all rows, unless... */
  const double *row_lo, *row_hi; /* ...these are given */
  const double *weight;          /* NULL: all 1 */
} tl_slopes;

typedef struct {
  tl_matrix x;
  const double *y;
  tl_slopes slopes;
  const double *pull; /* p values, or NULL for zeros */
} tl_problem;

typedef enum { TL_UNIQUE_NO, TL_UNIQUE_YES, TL_UNIQUE_UNKNOWN } tl_uniqueness;

/* The caller owns the arrays. All but `coef` may be NULL, and are then not computed. */
typedef struct {
  double *coef;      /* p */
  int *basis;        /* p rows that the plane passes through */
  double *residuals; /* n; exactly zero for rows on the plane */
  double *fitted;    /* n; needs `residuals` */
  double *dual;      /* n */
  double loss;       /* the rows' costs, without the pull; needs `residuals` */
  int iterations;
  bool decide_unique; /* set by the caller, to have ties between optima looked into */
  tl_uniqueness unique;
} tl_solution;

static inline tl_slopes tl_quantile_slopes(double tau, const double *weight) {
  return (tl_slopes){.lo = tau - 1, .hi = tau, .weight = weight};
}

static inline bool tl_rows_are_alike(const tl_slopes *slopes) {
  return !slopes->weight && !slopes->row_lo;
}

static inline double tl_slope_lo(const tl_slopes *slopes, int i) {
  const double lo = slopes->row_lo ? slopes->row_lo[i] : slopes->lo;
  return slopes->weight ? slopes->weight[i] * lo : lo;
}

static inline double tl_slope_hi(const tl_slopes *slopes, int i) {
  const double hi = slopes->row_hi ? slopes->row_hi[i] : slopes->hi;
  return slopes->weight ? slopes->weight[i] * hi : hi;
}

/* The slope on the side of the plane that `residual` lies on; `lo` on the plane itself. */
static inline double tl_slope_at(const tl_slopes *slopes, int i, double residual) {
  return residual > 0 ? tl_slope_hi(slopes, i) : tl_slope_lo(slopes, i);
}

static inline bool tl_row_is_present(const tl_slopes *slopes, int i) {
  return tl_slope_lo(slopes, i) < tl_slope_hi(slopes, i);
}

#endif
