/* The working set of a penalised fit: dense, standardised copies of the few columns in play, in
 * runs that share a penalty, and the current fit on them. */
#ifndef TL_SELECT_WORKING_H
#define TL_SELECT_WORKING_H

#include "select/model.h"
#include "solver/envelope.h"

typedef struct tl_tableau tl_tableau;

typedef struct {
  const tl_selection *model;
  tl_moments moments;
  bool standardize;

  int count, runs;
  int *column;     /* each slot's column of x */
  double **values; /* each slot's n values, with room below for `tail` >= count more */
  double *coef;    /* each slot's, for its standardised values */
  tl_run_penalty *run;
  int *group; /* each run's label */
  int tail, allocated;

  double *residuals, *scores; /* n each; X'scores balances the penalty's subgradient */
  double loss, gap;
  double perfect;          /* an objective that only rounding keeps above zero */
  int *basis, basis_count; /* the rows that the last vertex passed through */
  double crossings;        /* the rows that changed side in the last solve */
  tl_tableau *tableau;     /* the lasso's simplex, once it has been used */

  /* What a solver built for these columns. It is the newest memory in the context, from
   * `cache_mark` on, and is freed when the columns change. */
  void *cache;
  tl_mark cache_mark;
} tl_working;

/* Starts with no columns. TL_NOT_FINITE if x is not finite. */
tl_status tl_working_start(tl_context *context, const tl_selection *model, bool standardize,
                           tl_working *working);

/* A slot holds (x_j - center) / scale, whose root mean square is the magnitude. */
double tl_working_center(const tl_working *working, int j);
double tl_working_scale(const tl_working *working, int j);
double tl_working_magnitude(const tl_working *working, int j);

/* The size of a slot's values; never 0. */
static inline double tl_working_entry(const tl_working *working, int slot) {
  const double magnitude = tl_working_magnitude(working, working->column[slot]);
  return magnitude > 0 ? magnitude : 1;
}

static inline tl_matrix tl_working_matrix(const tl_working *working) {
  return (tl_matrix){working->model->x.n, working->count, (const double *const *)working->values};
}

/* Appends a run of columns, with coefficients of zero and no penalty yet. */
void tl_working_add(tl_context *context, tl_working *working, int group, const int *columns,
                    int count);

/* Removes the runs whose `group` has been set to TL_RETIRED. Their coefficients must be zero. */
enum { TL_RETIRED = -1 };
void tl_working_compact(tl_context *context, tl_working *working);

/* Replaces the scores, and notes in `crossings` how many have changed. */
void tl_working_take_scores(tl_working *working, const double *scores);

void tl_working_drop_cache(tl_context *context, tl_working *working);

/* The fit in the units of x. Its arrays come from the context. */
tl_sparse_fit tl_working_fit(tl_context *context, const tl_working *working);

/* Solvers of the penalised problem on the working set, from its current fit. The first is exact,
 * for the check loss with runs of one and no ridge. The second solves any case to a relative
 * duality gap of `gap`, or gives TL_ITERATION_LIMIT. */
tl_status tl_working_pivot(tl_context *context, tl_working *working);
tl_status tl_working_augment(tl_context *context, tl_working *working, double gap);

/* The Euclidean length of a run's part of v, which has an entry for each slot. */
double tl_run_length(const tl_context *context, const tl_run_penalty *run, const double *v);

#endif
