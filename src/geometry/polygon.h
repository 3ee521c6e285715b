/* Convex polygons in the plane. */
#ifndef TL_GEOMETRY_POLYGON_H
#define TL_GEOMETRY_POLYGON_H

#include "base/context.h"

typedef struct {
  double x, y;
} tl_point;

/* The room that the corners of a polygon with this many sides need. */
static inline int tl_polygon_room(int sides) { return 2 * sides + 8; }

/* The polygon where normal_j'point >= bound[j] for each row j of the two-column `normals`, by
 * clipping a large square (Sutherland and Hodgman 1974). The origin should lie near it. Writes its
 * corners, counterclockwise, and returns their number: 0 if it is empty. */
int tl_polygon_within(tl_context *context, const tl_matrix *normals, const double *bound,
                      tl_point *corners);

#endif
