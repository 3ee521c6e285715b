#include "base/threads.h"
#include "fit/refit.h"
#include "kernel/dense.h"
#include "linalg/matrix.h"
#include "linalg/whiten.h"
#include "model/latent_law.h"

#include <math.h>
#include <string.h>

enum { BLOCK_ROWS = 256 };
/* On tied responses the process circles its limit, so its net move over a lap is judged too. */
enum { LAP = 10 };
/* Logits are kept within this, where a level still differs from 0 and 1. */
static const double MOST_LOGIT = 30;

typedef struct {
  const tl_latent *problem;
  const tl_latent_fit *fit;
  double logit[TL_MOST_KNOTS];
  double *weight; /* of each candidate: its row's, times its share */
  double mass;    /* their sum */
} imputation;

static double logit_of(double u) { return tl_within(log(u / (1 - u)), -MOST_LOGIT, MOST_LOGIT); }

/* The broken line through (from, to), continued at both ends. */
static double broken_line(const double *from, const double *to, int count, double value,
                          double *slope) {
  const int k = count_below(from + 1, count - 2, value);
  *slope = (to[k + 1] - to[k]) / (from[k + 1] - from[k]);
  return to[k] + *slope * (value - from[k]);
}

/* Imputing -------------------------------------------------------------------------------------*/

/* The candidates are quantiles of the row's law within its interval, one from each's share. */
static void place_responses(const tl_context *context, const imputation *m,
                            const tl_matrix *process, int i) {
  const tl_latent *problem = m->problem;
  const int first = problem->first[i], count = problem->first[i + 1] - first;
  const int knots = problem->knot_count;
  const double lower = problem->lower[i], upper = problem->upper[i];
  double q[TL_MOST_KNOTS] = {0}, slope;
  quantiles_of(context, problem, process, first, q);
  const double from = 1 / (1 + exp(-broken_line(q, m->logit, knots, lower, &slope)));
  const double to = 1 / (1 + exp(-broken_line(q, m->logit, knots, upper, &slope)));
  double passed = 0, *y = m->fit->y + first;
  for (int c = 0; c < count; c++) {
    const double share = m->fit->share[first + c] = problem->prior[first + c];
    const double u = tl_within(from + (to - from) * (passed + share * problem->stagger[i]), 0, 1);
    passed += share;
    y[c] = logit_of(u);
  }
  /* In a loop of their own, the searches overlap. */
  for (int c = 0; c < count; c++)
    y[c] = tl_within(broken_line(m->logit, q, knots, y[c], &slope), lower, upper);
}

/* Bayes's rule. The density is u (1 - u) times the slope of the logit, and is taken relative to the
 * candidate nearest its median so that it cannot underflow. */
static void weigh_candidates(const tl_context *context, const imputation *m,
                             const tl_matrix *process, int i) {
  const tl_latent *problem = m->problem;
  const int first = problem->first[i], end = problem->first[i + 1];
  double *share = m->fit->share, *distance = m->weight, q[TL_MOST_KNOTS] = {0};
  double nearest = INFINITY, total = 0;
  for (int c = first; c < end; c++) {
    m->fit->y[c] = problem->lower[i];
    quantiles_of(context, problem, process, c, q);
    distance[c] = fabs(broken_line(q, m->logit, problem->knot_count, m->fit->y[c], &share[c]));
    if (distance[c] < nearest) nearest = distance[c];
  }
  const double nearest_odds = exp(-nearest);
  for (int c = first; c < end; c++) {
    const double relative = exp(nearest - distance[c]), odds = relative * nearest_odds;
    total += share[c] *= problem->prior[c] * relative / ((1 + odds) * (1 + odds));
  }
  for (int c = first; c < end; c++) share[c] /= total;
}

