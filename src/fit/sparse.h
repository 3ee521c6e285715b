/* Certified fits of problems whose design is a sparse matrix beside dense columns. */
#ifndef TL_FIT_SPARSE_H
#define TL_FIT_SPARSE_H

#include "base/problem.h"
#include "design/sparse.h"

typedef struct {
  tl_entries z;       /* the first columns */
  tl_problem problem; /* its x holds the others, and its pull covers both */
  const int *rank;    /* a column is aliased if it depends on those of lower rank; NULL: any of
                         z's may be, and x's come after them in order */
  const double *tau;  /* NULL, or `count` levels that replace all but the weights of the slopes */
  int count;
  int max_iterations;
  tl_sparse_library library;
} tl_sparse_problem;

/* Fills `count` solutions, whose `coef` lie one after another and which need `residuals` and
 * `dual`. Each is near the centre of its optimal set, with a relative duality gap below 1e-10;
 * residuals that the gap cannot tell from zero are zero. An aliased column gets NaN. An infeasible
 * or unbounded problem ends in TL_NUMERICAL_FAILURE. Needs finite data. `independent` gets the
 * rank of the design; with no `rank`, twins may have fewer NaNs than that leaves. */
tl_status tl_fit_sparse(tl_context *context, const tl_sparse_problem *sparse, tl_solution *out,
                        int *independent);

#endif
