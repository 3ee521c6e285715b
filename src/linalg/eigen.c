#include "linalg/eigen.h"

#include "kernel/dense.h"
#include "linalg/matrix.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Convergence is cubic, and takes about two steps for each value. */
enum { MAX_STEPS_PER_VALUE = 40 };

/* A = Q T Q'. T has `diagonal`, and `off[k]` between rows k and k + 1. */
typedef struct {
  int p;
  double *diagonal, *off;
  double **q; /* NULL if no vectors are wanted */
} tridiagonal;

/* Turns x into the v, of squared length 2, for which (I - v v') x is a multiple of the last unit
 * vector. Returns that multiple. */
static double make_reflector(const tl_dense_kernels *dense, int n, double *x) {
  const double length = sqrt(dense->dot(n, x, x)), image = -copysign(length, x[n - 1]);
  const double scale = length > 0 ? 1 / (sqrt(length) * sqrt(length + fabs(x[n - 1]))) : 0;
  x[n - 1] -= image;
  for (int i = 0; i < n; i++) x[i] *= scale;
  return image;
}

/* Clears the columns from the last to the first, each above its superdiagonal entry, and leaves
 * its reflector there. */
static void reduce(tl_context *context, double *const *a, const tridiagonal *t) {
  const tl_dense_kernels *dense = tl_dense(context);
  double *w = TL_NEW(context, double, t->p);
  for (int k = t->p - 1; k > 0; k--) {
    double *v = a[k];
    t->diagonal[k] = v[k];
    t->off[k - 1] = make_reflector(dense, k, v);
    /* (I - v v') A (I - v v') = A - v w' - w v', where w = A v - (v'A v / 2) v. */
    const tl_matrix leading = tl_matrix_of(a, k, k);
    dense->combine(&leading, (tl_range){0, k}, 1, v, NULL, w);
    dense->add_scaled(k, -0.5 * dense->dot(k, v, w), v, w);
    for (int j = 0; j < k; j++) {
      dense->add_scaled(k, -w[j], v, a[j]);
      dense->add_scaled(k, -v[j], w, a[j]);
    }
    if (k % 64 == 0) tl_poll(context);
  }
  t->diagonal[0] = a[0][0];
}

static void multiply_reflectors(const tl_context *context, double *const *a, const tridiagonal *t) {
  const tl_dense_kernels *dense = tl_dense(context);
  for (int j = 0; j < t->p; j++) {
    memset(t->q[j], 0, (size_t)t->p * sizeof **t->q);
    t->q[j][j] = 1;
    for (int k = j + 1; k < t->p; k++)
      dense->add_scaled(k, -dense->dot(k, a[k], t->q[j]), a[k], t->q[j]);
  }
}

static void rotate(int n, double cosine, double sine, double *restrict u, double *restrict v) {
  for (int i = 0; i < n; i++) {
    const double first = u[i];
    u[i] = cosine * first + sine * v[i];
    v[i] = cosine * v[i] - sine * first;
  }
}

/* One implicit QR step on the rows from `first` to `last`: rotations chase a bulge down them. */
static void qr_step(const tridiagonal *t, int first, int last) {
  double *d = t->diagonal, *e = t->off;
  const double half_gap = (d[last - 1] - d[last]) / 2, corner = e[last - 1];
  const double radius = copysign(sqrt(half_gap * half_gap + corner * corner), half_gap);
  double x = d[first] - d[last] + corner * corner / (half_gap + radius), bulge = e[first];
  for (int k = first; k < last; k++) {
    const double length = sqrt(x * x + bulge * bulge);
    const double c = length > 0 ? x / length : 1, s = length > 0 ? bulge / length : 0;
    if (k > first) e[k - 1] = length;
    const double mixed = s * (d[k + 1] - d[k]) + 2 * c * e[k];
    d[k] += s * mixed;
    d[k + 1] -= s * mixed;
    x = e[k] = c * mixed - e[k];
    if (k + 1 < last) {
      bulge = s * e[k + 1];
      e[k + 1] *= c;
    }
    if (t->q) rotate(t->p, c, s, t->q[k], t->q[k + 1]);
  }
}

/* The matrix has been scaled so that its largest entry is 1. */
static bool is_negligible(double off) { return fabs(off) <= DBL_EPSILON / 4; }

static void diagonalise(tl_context *context, const tridiagonal *t) {
  for (int last = t->p - 1; last > 0; last--) {
    for (int step = 0; step < MAX_STEPS_PER_VALUE && !is_negligible(t->off[last - 1]); step++) {
      int first = last - 1;
      while (first > 0 && !is_negligible(t->off[first - 1])) first--;
      qr_step(t, first, last);
    }
    if (last % 16 == 0) tl_poll(context);
  }
}

void tl_symmetric_eigen(tl_context *context, int p, const double *a, double *values,
                        double *vectors) {
  const tl_mark mark = tl_mark_now(context);
  double largest = DBL_MIN;
  for (size_t k = 0; k < tl_offset(p, p); k++) largest = fmax(largest, fabs(a[k]));
  double **work = tl_columns_new(context, p, p);
  for (int j = 0; j < p; j++)
    for (int i = 0; i < p; i++) work[j][i] = a[tl_offset(p, j) + (size_t)i] / largest;
  const tridiagonal t = {p, TL_NEW(context, double, p), TL_NEW(context, double, p),
                         vectors ? tl_columns_new(context, p, p) : NULL};
  reduce(context, work, &t);
  if (vectors) multiply_reflectors(context, work, &t);
  diagonalise(context, &t);
  const double *d = t.diagonal;
  for (int j = 0; j < p; j++) {
    int rank = 0;
    for (int k = 0; k < p; k++) rank += k < j ? d[k] <= d[j] : d[k] < d[j];
    values[rank] = d[j] * largest;
    if (vectors) memcpy(vectors + tl_offset(p, rank), t.q[j], (size_t)p * sizeof *vectors);
  }
  tl_release(context, mark);
}

void tl_compose_eigen(tl_context *context, int p, const double *values, const double *vectors,
                      double *out) {
  const tl_mark mark = tl_mark_now(context);
  double **rows = tl_columns_new(context, p, p);
  for (int j = 0; j < p; j++)
    for (int i = 0; i < p; i++) rows[i][j] = vectors[tl_offset(p, j) + (size_t)i];
  const tl_matrix transposed = tl_matrix_of(rows, p, p);
  tl_matrix_gram(context, &transposed, values, out);
  tl_release(context, mark);
}
