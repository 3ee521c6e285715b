#include "linalg/jacobi.h"

#include "linalg/matrix.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Convergence is quadratic, and takes fewer than ten. */
enum { MAX_SWEEPS = 40 };

static void rotate(int p, double cosine, double sine, double *u, double *v) {
  for (int i = 0; i < p; i++) {
    const double first = u[i];
    u[i] = cosine * first - sine * v[i];
    v[i] = sine * first + cosine * v[i];
  }
}

/* Makes a[j][k] zero. False if it was already negligible beside the diagonal. */
static bool annihilate(int p, int j, int k, double *const *a, double *const *vectors) {
  const double off = a[j][k], upper = a[j][j], lower = a[k][k];
  if (fabs(off) <= DBL_EPSILON * sqrt(fabs(upper)) * sqrt(fabs(lower))) return false;
  const double ratio = (lower - upper) / (2 * off);
  const double tangent = copysign(1 / (fabs(ratio) + sqrt(1 + ratio * ratio)), ratio);
  const double cosine = 1 / sqrt(1 + tangent * tangent), sine = tangent * cosine;
  rotate(p, cosine, sine, a[j], a[k]);
  rotate(p, cosine, sine, vectors[j], vectors[k]);
  a[j][j] = upper - tangent * off;
  a[k][k] = lower + tangent * off;
  a[j][k] = a[k][j] = 0;
  for (int i = 0; i < p; i++) {
    a[i][j] = a[j][i];
    a[i][k] = a[k][i];
  }
  return true;
}

void tl_jacobi_eigen(tl_context *context, const tl_matrix *a, double *values, double *vectors) {
  const tl_mark mark = tl_mark_now(context);
  const int p = a->p;
  double **work = tl_columns_new(context, p, p), **turned = tl_columns_new(context, p, p);
  for (int j = 0; j < p; j++) {
    for (int i = 0; i < p; i++) {
      work[j][i] = a->column[tl_min(i, j)][tl_max(i, j)];
      turned[j][i] = i == j;
    }
  }
  bool moved = true;
  for (int sweep = 0; moved && sweep < MAX_SWEEPS; sweep++) {
    moved = false;
    for (int j = 0; j < p; j++)
      for (int k = j + 1; k < p; k++) moved |= annihilate(p, j, k, work, turned);
  }
  for (int j = 0; j < p; j++) {
    int rank = 0;
    for (int k = 0; k < p; k++) rank += k < j ? work[k][k] >= work[j][j] : work[k][k] > work[j][j];
    values[rank] = work[j][j];
    memcpy(vectors + tl_offset(p, rank), turned[j], (size_t)p * sizeof *vectors);
  }
  tl_release(context, mark);
}
