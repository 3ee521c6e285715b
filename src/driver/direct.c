#include "driver/direct.h"

#include "driver/columns.h"
#include "driver/sizes.h"
#include "linalg/matrix.h"
#include "linalg/select.h"
#include "solver/interior.h"
#include "solver/simplex.h"

#include <math.h>

tl_status tl_solve_by_simplex(tl_context *context, const tl_scene *scene, const double *start,
                              const int *basis, tl_solution *out) {
  const tl_mark mark = tl_mark_now(context);
  const tl_problem *problem = &scene->problem;
  tl_simplex *simplex = tl_simplex_new_at(context, problem, scene->traits.gauge, start, basis);
  const tl_status status = simplex ? tl_simplex_solve(simplex, out) : tl_why_unsolvable(problem);
  tl_release(context, mark);
  return status;
}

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

/* `start` if the interior point fails. */
static const double *interior_point(tl_context *context, const tl_problem *problem,
                                    const double *start) {
  tl_solution centre = {.coef = TL_NEW(context, double, problem->x.p)};
  const tl_interior_settings settings = {
      .start = start, .gap = TL_CENTRING_GAP, .max_iterations = 40};
  return tl_interior_solve(context, problem, &settings, &centre) == TL_OK ? centre.coef : start;
}

tl_status tl_solve_directly(tl_context *context, const tl_scene *scene, const double *start,
                            tl_solution *out) {
  const tl_problem *problem = &scene->problem;
  const tl_mark mark = tl_mark_now(context);
  if (tl_interior_pays(problem->x.n, problem->x.p)) start = interior_point(context, problem, start);
  /* Where pivots are dear, a start has been centred, and its nearest rows are most of the basis. */
  const int *basis =
      start && tl_is_wide(problem->x.p) ? nearest_rows(context, problem, start) : NULL;
  const tl_status status = tl_solve_by_simplex(context, scene, start, basis, out);
  tl_release(context, mark);
  return status;
}
