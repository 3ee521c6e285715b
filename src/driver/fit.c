#include "driver/fit.h"

tl_status tl_fit(tl_context *context, const tl_problem *problem, tl_method method,
                 const tl_hint *hint, tl_solution *out) {
  return TL_NUMERICAL_FAILURE;
}
tl_status tl_fit_levels(tl_context *context, const tl_problem *problem, tl_method method,
                        const double *tau, int count, tl_solution *out) {
  return TL_NUMERICAL_FAILURE;
}
