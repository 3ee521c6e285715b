#include "geometry/triangles.h"

#include "base/threads.h"

#include <math.h>

enum { TASK_POINTS = 64, POINT_WORK = 300, LEAF_TRIANGLES = 4 };

typedef struct {
  double x, y;
} point;

typedef struct {
  point low, high;
} box;

typedef struct {
  box bounds;
  int triangle;
} item;

/* A hierarchy of bounding boxes. Node 1 holds all the items, and node k's are halved between nodes
 * 2k and 2k + 1, across each axis in turn. */
typedef struct {
  const tl_mesh *mesh;
  item *items;
  box *nodes;
  const tl_matrix *points;
  int *triangle;
  double *shares;
} search;

/* The nearest point of the mesh found so far. */
typedef struct {
  double squared_distance, *shares;
  int triangle;
} match;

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

static void try_edges(const tl_mesh *mesh, int triangle, point target, match *best) {
  point corner[3];
  corners_from(mesh, triangle, target, corner);
  for (int k = 0; k < 3; k++) {
    const point a = corner[k], edge = {corner[(k + 1) % 3].x - a.x, corner[(k + 1) % 3].y - a.y};
    const double foot = -(a.x * edge.x + a.y * edge.y) / (edge.x * edge.x + edge.y * edge.y);
    const double along = foot > 0 ? (foot < 1 ? foot : 1) : 0;
    const double x = a.x + along * edge.x, y = a.y + along * edge.y;
    if (x * x + y * y > best->squared_distance) continue;
    *best = (match){x * x + y * y, best->shares, triangle};
    best->shares[k] = 1 - along;
    best->shares[(k + 1) % 3] = along;
    best->shares[(k + 2) % 3] = 0;
  }
}

static double lesser(double a, double b) { return a < b ? a : b; }
static double greater(double a, double b) { return a > b ? a : b; }

static box joined(box a, box b) {
  return (box){{lesser(a.low.x, b.low.x), lesser(a.low.y, b.low.y)},
               {greater(a.high.x, b.high.x), greater(a.high.y, b.high.y)}};
}

static double squared_distance(const box *b, point target) {
  const double x = greater(greater(b->low.x - target.x, target.x - b->high.x), 0);
  const double y = greater(greater(b->low.y - target.y, target.y - b->high.y), 0);
  return x * x + y * y;
}

static double twice_centre(const item *one, bool vertical) {
  const box *b = &one->bounds;
  return vertical ? b->low.y + b->high.y : b->low.x + b->high.x;
}

/* Hoare's selection: puts the half with the lower centres first. */
static void halve(item *items, int count, bool vertical) {
  const int middle = count / 2;
  for (int from = 0, to = count - 1; from < to;) {
    const double pivot = twice_centre(items + middle, vertical);
    int i = from, j = to;
    while (i <= j) {
      while (twice_centre(items + i, vertical) < pivot) i++;
      while (twice_centre(items + j, vertical) > pivot) j--;
      if (i > j) break;
      const item kept = items[i];
      items[i++] = items[j];
      items[j--] = kept;
    }
    if (j < middle) from = i;
    if (i > middle) to = j;
  }
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is the logarithm of `count`
static box build(box *nodes, size_t node, item *items, int count, bool vertical) {
  box bounds = items[0].bounds;
  if (count <= LEAF_TRIANGLES) {
    for (int k = 1; k < count; k++) bounds = joined(bounds, items[k].bounds);
  } else {
    const int half = count / 2;
    halve(items, count, vertical);
    bounds = joined(build(nodes, 2 * node, items, half, !vertical),
                    build(nodes, 2 * node + 1, items + half, count - half, !vertical));
  }
  return nodes[node] = bounds;
}

static bool box_holds(const box *b, point p) {
  return (b->low.x <= p.x) & (p.x <= b->high.x) & (b->low.y <= p.y) & (p.y <= b->high.y);
}

/* The triangle that holds the target, or -1. */
// NOLINTNEXTLINE(misc-no-recursion): as above
static int find_holder(const search *job, size_t node, tl_range span, point target,
                       double *shares) {
  if (!box_holds(job->nodes + node, target)) return -1;
  if (span.count > LEAF_TRIANGLES) {
    const int half = span.count / 2;
    const int found = find_holder(job, 2 * node, (tl_range){span.from, half}, target, shares);
    if (found >= 0) return found;
    const tl_range rest = {span.from + half, span.count - half};
    return find_holder(job, 2 * node + 1, rest, target, shares);
  }
  for (int k = 0; k < span.count; k++) {
    const item *one = job->items + span.from + k;
    if (!box_holds(&one->bounds, target)) continue;
    point corner[3];
    corners_from(job->mesh, one->triangle, target, corner);
    if (holds_origin(corner, shares)) return one->triangle;
  }
  return -1;
}

/* Looks in the nearer half first, and skips one that cannot hold a nearer point. */
// NOLINTNEXTLINE(misc-no-recursion): as above
static void find_nearest(const search *job, size_t node, tl_range span, point target, match *best) {
  if (span.count <= LEAF_TRIANGLES) {
    for (int k = 0; k < span.count; k++)
      try_edges(job->mesh, job->items[span.from + k].triangle, target, best);
    return;
  }
  const int half = span.count / 2;
  const tl_range halves[2] = {{span.from, half}, {span.from + half, span.count - half}};
  const double gap[2] = {squared_distance(job->nodes + 2 * node, target),
                         squared_distance(job->nodes + 2 * node + 1, target)};
  for (size_t turn = 0; turn < 2; turn++) {
    const size_t side = turn ^ (size_t)(gap[1] < gap[0]);
    if (gap[side] < best->squared_distance || best->triangle < 0)
      find_nearest(job, 2 * node + side, halves[side], target, best);
  }
}

static tl_status locate_block(tl_context *worker, void *data, int index) {
  (void)worker;
  const search *job = data;
  const tl_range rows = tl_block(job->points->n, TASK_POINTS, index);
  for (int i = rows.from; i < rows.from + rows.count; i++) {
    const tl_range all = {0, job->mesh->count};
    const point target = row_of(job->points, i);
    match best = {INFINITY, job->shares + tl_offset(3, i), -1};
    best.triangle = find_holder(job, 1, all, target, best.shares);
    if (best.triangle < 0) find_nearest(job, 1, all, target, &best);
    job->triangle[i] = best.triangle;
  }
  return TL_OK;
}

void tl_locate_in_mesh(tl_context *context, const tl_mesh *mesh, const tl_matrix *points,
                       int *triangle, double *shares) {
  const tl_mark mark = tl_mark_now(context);
  item *items = TL_NEW(context, item, mesh->count);
  for (int t = 0; t < mesh->count; t++) {
    point corner[3];
    corners_from(mesh, t, (point){0, 0}, corner);
    items[t] = (item){{corner[0], corner[0]}, t};
    for (int k = 1; k < 3; k++)
      items[t].bounds = joined(items[t].bounds, (box){corner[k], corner[k]});
  }
  /* The deepest level has fewer than count / 2 nodes, since each parent holds over four items. */
  box *nodes = TL_NEW(context, box, mesh->count + 2);
  build(nodes, 1, items, mesh->count, false);
  tl_parallel_for(context, tl_block_count(points->n, TASK_POINTS), (double)POINT_WORK * points->n,
                  locate_block, &(search){mesh, items, nodes, points, triangle, shares});
  tl_release(context, mark);
}
