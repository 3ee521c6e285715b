#include "base/threads.h"
#include "kernel/dense.h"
#include "linalg/cholesky.h"
#include "linalg/matrix.h"
#include "sparse/conjugate.h"
#include "sparse/crossed_state.h"
#include "sparse/schur.h"

#include <string.h>

/* Shares of the diagonals of Z'DZ, added to those of L and S for what rounding may take. */
static const double NODE_RIDGE = 1e-15, BORDER_RIDGE = 1e-13;
/* The error of Y adds to S. This share of its diagonal is close enough for a preconditioner. */
static const double LOOSE_SHARE = 0.05;
/* The relative error of Y at which its square, the error of S, is rounding. */
static const double TIGHTEST = 1e-8;
enum { SCATTER_COST = 4, USUAL_STEPS = 4, PANEL = 32 };

static int node_rows(const tl_crossed *self) { return self->graph->edges.length; }
static int first_star(const tl_crossed *self) { return self->graph->nodes + self->sparse; }
static int first_dense(const tl_crossed *self) { return self->rows.length; }

static tl_matrix block(const tl_crossed *self, double *const *columns) {
  return tl_matrix_of(columns, node_rows(self), self->border);
}

/* Eliminating the stars ----------------------------------------------------------------------- */

/* The right side v, on the nodes and on the border, once the stars are eliminated. */
static void condense(tl_context *context, const tl_crossed *self, const double *v, double *nodes,
                     double *border) {
  const tl_bipartite *graph = self->graph;
  const tl_range stars = {0, graph->edges.lines};
  const tl_mark mark = tl_mark_now(context);
  double *mean = TL_NEW(context, double, stars.count);
  for (int s = 0; s < stars.count; s++) mean[s] = -v[first_star(self) + s] * graph->inverse[s];
  memcpy(nodes, v, (size_t)graph->nodes * sizeof *v);
  nodes[graph->nodes] = 0;
  memcpy(border, v + graph->nodes, (size_t)self->sparse * sizeof *v);
  tl_compressed_accumulate(&graph->edges, stars, mean, nodes);
  tl_compressed_accumulate(&self->links, stars, mean, border);
  for (int k = 0; k < self->border - self->sparse; k++)
    border[self->sparse + k] =
        v[first_dense(self) + k] +
        tl_dense(context)->dot(stars.count, self->cross[k] + first_star(self), mean);
  tl_release(context, mark);
}

/* Replaces the right side v by the solution, given its values on the nodes and on the border. */
static void substitute(tl_context *context, const tl_crossed *self, const double *nodes,
                       const double *border, double *v) {
  const tl_bipartite *graph = self->graph;
  const tl_dense_kernels *dense = tl_dense(context);
  const tl_range stars = {0, graph->edges.lines};
  double *left = v + first_star(self), *known = TL_NEW(context, double, stars.count);
  tl_compressed_multiply(&graph->edges, stars, nodes, known);
  dense->add_scaled(stars.count, -1, known, left);
  tl_compressed_multiply(&self->links, stars, border, known);
  dense->add_scaled(stars.count, -1, known, left);
  for (int k = 0; k < self->border - self->sparse; k++) {
    const double coef = v[first_dense(self) + k] = border[self->sparse + k];
    dense->add_scaled(stars.count, -coef, self->cross[k] + first_star(self), left);
  }
  dense->multiply_each(stars.count, left, graph->inverse, left);
  memcpy(v, nodes, (size_t)graph->nodes * sizeof *v);
  memcpy(v + graph->nodes, border, (size_t)self->sparse * sizeof *v);
}

/* Separating the border ----------------------------------------------------------------------- */

static void multiply_nodes(const tl_context *context, const tl_linear_system *a, const double *v,
                           double *out) {
  (void)context;
  tl_bipartite_multiply(((const tl_crossed *)a->data)->graph, a->width, v, out);
}

