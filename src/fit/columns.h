/* Which columns a fit can use, found from a sample of the rows where that proves their rank. */
#ifndef TL_FIT_COLUMNS_H
#define TL_FIT_COLUMNS_H

#include "base/problem.h"
#include "linalg/whiten.h"

typedef struct {
  int offered;        /* the number of columns given */
  int *which;         /* those used */
  tl_problem problem; /* on those */
  /* The head: a sample of full rank, weighted to stand for all the rows present, and its
   * whitening. */
  tl_matrix head;
  int *head_rows;
  double *head_weight;
  tl_whitening whitening;
  bool has_rare_rows; /* a plain sample lacked rank */
} tl_columns_used;

/* TL_OK, TL_NOT_FINITE, or TL_UNBOUNDED if pull'd != 0 for some d with X d = 0. */
tl_status tl_find_columns(tl_context *context, const tl_problem *problem, tl_columns_used *out);

/* all = the coefficients of the columns used, with NaN for the others. They may be one array. */
void tl_spread_coef(const tl_columns_used *used, const double *coef, double *all);

/* Why a solver refused the problem: TL_NOT_FINITE or TL_RANK_DEFICIENT. */
tl_status tl_why_unsolvable(const tl_problem *problem);

#endif
