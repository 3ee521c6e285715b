/* Points of the plane as mixtures of the corners of a triangulation. */
#ifndef TL_GEOMETRY_TRIANGLES_H
#define TL_GEOMETRY_TRIANGLES_H

#include "base/context.h"

typedef struct {
  tl_matrix vertices; /* two columns */
  int count;
  const int *corner; /* three vertices for each triangle, anticlockwise */
} tl_mesh;

/* For each finite point, its triangle and the three shares of the corners. A point outside the
 * mesh stands for the nearest point on it. */
void tl_locate_in_mesh(tl_context *context, const tl_mesh *mesh, const tl_matrix *points,
                       int *triangle, double *shares);

#endif