static tl_status impute_block(tl_context *worker, void *data, int index) {
  const imputation *m = data;
  const tl_latent *problem = m->problem;
  const tl_matrix process = by_term(worker, problem, m->fit->process);
  const tl_range rows = tl_block(problem->n, BLOCK_ROWS, index);
  for (int i = rows.from; i < rows.from + rows.count; i++) {
    (problem->lower[i] < problem->upper[i] ? place_responses : weigh_candidates)(worker, m,
                                                                                 &process, i);
    for (int c = problem->first[i]; c < problem->first[i + 1]; c++)
      m->weight[c] = problem->weight[i] * m->fit->share[c];
  }
  return TL_OK;
}

/* Refitting ------------------------------------------------------------------------------------*/

static void smooth_process(tl_context *context, const tl_latent *problem, double *process) {
  const int p = problem->x.p, knots = problem->knot_count;
  const tl_mark mark = tl_mark_now(context);
  const double *copy = TL_CLONE(context, double, process, tl_offset(p, knots));
  const tl_matrix rough = tl_matrix_view(context, copy, p, knots);
  for (int k = 0; k < knots; k++)
    tl_matrix_combine(context, &rough, 1, problem->smoother + tl_offset(knots, k), NULL,
                      process + tl_offset(p, k));
  tl_release(context, mark);
}

/* The root mean square change of the fitted quantiles since `from`, averaged over the levels. Under
 * the candidates' weights, the norm of a change is the length of its step in white coordinates. */
static double move_since(tl_context *context, const imputation *m, const double *from) {
  const tl_latent *problem = m->problem;
  const tl_dense_kernels *dense = tl_dense(context);
  const int knots = problem->knot_count, p = problem->x.p;
  const tl_mark mark = tl_mark_now(context);
  const tl_whitening white = tl_whiten_leniently(context, &problem->x, m->weight);
  double *steps = TL_CLONE(context, double, m->fit->process, tl_offset(p, knots)), move = 0;
  dense->add_scaled(p * knots, -1, from, steps);
  for (int k = 0; k < knots; k++) {
    double *step = steps + tl_offset(p, k);
    tl_whiten_step(context, &white.transform, step);
    for (int j = 0; j < p; j++)
      if (white.aliased[j]) step[j] = 0;
    move += sqrt(dense->dot(p, step, step)) * (bin_mass(problem, k) + bin_mass(problem, k + 1)) / 2;
  }
  tl_release(context, mark);
  return move / sqrt(m->mass);
}

tl_status tl_latent_solve(tl_context *context, const tl_latent *problem, int max_rounds,
                          double tolerance, tl_latent_fit *fit) {
  const size_t size = tl_offset(problem->x.p, problem->knot_count);
  const double work = 10.0 * problem->x.n * (double)size;
  imputation m = {.problem = problem, .fit = fit, .weight = TL_NEW(context, double, problem->x.n)};
  double *earlier = TL_NEW(context, double, size);
  for (int k = 0; k < problem->knot_count; k++) m.logit[k] = logit_of(problem->knots[k]);
  for (int i = 0; i < problem->n; i++) m.mass += problem->weight[i];
  double *landmark = TL_CLONE(context, double, fit->process, size);
  const double least = tolerance * problem->spread;
  tl_refit *refit = max_rounds > 0
                        ? tl_refit_new(context, &problem->x, problem->knots, problem->knot_count)
                        : NULL;
  bool settled = false;
  for (fit->rounds = 0;; fit->rounds++) {
    tl_parallel_for(context, tl_block_count(problem->n, BLOCK_ROWS), work, impute_block, &m);
    if (settled || fit->rounds >= max_rounds) return TL_OK;
    memcpy(earlier, fit->process, size * sizeof *earlier);
    const tl_status status = tl_refit_levels(context, refit, fit->y, m.weight, fit->process);
    if (status != TL_OK) return status;
    smooth_process(context, problem, fit->process);
    const double move = move_since(context, &m, earlier);
    settled = move <= least;
    if ((fit->rounds + 1) % LAP == 0) {
      settled = settled || move_since(context, &m, landmark) <= fmax(LAP * least, 2 * move);
      memcpy(landmark, fit->process, size * sizeof *landmark);
    }
    tl_progress(context, -1);
  }
}
