#include "geometry/polygon.h"

#include <math.h>
#include <string.h>

/* Both as multiples of the distance to the farthest side. */
static const double SQUARE = 1e3, ON_SIDE = 1e-10;

typedef struct {
  tl_point normal;
  double bound, tolerance;
} side;

static double height(side edge, tl_point at) {
  return at.x * edge.normal.x + at.y * edge.normal.y - edge.bound;
}

static int clip(side edge, const tl_point *corners, int count, int room, tl_point *out) {
  int kept = 0;
  for (int k = 0; k < count && kept + 2 <= room; k++) {
    const tl_point from = corners[k], to = corners[k + 1 < count ? k + 1 : 0];
    const double here = height(edge, from), next = height(edge, to);
    const double low = here < next ? here : next, high = here < next ? next : here;
    if (here >= -edge.tolerance) out[kept++] = from;
    if (low >= -edge.tolerance || high <= edge.tolerance) continue;
    const double share = here / (here - next);
    out[kept++] = (tl_point){from.x + share * (to.x - from.x), from.y + share * (to.y - from.y)};
  }
  return kept;
}

int tl_polygon_within(tl_context *context, const tl_matrix *normals, const double *bound,
                      tl_point *corners) {
  const double *x = normals->column[0], *y = normals->column[1];
  double size = 0;
  for (int j = 0; j < normals->n; j++) {
    if (!isfinite(bound[j])) return 0;
    size = fmax(size, fabs(bound[j]) / sqrt(x[j] * x[j] + y[j] * y[j]));
  }
  const int room = tl_polygon_room(normals->n);
  const tl_mark mark = tl_mark_now(context);
  tl_point *clipped = TL_NEW(context, tl_point, room);
  const double reach = SQUARE * size;
  const tl_point square[] = {{-reach, -reach}, {reach, -reach}, {reach, reach}, {-reach, reach}};
  memcpy(corners, square, sizeof square);
  int count = 4;
  for (int j = 0; j < normals->n; j++) {
    count = clip((side){{x[j], y[j]}, bound[j], ON_SIDE * size}, corners, count, room, clipped);
    memcpy(corners, clipped, (size_t)count * sizeof *corners);
  }
  tl_release(context, mark);
  return count;
}
