#include "infer/rank.h"
#include "base/threads.h"
#include "fit/fit.h"
#include "linalg/matrix.h"
#include "solver/simplex.h"

#include <math.h>
#include <string.h>

enum { PIVOTS_PER_POLL = 256 };

/* A simplex whose pull is t times `outward`, a unit vector along coefficient j. */
typedef struct {
  tl_context *context;
  const tl_rank_test *test;
  tl_simplex *simplex;
  int j;
  double t, *outward, *inward, *point;
} rank_walk;

static double coefficient(const rank_walk *walk) {
  tl_simplex_coef(walk->simplex, walk->point);
  return walk->point[walk->j];
}

static void set_pull(rank_walk *walk, double t) {
  tl_simplex_add_pull(walk->simplex, t - walk->t, walk->outward);
  walk->t = t;
}

static tl_status jump_to(rank_walk *walk, double t) {
  set_pull(walk, t);
  return tl_simplex_descend(walk->simplex);
}

static tl_status return_to_fit(rank_walk *walk) {
  set_pull(walk, 0);
  tl_simplex_start(walk->simplex, walk->test->coef, walk->test->basis, walk->test->problem.x.p);
  return tl_simplex_descend(walk->simplex);
}

/* Moves the pull towards `target` until the coefficient changes by more than `change`. */
static tl_status walk_towards(rank_walk *walk, double target, double change) {
  const double start = coefficient(walk);
  const bool out = target > walk->t;
  for (int pivots = 1; fabs(coefficient(walk) - start) <= change; pivots++) {
    const double limit = fabs(target - walk->t);
    double travelled = 0;
    const tl_status status =
        tl_simplex_advance(walk->simplex, out ? walk->outward : walk->inward, limit, &travelled);
    walk->t += out ? travelled : -travelled;
    if (status != TL_OK || travelled >= limit) return status;
    if (pivots % PIVOTS_PER_POLL == 0) tl_poll(walk->context);
  }
  return TL_OK;
}

/* No dual has a larger |x_j'a|. */
static double largest_pull(const tl_problem *problem, int j) {
  const double *weight = problem->slopes.weight;
  double sum = 0;
  for (int i = 0; i < problem->x.n; i++)
    sum += fabs(problem->x.column[j][i]) * (weight ? weight[i] : 1);
  return sum;
}

static tl_status find_open_end(rank_walk *walk, double critical, tl_rank_end *end) {
  tl_status status = return_to_fit(walk);
  if (status == TL_OK) status = walk_towards(walk, critical, INFINITY);
  const double infinity = walk->outward[walk->j] * INFINITY;
  *end = (tl_rank_end){{infinity, infinity}, {walk->t, walk->t}};
  return status == TL_UNBOUNDED ? TL_OK : status;
}

/* Long steps reach the critical pull in far fewer pivots than there are vertices on the way. */
static tl_status find_end(rank_walk *walk, tl_rank_end *end) {
  const double critical = walk->test->critical[walk->j], change = walk->test->resolution[walk->j];
  tl_status status = return_to_fit(walk);
  if (status == TL_OK) status = jump_to(walk, critical);
  if (status == TL_UNBOUNDED) return find_open_end(walk, critical, end);
  if (status != TL_OK) return status;
  const double reached = coefficient(walk);
  *end = (tl_rank_end){{reached, reached}, {0, critical}};
  /* A plane through many tied rows takes as many degenerate pivots before it moves. */
  if (walk->test->bounds_only && fabs(reached - walk->test->coef[walk->j]) <= change) return TL_OK;

  status = walk_towards(walk, 0, change);
  end->coef[0] = coefficient(walk);
  end->statistic[0] = fmax(walk->t, 0);
  if (status == TL_OK) status = jump_to(walk, critical);
  const double beyond = critical + largest_pull(&walk->test->problem, walk->j);
  if (status == TL_OK) status = walk_towards(walk, beyond, change);
  end->statistic[1] = walk->t;
  return status == TL_UNBOUNDED ? TL_OK : status;
}

typedef struct {
  const tl_rank_test *test;
  tl_rank_end *ends;
} inversion;

static tl_status invert_one(tl_context *worker, void *data, int j) {
  const inversion *job = data;
  const int p = job->test->problem.x.p;
  rank_walk walk = {.context = worker,
                    .test = job->test,
                    .simplex = tl_simplex_new(worker, &job->test->problem),
                    .j = j,
                    .outward = TL_ZEROS(worker, double, p),
                    .inward = TL_ZEROS(worker, double, p),
                    .point = TL_NEW(worker, double, p)};
  tl_status status = walk.simplex ? TL_OK : TL_RANK_DEFICIENT;
  for (int upper = 0; upper < 2 && status == TL_OK; upper++) {
    set_pull(&walk, 0);
    walk.outward[j] = upper ? 1 : -1;
    walk.inward[j] = -walk.outward[j];
    status = find_end(&walk, &job->ends[2 * j + upper]);
  }
  return status;
}

