#include "fit/process.h"

#include "fit/columns.h"
#include "kernel/dense.h"
#include "linalg/matrix.h"
#include "solver/simplex.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* Levels closer than this are one level, reached by several tied pivots. */
static const double SAME_LEVEL = 1e-12;
/* The optima end at level 1, but where columns nearly cancel the rounding of X'w moves that end. */
static const double BLURRED_END = 10 * DBL_EPSILON / TL_ALIAS_TOLERANCE;
/* A plane has moved if its mean has, by this share of the size of its terms. */
static const double SAME_PLANE = 1e-14;

typedef struct {
  tl_context *context;
  const tl_problem *problem; /* without aliased columns */
  tl_simplex *simplex;
  double *mean_row, *pull_rate; /* X'w, divided by the total weight and as it is */
  double mean_response, total_weight;
  tl_process path;
  int capacity;
  double *dual;
} sweep;

static double *plane(const sweep *run, int k) {
  return run->path.coef + tl_offset(run->problem->x.p, k);
}

static void make_room(sweep *run) {
  tl_process *path = &run->path;
  if (path->count + 2 <= run->capacity) return;
  const int p = run->problem->x.p;
  if (run->capacity > INT32_MAX / 4 || run->problem->x.n > INT32_MAX / 4)
    tl_escape(run->context, TL_NO_MEMORY);
  run->capacity = tl_max(2 * run->capacity, 2 * run->problem->x.n + 2);
  const size_t used = (size_t)path->count, room = (size_t)run->capacity;
  path->tau = tl_grow(run->context, path->tau, used, room, sizeof(double));
  path->coef = tl_grow(run->context, path->coef, used, room, (size_t)p * sizeof(double));
}

static void write_duals(const sweep *run, double *dual) {
  const double *weight = run->problem->slopes.weight;
  for (int i = 0; i < run->problem->x.n; i++) {
    const double scale = weight ? weight[i] : 1;
    /* The slopes are still those of level 0: the level lives in the pull. */
    dual[i] = scale > 0 ? 1 + tl_simplex_dual(run->simplex, i) / scale
                        : tl_simplex_side(run->simplex, i) > 0;
  }
}

static bool same_plane(const sweep *run, const double *a, const double *b) {
  double gap = 0, size = 0;
  for (int j = 0; j < run->problem->x.p; j++) {
    gap += run->mean_row[j] * (a[j] - b[j]);
    size += fabs(run->mean_row[j] * a[j]);
  }
  return fabs(gap) <= SAME_PLANE * size;
}

/* Records the plane that has been optimal since `from`, unless it is the last one again. */
static bool record(sweep *run, double from) {
  tl_process *path = &run->path;
  const int k = path->count;
  if (k > 0 && same_plane(run, plane(run, k), plane(run, k - 1))) return false;
  path->tau[path->count++] = k == 0 ? 0 : from;
  return true;
}

static tl_status sweep_levels(sweep *run) {
  const int n = run->problem->x.n;
  double *pending = run->dual ? TL_NEW(run->context, double, n) : NULL, tau = 0;
  const double limit = 1e3 * n * (run->problem->x.p + 10.0);
  for (int64_t step = 0; tau < 1 - SAME_LEVEL; step++) {
    if ((double)step > limit) return TL_ITERATION_LIMIT;
    if (step % 1024 == 0) tl_progress(run->context, tau);
    make_room(run);
    tl_simplex_coef(run->simplex, plane(run, run->path.count));
    if (pending) write_duals(run, pending);
    double travelled;
    const tl_status status = tl_simplex_advance(run->simplex, run->pull_rate, 1 - tau, &travelled);
    const double slack = status == TL_UNBOUNDED ? BLURRED_END : 1e3 * SAME_LEVEL;
    const bool at_end = tau + travelled > 1 - slack;
    if (status != TL_OK && !(status == TL_UNBOUNDED && at_end)) return status;
    if (travelled > SAME_LEVEL && record(run, tau) && pending)
      memcpy(run->dual + tl_offset(n, run->path.count - 1), pending, (size_t)n * sizeof *pending);
    tau = at_end ? 1 : tau + travelled;
  }
  make_room(run);
  if (run->path.count == 0) return TL_NUMERICAL_FAILURE;
  const int last = run->path.count++;
  run->path.tau[last] = 1;
  memcpy(plane(run, last), plane(run, last - 1), (size_t)run->problem->x.p * sizeof(double));
  if (pending) write_duals(run, run->dual + tl_offset(n, last));
  return TL_OK;
}

/* The minimum loss is piecewise linear in the level, with the residuals' sum as its slope. */
static void integrate_loss(sweep *run, double at_zero) {
  tl_process *path = &run->path;
  path->loss = TL_NEW(run->context, double, path->count);
  path->loss[0] = at_zero;
  for (int k = 1; k < path->count; k++) {
    const double mean_fit =
        tl_dense(run->context)->dot(run->problem->x.p, run->mean_row, plane(run, k - 1));
    const double slope = run->total_weight * (run->mean_response - mean_fit);
    path->loss[k] = fmax(0, path->loss[k - 1] + slope * (path->tau[k] - path->tau[k - 1]));
  }
}

static void take_means(sweep *run) {
  const tl_problem *problem = run->problem;
  const int n = problem->x.n, p = problem->x.p;
  double *weight = TL_NEW(run->context, double, n);
  for (int i = 0; i < n; i++) {
    weight[i] = problem->slopes.weight ? problem->slopes.weight[i] : 1;
    run->total_weight += weight[i];
  }
  run->pull_rate = TL_ZEROS(run->context, double, p);
  run->mean_row = TL_ZEROS(run->context, double, p);
  tl_matrix_accumulate(run->context, &problem->x, weight, run->pull_rate);
  tl_dense(run->context)->add_scaled(p, 1 / run->total_weight, run->pull_rate, run->mean_row);
  run->mean_response = tl_dense(run->context)->dot(n, weight, problem->y) / run->total_weight;
}

tl_status tl_fit_process(tl_context *context, const tl_problem *problem, tl_process *out,
                         double *dual) {
  const int n = problem->x.n;
  tl_columns_used used;
  tl_problem lowest = *problem;
  lowest.slopes = tl_quantile_slopes(0, problem->slopes.weight);
  tl_status status = tl_find_columns(context, &lowest, &used);
  if (status != TL_OK) return status;
  lowest = used.problem;
  sweep run = {.context = context, .problem = &lowest, .dual = dual};
  run.simplex = tl_simplex_new(context, &lowest);
  if (!run.simplex) return tl_why_unsolvable(&lowest);
  tl_solution first = {.coef = TL_NEW(context, double, lowest.x.p),
                       .residuals = TL_NEW(context, double, n)};
  take_means(&run);
  status = tl_simplex_solve(run.simplex, &first);
  if (status == TL_OK) status = sweep_levels(&run);
  if (status != TL_OK) return status;
  integrate_loss(&run, first.loss);
  *out = run.path;
  out->coef = TL_NEW(context, double, tl_offset(problem->x.p, out->count));
  for (int k = 0; k < out->count; k++)
    tl_spread_coef(&used, plane(&run, k), out->coef + tl_offset(problem->x.p, k));
  return TL_OK;
}
