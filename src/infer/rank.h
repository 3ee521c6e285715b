/* Regression rank scores (Gutenbrunner and Jureckova 1992), and the inversion of their test. */
#ifndef TL_INFER_RANK_H
#define TL_INFER_RANK_H

#include "base/context.h"
#include "base/problem.h"

/* Holding coefficient j at v leaves a dual with x_j'a = -t, where t is the pull along j under which
 * v is optimal. So |t| is the rank statistic for v, and the interval (Koenker 1994) ends at the
 * vertex that is optimal under the critical pull. Element 0 is the vertex before, 1 that one. */
typedef struct {
  double coef[2];      /* coefficient j there; infinite if the pull never becomes critical */
  double statistic[2]; /* |t| just beyond */
} tl_rank_end;

typedef struct {
  tl_problem problem;       /* full rank, no pull */
  const double *coef;       /* its solution... */
  const int *basis;         /* ...and that vertex's rows */
  const double *critical;   /* p critical pulls */
  const double *resolution; /* p changes of a coefficient that are only rounding */
  bool bounds_only;         /* statistics may be left out where an end is the estimate itself */
} tl_rank_test;

/* `ends` has the lower and then the upper end of each coefficient. */
tl_status tl_rank_invert(tl_context *context, const tl_rank_test *test, tl_rank_end *ends);

/* A row's rank score falls from 1 to 0 as the level rises, along straight pieces, and only while it
 * is in the basis. In step k, between the levels from[k] and to[k], those of the p rows
 * rows[k p], rows[k p + 1], ... fall by the same elements of `fall`. */
typedef struct {
  int steps, capacity;
  double *from, *to, *fall;
  int *rows;
} tl_rank_path;

/* The steps between two levels, in either order, for a problem of full rank whose slopes are those
 * of the first. `start` gets the n scores there. The path lives in `context`. */
tl_status tl_rank_scores(tl_context *context, const tl_problem *problem, double to, double *start,
                         tl_rank_path *path);

#endif
