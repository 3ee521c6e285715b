/* Setting the simplex up, and changing its problem. */
#include "base/random.h"
#include "kernel/screen.h"
#include "linalg/matrix.h"
#include "solver/rounding.h"
#include "solver/simplex_state.h"

#include <string.h>

/* An infinite slope becomes an exact penalty, at first this multiple of a bound on the gradient. */
static const double FIRST_CAP = 8;
/* The largest mean squared length of the rows under a borrowed whitening, relative to its own
 * rows'. */
static const double MOST_LEVERAGE = 100;
enum { FEWEST_ROWS_FOR_WINDOW = 300, FEWEST_ROWS_FOR_TWO = 3000 };

static bool read_slopes(tl_simplex *s, const tl_slopes *slopes) {
  tl_screen(s->context)->fill_slopes(slopes, (tl_range){0, s->n}, s->lo, s->hi);
  double largest = 0;
  bool valid = true, constrained = false;
  for (int i = 0, count = tl_rows_are_alike(slopes) ? 1 : s->n; i < count; i++) {
    const double jump = s->hi[i] - s->lo[i];
    valid &= s->lo[i] <= s->hi[i];
    constrained |= jump == INFINITY;
    largest = jump > largest && jump < INFINITY ? jump : largest;
  }
  s->constrained = constrained;
  s->slope_unit = largest > 0 ? 1 / largest : 1;
  return valid;
}

/* Rows count by the size of their kink, so that light ones keep their precision. NULL if all count
 * alike. */
static double *weigh_rows(const tl_simplex *s) {
  double *weight = s->change;
  if (tl_rows_are_alike(&s->problem.slopes) && s->lo[0] < s->hi[0]) return NULL;
  bool uniform = true;
  for (int i = 0; i < s->n; i++) {
    const double jump = (s->hi[i] - s->lo[i]) * s->slope_unit;
    weight[i] = jump < 1 ? jump : 1;
    uniform &= weight[i] > 0.999;
  }
  return uniform ? NULL : weight;
}

/* Should the weights lose rank, the rows present count alike, and `weight` is changed to say so. */
static tl_whitening whiten_present_rows(tl_simplex *s, double *weight) {
  const tl_whitening weighted = tl_whiten(s->context, &s->problem.x, weight);
  if (weighted.rank == s->p) return weighted;
  for (int i = 0; weight && i < s->n; i++) weight[i] = weight[i] > 0;
  return tl_whiten_leniently(s->context, &s->problem.x, weight);
}

static tl_simplex_rows new_rows(tl_context *context, int n, int p) {
  double **columns = tl_columns_new(context, n, p + 1);
  return (tl_simplex_rows){
      .z = tl_matrix_of(columns, n, p), .columns = columns, .residual = columns[p]};
}

static void allocate(tl_simplex *s) {
  tl_context *context = s->context;
  const int n = s->n, p = s->p, width = tl_padded(p);
  double **by_row = tl_columns_new(context, n + 1, 8);
  double **const row_fields[] = {&s->lo,    &s->hi,   &s->length, &s->reciprocal,
                                 &s->nudge, &s->side, &s->change, &s->speed};
  for (int k = 0; k < 8; k++) {
    *row_fields[k] = by_row[k];
    memset(by_row[k] + tl_padded(n + 1) - TL_MAX_LANES, 0, TL_MAX_LANES * sizeof(double));
  }
  memset(s->side, 0, (size_t)n * sizeof *s->side);
  double **const place_fields[] = {&s->point,    &s->basis_lo,     &s->basis_hi,  &s->anchor,
                                   &s->gradient, &s->pull,         &s->direction, &s->factor,
                                   &s->entering, &s->edges.square, &s->edges.rate};
  double *by_place = TL_ZEROS(context, double, tl_offset(width, 11));
  for (int k = 0; k < 11; k++) *place_fields[k] = by_place + tl_offset(width, k);
  s->highest = INFINITY;
  s->edges.p = p;
  s->edges.width = width;
  s->edges.component = tl_columns_new(context, p, p);
  s->basis_x = tl_columns_new(context, p, p + 1);
  s->basis = TL_NEW(context, int, 2 * p);
  s->basis_at = s->basis + p;

  s->listed = TL_NEW(context, int, (size_t)n + (size_t)p + TL_MAX_LANES);
  s->breakpoints = TL_NEW(context, tl_breakpoint, n);
  s->all = new_rows(context, n, p);
  for (int k = 0, outer = n; k < TL_WINDOWS; k++) {
    if (outer < (k == 0 ? FEWEST_ROWS_FOR_WINDOW : FEWEST_ROWS_FOR_TWO) || outer < 20 * p) return;
    const int capacity = outer = (int)fmin(outer / 2.0, 100 * sqrt((double)outer * p));
    s->window[k] = new_rows(context, capacity, p);
    s->window[k].capacity = capacity;
    s->window[k].origin = TL_NEW(context, int, capacity);
    s->window[k].outer_at = TL_NEW(context, int, capacity);
    s->window[k].moved = TL_NEW(context, double, p);
  }
}

static bool adopt_whitening(tl_simplex *s, tl_whitening whitening) {
  const int padded = tl_padded(s->n);
  if (whitening.rank < s->p) return false;
  s->whitening = whitening;
  tl_whiten_rows(s->context, &s->whitening, &s->problem.x, s->all.columns);
  for (int j = 0; j < s->p; j++)
    for (int i = s->n; i < padded; i++) s->all.columns[j][i] = 0;
  s->pivot->normalise(padded, s->p, s->all.columns, s->length, s->reciprocal);
  return true;
}

