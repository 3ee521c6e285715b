/* A wave a + A cos + B sin stays within hypot(A, B) of a. So with the rows sorted by y, only a run
 * of them can change sides, and the others are certified by two comparisons. */
#include "model/harmonic.h"

#include "base/threads.h"
#include "fit/fit.h"
#include "linalg/matrix.h"
#include "solver/simplex.h"

#include <math.h>

enum { FREQUENCIES_PER_TASK = 16, SPARE_ROWS = 12 };
static const double TWO_PI = 6.283185307179586, BAND_MARGIN = 1.5;

typedef struct {
  const tl_harmonics *series;
  const double *ones, *circle; /* circle: the cosine and sine of 2 pi j / n, pair after pair */
  double *slopes[2];
} harmonic_job;

/* One frequency's columns in the order of y, and their sums over the first 0, 1, ..., n rows. */
typedef struct {
  int p;
  double **wave, **sum;
} harmonic_design;

/* `phase` holds k t mod n for each row, and moves on from k - 1 to k. */
static void next_frequency(const harmonic_job *job, int *phase, const harmonic_design *design) {
  const int n = job->series->n;
  const int *position = job->series->position;
  double cosines = 0, sines = 0;
  design->sum[0][0] = design->sum[1][0] = 0;
  for (int i = 0; i < n; i++) {
    const int past_turn = phase[i] - (n - position[i] - 1);
    phase[i] = past_turn + (past_turn < 0 ? n : 0);
    const double *point = job->circle + tl_offset(2, phase[i]);
    design->sum[0][i + 1] = cosines += design->wave[0][i] = point[0];
    design->sum[1][i + 1] = sines += design->wave[1][i] = point[1];
  }
}

/* The rows from `from` up to `to`, with those beyond them in the pull. Whole waves sum to zero. */
static tl_problem band_problem(tl_context *context, const harmonic_job *job,
                               const harmonic_design *design, double tau, int from, int to) {
  const double **column = TL_NEW(context, const double *, 3);
  double *pull = TL_NEW(context, double, 3);
  column[0] = job->ones;
  pull[0] = tau * (job->series->n - (to - from)) - from;
  for (int j = 0; j < 2; j++) {
    column[j + 1] = design->wave[j] + from;
    pull[j + 1] = (tau - 1) * design->sum[j][from] - tau * design->sum[j][to];
  }
  return (tl_problem){.x = {to - from, design->p, column},
                      .y = job->series->sorted + from,
                      .slopes = tl_quantile_slopes(tau, NULL),
                      .pull = to - from < job->series->n ? pull : NULL};
}

/* To first order each slope is -2 s times the column's sum over the rows below the quantile, where
 * s is the spacing of y there. That sizes the first band; each later one starts at the last vertex.
 */
static tl_status fit_level(tl_context *context, const harmonic_job *job,
                           const harmonic_design *design, double tau, double *coef) {
  const int n = job->series->n, centre = tl_min((int)(tau * n), n - 1);
  const double *y = job->series->sorted;
  const double ranks[2] = {-2 * design->sum[0][centre], -2 * design->sum[1][centre]};
  bool started = false;
  for (double reach = BAND_MARGIN * hypot(ranks[0], ranks[1]) + SPARE_ROWS;; reach *= 2) {
    const int from = (int)fmax(centre - reach, 0), to = (int)fmin(centre + reach, n);
    tl_solution solution = {.coef = coef};
    if (to - from > n / 2) {
      const tl_problem whole = band_problem(context, job, design, tau, 0, n);
      return tl_fit(context, &whole, TL_METHOD_SCREEN, NULL, &solution);
    }
    const double spacing = (y[to - 1] - y[from]) / (to - from);
    const double guess[3] = {y[centre], spacing * ranks[0], spacing * ranks[1]};
    const tl_problem band = band_problem(context, job, design, tau, from, to);
    tl_simplex *simplex = tl_simplex_new_at(context, &band, NULL, started ? coef : guess, NULL);
    started = simplex && tl_simplex_solve(simplex, &solution) == TL_OK;
    if (!started) continue;
    const double amplitude = hypot(coef[1], coef[2]);
    if ((from == 0 || y[from - 1] <= coef[0] - amplitude) &&
        (to == n || y[to] >= coef[0] + amplitude))
      return TL_OK;
  }
}

static tl_status fit_frequencies(tl_context *worker, void *data, int index) {
  const harmonic_job *job = data;
  const tl_harmonics *series = job->series;
  const int n = series->n;
  const tl_range block = tl_block(n / 2, FREQUENCIES_PER_TASK, index);
  harmonic_design design = {3, tl_columns_new(worker, n, 2), tl_columns_new(worker, n + 1, 2)};
  int *phase = TL_NEW(worker, int, n);
  for (int i = 0; i < n; i++) phase[i] = (int)((int64_t)block.from * (series->position[i] + 1) % n);
  for (int k = block.from + 1; k <= block.from + block.count; k++) {
    next_frequency(job, phase, &design);
    if (2 * k == n) design.p = 2;
    for (int level = 0; level < series->levels; level++) {
      const tl_mark mark = tl_mark_now(worker);
      double coef[3] = {0};
      const tl_status status = fit_level(worker, job, &design, series->tau[level], coef);
      if (status != TL_OK) return status;
      for (int j = 0; j < 2; j++)
        job->slopes[j][tl_offset(n / 2, level) + (size_t)k - 1] = coef[j + 1];
      tl_release(worker, mark);
    }
    tl_poll(worker);
  }
  return TL_OK;
}

tl_status tl_fit_harmonics(tl_context *context, const tl_harmonics *series, double *cosine,
                           double *sine) {
  const int n = series->n;
  double *ones = TL_NEW(context, double, n), *circle = TL_NEW(context, double, tl_offset(2, n));
  for (int j = 0; j < n; j++) {
    ones[j] = 1;
    circle[tl_offset(2, j)] = cos(TWO_PI * j / n);
    circle[tl_offset(2, j) + 1] = sin(TWO_PI * j / n);
  }
  harmonic_job job = {series, ones, circle, {cosine, sine}};
  const double work = n * (4.0 * n + 1000 * sqrt(n) * series->levels);
  return tl_parallel_steps(context, tl_block_count(n / 2, FREQUENCIES_PER_TASK), work,
                           fit_frequencies, &job);
}
