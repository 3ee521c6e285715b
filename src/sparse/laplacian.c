#include "sparse/laplacian.h"

#include <limits.h>
#include <math.h>
#include <string.h>

enum { POLL_EVERY = 1024, DEGREES = 256 };

/* In a random order, the k vertices that are left have 2 edges / k each, at most. */
tl_laplacian tl_laplacian_new(tl_context *context, int vertices, int edges) {
  const int room = (int)fmin(edges * (1 + log(vertices)), INT_MAX);
  return (tl_laplacian){TL_NEW(context, int, vertices),
                        {vertices, vertices, TL_ZEROS(context, int, vertices + 1),
                         TL_NEW(context, int, room), TL_NEW(context, double, room)},
                        TL_ZEROS(context, double, vertices),
                        room};
}

/* By rising degree, with ties at random, and the ground last. Returns each vertex's place. */
static int *order_vertices(tl_context *context, tl_laplacian *factor, const tl_edge *edges,
                           int count, tl_random *random) {
  const int ground = factor->shares.lines - 1;
  int *degree = TL_ZEROS(context, int, ground + 1), *shuffled = TL_ZEROS(context, int, ground);
  int *place = TL_NEW(context, int, ground + 1), start[DEGREES + 1] = {0};
  for (int e = 0; e < count; e++) {
    degree[edges[e].from]++;
    degree[edges[e].to]++;
  }
  for (int v = 0; v < ground; v++) {
    const int other = tl_random_below(random, v + 1);
    shuffled[v] = shuffled[other];
    shuffled[other] = v;
    degree[v] = tl_min(degree[v], DEGREES - 1);
    start[degree[v] + 1]++;
  }
  for (int d = 1; d < DEGREES; d++) start[d] += start[d - 1];
  for (int k = 0; k < ground; k++) place[shuffled[k]] = start[degree[shuffled[k]]]++;
  place[ground] = ground;
  for (int v = 0; v <= ground; v++) factor->order[place[v]] = v;
  return place;
}

/* The graph that is left. Each edge is on the list of the end that goes first: `to` is its other
 * end, and `from` the next edge of that list, or -1. */
typedef struct {
  const int *place;
  tl_edge *edges;
  int *first;
  /* The star in hand; `slot` is each vertex's place in it, or -1. */
  int *vertex, *slot, *freed;
  double *weight;
} graph;

static inline void insert(graph *left, int at, tl_edge edge) {
  const int owner = left->place[edge.from] < left->place[edge.to] ? edge.from : edge.to;
  left->edges[at] = (tl_edge){left->first[owner], edge.from + edge.to - owner, edge.weight};
  left->first[owner] = at;
}

/* Merges parallel edges, and notes a free place in `edges` for each neighbour. */
static tl_star take_star(graph *left, int v) {
  int degree = 0;
  for (int e = left->first[v]; e >= 0; e = left->edges[e].from) {
    const int to = left->edges[e].to;
    if (left->slot[to] < 0) {
      left->vertex[degree] = to;
      left->weight[degree] = 0;
      left->freed[degree] = e;
      left->slot[to] = degree++;
    }
    left->weight[left->slot[to]] += left->edges[e].weight;
  }
  for (int k = 0; k < degree; k++) left->slot[left->vertex[k]] = -1;
  return (tl_star){degree, left->vertex, left->weight};
}

/* A line with no room keeps only its pivot, which leaves the factor definite. */
static void record(tl_laplacian *factor, int t, tl_star star) {
  tl_compressed *shares = &factor->shares;
  const int from = shares->start[t], count = star.degree <= factor->room - from ? star.degree : 0;
  double total = 0;
  for (int k = 0; k < star.degree; k++) total += star.weight[k];
  factor->inverse[t] = isfinite(1 / total) ? 1 / total : 0;
  for (int k = 0; k < count; k++) {
    shares->index[from + k] = star.vertex[k];
    shares->value[from + k] = star.weight[k] * factor->inverse[t];
  }
  shares->start[t + 1] = from + count;
}

void tl_laplacian_factor(tl_context *context, tl_laplacian *factor, tl_edge *edges, int count,
                         tl_random *random) {
  const int n = factor->shares.lines;
  const size_t bytes = (size_t)n * sizeof(int);
  const tl_mark mark = tl_mark_now(context);
  graph left = {.place = order_vertices(context, factor, edges, count, random),
                .edges = edges,
                .first = memset(TL_NEW(context, int, n), -1, bytes),
                .vertex = TL_NEW(context, int, n),
                .slot = memset(TL_NEW(context, int, n), -1, bytes),
                .freed = TL_NEW(context, int, n),
                .weight = TL_NEW(context, double, n)};
  tl_edge *scratch = TL_NEW(context, tl_edge, n), *tree = TL_NEW(context, tl_edge, n);
  for (int e = 0; e < count; e++) insert(&left, e, edges[e]);
  for (int t = 0; t < n; t++) {
    const tl_star star = take_star(&left, factor->order[t]);
    record(factor, t, star);
    const int added = tl_sample_clique(star, random, scratch, tree);
    for (int k = 0; k < added; k++) insert(&left, left.freed[k], tree[k]);
    if (t % POLL_EVERY == 0) tl_poll(context);
  }
  tl_release(context, mark);
}

static inline __attribute__((always_inline)) void solve(const tl_laplacian *factor, int width,
                                                        double *v) {
  const tl_compressed shares = factor->shares;
  double own[TL_BATCH];
  for (int t = 0; t < shares.lines; t++) {
    memcpy(own, v + tl_offset(width, factor->order[t]), (size_t)width * sizeof *v);
    for (int e = shares.start[t]; e < shares.start[t + 1]; e++) {
      double *other = v + tl_offset(width, shares.index[e]);
      const double share = shares.value[e];
      for (int k = 0; k < width; k++) other[k] += share * own[k];
    }
  }
  for (int t = shares.lines - 1; t >= 0; t--) {
    double *place = v + tl_offset(width, factor->order[t]);
    for (int k = 0; k < width; k++) own[k] = place[k] * factor->inverse[t];
    for (int e = shares.start[t]; e < shares.start[t + 1]; e++) {
      const double *other = v + tl_offset(width, shares.index[e]);
      for (int k = 0; k < width; k++) own[k] += shares.value[e] * other[k];
    }
    memcpy(place, own, (size_t)width * sizeof *v);
  }
}

void tl_laplacian_solve(const tl_laplacian *factor, int width, double *v) {
  if (width == 1)
    solve(factor, 1, v);
  else
    solve(factor, TL_BATCH, v);
}
