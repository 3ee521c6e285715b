#include "linalg/recursive.h"
#include "linalg/whiten.h"

#include <math.h>

/* hypot() is slow, and needed only where the squares leave the range of doubles. */
static double length_of(double a, double b) {
  const double square = a * a + b * b;
  return square > 1e-290 && square < 1e290 ? sqrt(square) : hypot(a, b);
}

/* Rotates `row` into the row-major p x (p + 1) triangle. What is left of an entry by cancellation
 * alone is judged against its column's sum of `squares`, and adds no rank. */
static void absorb(int p, const double *squares, double *row, double *triangle) {
  for (int j = 0; j < p; j++) {
    double *upper = triangle + tl_offset(p + 1, j);
    if (upper[j] == 0 && fabs(row[j]) <= TL_ALIAS_TOLERANCE * sqrt(squares[j])) continue;
    const double length = length_of(upper[j], row[j]), c = upper[j] / length, s = row[j] / length;
    for (int k = j; k <= p; k++) {
      const double above = upper[k];
      upper[k] = c * above + s * row[k];
      row[k] = c * row[k] - s * above;
    }
  }
}

static void back_substitute(int p, const double *triangle, double *coef) {
  bool full_rank = true;
  for (int j = 0; j < p; j++) full_rank &= triangle[tl_offset(p + 2, j)] != 0;
  for (int j = p - 1; j >= 0; j--) {
    const double *upper = triangle + tl_offset(p + 1, j);
    double sum = upper[p];
    for (int k = j + 1; k < p; k++) sum -= upper[k] * coef[k];
    coef[j] = full_rank ? sum / upper[j] : 0;
  }
}

void tl_recursive_least_squares(tl_context *context, const tl_matrix *x, const double *y,
                                double *coef) {
  const int p = x->p;
  double *triangle = TL_ZEROS(context, double, tl_offset(p + 1, p));
  double *row = TL_NEW(context, double, p + 1), *squares = TL_ZEROS(context, double, p);
  for (int i = 0; i < x->n; i++) {
    if (i % 1024 == 0) tl_progress(context, (double)i / x->n);
    for (int j = 0; j < p; j++) {
      row[j] = x->column[j][i];
      squares[j] += row[j] * row[j];
    }
    row[p] = y[i];
    absorb(p, squares, row, triangle);
    back_substitute(p, triangle, coef + tl_offset(p, i));
  }
}
