/* Raising the plane of knot k by d takes the mass f x'd from the bin below the knot to the bin
 * above. So its score is f x (1{above} / that bin's mass - 1{below} / that bin's mass). */
#include "base/threads.h"
#include "linalg/matrix.h"
#include "model/latent_law.h"

#include <string.h>

/* Where planes nearly cross, a candidate's density is at most this many times the usual one. */
static const double MOST_DENSITY = 5;

typedef struct {
  const tl_latent *problem;
  const tl_latent_fit *fit;
  const tl_latent_information *out;
  int *bin;         /* of each candidate's response */
  double *score[2]; /* over x, for the knots bin - 1 and bin */
} information;

/* d quantile / d level at knot k. */
static double sparsity(const tl_latent *problem, const double *q, int k) {
  const int from = tl_max(k - 1, 0), to = tl_min(k + 1, problem->knot_count - 1);
  const double *u = problem->knots;
  return (q[to] - q[from]) / log(u[to] * (1 - u[from]) / (u[from] * (1 - u[to]))) /
         (u[k] * (1 - u[k]));
}

static void score_candidates(tl_context *context, const information *m) {
  const tl_latent *problem = m->problem;
  const int count = problem->x.n, knots = problem->knot_count;
  double q[TL_MOST_KNOTS] = {0}, usual[TL_MOST_KNOTS] = {0};
  const tl_matrix process = by_term(context, problem, m->fit->process);
  double total = 0;
  for (int i = 0; i < problem->n; i++) {
    if (i % 1024 == 0) tl_poll(context);
    for (int c = problem->first[i]; c < problem->first[i + 1]; c++) {
      quantiles_of(context, problem, &process, c, q);
      const int bin = m->bin[c] = count_below(q, knots, m->fit->y[c]);
      for (int side = 0; side < 2; side++)
        m->score[side][c] = sparsity(problem, q, tl_max(0, tl_min(bin - 1 + side, knots - 1)));
      const double weight = problem->weight[i] * m->fit->share[c];
      total += weight;
      for (int k = 0; k < knots; k++) usual[k] += weight * q[k];
    }
  }
  for (int k = 0; k < knots; k++) q[k] = sparsity(problem, usual, k) / total / MOST_DENSITY;
  for (int c = 0; c < count; c++)
    for (int side = 0; side < 2; side++) {
      const int k = m->bin[c] - 1 + side;
      if (k < 0 || k == knots) continue;
      const double density = 1 / fmax(m->score[side][c], q[k]);
      m->score[side][c] = (side ? -density : density) / bin_mass(problem, m->bin[c]);
    }
}

/* sum += scale * the process's score at candidate c, whose predictors are x. */
static void add_scores(const information *m, int c, const double *x, double scale, double *sum) {
  const int p = m->problem->x.p, knots = m->problem->knot_count;
  for (int side = 0; side < 2; side++) {
    const int k = m->bin[c] - 1 + side;
    if (k < 0 || k == knots) continue;
    for (int j = 0; j < p; j++) sum[k * p + j] += scale * m->score[side][c] * x[j];
  }
}

/* Adds row i to the information on the process and the prior. `x` and `mean` are scratch space. */
static void inform_row(const information *m, int i, double *x, double *mean) {
  const tl_latent *problem = m->problem;
  const tl_matrix *prior = &m->out->prior_scores;
  const int p = problem->x.p, size = p * problem->knot_count, rows = size + prior->p;
  const int first = problem->first[i], end = problem->first[i + 1];
  memset(mean, 0, (size_t)rows * sizeof *mean);
  for (int k = 0; k < prior->p; k++)
    for (int c = first; c < end; c++) mean[size + k] += m->fit->share[c] * prior->column[k][c];
  for (int c = first; c < end; c++) {
    const double weight = problem->weight[i] * m->fit->share[c];
    const int below = m->bin[c] - 1;
    for (int j = 0; j < p; j++) x[j] = problem->x.column[j][c];
    add_scores(m, c, x, m->fit->share[c], mean);
    for (int at = tl_max(below * p, 0); at < tl_min((below + 2) * p, size); at++) {
      const double scale = weight * m->score[at / p - below][c] * x[at % p];
      double *sum = m->out->complete + tl_offset(rows, at);
      add_scores(m, c, x, scale, sum);
      for (int k = size; k < rows; k++) sum[k] += scale * (prior->column[k - size][c] - mean[k]);
    }
  }
  for (int j = 0; j < size; j++) m->out->observed[tl_offset(problem->n, j) + (size_t)i] = mean[j];
}

