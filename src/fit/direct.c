#include "fit/direct.h"

#include "fit/columns.h"
#include "fit/sizes.h"
#include "linalg/matrix.h"
#include "sample/select.h"
#include "solver/admm.h"
#include "solver/interior.h"
#include "solver/simplex.h"

#include <math.h>

enum { CENTRING_STEPS = 40 };

/* The p rows present that lie nearest the plane; -1 if there are fewer. */
static const int *nearest_rows(tl_context *context, const tl_problem *problem, const double *coef) {
  const int n = problem->x.n, p = problem->x.p;
  double *distance = TL_NEW(context, double, n);
  tl_matrix_combine(context, &problem->x, -1, coef, problem->y, distance);
  for (int i = 0; i < n; i++)
    distance[i] = tl_row_is_present(&problem->slopes, i) ? fabs(distance[i]) : INFINITY;
  const double limit = tl_select(TL_CLONE(context, double, distance, n), n, tl_min(n, p) - 1);
  int *rows = TL_NEW(context, int, p), count = 0;
  for (int i = 0; i < n && count < p; i++)
    if (distance[i] <= limit && distance[i] < INFINITY) rows[count++] = i;
  while (count < p) rows[count++] = -1;
  return rows;
}

tl_status tl_solve_by_simplex(tl_context *context, const tl_screening *screening,
                              const double *start, const int *basis, tl_solution *out) {
  const tl_mark mark = tl_mark_now(context);
  const tl_problem *problem = &screening->problem;
  /* With many columns, the p rows nearest an interior-point start are most of the optimal basis. */
  if (start && !basis && tl_is_wide(problem->x.p)) basis = nearest_rows(context, problem, start);
  tl_simplex *simplex =
      tl_simplex_new_at(context, problem, screening->traits.preconditioner, start, basis);
  const tl_status status = simplex ? tl_simplex_solve(simplex, out) : tl_why_unsolvable(problem);
  tl_release(context, mark);
  return status;
}

/* Normal equations need columns that are not nearly collinear. */
static bool needs_whitening(const tl_whitening *whitening) {
  bool cancels = false;
  for (int j = 0; whitening && j < whitening->transform.p; j++)
    cancels |= whitening->magnitude[j] > TL_HEAVY_CANCELLATION;
  return cancels;
}

static tl_problem white_problem(tl_context *context, tl_problem problem,
                                const tl_whitening *whitening) {
  const int n = problem.x.n, p = problem.x.p;
  double **columns = tl_columns_new(context, n, p), *pull = TL_ZEROS(context, double, p);
  tl_matrix_product(context, &problem.x, &whitening->transform, columns);
  if (problem.pull) tl_whiten_gradient(context, whitening, problem.pull, pull);
  return (tl_problem){tl_matrix_of(columns, n, p), problem.y, problem.slopes, pull};
}

const double *tl_central_point(tl_context *context, const tl_problem *problem,
                               const tl_whitening *whitening, tl_interior_settings settings,
                               int *iterations) {
  const int p = problem->x.p;
  double *coef = TL_NEW(context, double, p);
  const tl_mark mark = tl_mark_now(context);
  const bool whitened = needs_whitening(whitening);
  const tl_problem posed = whitened ? white_problem(context, *problem, whitening) : *problem;
  settings.max_iterations = CENTRING_STEPS;
  if (whitened) settings.start = NULL;
  tl_solution centre = {.coef = whitened ? TL_NEW(context, double, p) : coef};
  const tl_status status = tl_interior_solve(context, &posed, &settings, &centre);
  if (whitened) tl_unwhiten_step(context, whitening, centre.coef, NULL, coef);
  if (iterations) *iterations = centre.iterations;
  tl_release(context, mark);
  return status == TL_OK ? coef : NULL;
}

tl_status tl_solve_directly(tl_context *context, const tl_screening *screening, const double *start,
                            tl_solution *out) {
  const int n = screening->problem.x.n, p = screening->problem.x.p;
  const tl_mark mark = tl_mark_now(context);
  const tl_whitening *whitening = tl_whitening_of(screening);
  const tl_interior_settings settings = {.start = start, .gap = tl_gap_for_simplex(n, p)};
  const double *centre = start && tl_admm_pays(n, p)
                             ? tl_admm_point(context, &screening->problem, whitening, start)
                             : NULL;
  if (!centre && tl_interior_pays(n, p))
    centre = tl_central_point(context, &screening->problem, whitening, settings, NULL);
  const tl_status status =
      tl_solve_by_simplex(context, screening, centre ? centre : start, NULL, out);
  tl_release(context, mark);
  return status;
}
