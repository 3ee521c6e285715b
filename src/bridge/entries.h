/* Written by tools/register. */
#ifndef TL_BRIDGE_ENTRIES_H
#define TL_BRIDGE_ENTRIES_H

#include <Rinternals.h>

SEXP ffi_additive_fit(SEXP args, SEXP runtime);
SEXP ffi_additive_gram(SEXP args, SEXP runtime);
SEXP ffi_additive_product(SEXP args, SEXP runtime);
SEXP ffi_allowed_cores(void);
SEXP ffi_bare_numbers(SEXP list);
SEXP ffi_basis_gram(SEXP args, SEXP runtime);
SEXP ffi_basis_norms(SEXP args, SEXP runtime);
SEXP ffi_basis_ranked(SEXP args, SEXP runtime);
SEXP ffi_basis_rows(SEXP args, SEXP runtime);
SEXP ffi_bootstrap(SEXP args, SEXP runtime);
SEXP ffi_caviar(SEXP args, SEXP runtime);
SEXP ffi_changed_options(SEXP symbols, SEXP seen);
SEXP ffi_check_bread(SEXP args, SEXP runtime);
SEXP ffi_cluster_degrees(SEXP args, SEXP runtime);
SEXP ffi_cluster_sums(SEXP args, SEXP runtime);
SEXP ffi_column_squares(SEXP args, SEXP runtime);
SEXP ffi_column_totals(SEXP args, SEXP runtime);
SEXP ffi_copula_fit(SEXP args, SEXP runtime);
SEXP ffi_copula_levels(SEXP args, SEXP runtime);
SEXP ffi_copy(SEXP x);
SEXP ffi_copy_columns(SEXP frame, SEXP shared);
SEXP ffi_core_count(void);
SEXP ffi_delaunay(SEXP args, SEXP runtime);
SEXP ffi_describe_samples(SEXP args, SEXP runtime);
SEXP ffi_design_product(SEXP args, SEXP runtime);
SEXP ffi_draw(SEXP args, SEXP runtime);
SEXP ffi_expand(SEXP args, SEXP runtime);
SEXP ffi_expectiles(SEXP args, SEXP runtime);
SEXP ffi_fit(SEXP args, SEXP runtime);
SEXP ffi_fit_noncrossing(SEXP args, SEXP runtime);
SEXP ffi_fit_pieces(SEXP args, SEXP runtime);
SEXP ffi_fit_responses(SEXP args, SEXP runtime);
SEXP ffi_fit_stack(SEXP args, SEXP runtime);
SEXP ffi_given(SEXP list);
SEXP ffi_harmonics(SEXP args, SEXP runtime);
SEXP ffi_hashes(SEXP args, SEXP runtime);
SEXP ffi_installed_memory(SEXP args, SEXP runtime);
SEXP ffi_latent(SEXP args, SEXP runtime);
SEXP ffi_latent_information(SEXP args, SEXP runtime);
SEXP ffi_locate_points(SEXP args, SEXP runtime);
SEXP ffi_logit_point(SEXP args, SEXP runtime);
SEXP ffi_mcmb(SEXP args, SEXP runtime);
SEXP ffi_mixed_integrate(SEXP args, SEXP runtime);
SEXP ffi_mixture(SEXP args, SEXP runtime);
SEXP ffi_moments(SEXP args, SEXP runtime);
SEXP ffi_order(SEXP x);
SEXP ffi_path(SEXP args, SEXP runtime);
SEXP ffi_pivotal(SEXP args, SEXP runtime);
SEXP ffi_plain_quantiles(SEXP args, SEXP runtime);
SEXP ffi_plain_solution(SEXP args, SEXP runtime);
SEXP ffi_polygons(SEXP args, SEXP runtime);
SEXP ffi_pooled_ranks(SEXP args, SEXP runtime);
SEXP ffi_pooled_shares(SEXP args, SEXP runtime);
SEXP ffi_powell(SEXP args, SEXP runtime);
SEXP ffi_price_knots(SEXP args, SEXP runtime);
SEXP ffi_process(SEXP args, SEXP runtime);
SEXP ffi_pulled_moves(SEXP args, SEXP runtime);
SEXP ffi_rank_invert(SEXP args, SEXP runtime);
SEXP ffi_rank_scores(SEXP args, SEXP runtime);
SEXP ffi_recursive(SEXP args, SEXP runtime);
SEXP ffi_regression_mixture(SEXP args, SEXP runtime);
SEXP ffi_rif_scores(SEXP args, SEXP runtime);
SEXP ffi_rif_sums(SEXP args, SEXP runtime);
SEXP ffi_rif_terms(SEXP args, SEXP runtime);
SEXP ffi_score_climb(SEXP args, SEXP runtime);
SEXP ffi_smoothed(SEXP args, SEXP runtime);
SEXP ffi_smoothed_scores(SEXP args, SEXP runtime);
SEXP ffi_sparse_fit(SEXP args, SEXP runtime);
SEXP ffi_sparse_gram(SEXP args, SEXP runtime);
SEXP ffi_sparse_product(SEXP args, SEXP runtime);
SEXP ffi_sparse_project(SEXP args, SEXP runtime);
SEXP ffi_subsets(SEXP args, SEXP runtime);
SEXP ffi_sum_products(SEXP args, SEXP runtime);
SEXP ffi_sweep(SEXP args, SEXP runtime);
SEXP ffi_sweep_draws(SEXP args, SEXP runtime);
SEXP ffi_symbol_names(SEXP call);
SEXP ffi_take_rows(SEXP args, SEXP runtime);
SEXP ffi_tally(SEXP args, SEXP runtime);
SEXP ffi_tied_directions(SEXP args, SEXP runtime);
SEXP ffi_whitening(SEXP args, SEXP runtime);
SEXP ffi_window_sums(SEXP args, SEXP runtime);

#endif
