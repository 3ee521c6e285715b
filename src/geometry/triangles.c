#include "geometry/triangles.h"

#include "base/threads.h"

#include <math.h>

enum { TASK_POINTS = 64, TRIANGLE_WORK = 10 };

typedef struct {
  double x, y;
} point;

typedef struct {
  const tl_mesh *mesh;
  const tl_matrix *points;
  int *triangle;
  double *shares;
} search;

static point row_of(const tl_matrix *m, int i) { return (point){m->column[0][i], m->column[1][i]}; }

/* The corners of a triangle, as seen from `origin`. */
static void corners_from(const tl_mesh *mesh, int triangle, point origin, point *corner) {
  for (int k = 0; k < 3; k++) {
    const point vertex = row_of(&mesh->vertices, mesh->corner[3 * triangle + k]);
    corner[k] = (point){vertex.x - origin.x, vertex.y - origin.y};
  }
}

static bool holds_origin(const point *corner, double *shares) {
  for (int k = 0; k < 3; k++) {
    const point a = corner[(k + 1) % 3], b = corner[(k + 2) % 3];
    shares[k] = a.x * b.y - a.y * b.x;
    if (shares[k] < 0) return false;
  }
  const double area = shares[0] + shares[1] + shares[2];
  for (int k = 0; k < 3; k++) shares[k] /= area;
  return area > 0;
}

static int nearest_on_edges(const tl_mesh *mesh, point target, double *shares) {
  double least = INFINITY;
  int nearest = 0;
  for (int triangle = 0; triangle < mesh->count; triangle++) {
    point corner[3];
    corners_from(mesh, triangle, target, corner);
    for (int k = 0; k < 3; k++) {
      const point a = corner[k], edge = {corner[(k + 1) % 3].x - a.x, corner[(k + 1) % 3].y - a.y};
      const double foot = -(a.x * edge.x + a.y * edge.y) / (edge.x * edge.x + edge.y * edge.y);
      const double along = foot > 0 ? (foot < 1 ? foot : 1) : 0;
      const double x = a.x + along * edge.x, y = a.y + along * edge.y;
      if (x * x + y * y > least) continue;
      least = x * x + y * y;
      nearest = triangle;
      shares[k] = 1 - along;
      shares[(k + 1) % 3] = along;
      shares[(k + 2) % 3] = 0;
    }
  }
  return nearest;
}

static int locate_point(const tl_mesh *mesh, point target, double *shares) {
  for (int triangle = 0; triangle < mesh->count; triangle++) {
    point corner[3];
    corners_from(mesh, triangle, target, corner);
    if (holds_origin(corner, shares)) return triangle;
  }
  return nearest_on_edges(mesh, target, shares);
}

static tl_status locate_block(tl_context *worker, void *data, int index) {
  (void)worker;
  const search *job = data;
  const tl_range rows = tl_block(job->points->n, TASK_POINTS, index);
  for (int i = rows.from; i < rows.from + rows.count; i++)
    job->triangle[i] =
        locate_point(job->mesh, row_of(job->points, i), job->shares + tl_offset(3, i));
  return TL_OK;
}

void tl_locate_in_mesh(tl_context *context, const tl_mesh *mesh, const tl_matrix *points,
                       int *triangle, double *shares) {
  tl_parallel_for(context, tl_block_count(points->n, TASK_POINTS),
                  (double)TRIANGLE_WORK * points->n * mesh->count, locate_block,
                  &(search){mesh, points, triangle, shares});
}
