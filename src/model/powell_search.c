/* Between the hyperplanes x_i'b = y_i the loss is concave, so some global minimum is a vertex: a
 * plane through p rows. Those through p - 1 given rows form a line, which model/powell_line.h
 * searches whole. Both searches here move from line to line by Gaussian elimination. */
#include "base/random.h"
#include "base/threads.h"
#include "linalg/matrix.h"
#include "linalg/whiten.h"
#include "model/powell_line.h"

#include <math.h>
#include <string.h>

/* The multiply-adds that take as long as one row of a line search. */
enum { LINE_WORK = 50 };

/* A plane, and the directions in which it may move, in coordinates where X is orthonormal. Each is
 * a column of n + p numbers. A direction d has unit length and is held as (X d, d); the plane lies
 * at b from the starting one, and is held as (residuals, -b). So a step is one subtraction. */
typedef struct {
  double *plane, **direction;
  int directions;
} tableau;

typedef struct {
  const tl_powell *problem;
  tableau start;
  double bound;   /* the loss to beat */
  double *losses; /* for each task, the least that it found below the bound */
  double **moves; /* and the b that has it */
} search;

/* One task's share of a search. */
typedef struct {
  tl_context *context;
  const tl_powell *problem;
  tl_powell_line *line;
  double *loss, *move;
} searcher;

static tableau tableau_new(tl_context *context, const tl_matrix *x, int directions) {
  double **columns = tl_columns_new(context, x->n + x->p, directions + 1);
  return (tableau){columns[0], columns + 1, directions};
}

static searcher searcher_new(tl_context *context, const search *job, int task) {
  job->losses[task] = job->bound;
  return (searcher){context, job->problem, tl_powell_line_new(context, job->problem),
                    job->losses + task, job->moves[task]};
}

/* out = a u + b v; `out` may be u. */
static void mix(const searcher *s, double a, const double *u, double b, const double *v,
                double *out) {
  const int length = s->problem->x.n + s->problem->x.p;
  for (int i = 0; i < length; i++) out[i] = a * u[i] + b * v[i];
}

/* out = the unit combination of the directions u and v that leaves `row` where it is. */
static void hold_row(const searcher *s, int row, const double *u, const double *v, double *out) {
  const tl_matrix *x = &s->problem->x;
  const double ratio = u[row] / v[row];
  double squared = 0;
  for (int i = x->n; i < x->n + x->p; i++) squared += (u[i] - ratio * v[i]) * (u[i] - ratio * v[i]);
  mix(s, 1 / sqrt(squared), u, -ratio / sqrt(squared), v, out);
}

/* The one of the first `count` directions that moves `row` most, or -1 if none moves it. */
static int fastest_direction(const tableau *t, int count, int row) {
  int best = 0;
  for (int j = 1; j < count; j++)
    if (fabs(t->direction[j][row]) > fabs(t->direction[best][row])) best = j;
  return fabs(t->direction[best][row]) < TL_PARALLEL_SPEED ? -1 : best;
}

static void move_through(const searcher *s, int row, const double *plane, const double *direction,
                         double *out) {
  mix(s, 1, plane, -plane[row] / direction[row], direction, out);
}

/* Searches along direction j for a loss below `bound`, and records it if it is the task's best. */
static tl_line_minimum search_line(const searcher *s, const tableau *t, int j, double bound) {
  const tl_matrix *x = &s->problem->x;
  const tl_line_minimum found =
      tl_powell_line_minimum(s->line, t->plane, t->direction[j], (1 - TL_POWELL_PROGRESS) * bound);
  if (found.row >= 0 && found.loss < (1 - TL_POWELL_PROGRESS) * *s->loss) {
    *s->loss = found.loss;
    for (int k = 0; k < x->p; k++)
      s->move[k] = found.step * t->direction[j][x->n + k] - t->plane[x->n + k];
  }
  return found;
}

/* Searches every line of `t` that passes through `row`, and otherwise through later rows only.
 * deeper[k] is a tableau with k directions. */
static void search_through(const searcher *s, const tableau *t, int row, const tableau *deeper) {
  const int used = fastest_direction(t, t->directions, row);
  if (used < 0) return;
  const tableau *next = deeper + t->directions - 1;
  move_through(s, row, t->plane, t->direction[used], next->plane);
  for (int j = 0; j < next->directions; j++)
    hold_row(s, row, t->direction[j + (j >= used)], t->direction[used], next->direction[j]);
  if (next->directions == 1) {
    search_line(s, next, 0, *s->loss);
    return;
  }
  tl_poll(s->context);
  for (int later = row + 1; later + next->directions <= s->problem->x.n; later++)
    search_through(s, next, later, deeper);
}

static tl_status enumerate_from(tl_context *worker, void *data, int first_row) {
  const search *job = data;
  const tl_matrix *x = &job->problem->x;
  const searcher s = searcher_new(worker, job, first_row);
  tableau *deeper = TL_NEW(worker, tableau, x->p);
  for (int k = 1; k < x->p; k++) deeper[k] = tableau_new(worker, x, k);
  if (x->p == 1)
    search_line(&s, &job->start, 0, job->bound);
  else
    search_through(&s, &job->start, first_row, deeper);
  return TL_OK;
}

