/* The estimators solve, at each level, sum_i w_i x_i S_i = target, where S_i is the share of row i
 * that lies above the plane. So an event has the slopes 0 and w_i, and the target is the pull.
 *
 * Peng-Huang: only events have a kink, and the target falls by the hazard times the risk set.
 * Other rows join or leave the risk set as the plane passes them. Recurrent events are the same.
 * Portnoy: the target is (1 - tau) X'w. A censored row that the plane crossed at tau_i keeps the
 * share (1 - tau) / (1 - tau_i) above, so its lower slope moves with tau. The rows below the plane
 * move together through the pull, and a row's own slope is renewed only when the plane meets it. */
#include "model/censored.h"
#include "base/threads.h"
#include "linalg/matrix.h"
#include "solver/simplex.h"

#include <math.h>

/* How far past a breakpoint the next vertex is sought, in units of one row's weight. */
static const double OVERSHOOT = 1e-7;
/* Where only censored rows hold the plane, Portnoy's loss is flat along a ray and the quantile is
 * not identified. Their kinks are made shallower by this share, so that it is unbounded instead. */
static const double SHALLOWER = 1e-5;

typedef struct {
  double rate;           /* about weight / (1 - tau_i); 0 until the plane has crossed the row */
  double slope;          /* the lower slope that the simplex holds */
  int met;               /* the last step in which the plane met it */
  bool uncrossed, below; /* when this step began */
} censored_row;

typedef struct {
  tl_context *context;
  const tl_censored *problem;
  tl_simplex *simplex;
  censored_row *rows;
  int *met, met_count; /* the censored rows met in this step */
  int step;
  int above;            /* a row that was lately above the plane */
  double tau, crossing; /* the level, and the one credited to rows crossed on the way to it */
  double *drift;        /* Portnoy: d pull / d tau. Peng-Huang: the sum over the risk set. */
  double *scratch;      /* p */
} sweep;

static void add_row(const tl_matrix *x, int row, double scale, double *sum) {
  for (int j = 0; j < x->p; j++) sum[j] += scale * x->column[j][row];
}

static bool is_event(const tl_censored *problem, int row) {
  return problem->event[row] == TL_ROW_EVENT;
}

static void meet(sweep *s, int row) {
  if (is_event(s->problem, row) || s->problem->weight[row] == 0 || s->rows[row].met == s->step)
    return;
  s->rows[row].met = s->step;
  s->met[s->met_count++] = row;
}

static void meet_all(sweep *s) {
  for (int i = 0; i < s->problem->x.n; i++) meet(s, i);
}

static void note_move(void *data, int row, int old_side, int new_side) {
  (void)old_side;
  (void)new_side;
  meet(data, row);
}

/* An optimum that is no vertex lies on a flat line, so it identifies nothing either. */
static tl_status descend(sweep *s) {
  const tl_status status = tl_simplex_descend(s->simplex);
  for (int j = 0; j < s->problem->x.p && status == TL_OK; j++)
    if (tl_simplex_basis(s->simplex)[j] < 0) return TL_UNBOUNDED;
  return status;
}

/* Portnoy --------------------------------------------------------------------------------------*/

static double lower_slope(const sweep *s, int i) {
  return SHALLOWER * s->problem->weight[i] + (1 - s->tau) * s->rows[i].rate;
}

static void renew_slope(sweep *s, int i) {
  censored_row *row = &s->rows[i];
  const tl_matrix *x = &s->problem->x;
  const double weight = s->problem->weight[i];
  row->uncrossed = row->rate == 0;
  if (row->uncrossed) row->rate = (1 - SHALLOWER) * weight / (1 - s->crossing);
  const double slope = fmin(weight, lower_slope(s, i));
  if (row->below) {
    for (int j = 0; j < x->p; j++) s->scratch[j] = x->column[j][i];
    tl_simplex_add_pull(s->simplex, row->slope - slope, s->scratch);
  }
  row->slope = slope;
  tl_simplex_set_slopes(s->simplex, i, slope, weight);
}

/* An optimum that has met only renewed rows is the true one. Stale kinks are too shallow, so a
 * problem is unbounded only if it stays so with all of them renewed. */
static tl_status descend_renewing(sweep *s) {
  for (int renewed = 0;;) {
    while (renewed < s->met_count) renew_slope(s, s->met[renewed++]);
    const tl_status status = descend(s);
    if (status == TL_UNBOUNDED) meet_all(s);
    if (renewed == s->met_count) return status;
  }
}

/* A row that the plane has just come to rest on shows by its dual when it was reached. */
static void settle_row(sweep *s, int i) {
  censored_row *row = &s->rows[i];
  const int side = tl_simplex_side(s->simplex, i);
  if ((side < 0) != row->below)
    add_row(&s->problem->x, i, side < 0 ? -row->rate : row->rate, s->drift);
  row->below = side < 0;
  if (side > 0 && row->uncrossed) row->rate = 0;
  if (side == 0 && row->uncrossed)
    row->rate += (tl_simplex_dual(s->simplex, i) - lower_slope(s, i)) / (1 - s->tau);
}

