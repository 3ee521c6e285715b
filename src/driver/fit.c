#include "driver/fit.h"

#include "driver/columns.h"
#include "linalg/matrix.h"
#include "solver/simplex.h"

tl_status tl_fit(tl_context *context, const tl_problem *problem, tl_method method,
                 const tl_hint *hint, tl_solution *out) {
  (void)method;
  const tl_mark mark = tl_mark_now(context);
  tl_columns_used used;
  tl_status status = tl_find_columns(context, problem, &used);
  if (status == TL_OK) {
    const int p = used.problem.x.p;
    const double *start = hint ? tl_vector_rows(context, hint->coef, used.which, p) : NULL;
    tl_simplex *simplex = tl_simplex_new_at(context, &used.problem, start, NULL, 0);
    status = simplex ? tl_simplex_solve(simplex, out) : tl_why_unsolvable(problem);
    if (status == TL_OK) tl_spread_coef(&used, out->coef, out->coef);
    for (int j = p; out->basis && j < problem->x.p; j++) out->basis[j] = -1;
  }
  tl_release(context, mark);
  return status;
}

tl_status tl_fit_levels(tl_context *context, const tl_problem *problem, tl_method method,
                        const double *tau, int count, tl_solution *out) {
  tl_status status = TL_OK;
  for (int k = 0; k < count && status == TL_OK; k++) {
    tl_problem level = *problem;
    level.slopes = tl_quantile_slopes(tau[k], problem->slopes.weight);
    status = tl_fit(context, &level, method, NULL, out + k);
  }
  return status;
}
