#include "model/copula.h"
#include "base/threads.h"
#include "fit/fit.h"

#include <math.h>

/* The strengths that bracket a root, and the width to which it is then narrowed. */
static const double GRID[] = {-0.98, -0.8, -0.45, 0, 0.45, 0.8, 0.98};
static const double ROOT_WIDTH = 1e-4;
enum { GRID_SIZE = sizeof GRID / sizeof *GRID, MOST_NARROWINGS = 30 };

/* Gauss-Legendre's twelve points on (-1, 1): the positive half. */
enum { HALF_NODES = 6, NODES = 2 * HALF_NODES };
static const double NODE[] = {0.1252334085114689, 0.3678314989981802, 0.5873179542866175,
                              0.7699026741943047, 0.9041172563704749, 0.9815606342467192};
static const double NODE_WEIGHT[] = {0.2491470458134028, 0.2334925365383548, 0.2031674267230659,
                                     0.1600783285433462, 0.1069393259953184, 0.0471753363865118};
static const double TWO_PI = 6.283185307179586;

static double chance(double index) { return fmax(erfc(-index * sqrt(0.5)) / 2, 1e-300); }

/* Plackett's identity: C is tau p plus the integral of the bivariate normal density over the
 * correlation, taken over its arcsine, where the integrand is smooth. */
static void gaussian_levels(const tl_selected *problem, int k, double strength, double *out) {
  const double h = problem->normal[k], half = asin(strength) / 2;
  double sine[NODES], precision[NODES], weight[NODES];
  for (int j = 0; j < NODES; j++) {
    sine[j] = sin(half * (1 + (j % 2 ? NODE[j / 2] : -NODE[j / 2])));
    precision[j] = 1 / (1 - sine[j] * sine[j]);
    weight[j] = half * NODE_WEIGHT[j / 2] / TWO_PI;
  }
  for (int i = 0; i < problem->x.n; i++) {
    const double g = problem->index[i], squares = (h * h + g * g) / 2;
    double sum = 0;
    for (int j = 0; j < NODES; j++)
      sum += weight[j] * exp((sine[j] * h * g - squares) * precision[j]);
    out[i] = problem->tau[k] + sum / chance(g);
  }
}

static void frank_levels(const tl_selected *problem, int k, double strength, double *out) {
  const double theta = 6 * strength / sqrt(1 - strength * strength), tau = problem->tau[k];
  const double ratio = expm1(-theta * tau) / expm1(-theta);
  for (int i = 0; i < problem->x.n; i++) {
    const double p = chance(problem->index[i]);
    out[i] = -log1p(ratio * expm1(-theta * p)) / (theta * p);
  }
}

void tl_copula_levels(const tl_selected *problem, int k, double strength, double *out) {
  const bool frank = problem->frank && fabs(strength) > 1e-12;
  (frank ? frank_levels : gaussian_levels)(problem, k, strength, out);
  /* A level of exactly 0 or 1 would leave the plane free on one side. */
  for (int i = 0; i < problem->x.n; i++) out[i] = fmax(1e-9, fmin(1 - 1e-9, out[i]));
}

typedef struct {
  const tl_selected *problem;
  double strength;
  bool warm; /* does `coef` hold earlier fits? */
  double *coef, *moment;
} rotation;

/* The moment is taken from the dual, in which the rows on the plane count in part. */
static tl_status fit_level(tl_context *worker, void *data, int k) {
  const rotation *r = data;
  const tl_selected *problem = r->problem;
  const int n = problem->x.n, p = problem->x.p;
  double *lo = TL_NEW(worker, double, n), *hi = TL_NEW(worker, double, n);
  tl_copula_levels(problem, k, r->strength, hi);
  for (int i = 0; i < n; i++) lo[i] = hi[i] - 1;
  const tl_slopes slopes = {.row_lo = lo, .row_hi = hi, .weight = problem->weight};
  tl_solution found = {.coef = r->coef + tl_offset(p, k),
                       .residuals = TL_NEW(worker, double, n),
                       .dual = TL_NEW(worker, double, n)};
  const tl_hint hint = {r->warm ? TL_CLONE(worker, double, found.coef, p) : NULL, n / 20.0};
  const tl_status status = tl_fit(worker, &(tl_problem){problem->x, problem->y, slopes, NULL},
                                  TL_METHOD_SCREEN, r->warm ? &hint : NULL, &found);
  r->moment[k] = 0;
  for (int i = 0; i < n && status == TL_OK; i++)
    r->moment[k] += chance(problem->index[i]) * found.dual[i];
  return status;
}

/* Fits every level and gives the sum of their moments. Escapes on failure. */
static double moment_at(tl_context *context, rotation *r, double strength) {
  const tl_selected *problem = r->problem;
  const double work = 100.0 * problem->x.n * (problem->x.p + NODES) * problem->levels;
  r->strength = strength;
  const tl_status status = tl_parallel_for(context, problem->levels, work, fit_level, r);
  if (status != TL_OK) tl_escape(context, status);
  tl_progress(context, -1);
  r->warm = true;
  double sum = 0;
  for (int k = 0; k < problem->levels; k++) sum += r->moment[k];
  return sum;
}

static rotation new_rotation(tl_context *context, const tl_selected *problem, double *coef) {
  return (rotation){
      .problem = problem, .coef = coef, .moment = TL_NEW(context, double, problem->levels)};
}

void tl_copula_fit(tl_context *context, const tl_selected *problem, double strength, double *coef) {
  rotation r = new_rotation(context, problem, coef);
  moment_at(context, &r, strength);
}

/* Regula falsi with the Illinois rule, between points whose moments differ in sign. */
static double narrow(tl_context *context, rotation *r, const double *at, const double *moment) {
  double old = at[0], old_moment = moment[0], last = at[1], last_moment = moment[1];
  for (int step = 0; step < MOST_NARROWINGS && last_moment != 0; step++) {
    const double move = last_moment * (old - last) / (last_moment - old_moment);
    const double next = last + move, next_moment = moment_at(context, r, next);
    if (next_moment * last_moment < 0) {
      old = last;
      old_moment = last_moment;
    } else {
      old_moment /= 2;
    }
    last = next;
    last_moment = next_moment;
    if (fabs(move) < ROOT_WIDTH) break;
  }
  return last;
}

bool tl_copula_estimate(tl_context *context, const tl_selected *problem, double *strength,
                        double *coef) {
  rotation r = new_rotation(context, problem, coef);
  double moment[GRID_SIZE];
  const int middle = GRID_SIZE / 2;
  int nearest = middle;
  moment[middle] = moment_at(context, &r, GRID[middle]);
  /* Outwards from independence, first on the side that a rising moment calls for. */
  for (int turn = 0, way = moment[middle] < 0 ? 1 : -1; turn < 2; turn++, way = -way)
    for (int k = middle + way; k >= 0 && k < GRID_SIZE; k += way) {
      moment[k] = moment_at(context, &r, GRID[k]);
      if (fabs(moment[k]) < fabs(moment[nearest])) nearest = k;
      if (moment[k] * moment[k - way] > 0) continue;
      const int from = tl_min(k, k - way);
      *strength = narrow(context, &r, GRID + from, moment + from);
      return true;
    }
  moment_at(context, &r, *strength = GRID[nearest]);
  return false;
}