/* With no row above it, a plane through a censored row is only a bound on the quantile. */
static bool is_only_a_bound(sweep *s) {
  const int *basis = tl_simplex_basis(s->simplex), n = s->problem->x.n;
  bool through_censored = false;
  for (int j = 0; j < s->problem->x.p; j++) through_censored |= !is_event(s->problem, basis[j]);
  for (int tried = 0; through_censored && tried < n; tried++, s->above = (s->above + 1) % n)
    if (tl_simplex_side(s->simplex, s->above) > 0 && s->problem->weight[s->above] > 0) return false;
  return through_censored;
}

static tl_status portnoy_step(sweep *s, double from) {
  const tl_matrix *x = &s->problem->x;
  tl_simplex_add_pull(s->simplex, s->tau - from, s->drift);
  const int *basis = tl_simplex_basis(s->simplex);
  for (int j = 0; j < x->p; j++)
    if (basis[j] >= 0) meet(s, basis[j]);
  const tl_status status = descend_renewing(s);
  for (int k = 0; k < s->met_count && status == TL_OK; k++) settle_row(s, s->met[k]);
  return status == TL_OK && is_only_a_bound(s) ? TL_UNBOUNDED : status;
}

/* d dual / d tau for a row in the basis. The simplex clips a dual to its slopes, so those are
 * widened while it is read. */
static double dual_speed(sweep *s, int i) {
  const double weight = s->problem->weight[i], probe = 1e-3 / s->problem->x.n;
  tl_simplex_set_slopes(s->simplex, i, -1, weight + 1);
  const double before = tl_simplex_dual(s->simplex, i);
  tl_simplex_add_pull(s->simplex, probe, s->drift);
  const double after = tl_simplex_dual(s->simplex, i);
  tl_simplex_add_pull(s->simplex, -probe, s->drift);
  tl_simplex_set_slopes(s->simplex, i, s->rows[i].slope, weight);
  return (after - before) / probe;
}

/* How far tau can rise before the dual of a row in the basis meets one of its slopes. */
static double room_at_vertex(sweep *s) {
  const int *basis = tl_simplex_basis(s->simplex);
  double room = 1;
  for (int j = 0; j < s->problem->x.p; j++) {
    const int i = basis[j];
    const double dual = tl_simplex_dual(s->simplex, i), speed = dual_speed(s, i);
    const double lowest = is_event(s->problem, i) ? 0 : lower_slope(s, i);
    const double closing = -speed - s->rows[i].rate;
    if (speed > 0) room = fmin(room, (s->problem->weight[i] - dual) / speed);
    if (closing > 0) room = fmin(room, (dual - lowest) / closing);
  }
  return fmax(room, 0);
}

/* Peng-Huang -----------------------------------------------------------------------------------*/

/* What a row adds to the risk set while it is above the plane. An entry cancels its own exit. */
static double risk_above(const tl_censored *problem, int i) {
  if (is_event(problem, i) && problem->method == TL_SWEEP_RECURRENT) return 0;
  return problem->event[i] == TL_ROW_ENTRY ? -problem->weight[i] : problem->weight[i];
}

/* The first step is tiny and has everyone at risk, which lifts the plane to the earliest events. */
static void start_risk_set(sweep *s) {
  const tl_matrix *x = &s->problem->x;
  for (int j = 0; j < x->p; j++) s->drift[j] = 0;
  double *risk = TL_NEW(s->context, double, x->n);
  for (int i = 0; i < x->n; i++) risk[i] = risk_above(s->problem, i);
  tl_matrix_accumulate(s->context, x, risk, s->drift);
}

/* Events leave the risk set by exactly what the target has moved, so one on the plane is partly at
 * risk. That keeps tied times right. */
static tl_status peng_huang_step(sweep *s, double from) {
  const tl_matrix *x = &s->problem->x;
  const bool recurrent = s->problem->method == TL_SWEEP_RECURRENT;
  const double hazard = recurrent ? s->tau - from : log1p(-from) - log1p(-s->tau);
  tl_simplex_add_pull(s->simplex, hazard, s->drift);
  const tl_status status = descend(s);
  if (s->step == 1) start_risk_set(s);
  for (int j = 0; j < x->p && !recurrent; j++) s->drift[j] *= 1 - hazard;
  for (int k = 0; k < s->met_count; k++) {
    const int i = s->met[k];
    const bool below = tl_simplex_side(s->simplex, i) < 0;
    if (below != s->rows[i].below)
      add_row(x, i, (below ? -1 : 1) * risk_above(s->problem, i), s->drift);
    s->rows[i].below = below;
  }
  return status;
}

/* The sweep ------------------------------------------------------------------------------------*/

