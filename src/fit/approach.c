#include "fit/approach.h"

#include "fit/direct.h"
#include "fit/leverage.h"
#include "fit/sizes.h"
#include "linalg/matrix.h"
#include "solver/band.h"
#include "solver/smooth.h"
#include "solver/subsample.h"

#include <string.h>

enum { SMOOTHING_STEPS = 24, CONFIRMING_STEPS = 6, SAMPLED_IN_BAND = 40 };
/* The band's rows for each column, after the interior point. */
static const double BAND_ROWS_AFTER_CENTRING = 1.75;

/* An approximate fit of some rows. */
typedef struct {
  tl_solution fit;
  tl_whitening curvature; /* if smoothing made its own preconditioner; else of rank 0 */
} estimate;

static estimate new_estimate(tl_context *context, const tl_matrix *x, const double *start) {
  return (estimate){.fit = {.coef = TL_CLONE(context, double, start, x->p),
                            .residuals = TL_NEW(context, double, x->n)}};
}

/* `inflation` is NULL unless the rows are a sample. */
static tl_candidates candidates_among(const tl_context *context, const tl_screening *screening,
                                      const double *residuals, const double *inflation,
                                      double rows) {
  const tl_residuals all = {screening->problem.x.n, screening->problem.x.p, residuals,
                            screening->spread, inflation};
  return (tl_candidates){tl_band_holding(context, &all, rows), rows, NULL};
}

static tl_screening sample_screening(tl_context *context, const tl_screening *screening,
                                     const tl_sample *sample) {
  tl_problem perturbed = screening->problem;
  if (screening->perturbed_y) perturbed.y = screening->perturbed_y;
  const tl_problem part = tl_sample_problem(context, &perturbed, sample);
  return (tl_screening){part,
                        tl_vector_rows(context, screening->spread, sample->rows, sample->count),
                        screening->perturbed_y ? part.y : NULL, screening->traits, true};
}

tl_candidates tl_candidates_round(tl_context *context, const tl_screening *screening,
                                  const double *coef, double rows) {
  const tl_mark mark = tl_mark_now(context);
  const int size = (int)(screening->problem.x.n * fmin(1, SAMPLED_IN_BAND / rows));
  const tl_sample sample = tl_sample_rows(context, &screening->problem, NULL, tl_max(size, 1));
  const tl_screening part = sample_screening(context, screening, &sample);
  double *residuals = TL_NEW(context, double, sample.count);
  tl_matrix_combine(context, &part.problem.x, -1, coef, part.problem.y, residuals);
  const tl_candidates candidates =
      candidates_among(context, &part, residuals, sample.inflation, rows);
  tl_release(context, mark);
  return candidates;
}

/* Stopping short of convergence is no failure, unless ties are the likely cause, or the columns are
 * so many that a failed band costs more than the interior point on all the rows. */
static tl_status smooth(tl_context *context, const tl_screening *screening, double support_rows,
                        estimate *out) {
  const int p = screening->problem.x.p;
  const bool strict = screening->traits.repeats || tl_interior_pays(screening->problem.x.n, p);

  tl_problem perturbed = screening->problem;
  if (screening->perturbed_y) {
    perturbed.y = screening->perturbed_y;
    support_rows =
        fmin(support_rows, screening->traits.tied_share * perturbed.x.n / 2); /* among the ties */
  }
  /* Iterating further would gain less than smoothing itself loses. */
  const tl_smooth_settings settings = {
      .support_rows = support_rows,
      .spread = screening->spread,
      .tolerance = (screening->traits.is_irregular ? 0.5 : 1) * sqrt(p / support_rows),
      .max_steps = screening->perturbed_y ? CONFIRMING_STEPS : (strict ? 1 : 2) * SMOOTHING_STEPS,
      .preconditioner = screening->traits.is_irregular ? NULL : screening->traits.preconditioner,
      .curvature = &out->curvature};
  const tl_status status = tl_smooth_fit(context, &perturbed, &settings, &out->fit);
  if (status == TL_ITERATION_LIMIT && strict) return TL_NUMERICAL_FAILURE;
  if (status != TL_OK && status != TL_ITERATION_LIMIT) return status;
  return out->curvature.rank == 0 || out->curvature.rank == p ? TL_OK : TL_RANK_DEFICIENT;
}

