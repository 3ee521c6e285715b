/* The profile has many local minima. It is scanned on a grid, and then every interval that could
 * still hold a lower loss is halved, as in Piyavskii's (1972) search with local slopes. */
#include "model/caviar.h"

#include "base/threads.h"
#include "linalg/matrix.h"
#include "solver/simplex.h"

#include <math.h>
#include <stdlib.h>

enum { RUNS = 8, RUN_LENGTH = 16, GRID = RUNS * RUN_LENGTH, MOST_POINTS = 2048 };
/* An interval may be this many times as steep as it and its neighbours are on average. */
static const double STEEPNESS = 2;
static const double LOSS_TOLERANCE = 1e-12; /* relative */
static const double NARROWEST = 1e-10;

/* `at` is atanh(r), in which equal steps change the filtered columns equally. */
typedef struct {
  double at, loss;
  double *coef;
  int *basis;
} profile_point;

typedef struct {
  const tl_problem *problem;
  double first;
  profile_point *points;
  int settled; /* the points that are solved and in order */
  int *parent; /* for each later one, a settled neighbour */
} profile;

static tl_problem filtered_problem(tl_context *context, const profile *search, double r) {
  tl_problem problem = *search->problem;
  const int n = problem.x.n, p = problem.x.p;
  double **columns = tl_columns_new(context, n, p + 1), carried = search->first;
  for (int j = 0; j < p; j++) {
    double sum = 0;
    for (int t = 0; t < n; t++) columns[j][t] = sum = problem.x.column[j][t] + r * sum;
  }
  /* Cut off before the slow subnormal numbers. */
  const double negligible = 1e-30 * fabs(carried);
  for (int t = 0; t < n; t++) {
    carried = fabs(carried) > negligible ? r * carried : 0;
    columns[p][t] = problem.y[t] - carried;
  }
  problem.x = tl_matrix_of(columns, n, p);
  problem.y = columns[p];
  return problem;
}

/* Starts from the vertex of `near`, if there is one. */
static tl_status solve_point(tl_context *context, const profile *search, const profile_point *near,
                             profile_point *point) {
  const tl_mark mark = tl_mark_now(context);
  const tl_problem problem = filtered_problem(context, search, tanh(point->at));
  tl_simplex *simplex = tl_simplex_new_at(context, &problem, NULL, near ? near->coef : NULL,
                                          near ? near->basis : NULL);
  tl_solution solution = {.coef = point->coef,
                          .basis = point->basis,
                          .residuals = TL_NEW(context, double, problem.x.n)};
  const tl_status status = simplex ? tl_simplex_solve(simplex, &solution) : TL_RANK_DEFICIENT;
  point->loss = solution.loss;
  tl_release(context, mark);
  tl_poll(context);
  return status;
}

static tl_status solve_run(tl_context *worker, void *data, int run) {
  const profile *search = data;
  profile_point *points = search->points + tl_offset(RUN_LENGTH, run);
  tl_status status = TL_OK;
  for (int k = 0; status == TL_OK && k < RUN_LENGTH; k++)
    status = solve_point(worker, search, k > 0 ? &points[k - 1] : NULL, &points[k]);
  return status;
}

static tl_status solve_midpoint(tl_context *worker, void *data, int k) {
  const profile *search = data;
  return solve_point(worker, search, &search->points[search->parent[k]],
                     &search->points[search->settled + k]);
}

static profile_point new_point(tl_context *context, double at, int p) {
  return (profile_point){at, 0, TL_NEW(context, double, p), TL_NEW(context, int, p)};
}

static const profile_point *lowest_point(const profile *search) {
  const profile_point *lowest = search->points;
  for (int k = 1; k < search->settled; k++)
    if (search->points[k].loss < lowest->loss) lowest = &search->points[k];
  return lowest;
}

/* The least loss that the interval after point k could hold. */
static double lower_bound(const profile *search, int k) {
  const profile_point *points = search->points;
  double slope = 0;
  for (int j = tl_max(k - 1, 0); j <= tl_min(k + 1, search->settled - 2); j++)
    slope =
        fmax(slope, fabs(points[j + 1].loss - points[j].loss) / (points[j + 1].at - points[j].at));
  const double width = points[k + 1].at - points[k].at;
  return (points[k].loss + points[k + 1].loss - STEEPNESS * slope * width) / 2;
}

/* Appends the midpoints that are worth solving, and returns their number. */
static int add_midpoints(tl_context *context, const profile *search) {
  const double target = lowest_point(search)->loss * (1 - LOSS_TOLERANCE);
  profile_point *points = search->points;
  int count = 0;
  for (int k = 0; k + 1 < search->settled && search->settled + count < MOST_POINTS; k++) {
    if (points[k + 1].at - points[k].at < NARROWEST || lower_bound(search, k) >= target) continue;
    search->parent[count] = k;
    points[search->settled + count++] =
        new_point(context, (points[k].at + points[k + 1].at) / 2, search->problem->x.p);
  }
  return count;
}

static int by_place(const void *a, const void *b) {
  const double left = ((const profile_point *)a)->at, right = ((const profile_point *)b)->at;
  return (left > right) - (left < right);
}

static void report(tl_context *context, const profile *search, tl_caviar *out) {
  const int p = search->problem->x.p;
  const profile_point *lowest = lowest_point(search);
  for (int j = 0; j < p; j++) out->coef[j] = lowest->coef[j];
  out->coef[p] = tanh(lowest->at);
  out->count = search->settled;
  out->persistence = TL_NEW(context, double, out->count);
  out->loss = TL_NEW(context, double, out->count);
  for (int k = 0; k < out->count; k++) {
    out->persistence[k] = tanh(search->points[k].at);
    out->loss[k] = search->points[k].loss;
  }
}

tl_status tl_fit_caviar(tl_context *context, const tl_problem *problem, double first,
                        tl_caviar *out) {
  const int n = problem->x.n, p = problem->x.p;
  const double step = atanh(1 - 1.0 / n) / (GRID - 1), work = 100.0 * n * p;
  profile search = {problem, first, TL_NEW(context, profile_point, MOST_POINTS), GRID,
                    TL_NEW(context, int, MOST_POINTS)};
  for (int k = 0; k < GRID; k++) search.points[k] = new_point(context, k * step, p);
  tl_status status = tl_parallel_steps(context, RUNS, GRID * work, solve_run, &search);
  while (status == TL_OK) {
    const int count = add_midpoints(context, &search);
    if (count == 0) break;
    status = tl_parallel_for(context, count, count * work, solve_midpoint, &search);
    search.settled += count;
    qsort(search.points, (size_t)search.settled, sizeof *search.points, by_place);
  }
  if (status == TL_OK) report(context, &search, out);
  return status;
}
