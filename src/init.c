/* Written by tools/register. */
#include "bridge/entries.h"

#include <R_ext/Rdynload.h>
#include <R_ext/Visibility.h>

/* clang-format off */
#define ENTRY(name, arguments) {#name, (DL_FUNC)(void (*)(void))(name), arguments}

static const R_CallMethodDef entries[] = {
  ENTRY(ffi_additive_fit, 2),
  ENTRY(ffi_additive_gram, 2),
  ENTRY(ffi_additive_product, 2),
  ENTRY(ffi_allowed_cores, 0),
  ENTRY(ffi_bare_numbers, 1),
  ENTRY(ffi_basis_gram, 2),
  ENTRY(ffi_basis_norms, 2),
  ENTRY(ffi_basis_ranked, 2),
  ENTRY(ffi_basis_rows, 2),
  ENTRY(ffi_bootstrap, 2),
  ENTRY(ffi_caviar, 2),
  ENTRY(ffi_changed_options, 2),
  ENTRY(ffi_check_bread, 2),
  ENTRY(ffi_cluster_degrees, 2),
  ENTRY(ffi_cluster_sums, 2),
  ENTRY(ffi_column_squares, 2),
  ENTRY(ffi_column_totals, 2),
  ENTRY(ffi_constant_losses, 2),
  ENTRY(ffi_copula_fit, 2),
  ENTRY(ffi_copula_levels, 2),
  ENTRY(ffi_copy, 1),
  ENTRY(ffi_copy_columns, 2),
  ENTRY(ffi_core_count, 0),
  ENTRY(ffi_delaunay, 2),
  ENTRY(ffi_describe_samples, 2),
  ENTRY(ffi_design_product, 2),
  ENTRY(ffi_draw, 2),
  ENTRY(ffi_expand, 2),
  ENTRY(ffi_expand_blocks, 2),
  ENTRY(ffi_expectiles, 2),
  ENTRY(ffi_fit, 2),
  ENTRY(ffi_fit_noncrossing, 2),
  ENTRY(ffi_fit_pieces, 2),
  ENTRY(ffi_fit_responses, 2),
  ENTRY(ffi_fit_stack, 2),
  ENTRY(ffi_given, 2),
  ENTRY(ffi_group_duals, 2),
  ENTRY(ffi_group_scores, 2),
  ENTRY(ffi_harmonics, 2),
  ENTRY(ffi_hashes, 2),
  ENTRY(ffi_installed_memory, 2),
  ENTRY(ffi_latent, 2),
  ENTRY(ffi_latent_information, 2),
  ENTRY(ffi_locate_points, 2),
  ENTRY(ffi_logit_point, 2),
  ENTRY(ffi_mcmb, 2),
  ENTRY(ffi_mixed_integrate, 2),
  ENTRY(ffi_mixture, 2),
  ENTRY(ffi_moments, 2),
  ENTRY(ffi_order, 1),
  ENTRY(ffi_path, 2),
  ENTRY(ffi_pivotal, 2),
  ENTRY(ffi_plain_errors, 2),
  ENTRY(ffi_plain_quantiles, 2),
  ENTRY(ffi_plain_solution, 2),
  ENTRY(ffi_polygons, 2),
  ENTRY(ffi_pooled_ranks, 2),
  ENTRY(ffi_pooled_shares, 2),
  ENTRY(ffi_powell, 2),
  ENTRY(ffi_price_knots, 2),
  ENTRY(ffi_process, 2),
  ENTRY(ffi_pulled_moves, 2),
  ENTRY(ffi_rank_invert, 2),
  ENTRY(ffi_rank_scores, 2),
  ENTRY(ffi_recursive, 2),
  ENTRY(ffi_regression_mixture, 2),
  ENTRY(ffi_rif_scores, 2),
  ENTRY(ffi_rif_sums, 2),
  ENTRY(ffi_rif_terms, 2),
  ENTRY(ffi_score_climb, 2),
  ENTRY(ffi_scores_without_pull, 2),
  ENTRY(ffi_smoothed, 2),
  ENTRY(ffi_smoothed_scores, 2),
  ENTRY(ffi_sparse_fit, 2),
  ENTRY(ffi_sparse_gram, 2),
  ENTRY(ffi_sparse_product, 2),
  ENTRY(ffi_sparse_project, 2),
  ENTRY(ffi_subsets, 2),
  ENTRY(ffi_sum_products, 2),
  ENTRY(ffi_sweep, 2),
  ENTRY(ffi_sweep_draws, 2),
  ENTRY(ffi_symbol_names, 1),
  ENTRY(ffi_take_rows, 2),
  ENTRY(ffi_tally, 2),
  ENTRY(ffi_tied_directions, 2),
  ENTRY(ffi_whitening, 2),
  ENTRY(ffi_window_sums, 2),
  {NULL, NULL, 0}
};
/* clang-format on */

void attribute_visible R_init_tauline(DllInfo *library);

void attribute_visible R_init_tauline(DllInfo *library) {
  R_registerRoutines(library, NULL, entries, NULL, NULL);
  R_useDynamicSymbols(library, FALSE);
  R_forceSymbols(library, TRUE);
}
