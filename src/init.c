/* Written by tools/register. */
#include "bridge/entries.h"

#include <R_ext/Rdynload.h>
#include <R_ext/Visibility.h>

/* clang-format off */
#define ENTRY(name) {#name, (DL_FUNC)(void (*)(void))(name), 2}

static const R_CallMethodDef entries[] = {
  ENTRY(ffi_basis_gram),
  ENTRY(ffi_basis_norms),
  ENTRY(ffi_basis_ranked),
  ENTRY(ffi_basis_rows),
  ENTRY(ffi_bootstrap),
  ENTRY(ffi_cluster_sums),
  ENTRY(ffi_column_squares),
  ENTRY(ffi_density_band),
  ENTRY(ffi_describe_samples),
  ENTRY(ffi_design_product),
  ENTRY(ffi_draw),
  ENTRY(ffi_expand),
  ENTRY(ffi_expectiles),
  ENTRY(ffi_fit),
  ENTRY(ffi_fit_responses),
  ENTRY(ffi_installed_memory),
  ENTRY(ffi_locate_points),
  ENTRY(ffi_machine),
  ENTRY(ffi_mcmb),
  ENTRY(ffi_mixture),
  ENTRY(ffi_moments),
  ENTRY(ffi_path),
  ENTRY(ffi_pivotal),
  ENTRY(ffi_plain_quantiles),
  ENTRY(ffi_plain_solution),
  ENTRY(ffi_powell),
  ENTRY(ffi_price_knots),
  ENTRY(ffi_process),
  ENTRY(ffi_rank_invert),
  ENTRY(ffi_rank_scores),
  ENTRY(ffi_recursive),
  ENTRY(ffi_score_climb),
  ENTRY(ffi_smoothed),
  ENTRY(ffi_smoothed_scores),
  ENTRY(ffi_sparse_fit),
  ENTRY(ffi_sparse_gram),
  ENTRY(ffi_sparse_product),
  ENTRY(ffi_sparse_project),
  ENTRY(ffi_subsets),
  ENTRY(ffi_sweep),
  ENTRY(ffi_sweep_draws),
  ENTRY(ffi_take_rows),
  ENTRY(ffi_tally),
  ENTRY(ffi_triweight),
  ENTRY(ffi_whitening),
  ENTRY(ffi_window_sums),
  {NULL, NULL, 0}
};
/* clang-format on */

void attribute_visible R_init_tauline(DllInfo *library);

void attribute_visible R_init_tauline(DllInfo *library) {
  R_registerRoutines(library, NULL, entries, NULL, NULL);
  R_useDynamicSymbols(library, FALSE);
  R_forceSymbols(library, TRUE);
}
