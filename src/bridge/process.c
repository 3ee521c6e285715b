/* The quantile process. */
#include "fit/process.h"
#include "bridge/bridge.h"

#include <math.h>
#include <string.h>

static SEXP process(tl_context *context, SEXP args) {
  const tl_problem problem = r_problem(context, args);
  SEXP result = R_RESULT(context, "tau", "coefficients", "loss", "dual");
  tl_process path;
  tl_status status = tl_fit_process(context, &problem, &path, NULL);
  if (status != TL_OK) return r_finish(result, status);
  const size_t bytes = (size_t)path.count * sizeof(double);
  memcpy(r_new_doubles(result, "tau", path.count, R_VECTOR), path.tau, bytes);
  memcpy(r_new_doubles(result, "loss", path.count, R_VECTOR), path.loss, bytes);
  double *coef = r_new_doubles(result, "coefficients", problem.x.p, path.count);
  for (size_t k = 0; k < tl_offset(problem.x.p, path.count); k++)
    coef[k] = isnan(path.coef[k]) ? NA_REAL : path.coef[k];
  if (r_flag(args, "dual"))
    status = tl_fit_process(context, &problem, &path,
                            r_new_doubles(result, "dual", problem.x.n, path.count));
  return r_finish(result, status);
}

SEXP ffi_process(SEXP args, SEXP runtime) { return r_with_context(process, args, runtime); }
