#include "problems.h"

#include "base/random.h"
#include "linalg/matrix.h"

#include <math.h>

enum { TIMESTAMP = 4, PRODUCT = 6, FIRST_TIED_RESPONSE = 2 };

static bool chance(tl_random *random, double p) { return tl_random_uniform(random) < p; }

static double normal(tl_random *random) {
  const double radius = sqrt(-2 * log(tl_random_uniform(random)));
  return radius * cos(6.283185307179586 * tl_random_uniform(random));
}

static double any_unit(tl_random *random) {
  return chance(random, 0.85) ? 1 : pow(10, tl_random_below(random, 25) - 12);
}

static double column_entry(tl_random *random, int kind, double *const *x, int i, int j) {
  switch (kind) {
  case 0:
    return normal(random);
  case 1:
    return exp(2 * normal(random));
  case 2:
    return chance(random, 0.01);
  case 3:
    return tl_random_below(random, 11) / 10.0;
  case TIMESTAMP:
    return 1.7e9 + 60.0 * i;
  case 5:
    return j > 1 ? x[j - 1][i] : 0;
  case PRODUCT:
    return j > 1 && fabs(x[j - 1][i] * x[j - 2][i]) < 1e100 ? x[j - 1][i] * x[j - 2][i] : 1;
  case 7:
  case 8:
    return chance(random, 0.4);
  default:
    return tl_random_below(random, 5);
  }
}

static void fill_design(tl_random *random, double *const *x, int n, int p, bool timed) {
  const bool intercept = chance(random, 0.85), discrete = chance(random, 0.4);
  for (int j = 0; j < p; j++) {
    int kind = discrete ? 7 + tl_random_below(random, 3) : tl_random_below(random, 10);
    if (timed && chance(random, 0.5)) kind = chance(random, 0.5) ? TIMESTAMP : PRODUCT;
    const double unit = any_unit(random);
    for (int i = 0; i < n; i++)
      x[j][i] = j == 0 && intercept ? 1 : unit * column_entry(random, kind, x, i, j);
  }
}

static double response_entry(tl_random *random, int kind, double signal) {
  switch (kind) {
  case 0:
    return signal + normal(random);
  case 1:
    return signal + normal(random) / tl_random_uniform(random);
  case 2:
    return signal;
  case 3:
    return chance(random, 0.6) ? 0 : exp(normal(random));
  case 4:
    return chance(random, 0.3);
  case 5:
    return round(10 * (signal + 0.1 * normal(random))) / 10;
  case 6:
    return chance(random, 0.98) ? 36.6 : 1e9 * normal(random);
  default:
    return round(signal + normal(random));
  }
}

static void fill_response(tl_random *random, double *const *x, int n, int p, bool tied, double *y) {
  const int least = tied ? FIRST_TIED_RESPONSE : 0;
  const int kind = least + tl_random_below(random, 9 - least), first = tl_random_below(random, p);
  const double unit = any_unit(random);
  for (int i = 0; i < n; i++) {
    const double signal = fabs(x[first][i]) < 1e6 ? x[first][i] / 3 + x[0][i] * 1e-3 : 0;
    y[i] = unit * response_entry(random, kind, signal);
  }
  const int distinct = chance(random, 0.2) ? 1 + tl_random_below(random, 3 * p) : n;
  for (int i = distinct; i < n; i++) {
    const int twin = tl_random_below(random, distinct);
    for (int j = 0; j < p; j++) x[j][i] = x[j][twin];
    y[i] = y[twin];
  }
}

static const double *any_weights(tl_context *context, tl_random *random, int n) {
  const int kind = tl_random_below(random, 8);
  if (kind > 2) return NULL;
  double *weight = TL_NEW(context, double, n);
  for (int i = 0; i < n; i++)
    weight[i] =
        kind == 0 ? tl_random_below(random, 4) : exp((kind == 1 ? 0.5 : 3) * normal(random));
  return weight;
}

/* Levels by row, constraints that b = 0 meets, and a pull that some dual balances. */
static void generalise(tl_context *context, tl_random *random, tl_problem *problem) {
  const int n = problem->x.n;
  double *lo = TL_NEW(context, double, n), *hi = TL_NEW(context, double, n);
  double *dual = TL_NEW(context, double, n), *pull = TL_ZEROS(context, double, problem->x.p);
  const double constrained = chance(random, 0.3) ? 3.0 / n : 0, pulled = chance(random, 0.5);
  for (int i = 0; i < n; i++) {
    hi[i] = (1 + tl_random_below(random, 3)) / 4.0;
    lo[i] = hi[i] - 1;
    dual[i] = -pulled * (lo[i] + 0.25 + 0.5 * tl_random_uniform(random));
    if (!chance(random, constrained)) continue;
    if (problem->y[i] >= 0) lo[i] = -INFINITY;
    if (problem->y[i] <= 0) hi[i] = INFINITY;
  }
  tl_matrix_accumulate(context, &problem->x, dual, pull);
  problem->slopes = (tl_slopes){.row_lo = lo, .row_hi = hi};
  problem->pull = pull;
}

typedef struct {
  int n, p;
} shape;

static shape usual_shape(tl_random *random, bool timed) {
  const int most_rows = chance(random, 0.6) ? 60 : chance(random, 0.9) || timed ? 1200 : 30000;
  const int n = 1 + tl_random_below(random, most_rows);
  const int most_columns = chance(random, 0.95) ? 8 : chance(random, 0.8) ? 40 : 100;
  return (shape){n, 1 + tl_random_below(random, most_columns)};
}

/* Some columns will be aliased. A few designs are long enough to be screened. */
static shape wide_shape(tl_random *random) {
  const int p = 190 + tl_random_below(random, 70);
  return (shape){p - 20 + tl_random_below(random, (chance(random, 0.8) ? 3 : 25) * p), p};
}

tl_problem fuzz_problem(tl_context *context, uint64_t seed) {
  static const double levels[] = {0.5, 0.5, 0.5, 0.25, 0.75, 0.9, 0.1, 0.37, 0.01, 0.999, 1e-10};
  tl_random random = tl_random_stream(seed, 0);
  const bool wide = seed >= FUZZ_WIDE, timed = seed >= FUZZ_TIED_TIMES && !wide;
  const shape size = wide ? wide_shape(&random) : usual_shape(&random, timed);
  const int n = size.n, p = size.p;
  double **x = tl_columns_new(context, n, p), *y = TL_NEW(context, double, n);
  fill_design(&random, x, n, p, timed);
  fill_response(&random, x, n, p, timed, y);
  const double tau = levels[tl_random_below(&random, sizeof levels / sizeof *levels)];
  tl_problem problem = {tl_matrix_of(x, n, p), y,
                        tl_quantile_slopes(tau, any_weights(context, &random, n)), NULL};
  if (chance(&random, 0.15)) generalise(context, &random, &problem);
  return problem;
}
