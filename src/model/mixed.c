#include "model/mixed.h"
#include "base/threads.h"
#include "linalg/cholesky.h"
#include "model/mixed_line.h"

#include <math.h>
#include <string.h>

enum { MOST = TL_MIXED_MOST_EFFECTS, GROUPS_PER_TASK = 64, MOST_PLACINGS = 40 };

/* A row whose kink lies further out than this many deviations keeps its side. */
static const double FARTHEST_KINK = 1e12;

/* Posterior sums over the nodes, in units of exp(top). `shift` and `square` are those of the node's
 * own coordinates, in which well-placed nodes give a mean of 0 and a covariance of I. */
typedef struct {
  double top, mass, shift[MOST], square[MOST * MOST];
  double moments[MOST * (MOST + 1)]; /* of v, and of v v', in columns of MOST */
  double *score;                     /* rows x (1 + q) */
} sums;

typedef struct {
  const tl_mixed *model;
  tl_range rows;
  double *mean, *root;
  tl_kink *kinks;
  double *score, *moment; /* of each row, at one node */
} group;

/* Integrates over v[0] at the given v[1], ..., and sets v[0] to its conditional mean. */
static double at_node(const group *g, double *v) {
  const tl_mixed *model = g->model;
  const tl_matrix *a = &model->loading;
  double offset = 0, slope = 0;
  int count = 0;
  for (int j = 0; j < g->rows.count; j++) {
    const int i = g->rows.from + j;
    double r = model->residual[i];
    for (int k = 1; k < a->p; k++) r -= a->column[k][i] * v[k];
    const double loading = a->column[0][i], weight = model->weight[i];
    const bool crosses = fabs(r) < FARTHEST_KINK * fabs(loading);
    g->score[j] = weight * (model->tau - ((crosses ? loading : r) < 0));
    offset += g->score[j] * r;
    slope -= g->score[j] * loading;
    if (crosses)
      g->kinks[count++] = (tl_kink){.at = r / loading, .gain = weight * fabs(loading), .row = j};
  }
  const double value = tl_line_integral(g->kinks, count, offset, slope, &v[0]);
  for (int j = 0; j < g->rows.count; j++) g->moment[j] = g->score[j] * v[0];
  for (int k = 0; k < count; k++) {
    const tl_kink *kink = &g->kinks[k];
    const int i = g->rows.from + kink->row;
    const double drop = copysign(model->weight[i], a->column[0][i]);
    g->score[kink->row] -= drop * (1 - kink->mass);
    g->moment[kink->row] -= drop * (v[0] - kink->moment);
  }
  return value;
}

static void scale(double *values, size_t count, double by) {
  for (size_t k = 0; k < count; k++) values[k] *= by;
}

static void rescale(sums *s, size_t scores, double by) {
  s->mass *= by;
  scale(s->moments, (size_t)MOST * (MOST + 1), by);
  scale(s->shift, MOST, by);
  scale(s->square, (size_t)MOST * MOST, by);
  scale(s->score, scores, by);
}

/* Fills `s` with posterior means, and returns the log-likelihood. */
static double over_nodes(tl_context *context, const group *g, sums *s) {
  const tl_matrix *node = &g->model->node;
  const int d = g->model->loading.p - 1, n = g->rows.count;
  const size_t scores = tl_offset(n, d + 2);
  *s = (sums){.top = -INFINITY, .score = memset(s->score, 0, scores * sizeof *s->score)};
  for (int m = 0; m < node->n; m++) {
    if (n > 1000) tl_poll(context);
    double v[MOST], value = g->model->log_node_weight[m];
    for (int k = 0; k < d; k++) {
      v[k + 1] = g->mean[k + 1];
      for (int l = 0; l <= k; l++) v[k + 1] += g->root[l + k * d] * node->column[l][m];
      value += log(g->root[k + k * d]) - 0.5 * v[k + 1] * v[k + 1];
    }
    value += at_node(g, v);
    if (value > s->top) {
      rescale(s, scores, exp(s->top - value));
      s->top = value;
    }
    const double share = exp(value - s->top);
    s->mass += share;
    for (int k = 0; k <= d; k++) {
      s->moments[k] += share * v[k];
      for (int l = 0; l <= d; l++) s->moments[k + (l + 1) * MOST] += share * v[k] * v[l];
    }
    for (int j = 0; j < n; j++) {
      s->score[j] += share * g->score[j];
      s->score[n + j] += share * g->moment[j];
    }
    for (int k = 0; k < d; k++) {
      const double own = share * node->column[k][m];
      s->shift[k] += own;
      for (int l = 0; l < d; l++) s->square[l + k * d] += own * node->column[l][m];
      double *moment = s->score + tl_offset(n, k + 2);
      for (int j = 0; j < n; j++) moment[j] += share * v[k + 1] * g->score[j];
    }
  }
  const double value = s->top + log(s->mass) - 0.5 * (d + 1) * log(2 * acos(-1));
  rescale(s, scores, 1 / s->mass);
  return value;
}

