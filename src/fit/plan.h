/* What every fit on one x and y shares, and the choice of solver for each. */
#ifndef TL_FIT_PLAN_H
#define TL_FIT_PLAN_H

#include "fit/fit.h"
#include "fit/start.h"
#include "solver/split.h"

typedef struct {
  tl_method method;
  bool screened;
  tl_columns_used used;
  tl_initial_fit initial; /* if screened */
  tl_traits traits;
  const double *spread; /* if screened, and leverage varies */
} tl_plan;

tl_status tl_plan_make(tl_context *context, const tl_problem *problem, tl_method method,
                       tl_plan *out);

static inline tl_screening tl_plan_screening(const tl_plan *plan, tl_slopes slopes) {
  tl_screening screening = {
      .problem = plan->used.problem, .spread = plan->spread, .traits = plan->traits};
  screening.problem.slopes = slopes;
  return screening;
}

/* Solves with the given slopes. The hint and the answer have only the columns used. */
tl_status tl_plan_solve(tl_context *context, const tl_plan *plan, tl_slopes slopes, tl_hint hint,
                        tl_solution *out);

/* Gives a solution its aliased columns back. */
void tl_plan_restore_aliased(const tl_plan *plan, tl_solution *out);

/* The size of the band round a hint: more rows lie near the plane than cross it, on both sides. */
static inline double tl_hint_rows(const tl_hint *hint) { return 8 * hint->crossings; }

#endif