tl_status tl_rank_invert(tl_context *context, const tl_rank_test *test, tl_rank_end *ends) {
  const double n = test->problem.x.n, p = test->problem.x.p;
  return tl_parallel_steps(context, test->problem.x.p, 20 * n * p * p * p, invert_one,
                           &(inversion){test, ends});
}

/* Rank scores. Raising the level by t adds t X'w to the pull and t w to the dual. */

static void make_room(tl_context *context, tl_rank_path *path, int p) {
  if (path->steps < path->capacity) return;
  if (path->capacity > INT32_MAX / 2) tl_escape(context, TL_NO_MEMORY);
  path->capacity = tl_max(PIVOTS_PER_POLL, 2 * path->capacity);
  const size_t used = (size_t)path->steps, wanted = (size_t)path->capacity, width = (size_t)p;
  path->from = tl_grow(context, path->from, used, wanted, sizeof(double));
  path->to = tl_grow(context, path->to, used, wanted, sizeof(double));
  path->fall = tl_grow(context, path->fall, used, wanted, width * sizeof(double));
  path->rows = tl_grow(context, path->rows, used, wanted, width * sizeof(int));
}

static double score_of(tl_simplex *simplex, const tl_slopes *slopes, int i) {
  const double lo = tl_slope_lo(slopes, i);
  return (tl_simplex_dual(simplex, i) - lo) / (tl_slope_hi(slopes, i) - lo);
}

static tl_status simplex_at_optimum(tl_context *context, const tl_problem *problem,
                                    tl_simplex **simplex) {
  const int p = problem->x.p;
  tl_solution fit = {.coef = TL_NEW(context, double, p), .basis = TL_NEW(context, int, p)};
  const tl_status status = tl_fit(context, problem, TL_METHOD_SCREEN, NULL, &fit);
  if (status != TL_OK) return status;
  if (fit.basis[p - 1] < 0 || !(*simplex = tl_simplex_new(context, problem)))
    return TL_RANK_DEFICIENT;
  tl_simplex_start(*simplex, fit.coef, fit.basis, p);
  return tl_simplex_descend(*simplex);
}

static const double *pull_per_level(tl_context *context, const tl_problem *problem, double sign) {
  const double *weight = problem->slopes.weight;
  double *pushes = TL_NEW(context, double, problem->x.n);
  double *pull = TL_ZEROS(context, double, problem->x.p);
  for (int i = 0; i < problem->x.n; i++) pushes[i] = sign * (weight ? weight[i] : 1);
  tl_matrix_accumulate(context, &problem->x, pushes, pull);
  return pull;
}

/* At the levels 0 and 1 the problem is on the edge of being unbounded. */
static const double LEVEL_ROUNDING = 1e-9;

tl_status tl_rank_scores(tl_context *context, const tl_problem *problem, double to, double *start,
                         tl_rank_path *path) {
  const int n = problem->x.n, p = problem->x.p;
  const double from = problem->slopes.hi, sign = to > from ? 1 : -1;
  tl_simplex *simplex = NULL;
  tl_status status = simplex_at_optimum(context, problem, &simplex);
  if (status != TL_OK) return status;
  for (int i = 0; i < n; i++) start[i] = score_of(simplex, &problem->slopes, i);
  double *scores = TL_CLONE(context, double, start, n);
  const double *change = pull_per_level(context, problem, sign);
  *path = (tl_rank_path){0};
  for (double left = fabs(to - from); left > 0 && status == TL_OK;) {
    make_room(context, path, p);
    int *rows = path->rows + tl_offset(p, path->steps);
    double *fall = path->fall + tl_offset(p, path->steps), travelled = 0;
    memcpy(rows, tl_simplex_basis(simplex), (size_t)p * sizeof *rows);
    status = tl_simplex_advance(simplex, change, left, &travelled);
    path->from[path->steps] = to - sign * left;
    left -= travelled;
    path->to[path->steps++] = to - sign * left;
    for (int k = 0; k < p; k++) {
      const double score = score_of(simplex, &problem->slopes, rows[k]);
      fall[k] = sign * (scores[rows[k]] - score);
      scores[rows[k]] = score;
    }
    if (status == TL_UNBOUNDED && left < LEVEL_ROUNDING) return TL_OK;
    if (path->steps % PIVOTS_PER_POLL == 0) tl_progress(context, 1 - left / fabs(to - from));
  }
  return status;
}