/* The problem at level 0, where every row is above the plane. `simplex` is NULL without rank. */
static void start_sweep(tl_context *context, const tl_censored *problem, sweep *s) {
  const int n = problem->x.n, p = problem->x.p;
  *s = (sweep){.context = context,
               .problem = problem,
               .rows = TL_ZEROS(context, censored_row, n),
               .met = TL_NEW(context, int, n),
               .drift = TL_ZEROS(context, double, p),
               .scratch = TL_NEW(context, double, p)};
  tl_matrix_accumulate(context, &problem->x, problem->weight, s->drift);
  double *pull = TL_NEW(context, double, p), *lo = TL_NEW(context, double, n);
  for (int j = 0; j < p; j++) pull[j] = -s->drift[j];
  const bool flat_if_censored = problem->method != TL_SWEEP_PORTNOY;
  for (int i = 0; i < n; i++) lo[i] = flat_if_censored && !is_event(problem, i);
  const tl_slopes slopes = {.row_lo = lo, .hi = 1, .weight = problem->weight};
  s->simplex = tl_simplex_new(context, &(tl_problem){problem->x, problem->y, slopes, pull});
  if (s->simplex) tl_simplex_watch(s->simplex, note_move, s);
}

static tl_status rise_to(sweep *s, double tau, double crossing) {
  const double from = s->tau;
  s->tau = tau;
  s->crossing = crossing;
  s->met_count = 0;
  if (++s->step == 1) meet_all(s);
  return s->problem->method == TL_SWEEP_PORTNOY ? portnoy_step(s, from) : peng_huang_step(s, from);
}

static void reserve(tl_context *context, int p, int capacity, tl_censored_path *path) {
  path->tau = tl_grow(context, path->tau, (size_t)path->count, (size_t)capacity, sizeof(double));
  path->coef = tl_grow(context, path->coef, tl_offset(p, path->count), tl_offset(p, capacity),
                       sizeof(double));
}

static void record(sweep *s, double tau, tl_censored_path *path) {
  path->tau[path->count] = tau;
  tl_simplex_coef(s->simplex, path->coef + tl_offset(s->problem->x.p, path->count++));
  tl_progress(s->context, tau / s->problem->grid[s->problem->levels - 1]);
}

/* Crediting a crossing to the middle of its step makes the error of the grid second order. */
static tl_status sweep_grid(sweep *s, int levels, tl_censored_path *path) {
  for (int k = 0; k < levels; k++) {
    const double tau = s->problem->grid[k];
    const tl_status status = rise_to(s, tau, (s->tau + tau) / 2);
    if (status != TL_OK) return status;
    record(s, tau, path);
  }
  return TL_OK;
}

static bool repeats_last_plane(const tl_censored_path *path, int p) {
  const double *last = path->coef + tl_offset(p, path->count - 1);
  for (int j = 0; j < p; j++)
    if (fabs(last[j] - last[j - p]) > 1e-12 * fabs(last[j])) return false;
  return true;
}

/* Goes on from the first level. The last column repeats a plane, at the level where it ends. */
static tl_status sweep_vertices(sweep *s, tl_censored_path *path) {
  const int p = s->problem->x.p;
  const double end = s->problem->grid[s->problem->levels - 1], least = OVERSHOOT / s->problem->x.n;
  double overshoot = least;
  for (int capacity = 0;;) {
    if (path->count >= capacity) reserve(s->context, p, capacity = 2 * path->count + 64, path);
    const double room = room_at_vertex(s), breakpoint = fmin(s->tau + room, end);
    record(s, breakpoint, path);
    if (breakpoint + overshoot >= end) return TL_OK;
    const tl_status status = rise_to(s, breakpoint + overshoot, breakpoint);
    if (status != TL_OK) return status;
    path->count--;
    record(s, breakpoint, path);
    const bool stayed = repeats_last_plane(path, p);
    path->count -= stayed;
    overshoot = stayed && room == 0 ? 2 * overshoot : least;
  }
}

tl_status tl_censored_sweep(tl_context *context, const tl_censored *problem,
                            tl_censored_path *out) {
  sweep s;
  *out = (tl_censored_path){0};
  reserve(context, problem->x.p, problem->levels, out);
  start_sweep(context, problem, &s);
  if (!s.simplex) return TL_OK;
  tl_status status = sweep_grid(&s, problem->every_vertex ? 1 : problem->levels, out);
  if (status == TL_OK && problem->every_vertex) status = sweep_vertices(&s, out);
  return status == TL_UNBOUNDED ? TL_OK : status;
}

typedef struct {
  const tl_censored *problem;
  const tl_matrix *weights;
  double *coef;
} resampling;

static tl_status sweep_draw(tl_context *worker, void *data, int draw) {
  const resampling *job = data;
  tl_censored problem = *job->problem;
  problem.weight = job->weights->column[draw];
  problem.every_vertex = false;
  tl_censored_path path;
  const tl_status status = tl_censored_sweep(worker, &problem, &path);
  const size_t size = tl_offset(problem.x.p, problem.levels);
  const size_t reached = tl_offset(problem.x.p, path.count);
  double *coef = job->coef + size * (size_t)draw;
  for (size_t k = 0; k < size; k++) coef[k] = k < reached ? path.coef[k] : (double)NAN;
  return status;
}

tl_status tl_censored_draws(tl_context *context, const tl_censored *problem,
                            const tl_matrix *weights, double *coef) {
  const double work = 10.0 * problem->x.n * problem->x.p * problem->levels * weights->p;
  return tl_parallel_steps(context, weights->p, work, sweep_draw,
                           &(resampling){problem, weights, coef});
}
