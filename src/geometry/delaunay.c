/* A sweep from left to right makes some triangulation, and Lawson's flips make it Delaunay's.
 * Side e of the mesh runs from corner[e] to the next corner of its triangle, e / 3. */
#include "geometry/delaunay.h"

#include "sparse/compressed.h"

#include <math.h>

enum { POLL_EVERY = 1 << 16 };
/* Well above the rounding of the circle test, so that no flip is ever undone. */
static const double ON_CIRCLE = 1e-12;

typedef struct {
  const tl_grid_points *points;
  int *corner;
  int *twin; /* the same side in the triangle across it, or -1 */
  int *pending, pending_count;
  bool *is_pending;
} mesh;

static int next_side(int e) { return e % 3 == 2 ? e - 2 : e + 1; }

/* Twice the area, positive if the corners run anticlockwise. */
static int64_t turn(const tl_grid_points *points, int a, int b, int c) {
  const int *x = points->x, *y = points->y;
  return (int64_t)(x[b] - x[a]) * (y[c] - y[a]) - (int64_t)(y[b] - y[a]) * (x[c] - x[a]);
}

/* Fills the hollows of the lower (side 1) or upper (-1) outline, and returns the next corner. */
static int *sweep(const tl_grid_points *points, int side, int *outline, int *corner) {
  for (int i = 0, size = 0; i < points->count; outline[size++] = i++) {
    for (; size > 1 && side * turn(points, outline[size - 2], outline[size - 1], i) < 0; size--) {
      *corner++ = outline[size - 2];
      *corner++ = side > 0 ? i : outline[size - 1];
      *corner++ = side > 0 ? outline[size - 1] : i;
    }
  }
  return corner;
}

static void pair_sides(tl_context *context, const mesh *m, int sides) {
  int *number = TL_NEW(context, int, sides);
  for (int e = 0; e < sides; e++) number[e] = e;
  const tl_compressed leaving = tl_compress_columns(
      context, &(tl_entries){sides, m->points->count, sides, number, m->corner, NULL});
  for (int e = 0; e < sides; e++) {
    const int to = m->corner[next_side(e)];
    m->twin[e] = -1;
    for (int k = leaving.start[to]; k < leaving.start[to + 1] && m->twin[e] < 0; k++)
      if (m->corner[next_side(leaving.index[k])] == m->corner[e]) m->twin[e] = leaving.index[k];
    if (e % POLL_EVERY == 0) tl_poll(context);
  }
}

/* Is point d clearly inside the circle through the three corners of a triangle? */
static bool in_circle(const tl_grid_points *points, const int *triangle, int d) {
  double sum = 0, size = 0;
  for (int k = 0; k < 3; k++) {
    const double across = points->x[triangle[k]] - points->x[d];
    const double up = points->aspect * (points->y[triangle[k]] - points->y[d]);
    const double term = (across * across + up * up) *
                        (double)turn(points, d, triangle[(k + 1) % 3], triangle[(k + 2) % 3]);
    sum += term;
    size += fabs(term);
  }
  return sum > ON_CIRCLE * size;
}

static void queue_side(mesh *m, int e) {
  if (!m->is_pending[e]) m->pending[m->pending_count++] = e;
  m->is_pending[e] = true;
}

static void join(const mesh *m, int e, int other) {
  m->twin[e] = other;
  if (other >= 0) m->twin[other] = e;
}

/* Replaces side e by the other diagonal of its two triangles, if that is better. */
static void flip(mesh *m, int e) {
  const int f = m->twin[e];
  if (f < 0) return;
  const int before_e = next_side(next_side(e)), before_f = next_side(next_side(f));
  if (!in_circle(m->points, m->corner + e - e % 3, m->corner[before_f])) return;
  const int outside_e = m->twin[before_e], outside_f = m->twin[before_f];
  m->corner[e] = m->corner[before_f];
  m->corner[f] = m->corner[before_e];
  join(m, e, outside_f);
  join(m, f, outside_e);
  join(m, before_e, before_f);
  const int outer[] = {e, f, next_side(e), next_side(f)};
  for (int k = 0; k < 4; k++) queue_side(m, outer[k]);
}

int tl_delaunay(tl_context *context, const tl_grid_points *points, int *corner) {
  int *outline = TL_NEW(context, int, points->count);
  const int sides = (int)(sweep(points, -1, outline, sweep(points, 1, outline, corner)) - corner);
  mesh m = {.points = points,
            .corner = corner,
            .twin = TL_NEW(context, int, sides),
            .pending = TL_NEW(context, int, sides),
            .is_pending = TL_ZEROS(context, bool, sides)};
  pair_sides(context, &m, sides);
  for (int e = 0; e < sides; e++) queue_side(&m, e);
  for (unsigned tried = 0; m.pending_count > 0; tried++) {
    const int e = m.pending[--m.pending_count];
    m.is_pending[e] = false;
    flip(&m, e);
    if (tried % POLL_EVERY == 0) tl_poll(context);
  }
  return sides / 3;
}
