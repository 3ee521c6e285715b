/* The one pass over the design that a bread needs. It takes all that it wants of a block of rows
 * while that is in cache. */
#ifndef TL_INFER_SCAN_H
#define TL_INFER_SCAN_H

#include "infer/equations.h"
#include "kernel/leverage.h"

/* Of the leverages l_i = w_i^2 |z_i|^2, each that of one copy of a row. */
typedef struct {
  tl_leverage_sums sums; /* far is beyond TL_FAR_OUT times the mean */
  int remote;         /* the row of the most, short of 1; of equal ones, the nearest to the fit */
  double remote_root; /* the root of its leverage */
} tl_leverages;

enum { TL_FAR_OUT = 30 };

typedef struct {
  int count, *rows;    /* the near ones */
  tl_matrix z;         /* at those rows */
  const double *norms; /* |z_i|, likewise */
  const double *residuals;
  int zero_count, *zeros; /* the rows on the plane */
  tl_leverages leverages;
} tl_scan;

/* `tail` is NULL, or gets sum_i c_i w_i^2 z_i z_i' over the rows of tl_list_tail(). */
tl_scan tl_scan_rows(tl_context *context, const tl_equations *equations, tl_nearness nearness,
                     double *tail);

/* Lists those of `rows` that lie strictly in the nearer tail, and counts them. */
int tl_list_tail(tl_context *context, const tl_equations *equations, tl_range rows, int *list);

/* The root of the leverage of the k-th near row. */
static inline double tl_root_leverage(const tl_white_design *design, const tl_scan *scan, int k) {
  return scan->norms[k] * tl_or_one(design->weights, scan->rows[k]);
}

#endif
