#include "fit/fit.h"

#include "fit/plan.h"
#include "linalg/matrix.h"

#include <math.h>

tl_status tl_fit(tl_context *context, const tl_problem *problem, tl_method method,
                 const tl_hint *hint, tl_solution *out) {
  const tl_mark mark = tl_mark_now(context);
  tl_plan plan;
  tl_status status = tl_plan_make(context, problem, method, &plan);
  if (status == TL_OK) {
    const int p = plan.used.problem.x.p;
    double *start = hint ? tl_vector_rows(context, hint->coef, plan.used.which, p) : NULL;
    for (int j = 0; start && j < p; j++) start[j] = isfinite(start[j]) ? start[j] : 0;
    status = tl_plan_solve(context, &plan, problem->slopes,
                           (tl_hint){start, hint ? hint->crossings : 0}, out);
  }
  if (status == TL_OK) tl_plan_restore_aliased(&plan, out);
  tl_release(context, mark);
  return status;
}
