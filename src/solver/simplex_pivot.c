/* Which edge to follow: the steepest, or the one that a moving pull opens first. */
#include "linalg/matrix.h"
#include "solver/simplex_state.h"

enum { WORK_BETWEEN_POLLS = 1 << 22 };

/* One pivot along the edge of `place`, forward (sign 1) or back. False if nothing stops it. */
static bool follow_edge(tl_simplex *s, int place, int sign, double gain) {
  const double length = sqrt(s->edges.square[place]);
  tl_simplex_read_edge(s, place, sign);
  const tl_step step = tl_simplex_find_step(s, length, gain - tl_simplex_tolerance(s) * length);
  if (step.at < 0) return false;
  tl_simplex_take_step(s, &step, place, -sign);
  tl_simplex_exchange(s, place, step.at);
  tl_simplex_consider_window(s, step.crossed);
  s->pivots++;
  const size_t work = tl_offset(s->rows->z.n, s->p) + tl_offset(3 * s->p, s->p);
  if (work >= WORK_BETWEEN_POLLS / 256 || s->pivots % 256 == 0) tl_poll(s->context);
  return true;
}

static bool fill_empty_place(tl_simplex *s) {
  const tl_edges *edges = &s->edges;
  int place = -1;
  double best = -1;
  for (int j = 0; j < s->p; j++) {
    const double score = s->basis[j] < 0 ? edges->rate[j] * edges->rate[j] / edges->square[j] : -1;
    place = score > best ? j : place;
    best = score > best ? score : best;
  }
  if (place < 0) return false;
  const int sign = edges->rate[place] > 0 ? 1 : -1;
  if (follow_edge(s, place, sign, fabs(edges->rate[place]))) return true;
  return sqrt(best) <= tl_simplex_tolerance(s) && follow_edge(s, place, -sign, 0);
}

tl_status tl_simplex_pivot_to_optimum(tl_simplex *s) {
  const double limit = 500.0 * (s->p + 10) + 4.0 * s->n;
  const int mend_every = 100 + 10 * s->p;
  if (s->rates_stale) tl_simplex_update_rates(s);
  for (int64_t count = 1; (double)count < limit; count++) {
    if (s->empty_places > 0) {
      if (!fill_empty_place(s)) return TL_UNBOUNDED;
      continue;
    }
    const int place =
        s->pivot->steepest(&s->edges, s->basis_lo, s->basis_hi, tl_simplex_tolerance(s));
    if (place < 0) return TL_OK;
    const double forward = s->edges.rate[place] + s->basis_lo[place];
    const double back = -s->edges.rate[place] - s->basis_hi[place];
    if (!follow_edge(s, place, forward > back ? 1 : -1, forward > back ? forward : back))
      return TL_UNBOUNDED;
    if (count % mend_every == 0) tl_simplex_refresh(s, true);
  }
  return TL_ITERATION_LIMIT;
}

/* Often enough to bound rounding's drift, and seldom enough to cost little beside the pivots. */
static void refresh_when_due(tl_simplex *s) {
  if (s->pivots - s->pivots_at_check > 100 + 4 * s->p + s->n / 8) tl_simplex_refresh(s, true);
}

/* If the basis held an outlying response, the updated residuals have lost their last digits. This
 * computes them afresh, and pivots on. */
static tl_status mend_long_fall(tl_simplex *s) {
  const double long_fall = 1e-5;
  for (;;) {
    double height = 0;
    for (int j = 0; j < s->p; j++)
      if (s->basis[j] >= 0) height = fmax(height, fabs(s->problem.y[s->basis[j]]));
    const bool has_fallen = height < long_fall * s->highest;
    if (has_fallen || height > s->highest) s->highest = height;
    if (!has_fallen) return TL_OK;
    tl_simplex_refresh(s, true);
    const tl_status status = tl_simplex_pivot_to_optimum(s);
    if (status != TL_OK) return status;
  }
}

tl_status tl_simplex_descend(tl_simplex *simplex) {
  refresh_when_due(simplex);
  const tl_status status = tl_simplex_pivot_to_optimum(simplex);
  return status == TL_OK ? mend_long_fall(simplex) : status;
}

/* `white` is a change of the pull in white coordinates and the problem's own scale. */
static void add_white_pull(tl_simplex *s, double scale, const double *white) {
  const double size = fabs(scale) * s->slope_unit * sqrt(s->dense->dot(s->p, white, white));
  s->dense->add_scaled(s->p, scale * s->slope_unit, white, s->pull);
  s->dense->add_scaled(s->p, scale * s->slope_unit, white, s->gradient);
  s->gradient_drift += size;
  if (size > s->gradient_size) s->gradient_size = size;
  s->rates_stale = true;
}

void tl_simplex_add_pull(tl_simplex *simplex, double scale, const double *change) {
  tl_whiten_gradient(simplex->context, &simplex->whitening, change, simplex->entering);
  add_white_pull(simplex, scale, simplex->entering);
}

tl_status tl_simplex_advance(tl_simplex *simplex, const double *change, double limit,
                             double *travelled) {
  tl_simplex *s = simplex;
  *travelled = 0;
  const tl_status status = tl_simplex_descend(s);
  if (status != TL_OK) return status;

  double *white = s->entering, *drift = s->factor;
  const tl_matrix edges = tl_matrix_of(s->edges.component, s->edges.width, s->p);
  tl_whiten_gradient(s->context, &s->whitening, change, white);
  s->dense->combine(&edges, (tl_range){0, edges.n}, s->slope_unit, white, NULL, drift);
  const double noise = 1e-12 * s->slope_unit * sqrt(s->dense->dot(s->p, white, white));
  int place = -1;
  double reach = limit;
  for (int j = 0; j < s->p; j++) {
    if (drift[j] * drift[j] <= noise * noise * s->edges.square[j]) continue;
    const double room =
        -(s->edges.rate[j] + (drift[j] > 0 ? s->basis_lo : s->basis_hi)[j]) / drift[j];
    place = room < reach ? j : place;
    reach = room < reach ? room : reach;
  }
  *travelled = reach > 0 ? reach : 0;
  if (isinf(reach)) return TL_OK;
  add_white_pull(s, *travelled, white);
  if (place < 0) return TL_OK;
  return follow_edge(s, place, drift[place] > 0 ? 1 : -1, 0) ? mend_long_fall(s) : TL_UNBOUNDED;
}