static void precondition_nodes(const tl_context *context, const tl_linear_system *a, double *v) {
  (void)context;
  tl_laplacian_solve(&((const tl_crossed *)a->data)->graph->factor, a->width, v);
}

typedef struct {
  const tl_crossed *self;
  double share;
} separation;

/* Sets a batch of the columns of Y and R, and adds R to C. */
static tl_status separate_batch(tl_context *worker, void *data, int index) {
  const separation *job = data;
  const tl_crossed *self = job->self;
  const tl_range batch = tl_block(self->border, TL_BATCH, index);
  const int n = node_rows(self), width = batch.count == 1 ? 1 : TL_BATCH;
  const tl_linear_system l = {n, width, self, multiply_nodes, precondition_nodes};
  double *r = TL_ZEROS(worker, double, tl_offset(width, n)), corner[TL_BATCH] = {0};
  double *y = TL_NEW(worker, double, tl_offset(width, n));
  for (int k = 0, j = batch.from; k < batch.count; k++, j++) {
    corner[k] = self->s[tl_offset(self->border + 1, j)];
    for (int v = 0; v < n; v++) r[tl_offset(width, v) + (size_t)k] = self->c[j][v];
  }
  tl_conjugate_gradients(worker, &l, (tl_accuracy){TIGHTEST, job->share, corner}, r, y);
  for (int k = 0, j = batch.from; k < batch.count; k++, j++) {
    for (int v = 0; v < n; v++) {
      self->y[j][v] = y[tl_offset(width, v) + (size_t)k];
      self->c[j][v] += self->r[j][v] = r[tl_offset(width, v) + (size_t)k];
    }
  }
  return TL_OK;
}

/* A panel of the columns of Y'(C + R), into `factor`. */
static tl_status overlap_panel(tl_context *worker, void *data, int index) {
  const tl_crossed *self = ((const separation *)data)->self;
  const tl_range panel = tl_block(self->border, PANEL, index);
  const tl_matrix y = block(self, self->y);
  const tl_matrix c = tl_matrix_of(self->c + panel.from, y.n, panel.count);
  double *out = self->factor + tl_offset(self->border, panel.from);
  memset(out, 0, tl_offset(self->border, panel.count) * sizeof *out);
  for (int k = 0; k < tl_block_count(y.n, TL_BLOCK_ROWS); k++)
    tl_dense(worker)->cross(&y, &c, tl_block(y.n, TL_BLOCK_ROWS, k), out);
  return TL_OK;
}

/* From C and E to Y, R and S. */
static void separate(tl_context *context, const tl_crossed *self, double share) {
  const tl_compressed *edges = &self->graph->edges;
  const int k = self->border;
  separation job = {self, share};
  tl_parallel_for(context, tl_block_count(k, TL_BATCH),
                  (double)SCATTER_COST * USUAL_STEPS * edges->start[edges->lines] * k,
                  separate_batch, &job);
  tl_parallel_for(context, tl_block_count(k, PANEL), (double)edges->length * k * k, overlap_panel,
                  &job);
  for (int j = 0; j < k; j++) {
    for (int i = 0; i <= j; i++) {
      const size_t upper = tl_offset(k, j) + (size_t)i, lower = tl_offset(k, i) + (size_t)j;
      self->s[lower] = self->s[upper] -= (self->factor[upper] + self->factor[lower]) / 2;
    }
  }
}

/* Factors S + ridge * diag(scale), without the columns that are left out. */
static void factor_border(tl_context *context, const tl_crossed *self, double ridge) {
  const int k = self->border;
  memcpy(self->factor, self->s, tl_offset(k, k) * sizeof(double));
  for (int j = 0; j < k; j++) {
    double *diagonal = self->factor + tl_offset(k + 1, j);
    const bool is_left_out = j < self->sparse && self->left_out[self->graph->nodes + j];
    *diagonal = is_left_out ? 0 : *diagonal + ridge * self->scale[j];
  }
  tl_cholesky_factor(context, k, 0, self->factor);
}