/* A borrowed whitening suits the rows unless some are far longer than its own, or not finite. */
static bool adopt_preconditioner(tl_simplex *s, const tl_preconditioner *preconditioner) {
  return preconditioner && adopt_whitening(s, preconditioner->whitening) &&
         s->dense->dot(s->n, s->length, s->length) / s->n <=
             MOST_LEVERAGE * s->p / preconditioner->weight;
}

static void draw_nudges(tl_simplex *s) {
  tl_random random = {0};
  for (int i = 0; i < tl_padded(s->n); i++) s->nudge[i] = TL_NUDGE * tl_random_uniform(&random);
}

/* What depends on y, the slopes and the pull, once the slopes are read. */
static void read_targets(tl_simplex *s) {
  s->response_spread = tl_response_spread(s->problem.y, s->n);
  memset(s->pull, 0, (size_t)s->p * sizeof *s->pull);
  if (s->problem.pull) tl_simplex_add_pull(s, 1, s->problem.pull);
  if (!s->constrained) return;
  s->cap = 0;
  double square = s->dense->dot(s->p, s->pull, s->pull);
  for (int i = 0; i < s->n; i++)
    square += pow(tl_simplex_slope(s, i, 1), 2) + pow(tl_simplex_slope(s, i, -1), 2);
  s->cap = FIRST_CAP * sqrt((square > 0 ? square : 1) * s->n / tl_max(s->p, 1));
}

/* The rows are orthonormal under `weight`, so least squares is one product. */
static const double *least_squares(tl_simplex *s, const double *weight) {
  double *weighted = s->speed, *white = s->direction;
  s->dense->multiply_each(s->n, s->length, s->problem.y, weighted);
  if (weight) s->dense->multiply_each(s->n, weighted, weight, weighted);
  memset(white, 0, (size_t)s->p * sizeof *white);
  tl_matrix_accumulate(s->context, &s->all.z, weighted, white);
  tl_unwhiten_step(s->context, &s->whitening, white, NULL, s->point);
  return s->point;
}

tl_simplex *tl_simplex_new_at(tl_context *context, const tl_problem *problem,
                              const tl_preconditioner *preconditioner, const double *coef,
                              const int *rows) {
  tl_simplex *s = TL_NEW(context, tl_simplex, 1);
  *s = (tl_simplex){.context = context,
                    .dense = tl_dense(context),
                    .pivot = tl_pivot(context),
                    .n = problem->x.n,
                    .p = problem->x.p,
                    .problem = *problem};
  if (!tl_vector_is_finite(problem->y, s->n)) return NULL;
  if (problem->pull && !tl_vector_is_finite(problem->pull, s->p)) return NULL;
  allocate(s);
  if (!read_slopes(s, &problem->slopes)) return NULL;
  double *weight = weigh_rows(s);
  if (!adopt_preconditioner(s, weight ? NULL : preconditioner) &&
      !adopt_whitening(s, whiten_present_rows(s, weight)))
    return NULL;
  draw_nudges(s);
  read_targets(s);
  tl_simplex_start(s, coef ? coef : least_squares(s, weight), rows, rows ? s->p : 0);
  return s;
}

tl_simplex *tl_simplex_new(tl_context *context, const tl_problem *problem) {
  return tl_simplex_new_at(context, problem, NULL, NULL, NULL);
}

void tl_simplex_start(tl_simplex *simplex, const double *coef, const int *rows, int count) {
  const bool usable = coef && tl_vector_is_finite(coef, simplex->p);
  for (int j = 0; j < simplex->p; j++) simplex->anchor[j] = usable ? coef[j] : 0;
  simplex->rows = &simplex->all;
  simplex->recent_crossings = sqrt(simplex->n);
  tl_simplex_build_basis(simplex, rows, count);
  tl_simplex_refresh(simplex, false);
}

static int place_of(const tl_simplex *s, int row) {
  int place = 0;
  while (s->basis[place] != row) place++;
  return place;
}

void tl_simplex_set_slopes(tl_simplex *simplex, int row, double lo, double hi) {
  const int side = (int)simplex->side[row];
  const double old = tl_simplex_slope(simplex, row, side);
  simplex->lo[row] = lo;
  simplex->hi[row] = hi;
  if (side != 0) {
    tl_simplex_add_row(simplex, row, tl_simplex_slope(simplex, row, side) - old);
    return;
  }
  const int place = place_of(simplex, row);
  simplex->basis_lo[place] = tl_simplex_slope(simplex, row, -1);
  simplex->basis_hi[place] = tl_simplex_slope(simplex, row, 1);
}

double tl_simplex_dual(tl_simplex *simplex, int row) {
  const int side = (int)simplex->side[row];
  const double lo = simplex->lo[row], hi = simplex->hi[row];
  if (side != 0 && !isinf(side > 0 ? hi : lo)) return side > 0 ? hi : lo;
  if (simplex->rates_stale) tl_simplex_update_rates(simplex);
  const double working =
      side != 0 ? side * simplex->cap : -simplex->edges.rate[place_of(simplex, row)];
  return fmin(hi, fmax(lo, working * simplex->reciprocal[row] / simplex->slope_unit));
}

int tl_simplex_side(const tl_simplex *simplex, int row) { return (int)simplex->side[row]; }

void tl_simplex_watch(tl_simplex *simplex, tl_side_watcher moved, void *data) {
  simplex->watcher = moved;
  simplex->watcher_data = data;
}
