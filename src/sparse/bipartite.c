#include "sparse/bipartite.h"

#include "sparse/forest.h"

#include <math.h>

enum { POLL_EVERY = 1 << 14 };

static int edge_count(const tl_bipartite *graph) { return graph->edges.start[graph->edges.lines]; }

static void find_edges(tl_context *context, tl_bipartite *graph, const int *node_of,
                       const tl_compressed *columns, const int *which) {
  tl_compressed *edges = &graph->edges;
  const tl_mark mark = tl_mark_now(context);
  int *latest = TL_NEW(context, int, edges->length), count = 0;
  memset(latest, -1, (size_t)edges->length * sizeof(int));
  memset(graph->edge_of, -1, (size_t)graph->n * sizeof(int));
  for (int s = 0; s < edges->lines; s++) {
    for (int e = columns->start[which[s]]; e < columns->start[which[s] + 1]; e++) {
      const int i = columns->index[e], node = node_of[i];
      if (latest[node] < edges->start[s]) edges->index[latest[node] = count++] = node;
      graph->edge_of[i] = latest[node];
    }
    edges->start[s + 1] = count;
    if (s % POLL_EVERY == 0) tl_poll(context);
  }
  for (int i = 0; i < graph->n; i++)
    if (graph->edge_of[i] < 0) graph->edge_of[i] = count + node_of[i];
  tl_release(context, mark);
}

tl_bipartite *tl_bipartite_new(tl_context *context, int nodes, const int *node_of,
                               const tl_compressed *columns, const int *which, int count) {
  const int n = columns->length;
  tl_bipartite *graph = TL_NEW(context, tl_bipartite, 1);
  *graph = (tl_bipartite){
      .n = n,
      .nodes = nodes,
      .edges = {count, nodes + 1, TL_ZEROS(context, int, count + 1), TL_NEW(context, int, n), NULL},
      .edge_of = TL_NEW(context, int, n),
      .inverse = TL_NEW(context, double, count),
      .hub = TL_NEW(context, int, count),
      .is_grounded = TL_ZEROS(context, bool, nodes + 1)};
  find_edges(context, graph, node_of, columns, which);
  const int room = edge_count(graph) + nodes + 1;
  graph->edges.value = TL_NEW(context, double, room);
  graph->to_ground = graph->edges.value + edge_count(graph);
  graph->sample = TL_NEW(context, tl_edge, room);
  const int sampled = (int)fmin(room, (TL_SAMPLED_DEGREE + 1) * (nodes + 1.0));
  graph->factor = tl_laplacian_new(context, nodes + 1, sampled);
  return graph;
}

static void fill(tl_bipartite *graph, const double *weight) {
  const tl_compressed edges = graph->edges;
  memset(edges.value, 0, (size_t)(edge_count(graph) + edges.length) * sizeof(double));
  for (int i = 0; i < graph->n; i++) edges.value[graph->edge_of[i]] += weight[i];
  for (int s = 0; s < edges.lines; s++) {
    double total = 0, heaviest = 0;
    int hub = graph->nodes;
    for (int e = edges.start[s]; e < edges.start[s + 1]; e++) {
      total += edges.value[e];
      hub = edges.value[e] > heaviest ? edges.index[e] : hub;
      heaviest = edges.value[e] > heaviest ? edges.value[e] : heaviest;
    }
    graph->hub[s] = hub;
    graph->inverse[s] = isfinite(1 / total) ? 1 / total : 0;
  }
}

void tl_bipartite_ground(tl_context *context, tl_bipartite *graph, const double *weight) {
  const tl_compressed edges = graph->edges;
  const int ground = graph->nodes;
  const tl_mark mark = tl_mark_now(context);
  int *part = tl_forest_new(context, edges.length);
  fill(graph, weight);
  for (int s = 0; s < edges.lines; s++)
    for (int e = edges.start[s]; e < edges.start[s + 1]; e++)
      if (edges.value[e] > 0) tl_forest_join(part, edges.index[e], graph->hub[s]);
  for (int v = 0; v < ground; v++)
    if (graph->to_ground[v] > 0) tl_forest_join(part, v, ground);
  for (int v = 0; v < ground; v++)
    graph->is_grounded[v] = part[v] < 0 && v != tl_forest_root(part, ground);
  for (int e = 0; e < edge_count(graph); e++)
    if (graph->is_grounded[edges.index[e]]) edges.index[e] = ground;
  tl_release(context, mark);
}

void tl_bipartite_factor(tl_context *context, tl_bipartite *graph, const double *weight,
                         double ridge) {
  const tl_compressed edges = graph->edges;
  const tl_mark mark = tl_mark_now(context);
  tl_edge *scratch = TL_NEW(context, tl_edge, edges.length);
  tl_random random = tl_random_stream(0, 0);
  int count = 0;
  fill(graph, weight);
  for (int e = 0; e < edge_count(graph); e++)
    graph->to_ground[edges.index[e]] += ridge * edges.value[e];
  for (int s = 0; s < edges.lines; s++) {
    const tl_star star = {tl_line_count(&edges, s), edges.index + edges.start[s],
                          edges.value + edges.start[s]};
    count += tl_sample_clique(star, &random, scratch, graph->sample + count);
    if (s % POLL_EVERY == 0) tl_poll(context);
  }
  count = tl_sparsify(context, edges.length, graph->sample, count, &random);
  for (int v = 0; v < graph->nodes; v++)
    if (graph->to_ground[v] > 0 && !graph->is_grounded[v])
      graph->sample[count++] = (tl_edge){v, graph->nodes, graph->to_ground[v]};
  tl_laplacian_factor(context, &graph->factor, graph->sample, count, &random);
  tl_release(context, mark);
}

/* A star adds w (v - its weighted mean of v) to each node. Measuring from the hub keeps the
 * rounding of heavy edges from swamping the light ones. */
static inline __attribute__((always_inline)) void
multiply(const tl_bipartite *graph, int width, const double *restrict v, double *restrict out) {
  const tl_compressed edges = graph->edges;
  for (int j = 0; j < edges.length; j++)
    for (size_t at = tl_offset(width, j); at < tl_offset(width, j + 1); at++)
      out[at] = graph->to_ground[j] * v[at];
  for (int s = 0; s < edges.lines; s++) {
    if (tl_line_count(&edges, s) < 2) continue;
    double hub[TL_BATCH], mean[TL_BATCH] = {0};
    memcpy(hub, v + tl_offset(width, graph->hub[s]), (size_t)width * sizeof *v);
    for (int e = edges.start[s]; e < edges.start[s + 1]; e++) {
      const double *own = v + tl_offset(width, edges.index[e]);
      for (int k = 0; k < width; k++) mean[k] += edges.value[e] * (own[k] - hub[k]);
    }
    for (int k = 0; k < width; k++) mean[k] *= graph->inverse[s];
    for (int e = edges.start[s]; e < edges.start[s + 1]; e++) {
      const double *own = v + tl_offset(width, edges.index[e]), weight = edges.value[e];
      double *sum = out + tl_offset(width, edges.index[e]);
      for (int k = 0; k < width; k++) sum[k] += weight * (own[k] - hub[k] - mean[k]);
    }
  }
}

void tl_bipartite_multiply(const tl_bipartite *graph, int width, const double *v, double *out) {
  if (width == 1)
    multiply(graph, 1, v, out);
  else
    multiply(graph, TL_BATCH, v, out);
}
