#include "thin.h"

#include "base/random.h"
#include "linalg/matrix.h"
#include "linalg/thin.h"

#include <math.h>

/* A few dense columns, and a factor's with values in place of ones. */
static tl_matrix random_design(tl_context *context, tl_random *random) {
  const int n = 600 + tl_random_below(random, 5000), thick = tl_random_below(random, 4);
  const int p = thick + 60 + tl_random_below(random, 40);
  double **x = tl_columns_new(context, n, p);
  for (int i = 0; i < n; i++) {
    const int level = thick + tl_random_below(random, p - thick);
    for (int j = 0; j < p; j++) x[j][i] = j < thick || j == level ? tl_random_uniform(random) : 0;
  }
  return tl_matrix_of(x, n, p);
}

const char *judge_thin_products(tl_context *context, uint64_t seed) {
  tl_random random = {seed};
  const tl_matrix x = random_design(context, &random);
  const tl_thin *thin = tl_thin_new(context, &x);
  if (!thin) return "a factor's columns were not thin";
  const int from = 64 * tl_random_below(&random, x.n / 64), n = x.n - from;
  double *v = TL_NEW(context, double, n + x.p), *coef = v + n;
  for (int k = 0; k < n + x.p; k++) v[k] = tl_random_uniform(&random) - 0.5;
  double *combined = TL_NEW(context, double, n), *sums = TL_ZEROS(context, double, x.p);
  tl_thin_combine(context, thin, (tl_range){from, n}, -2, coef, v, combined);
  tl_thin_accumulate(context, thin, (tl_range){from, n}, v, sums);
  double error = 0;
  for (int j = 0; j < x.p; j++) {
    for (int i = 0; i < n; i++) {
      combined[i] += 2 * coef[j] * x.column[j][from + i];
      sums[j] -= v[i] * x.column[j][from + i];
    }
    error += fabs(sums[j]);
  }
  for (int i = 0; i < n; i++) error += fabs(combined[i] - v[i]);
  return error < 1e-9 ? NULL : "a thin product is wrong";
}
