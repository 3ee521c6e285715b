#include "fit/sparse.h"

#include "fit/sparse_refine.h"
#include "solver/interior.h"

/* Leaves the coefficients of the reduced design in `fit`. One solve is nearly always enough. */
static tl_status certified_fit(tl_context *context, const tl_reduced *reduced,
                               const tl_problem *problem, int max_iterations, tl_solution *fit) {
  const tl_interior_settings settings = {.gap = TL_AIMED_GAP, .max_iterations = max_iterations};
  const tl_status status = tl_interior_solve_on(context, &reduced->design, problem, &settings, fit);
  const tl_verdict verdict = tl_sparse_check(context, reduced, problem, NULL, fit);
  if (verdict.is_optimal && !verdict.is_tilted) return TL_OK;
  if (status == TL_ITERATION_LIMIT && max_iterations > 0) return status;
  return tl_sparse_refine(context, reduced, problem, verdict, fit);
}

static tl_status fit_reduced(tl_context *context, const tl_reduced *reduced,
                             const tl_problem *problem, int max_iterations, tl_solution *out) {
  const tl_mark mark = tl_mark_now(context);
  double *const original = out->coef;
  out->coef = TL_NEW(context, double, reduced->design.p);
  const tl_status status = certified_fit(context, reduced, problem, max_iterations, out);
  tl_reduced_expand(reduced, out->coef, original);
  out->coef = original;
  tl_release(context, mark);
  return status;
}

tl_status tl_fit_sparse(tl_context *context, const tl_sparse_problem *sparse, tl_solution *out,
                        int *independent) {
  tl_problem problem = sparse->problem;
  double *presence = TL_NEW(context, double, sparse->z.n);
  for (int i = 0; i < sparse->z.n; i++) presence[i] = tl_row_is_present(&problem.slopes, i);
  tl_reduced reduced;
  tl_status status =
      tl_reduce(context, &sparse->z, &problem.x, presence, &sparse->library, &reduced);
  *independent = reduced.kept;
  for (int j = 0; j < sparse->z.p; j++) *independent += !reduced.z->left_out[j];
  if (status == TL_OK && problem.slopes.weight)
    status = tl_reduced_reweigh(context, &reduced, problem.slopes.weight);
  if (status == TL_OK && problem.pull) {
    double *pull = TL_NEW(context, double, reduced.design.p);
    tl_reduced_pull(&reduced, TL_CLONE(context, double, problem.pull, reduced.p), pull);
    problem.pull = pull;
  }
  for (int k = 0; k < sparse->count && status == TL_OK; k++) {
    if (sparse->count > 1) tl_progress(context, (double)k / sparse->count);
    if (sparse->tau) problem.slopes = tl_quantile_slopes(sparse->tau[k], problem.slopes.weight);
    status = fit_reduced(context, &reduced, &problem, sparse->max_iterations, &out[k]);
  }
  if (status != TL_OK || !sparse->rank) return status;
  return tl_reduced_alias(context, &reduced, sparse->rank, sparse->problem.pull, sparse->count,
                          out->coef);
}