static void inform_process(tl_context *context, const information *m) {
  const int p = m->problem->x.p, size = p * m->problem->knot_count;
  const int rows = size + m->out->prior_scores.p;
  double *x = TL_NEW(context, double, p), *mean = TL_NEW(context, double, rows);
  memset(m->out->complete, 0, tl_offset(rows, size) * sizeof(double));
  for (int i = 0; i < m->problem->n; i++) {
    if (i % 1024 == 0) tl_poll(context);
    inform_row(m, i, x, mean);
  }
}

static double psi(const information *m, int level, int c) {
  const double residual = m->fit->y[c] - fitted_at(&m->problem->x, c, m->out->planes.column[level]);
  const bool on_plane = fabs(residual) <= 1e-3 * LEAST_GAP * m->problem->spread;
  return m->out->tau[level] - (on_plane ? 0.5 : residual < 0);
}

static tl_status inform_level(tl_context *worker, void *data, int level) {
  const information *m = data;
  const tl_latent *problem = m->problem;
  const tl_matrix *prior = &m->out->prior_scores;
  const int p = problem->x.p, size = p * problem->knot_count + prior->p;
  double *missing = m->out->missing + tl_offset(size, p * level);
  double *x = TL_NEW(worker, double, p), *mean = TL_NEW(worker, double, p);
  double *slope = TL_NEW(worker, double, problem->x.n);
  memset(missing, 0, tl_offset(size, p) * sizeof *missing);
  for (int i = 0; i < problem->n; i++) {
    if (i % 1024 == 0) tl_poll(worker);
    memset(mean, 0, (size_t)p * sizeof *mean);
    for (int c = problem->first[i]; c < problem->first[i + 1]; c++) {
      slope[c] = psi(m, level, c);
      for (int j = 0; j < p; j++) mean[j] += m->fit->share[c] * slope[c] * problem->x.column[j][c];
    }
    for (int j = 0; j < p; j++)
      m->out->scores[tl_offset(problem->n, p * level + j) + (size_t)i] = mean[j];
    for (int c = problem->first[i]; c < problem->first[i + 1]; c++) {
      const double weight = problem->weight[i] * m->fit->share[c];
      for (int j = 0; j < p; j++) x[j] = problem->x.column[j][c];
      for (int j = 0; j < p; j++) {
        const double scale = weight * (slope[c] * x[j] - mean[j]);
        double *sum = missing + tl_offset(size, j), *on_prior = sum + size - prior->p;
        add_scores(m, c, x, scale, sum);
        for (int k = 0; k < prior->p; k++) on_prior[k] += scale * prior->column[k][c];
      }
    }
  }
  return TL_OK;
}

tl_status tl_latent_inform(tl_context *context, const tl_latent *problem, const tl_latent_fit *fit,
                           const tl_latent_information *out) {
  const int count = problem->x.n, p = problem->x.p;
  information m = {problem,
                   fit,
                   out,
                   TL_NEW(context, int, count),
                   {TL_NEW(context, double, count), TL_NEW(context, double, count)}};
  score_candidates(context, &m);
  inform_process(context, &m);
  return tl_parallel_steps(context, out->planes.p, 10.0 * count * p * p * out->planes.p,
                           inform_level, &m);
}
