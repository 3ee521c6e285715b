#include "sparse/sparsify.h"

#include "sparse/forest.h"

#include <math.h>

enum { POLL_EVERY = 1 << 18, MANTISSA_BITS = 52 };

/* A level rises with a positive number, by 2^bits each time that it doubles. */
static inline int level_of(double x, int bits) {
  uint64_t pattern;
  memcpy(&pattern, &x, sizeof x);
  return (int)((pattern & INT64_MAX) >> (MANTISSA_BITS - bits));
}

static inline double least_at_level(int level, int bits) {
  const uint64_t pattern = (uint64_t)level << (MANTISSA_BITS - bits);
  double x;
  memcpy(&x, &pattern, sizeof x);
  return x;
}

/* Cliques ------------------------------------------------------------------------------------- */

/* The heaviest first, to within a factor of two. The order affects only the sample's variance. */
static void sort_roughly(tl_star star, tl_edge *sorted) {
  enum { OCTAVES = 16 };
  int top = 0, start[OCTAVES + 1] = {0};
  for (int k = 0; k < star.degree; k++) top = tl_max(top, level_of(star.weight[k], 0));
  for (int k = 0; k < star.degree; k++)
    start[tl_min(top - level_of(star.weight[k], 0), OCTAVES - 1) + 1]++;
  for (int octave = 1; octave < OCTAVES; octave++) start[octave] += start[octave - 1];
  for (int k = 0; k < star.degree; k++)
    sorted[start[tl_min(top - level_of(star.weight[k], 0), OCTAVES - 1)]++] =
        (tl_edge){.to = star.vertex[k], .weight = star.weight[k]};
}

/* The first of `count` edges whose cumulative weight reaches `target`, or the last. */
static inline int first_reaching(const tl_edge *cumulative, int count, double target) {
  int first = 0;
  for (; count > 1; count -= count / 2)
    first += cumulative[first + count / 2 - 1].weight < target ? count / 2 : 0;
  return first;
}

/* Each neighbour is joined to a heavier one, chosen in proportion to its weight. */
int tl_sample_clique(tl_star star, tl_random *random, tl_edge *scratch, tl_edge *out) {
  if (star.degree < 2) return 0;
  sort_roughly(star, scratch);
  double total = 0;
  for (int k = 0; k < star.degree; k++) total += star.weight[k];
  int count = 0;
  for (int k = 1; k < star.degree; k++) {
    const double heavier = scratch[k - 1].weight;
    const int partner = first_reaching(scratch, k, heavier * tl_random_uniform(random));
    out[count] =
        (tl_edge){scratch[k].to, scratch[partner].to, scratch[k].weight * (heavier / total)};
    count += out[count].weight > 0 && out[count].from != out[count].to;
    scratch[k].weight += heavier;
  }
  return count;
}

/* Graphs -------------------------------------------------------------------------------------- */

/* This is priority sampling (Duffield, Lund and Thorup 2007) with a threshold for each edge. Edges
 * come by falling priority, weight / uniform, and each joins the first of several forests in which
 * it closes no cycle. So the edges between two vertices are turned away from the priority at which
 * the last forest connects them. One that is lighter was kept with the chance weight / priority,
 * and takes that priority as its weight. */

enum { PRIORITY_BITS = 3, PRIORITIES = 2048 << PRIORITY_BITS };

/* Level l of priority has the edges start[l + 1], ..., start[l] - 1. */
static tl_edge *by_priority(tl_context *context, const tl_edge *edges, int count, tl_random *random,
                            int *start) {
  tl_edge *sorted = TL_NEW(context, tl_edge, count);
  uint16_t *level = TL_NEW(context, uint16_t, count);
  for (int e = 0; e < count; e++) {
    level[e] = (uint16_t)level_of(edges[e].weight / tl_random_uniform(random), PRIORITY_BITS);
    start[level[e]]++;
  }
  for (int l = PRIORITIES - 1, before = 0; l >= 0; l--) {
    before += start[l];
    start[l] = before - start[l];
  }
  for (int e = 0; e < count; e++) sorted[start[level[e]]++] = edges[e];
  return sorted;
}

/* The priority at which a forest connected u and v, or 0. `joined` is that at which each vertex
 * got its parent; it falls along every path. */
static double meeting_priority(const int *parent, const double *joined, int u, int v) {
  double priority = 0;
  while (u != v) {
    int *earlier = joined[u] >= joined[v] && parent[u] >= 0 ? &u : &v;
    if (parent[*earlier] < 0) return 0;
    priority = joined[*earlier];
    *earlier = parent[*earlier];
  }
  return priority;
}

int tl_sparsify(tl_context *context, int vertices, tl_edge *edges, int count, tl_random *random) {
  enum { LAST = TL_SAMPLED_DEGREE - 1 };
  if (count / TL_SAMPLED_DEGREE < vertices) return count;
  const tl_mark mark = tl_mark_now(context);
  int *start = TL_ZEROS(context, int, PRIORITIES + 1), *forest[TL_SAMPLED_DEGREE], kept = 0;
  const tl_edge *sorted = by_priority(context, edges, count, random, start);
  double *joined = TL_ZEROS(context, double, vertices);
  for (int k = 0; k <= LAST; k++) forest[k] = tl_forest_new(context, vertices);
  for (int l = PRIORITIES - 1; l >= 0; l--) {
    for (int e = start[l + 1]; e < start[l]; e++) {
      if (e % POLL_EVERY == 0) tl_poll(context);
      const int u = sorted[e].from, v = sorted[e].to;
      if (tl_forest_connects(forest[LAST], u, v)) continue;
      int k = 0, root;
      while ((root = tl_forest_join(forest[k], u, v)) < 0) k++;
      if (k == LAST) joined[root] = least_at_level(l, PRIORITY_BITS);
      edges[kept++] = sorted[e];
    }
  }
  for (int e = 0; e < kept; e++)
    edges[e].weight =
        fmax(edges[e].weight, meeting_priority(forest[LAST], joined, edges[e].from, edges[e].to));
  tl_release(context, mark);
  return kept;
}