void tl_crossed_factor(tl_context *context, tl_crossed *self, const double *weight,
                       double *const *cross) {
  const int k = self->border;
  self->cross = cross;
  tl_bipartite_factor(context, self->graph, weight, NODE_RIDGE);
  tl_crossed_fill(context, self, weight);
  for (int j = self->sparse; j < k; j++) {
    const double *column = cross[j - self->sparse];
    self->scale[j] = column[first_dense(self) + j - self->sparse];
    condense(context, self, column, self->c[j], self->s + tl_offset(k, j));
  }
  for (int j = 0; j < k; j++) self->s[tl_offset(k + 1, j)] += BORDER_RIDGE * self->scale[j];
  separate(context, self, LOOSE_SHARE);
  factor_border(context, self, 0);
}

tl_status tl_crossed_reduce(tl_context *context, tl_crossed *self, const double *weight,
                            bool *left_out) {
  tl_bipartite *graph = self->graph;
  const int k = self->sparse;
  self->left_out = left_out;
  tl_bipartite_ground(context, graph, weight);
  memcpy(left_out, graph->is_grounded, (size_t)graph->nodes * sizeof *left_out);
  for (int s = 0; s < graph->edges.lines; s++)
    left_out[first_star(self) + s] = graph->inverse[s] == 0;
  if (k == 0) return TL_OK;
  tl_bipartite_factor(context, graph, weight, 0);
  tl_crossed_fill(context, self, weight);
  separate(context, self, 0);
  factor_border(context, self, 10 * TL_PROBE_RIDGE);
  const double *first = TL_CLONE(context, double, self->factor, tl_offset(k, k));
  factor_border(context, self, 10 * TL_PROBE_RIDGE * TL_PROBE_GROWTH);
  for (int j = 0; j < k; j++) {
    const double before = first[tl_offset(k + 1, j)], after = self->factor[tl_offset(k + 1, j)];
    left_out[graph->nodes + j] = tl_pivot_is_dependent(before * before, after * after);
  }
  return TL_OK;
}

/* Solving ------------------------------------------------------------------------------------- */

static void multiply_all(const tl_context *context, const tl_linear_system *a, const double *v,
                         double *out) {
  const tl_crossed *self = a->data;
  const tl_dense_kernels *dense = tl_dense(context);
  const int n = node_rows(self), k = self->border;
  multiply_nodes(context, a, v, out);
  for (int j = 0; j < k; j++) {
    out[n + j] = dense->dot(n, self->r[j], v) + dense->dot(k, self->s + tl_offset(k, j), v + n);
    dense->add_scaled(n, v[n + j], self->r[j], out);
  }
}

static void precondition_all(const tl_context *context, const tl_linear_system *a, double *v) {
  const tl_crossed *self = a->data;
  precondition_nodes(context, a, v);
  tl_cholesky_solve(context, self->border, self->factor, v + node_rows(self));
}

void tl_crossed_solve(tl_context *context, const tl_crossed *self, double tolerance, double *v) {
  const tl_dense_kernels *dense = tl_dense(context);
  const int n = node_rows(self), k = self->border;
  const tl_linear_system a = {n + k, 1, self, multiply_all, precondition_all};
  const tl_mark mark = tl_mark_now(context);
  double *b = TL_NEW(context, double, a.size), *x = TL_NEW(context, double, a.size);
  condense(context, self, v, b, b + n);
  for (int j = 0; j < k; j++) b[n + j] -= dense->dot(n, self->y[j], b);
  tl_conjugate_gradients(context, &a, (tl_accuracy){.tolerance = tolerance}, b, x);
  for (int j = 0; j < k; j++) dense->add_scaled(n, -x[n + j], self->y[j], x);
  substitute(context, self, x, x + n, v);
  tl_release(context, mark);
}
