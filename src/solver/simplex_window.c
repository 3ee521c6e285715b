/* Windows on the rows near the plane. Rows have unit length, so none beyond a window's radius can
 * cross before the plane has moved that far. Very many rows have two, one inside the other. */
#include "linalg/matrix.h"
#include "sample/select.h"
#include "solver/simplex_state.h"

enum { SHORT_LIVED = 3, LONGEST_DELAY = 64 };
/* The most of the rows round it that a window may hold, and the least for which two pay. */
static const double WIDEST = 0.35, NESTING_RATIO = 150;

static tl_simplex_rows *rows_round(tl_simplex *s, tl_simplex_rows *window) {
  return window == s->window ? &s->all : window - 1;
}

static int open_windows(const tl_simplex *s) {
  return s->rows == &s->all ? 0 : (int)(s->rows - s->window) + 1;
}

bool tl_simplex_stays_in_windows(const tl_simplex *s, double step) {
  for (const tl_simplex_rows *window = s->window; window < s->window + open_windows(s); window++) {
    double square = 0;
    for (int k = 0; k < s->p; k++) {
      const double moved = window->moved[k] + step * s->direction[k];
      square += moved * moved;
    }
    if (!(square <= window->radius * window->radius)) return false;
  }
  return true;
}

void tl_simplex_move_windows(tl_simplex *s, double step) {
  for (int k = 0; k < open_windows(s); k++) {
    s->dense->add_scaled(s->p, step, s->direction, s->window[k].moved);
    s->window[k].pivots++;
  }
}

static void open_window(tl_simplex *s, tl_simplex_rows *window, double wanted) {
  const tl_simplex_rows *outer = s->rows;
  const int n = outer->z.n;
  window->radius = tl_rough_quantile(s->context, outer->residual, n, wanted / n, true);
  int count = s->pivot->within(tl_padded(n), outer->residual, window->radius, s->listed);
  if (count + s->p > window->capacity) {
    window->wait = LONGEST_DELAY;
    return;
  }
  for (int j = 0; j < s->p; j++) {
    s->listed[count] = s->basis_at[j];
    s->basis_at[j] = count++;
    window->moved[j] = 0;
  }
  for (int k = 0; k < count; k++) {
    window->outer_at[k] = s->listed[k];
    window->origin[k] = tl_simplex_row_at(outer, s->listed[k]);
  }
  window->z.n = count;
  for (int j = 0; j <= s->p; j++) {
    const double *from = j < s->p ? outer->columns[j] : outer->residual;
    double *to = j < s->p ? window->columns[j] : window->residual;
    for (int k = 0; k < count; k++) to[k] = from[s->listed[k]];
    for (int k = count; k < tl_padded(count); k++) to[k] = j < s->p ? 0 : INFINITY;
  }
  s->rows = window;
  window->pivots = 0;
}

/* A window of k rows costs k a pivot, and a few passes over the rows round it to replace after
 * k / reach pivots. So the sizes are best spaced evenly, on a log scale, from 8 reach to n. */
void tl_simplex_consider_window(tl_simplex *s, int crossed) {
  s->recent_crossings += (crossed - s->recent_crossings) / 4;
  const int depth = open_windows(s);
  tl_simplex_rows *window = s->window + depth;
  if (depth == TL_WINDOWS || window->capacity == 0 || s->empty_places > 0) return;
  if (window->wait > 0) {
    window->wait--;
    return;
  }
  const double n = s->rows->z.n, least = 8 * (s->recent_crossings + 1) * sqrt(s->p);
  const bool nests = depth == 0 && window[1].capacity > 0 && n > NESTING_RATIO * least;
  const double wanted = fmax(nests ? cbrt(least * n * n) : sqrt(least * n), 6.0 * s->p);
  if (wanted < fmin(0.7 * window->capacity, WIDEST * n)) open_window(s, window, wanted);
}

void tl_simplex_close_window(tl_simplex *s) {
  tl_simplex_rows *window = s->rows, *outer = rows_round(s, window);
  window->delay = window->pivots < SHORT_LIVED ? tl_min(2 * window->delay + 1, LONGEST_DELAY) : 0;
  window->wait = window->delay;
  const int n = tl_padded(outer->z.n);
  tl_matrix_combine(s->context, &(tl_matrix){n, s->p, outer->z.column}, 1, window->moved, NULL,
                    s->change);
  s->pivot->shift(n, 1, s->change, s->nudge, outer->residual);
  for (int k = 0; k < window->z.n; k++) outer->residual[window->outer_at[k]] = window->residual[k];
  for (int j = 0; j < s->p; j++) s->basis_at[j] = window->outer_at[s->basis_at[j]];
  s->rows = outer;
}