/* With many columns a pivot is costly, and a few interior-point steps on the band save most of the
 * pivots. */
static void centre(tl_context *context, const tl_screening *screening, double *coef,
                   double *residuals, tl_candidates *candidates) {
  const tl_matrix *x = &screening->problem.x;
  const tl_mark mark = tl_mark_now(context);
  tl_split split;
  const tl_interior_settings settings = {.start = coef, .gap = TL_CENTRING_GAP};
  const double *central = NULL;
  if (tl_split_rows(context, screening, coef, candidates, &split))
    central =
        tl_central_point(context, &split.kept.problem, tl_whitening_of(screening), settings, NULL);
  const bool centred = central != NULL;
  if (centred) {
    memcpy(coef, central, (size_t)x->p * sizeof *coef);
    tl_matrix_combine(context, x, -1, coef, screening->problem.y, residuals);
  }
  tl_release(context, mark);
  *candidates = candidates_among(context, screening, residuals, NULL,
                                 centred ? BAND_ROWS_AFTER_CENTRING * x->p
                                         : fmin(x->n, 2 * candidates->rows));
  candidates->residuals = residuals;
}

tl_status tl_approach_by_smoothing(tl_context *context, const tl_screening *screening, double tail,
                                   double *coef, tl_candidates *out) {
  const tl_matrix *x = &screening->problem.x;
  const double support_rows = tl_smoothed_rows(x->n, x->p, tail);
  estimate near = new_estimate(context, x, coef);
  const tl_mark mark = tl_mark_now(context);
  const tl_status status = smooth(context, screening, support_rows, &near);
  if (status != TL_OK) return status;
  memcpy(coef, near.fit.coef, (size_t)x->p * sizeof *coef);
  *out = candidates_among(context, screening, near.fit.residuals, NULL,
                          (1 + screening->traits.extra_width) *
                              tl_band_rows_after_smoothing(x->p, support_rows));
  out->residuals = near.fit.residuals;
  tl_release(context, mark);
  const int kept = (int)out->rows;
  /* A few interior-point steps do not settle rows of high leverage. */
  if (!screening->spread && tl_interior_pays(kept, x->p) && !tl_worth_screening(kept, x->p))
    centre(context, screening, coef, near.fit.residuals, out);
  return TL_OK;
}

bool tl_approach_by_pilot(tl_context *context, tl_screening *screening, const tl_pilot *pilot,
                          double *coef, tl_candidates *out) {
  const tl_matrix *x = &screening->problem.x;
  const tl_mark mark = tl_mark_now(context);
  const tl_sample sample =
      tl_sample_rows(context, &screening->problem, screening->spread, pilot->size);
  tl_screening part = sample_screening(context, screening, &sample);
  estimate rough = new_estimate(context, &part.problem.x, coef);
  const double support_rows =
      tl_smoothed_pilot_rows(sample.count, x->p, pilot->tail, pilot->rows_kept / x->n);
  const bool fitted =
      (tl_can_smooth(screening) ? smooth(context, &part, support_rows, &rough)
                                : pilot->solve_exactly(context, &part, &rough.fit)) == TL_OK;
  const bool revised = fitted && !screening->perturbed_y && !screening->spread &&
                       rough.curvature.rank > 0 &&
                       tl_density_varies(context, &part.problem.x, &rough.curvature);
  if (revised) {
    screening->traits.is_irregular = true;
    screening->spread = tl_row_spread(context, x, &rough.curvature);
    part.spread = tl_vector_rows(context, screening->spread, sample.rows, sample.count);
  }
  if (fitted) {
    memcpy(coef, rough.fit.coef, (size_t)x->p * sizeof *coef);
    *out = candidates_among(context, &part, rough.fit.residuals, sample.inflation,
                            (1 + screening->traits.extra_width) * pilot->rows_kept);
  }
  if (!revised) tl_release(context, mark);
  return fitted;
}
