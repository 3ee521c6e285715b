#include "infer/ties.h"

#include "infer/basis.h"
#include "linalg/eigen.h"
#include "linalg/matrix.h"
#include "sample/locate.h"

#include <math.h>

enum { HEAP_PROBES = 64 };

tl_matrix tl_tied_directions(tl_context *context, const tl_equations *equations) {
  const tl_white_design *design = equations->design;
  const int p = design->x.p;
  int *rows = TL_NEW(context, int, design->x.n), count = 0;
  for (int i = 0; i < design->x.n; i++)
    if (equations->residuals[i] == 0) rows[count++] = i;
  double *squares = TL_NEW(context, double, count), copies = 0;
  for (int k = 0; k < count; k++) {
    copies += tl_or_one(design->counts, rows[k]);
    squares[k] = tl_or_one(design->mass, rows[k]) * tl_or_one(design->weights, rows[k]);
  }
  const double **tied = TL_NEW(context, const double *, p);
  tl_matrix out = {p, 0, tied};
  if (copies < p + TL_LEAST_TIES - 1) return out;

  double *values = TL_NEW(context, double, tl_offset(count, p));
  tl_basis_rows(context, &design->x, &design->basis, rows, count, values);
  const tl_matrix z = tl_matrix_view(context, values, count, p);
  double *gram = TL_NEW(context, double, tl_offset(p, p)), *share = TL_NEW(context, double, p);
  double *axes = TL_NEW(context, double, tl_offset(p, p)), *along = TL_NEW(context, double, count);
  tl_matrix_gram(context, &z, squares, gram);
  tl_symmetric_eigen(context, p, gram, share, axes);
  for (int j = 0; j < p; j++) {
    const double *axis = axes + tl_offset(p, j);
    tl_matrix_combine(context, &z, 1, axis, NULL, along);
    double fourth = 0;
    for (int k = 0; k < count; k++) {
      const double part = squares[k] * along[k] * along[k];
      fourth += part * part / tl_or_one(design->counts, rows[k]);
    }
    const double effective = share[j] * share[j] / fourth, tau = equations->tau;
    if (effective > TL_LEAST_TIES - 0.5 && effective * share[j] > 9 * tau * (1 - tau))
      tied[out.p++] = axis;
  }
  return out;
}

/* A value that holds 1 / HEAP_PROBES of the mass is one of as many evenly spaced quantiles. */
double tl_heap_share(tl_context *context, const tl_equations *equations,
                     const tl_kernel_hessian *kernel) {
  double total = 0;
  for (int k = 0; k < kernel->count; k++) total += kernel->density[k];
  if (!(total > 0)) return 0;
  const tl_mark mark = tl_mark_now(context);
  const double *y = tl_vector_rows(context, equations->response, kernel->rows, kernel->count);
  tl_target probes[HEAP_PROBES];
  for (int j = 0; j < HEAP_PROBES; j++) probes[j].mass = total * (j + 0.5) / HEAP_PROBES;
  tl_locate(context, &(tl_values){kernel->count, y, kernel->density}, probes, HEAP_PROBES);
  double mass[HEAP_PROBES] = {0}, copies[HEAP_PROBES] = {0}, largest = 0;
  for (int k = 0; k < kernel->count; k++) {
    int j = 0;
    for (int step = HEAP_PROBES / 2; step > 0; step /= 2)
      j += probes[j + step].value <= y[k] ? step : 0;
    if (probes[j].value != y[k] || kernel->density[k] == 0) continue;
    mass[j] += kernel->density[k];
    copies[j] += tl_or_one(equations->design->counts, kernel->rows[k]);
  }
  for (int j = 0; j < HEAP_PROBES; j++)
    if (copies[j] >= TL_LEAST_TIES) largest = fmax(largest, mass[j]);
  tl_release(context, mark);
  return largest >= total / HEAP_PROBES ? largest / total : 0;
}
