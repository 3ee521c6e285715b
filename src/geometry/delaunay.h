/* The Delaunay triangulation of points on a grid. Whole coordinates make the test of orientation
 * exact, so points on a line or a circle, which real data are full of, need no special care. */
#ifndef TL_GEOMETRY_DELAUNAY_H
#define TL_GEOMETRY_DELAUNAY_H

#include "base/context.h"

typedef struct {
  int count;
  const int *x, *y; /* from 0 to 2^30; distinct points, sorted by x and then y */
  double aspect;    /* a cell's height over its width */
} tl_grid_points;

/* Returns the number of triangles. `corner` needs room for 6 * count, and gets three points for
 * each triangle, anticlockwise. */
int tl_delaunay(tl_context *context, const tl_grid_points *points, int *corner);

#endif
