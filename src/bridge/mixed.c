/* The likelihood of random effects. */
#include "model/mixed.h"
#include "bridge/bridge.h"

#include <string.h>

static double *copied_field(SEXP result, SEXP args, const char *name, int rows, int columns) {
  const size_t size = tl_offset(rows, columns);
  double *copy = r_new_doubles(result, name, rows, columns);
  const double *given = r_doubles(args, name, (R_xlen_t)size);
  return size > 0 ? memcpy(copy, given, size * sizeof *copy) : copy;
}

static SEXP integrate(tl_context *context, SEXP args) {
  const tl_matrix loading = r_matrix(context, args, "loadings");
  const tl_matrix node = r_matrix(context, args, "nodes");
  const int n = loading.n, q = loading.p, groups = r_length(args, "start") - 1;
  if (q > TL_MIXED_MOST_EFFECTS || node.p != q - 1) Rf_error("internal error: wrong nodes");
  const tl_mixed model = {.tau = r_number(args, "tau"),
                          .residual = r_doubles(args, "residuals", n),
                          .weight = r_doubles(args, "weights", n),
                          .loading = loading,
                          .groups = groups,
                          .start = r_positions(context, args, "start", groups + 1, n + 1),
                          .node = node,
                          .log_node_weight = r_doubles(args, "log_weights", node.n)};
  SEXP result = R_RESULT(context, "log_likelihood", "score", "mean", "root");
  tl_mixed_posterior out = {r_new_doubles(result, "log_likelihood", groups, R_VECTOR),
                            r_new_doubles(result, "score", n, q + 1),
                            copied_field(result, args, "mean", q, groups),
                            copied_field(result, args, "root", (q - 1) * (q - 1), groups)};
  return r_finish(result, tl_mixed_integrate(context, &model, &out));
}

SEXP ffi_mixed_integrate(SEXP args, SEXP runtime) {
  return r_with_context(integrate, args, runtime);
}