/* Moves the nodes to the posterior that they found. Returns whether they were near it already. */
static bool place_nodes(tl_context *context, const group *g, sums *s) {
  const int d = g->model->loading.p - 1;
  double *change = s->square, root[MOST * MOST] = {0};
  bool were_near = true;
  g->mean[0] = s->moments[0];
  for (int k = 0; k < d; k++) {
    for (int l = 0; l < d; l++) change[l + k * d] -= s->shift[l] * s->shift[k];
    for (int l = 0; l <= k; l++) g->mean[k + 1] += g->root[l + k * d] * s->shift[l];
    were_near &= fabs(s->shift[k]) < 0.15 && fabs(change[k + k * d] - 0.9) < 0.2;
    /* A posterior between the nodes, or beyond them, shows no spread. They close in, or widen. */
    change[k + k * d] += fabs(s->shift[k]) < 0.95 * g->model->node.column[0][0] ? 0.1 : 4;
  }
  if (d == 0) return true;
  tl_cholesky_factor(context, d, 0, change);
  for (int k = 0; k < d; k++)
    for (int l = 0; l <= k; l++)
      for (int m = l; m <= k; m++) root[l + k * d] += change[l + m * d] * g->root[m + k * d];
  memcpy(g->root, root, tl_offset(d, d) * sizeof *root);
  return were_near;
}

/* Exact posterior means obey Stein's identities, A' E psi = E v and A' E(psi v') = E(v v') - I. The
 * nodes miss them slightly, which would swamp the gradient in the directions that only the groups
 * inform. So the scores are moved to meet them, as they would under a normal posterior. */
static void meet_identities(tl_context *context, const group *g, sums *s) {
  const tl_matrix *a = &g->model->loading;
  const int q = a->p, n = g->rows.count, from = g->rows.from;
  const double *weight = g->model->weight + from, curvature = g->model->tau * (1 - g->model->tau);
  double precision[MOST * MOST];
  for (int k = 0; k < q; k++)
    for (int l = 0; l < q; l++) {
      double sum = 0;
      for (int j = 0; j < n; j++)
        sum += weight[j] * a->column[k][from + j] * a->column[l][from + j];
      precision[k + l * q] = curvature * sum + (k == l);
    }
  tl_cholesky_factor(context, q, 0, precision);
  for (int l = 0; l <= q; l++) {
    double *score = s->score + tl_offset(n, l), miss[MOST] = {0};
    for (int k = 1; k < q; k++) {
      miss[k] = s->moments[k + l * MOST] - (k + 1 == l);
      for (int j = 0; j < n; j++) miss[k] -= a->column[k][from + j] * score[j];
    }
    tl_cholesky_solve(context, q, precision, miss);
    for (int k = 0; k < q; k++)
      for (int j = 0; j < n; j++)
        score[j] += curvature * weight[j] * a->column[k][from + j] * miss[k];
  }
}

typedef struct {
  const tl_mixed *model;
  tl_mixed_posterior *out;
} job;

static tl_status integrate_groups(tl_context *worker, void *data, int index) {
  const tl_mixed *model = ((const job *)data)->model;
  const tl_mixed_posterior *out = ((const job *)data)->out;
  const tl_range groups = tl_block(model->groups, GROUPS_PER_TASK, index);
  const int q = model->loading.p, *start = model->start + groups.from;
  int longest = 0;
  for (int k = 0; k < groups.count; k++) longest = tl_max(longest, start[k + 1] - start[k]);
  group g = {.model = model,
             .kinks = TL_NEW(worker, tl_kink, longest),
             .score = TL_NEW(worker, double, longest),
             .moment = TL_NEW(worker, double, longest)};
  sums s = {.score = TL_NEW(worker, double, tl_offset(longest, q + 1))};
  for (int k = 0; k < groups.count; k++) {
    const int own = groups.from + k;
    g.rows = (tl_range){start[k], start[k + 1] - start[k]};
    g.mean = out->mean + tl_offset(q, own);
    g.root = out->root + tl_offset((q - 1) * (q - 1), own);
    for (int placing = 0; placing < MOST_PLACINGS; placing++) {
      out->log_likelihood[own] = over_nodes(worker, &g, &s);
      if (place_nodes(worker, &g, &s)) break;
    }
    if (q > 1) meet_identities(worker, &g, &s);
    for (int j = 0; j <= q; j++)
      memcpy(out->score + tl_offset(model->loading.n, j) + g.rows.from,
             s.score + tl_offset(g.rows.count, j), (size_t)g.rows.count * sizeof *s.score);
  }
  return TL_OK;
}

tl_status tl_mixed_integrate(tl_context *context, const tl_mixed *model, tl_mixed_posterior *out) {
  job all = {model, out};
  const double work = 500.0 * model->loading.n * model->node.n;
  return tl_parallel_for(context, tl_block_count(model->groups, GROUPS_PER_TASK), work,
                         integrate_groups, &all);
}
