#include "driver/direct.h"

#include "driver/columns.h"
#include "driver/sizes.h"
#include "linalg/matrix.h"
#include "linalg/select.h"
#include "solver/interior.h"
#include "solver/simplex.h"

#include <math.h>

tl_status tl_solve_by_simplex(tl_context *context, const tl_problem *problem, const double *start,
                              const int *basis, tl_solution *out) {
  const tl_mark mark = tl_mark_now(context);
  tl_simplex *simplex = tl_simplex_new_at(context, problem, start, basis, basis ? problem->x.p : 0);
  const tl_status status = simplex ? tl_simplex_solve(simplex, out) : tl_why_unsolvable(problem);
  tl_release(context, mark);
  return status;
}

/* The p rows present that lie nearest the plane; -1 if there are fewer. */
static const int *nearest_rows(tl_context *context, const tl_problem *problem, double *distance) {
  const int n = problem->x.n, p = problem->x.p;
  for (int i = 0; i < n; i++)
    distance[i] = tl_row_is_present(&problem->slopes, i) ? fabs(distance[i]) : INFINITY;
  const double limit = tl_select(TL_CLONE(context, double, distance, n), n, p - 1);
  int *rows = TL_NEW(context, int, p), count = 0;
  for (int i = 0; i < n && count < p; i++)
    if (distance[i] <= limit && distance[i] < INFINITY) rows[count++] = i;
  while (count < p) rows[count++] = -1;
  return rows;
}

tl_status tl_solve_directly(tl_context *context, const tl_problem *problem, const double *start,
                            tl_solution *out) {
  const int n = problem->x.n, p = problem->x.p;
  if (!tl_interior_pays(n, p)) return tl_solve_by_simplex(context, problem, start, NULL, out);
  const tl_mark mark = tl_mark_now(context);
  tl_solution centre = {.coef = TL_NEW(context, double, p),
                        .residuals = TL_NEW(context, double, n)};
  const tl_interior_settings settings = {.start = start, .gap = 1e-5, .max_iterations = 40};
  const bool converged = tl_interior_solve(context, problem, &settings, &centre) == TL_OK;
  const tl_status status =
      tl_solve_by_simplex(context, problem, converged ? centre.coef : start,
                          converged ? nearest_rows(context, problem, centre.residuals) : NULL, out);
  tl_release(context, mark);
  return status;
}