/* Moves along direction j until the plane passes through `row`, which the others then hold. */
static void pivot(const searcher *s, const tableau *t, int row, int j) {
  move_through(s, row, t->plane, t->direction[j], t->plane);
  for (int k = 0; k < t->directions; k++)
    if (k != j) hold_row(s, row, t->direction[k], t->direction[j], t->direction[k]);
}

/* A vertex whose rows are drawn from the first m, with m log-uniform between 2 p and n: so it may
 * lie near the starting plane or anywhere. A row that depends on those taken yields to the next. */
static tableau random_vertex(const searcher *s, const tableau *start, int stream) {
  const int n = s->problem->x.n, p = s->problem->x.p;
  const size_t bytes = (size_t)(n + p) * sizeof(double);
  const tableau t = tableau_new(s->context, &s->problem->x, p);
  memcpy(t.plane, start->plane, bytes);
  for (int j = 0; j < p; j++) memcpy(t.direction[j], start->direction[j], bytes);
  tl_random random = tl_random_stream(0, (uint64_t)stream);
  const int pool = (int)fmin(n, 2 * p * pow(n / (2.0 * p), tl_random_uniform(&random)));
  for (int free = p; free > 0; free--) {
    int row = tl_random_below(&random, pool), j = fastest_direction(&t, free, row);
    for (int tried = 1; j < 0 && tried < n; tried++)
      j = fastest_direction(&t, free, row = (row + 1) % n);
    if (j < 0) break;
    pivot(s, &t, row, j);
    double *const used = t.direction[j];
    t.direction[j] = t.direction[free - 1];
    t.direction[free - 1] = used;
  }
  return t;
}

/* Exchanges each row of the vertex in turn for the best of all, until none is replaced. */
static tl_status exchange_from(tl_context *worker, void *data, int start) {
  const search *job = data;
  const int p = job->problem->x.p;
  const searcher s = searcher_new(worker, job, start);
  const tableau t = random_vertex(&s, &job->start, start);
  double loss = INFINITY;
  for (int step = 0, settled = 0; settled < p && step / p < job->problem->max_steps; step++) {
    const tl_line_minimum found = search_line(&s, &t, step % p, loss);
    if (found.row >= 0) pivot(&s, &t, found.row, step % p);
    if (found.row >= 0) loss = found.loss;
    settled = found.row >= 0 ? 1 : settled + 1;
    tl_poll(worker);
  }
  return TL_OK;
}

static tableau starting_tableau(tl_context *context, const tl_powell *problem,
                                const tl_whitening *whitening, const double *coef) {
  const tl_matrix *x = &problem->x;
  const tableau t = tableau_new(context, x, x->p);
  tl_matrix_combine(context, x, -1, coef, problem->y, t.plane);
  tl_whiten_rows(context, whitening, x, t.direction);
  for (int k = 0; k < x->p; k++) {
    t.plane[x->n + k] = 0;
    for (int j = 0; j < x->p; j++) t.direction[j][x->n + k] = j == k;
  }
  return t;
}

/* Runs the tasks, which search about `lines` lines in all, and descends from their best plane. */
static tl_status improve(tl_context *context, const tl_powell *problem, tl_task task, int tasks,
                         double lines, tl_powell_fit *fit) {
  const tl_matrix *x = &problem->x;
  const tl_whitening whitening = tl_whiten_leniently(context, x, NULL);
  if (whitening.rank < x->p) return TL_RANK_DEFICIENT;
  search job = {problem, starting_tableau(context, problem, &whitening, fit->coef), fit->loss,
                TL_NEW(context, double, tasks), tl_columns_new(context, x->p, tasks)};
  tl_status status = tl_parallel_steps(context, tasks, LINE_WORK * lines * x->n, task, &job);
  if (status != TL_OK) return status;
  int best = 0;
  for (int k = 1; k < tasks; k++)
    if (job.losses[k] < (1 - TL_POWELL_PROGRESS) * job.losses[best]) best = k;
  if (!(job.losses[best] < fit->loss)) return TL_OK;
  /* The descent clears the rounding that the eliminations have left in the plane. */
  tl_powell_fit trial = {.coef = TL_NEW(context, double, x->p)};
  tl_unwhiten_step(context, &whitening, job.moves[best], fit->coef, trial.coef);
  status = tl_powell_descend(context, problem, &trial);
  if (status == TL_OK && trial.loss < (1 - TL_POWELL_PROGRESS) * fit->loss) {
    trial.coef = memcpy(fit->coef, trial.coef, (size_t)x->p * sizeof(double));
    *fit = trial;
  }
  return status;
}

tl_status tl_powell_enumerate(tl_context *context, const tl_powell *problem, tl_powell_fit *fit) {
  const int n = problem->x.n, p = problem->x.p;
  double lines = 1;
  for (int k = 1; k < p; k++) lines *= (double)(n - k) / k;
  const tl_status status =
      improve(context, problem, enumerate_from, p == 1 ? 1 : n - p + 1, lines, fit);
  fit->converged = true;
  return status;
}

tl_status tl_powell_exchange(tl_context *context, const tl_powell *problem, int starts,
                             tl_powell_fit *fit) {
  return improve(context, problem, exchange_from, starts, 4.0 * problem->x.p * starts, fit);
}
