/* Finding two factors among sparse columns, and the products of the others with them. */
#include "linalg/matrix.h"
#include "sparse/crossed_state.h"

#include <string.h>

enum { POLL_EVERY = 1 << 10, WIDEST_BORDER = 2500 };

static bool is_indicator(const tl_compressed *columns, int j) {
  for (int e = columns->start[j]; columns->value && e < columns->start[j + 1]; e++)
    if (columns->value[e] != 1) return false;
  return true;
}

/* Marks the rows of column j, and returns whether none had that mark. */
static bool claims_rows(const tl_compressed *columns, int j, int mark, int *marks) {
  bool were_free = true;
  for (int e = columns->start[j]; e < columns->start[j + 1]; e++) {
    were_free &= marks[columns->index[e]] != mark;
    marks[columns->index[e]] = mark;
  }
  return were_free;
}

/* The two longest runs of indicators with no row in common, the longer first. */
static void find_factors(tl_context *context, const tl_compressed *columns, tl_range longest[2]) {
  const tl_mark mark = tl_mark_now(context);
  int *marks = TL_ZEROS(context, int, columns->length);
  longest[0] = longest[1] = (tl_range){0, 0};
  for (int j = 0; j < columns->lines;) {
    tl_range run = {j, 0};
    for (; j < columns->lines && is_indicator(columns, j); j++, run.count++)
      if (!claims_rows(columns, j, run.from + 1, marks)) break;
    j += run.count == 0;
    if (run.count > longest[1].count) longest[1] = run;
    if (run.count > longest[0].count) {
      longest[1] = longest[0];
      longest[0] = run;
    }
  }
  tl_release(context, mark);
}

static inline bool is_within(tl_range range, int j) {
  return j >= range.from && j - range.from < range.count;
}

static void find_links(tl_context *context, tl_crossed *self, const tl_sparse_gram *gram) {
  const tl_compressed *rows = &gram->rows, *columns = &gram->columns;
  const tl_range border = {self->graph->nodes, self->sparse};
  const int stars = self->graph->edges.lines, entries = rows->start[rows->lines];
  tl_compressed links = {stars, border.count, TL_ZEROS(context, int, stars + 1),
                         TL_NEW(context, int, border.count > 0 ? entries : 0), NULL};
  self->links = links;
  if (border.count == 0) return;
  int *latest = TL_NEW(context, int, border.count), count = 0;
  memset(latest, -1, (size_t)border.count * sizeof(int));
  self->link_of = memset(TL_NEW(context, int, entries), -1, (size_t)entries * sizeof(int));
  for (int s = 0; s < stars; s++) {
    const int column = gram->order[gram->core + s];
    for (int e = columns->start[column]; e < columns->start[column + 1]; e++) {
      for (int f = rows->start[columns->index[e]]; rows->index[f] < gram->core; f++) {
        const int j = rows->index[f] - border.from;
        if (j < 0) continue;
        if (latest[j] < links.start[s]) links.index[latest[j] = count++] = j;
        self->link_of[f] = latest[j];
      }
    }
    links.start[s + 1] = count;
    if (s % POLL_EVERY == 0) tl_poll(context);
  }
  self->links.value = TL_NEW(context, double, count);
}

/* A row's node, or the ground. */
static inline int node_of(const tl_compressed *rows, int nodes, int i) {
  return tl_line_count(rows, i) > 0 ? tl_min(rows->index[rows->start[i]], nodes) : nodes;
}

int tl_crossed_number(tl_context *context, tl_sparse_gram *gram) {
  const int p = gram->columns.lines;
  tl_range factors[2];
  find_factors(context, &gram->columns, factors);
  const int nodes = factors[1].count, core = p - factors[0].count;
  /* The border is held dense, so a wide one is better left to a general sparse factor. */
  if (nodes == 0 || core - nodes > tl_min(nodes, WIDEST_BORDER)) return 0;
  int next[] = {0, nodes, core};
  for (int j = 0; j < p; j++)
    gram->order[next[is_within(factors[1], j) ? 0 : is_within(factors[0], j) ? 2 : 1]++] = j;
  gram->core = core;
  return nodes;
}

tl_crossed *tl_crossed_new(tl_context *context, tl_sparse_gram *gram, int nodes) {
  const int n = gram->columns.length, stars = gram->columns.lines - gram->core;
  tl_crossed narrow = {.sparse = gram->core - nodes};
  narrow.rows = gram->rows = tl_compressed_transpose(context, &gram->columns, gram->order);
  int *node = TL_NEW(context, int, n);
  for (int i = 0; i < n; i++) node[i] = node_of(&gram->rows, nodes, i);
  narrow.graph =
      tl_bipartite_new(context, nodes, node, &gram->columns, gram->order + gram->core, stars);
  find_links(context, &narrow, gram);
  return tl_crossed_widen(context, &narrow, 0);
}

tl_crossed *tl_crossed_widen(tl_context *context, const tl_crossed *narrow, int count) {
  tl_crossed *self = TL_CLONE(context, tl_crossed, narrow, 1);
  const int border = self->border = narrow->sparse + count;
  double ***const blocks[] = {&self->c, &self->y, &self->r};
  for (int k = 0; k < 3; k++) {
    double **columns = TL_NEW(context, double *, border);
    for (int j = 0; j < border; j++)
      columns[j] =
          j < narrow->border ? (*blocks[k])[j] : TL_NEW(context, double, self->graph->edges.length);
    *blocks[k] = columns;
  }
  self->s = TL_NEW(context, double, tl_offset(border, border));
  self->factor = TL_NEW(context, double, tl_offset(border, border));
  self->scale = TL_NEW(context, double, border);
  return self;
}

static void add_row(const tl_crossed *self, int i, double weight) {
  const tl_compressed *rows = &self->rows;
  const tl_range border = {self->graph->nodes, self->sparse};
  const int node = node_of(rows, border.from, i), first = rows->start[i] + (node < border.from);
  int end = rows->start[i + 1];
  if (end > first && !is_within(border, rows->index[end - 1])) end--;
  for (int e = first; e < end; e++) {
    const int j = rows->index[e] - border.from;
    const double scale = weight * tl_compressed_value(rows, e);
    double *column = self->s + tl_offset(self->border, j);
    self->c[j][node] += scale;
    if (self->link_of[e] >= 0) self->links.value[self->link_of[e]] += scale;
    for (int f = first; f < end; f++)
      column[rows->index[f] - border.from] += scale * tl_compressed_value(rows, f);
  }
}

static void eliminate_star(const tl_crossed *self, int s) {
  const tl_compressed *links = &self->links;
  const tl_range star = {s, 1};
  for (int e = links->start[s]; e < links->start[s + 1]; e++) {
    const double scale = -links->value[e] * self->graph->inverse[s];
    const int j = links->index[e];
    tl_compressed_accumulate(&self->graph->edges, star, &scale, self->c[j]);
    tl_compressed_accumulate(links, star, &scale, self->s + tl_offset(self->border, j));
  }
}

void tl_crossed_fill(tl_context *context, const tl_crossed *self, const double *weight) {
  const tl_compressed *links = &self->links;
  memset(self->s, 0, tl_offset(self->border, self->border) * sizeof(double));
  if (self->sparse == 0) return;
  for (int j = 0; j < self->sparse; j++)
    memset(self->c[j], 0, (size_t)self->graph->edges.length * sizeof(double));
  memset(links->value, 0, (size_t)links->start[links->lines] * sizeof(double));
  for (int i = 0; i < self->rows.lines; i++) add_row(self, i, weight[i]);
  for (int j = 0; j < self->sparse; j++) self->scale[j] = self->s[tl_offset(self->border + 1, j)];
  for (int s = 0; s < links->lines; s++) {
    eliminate_star(self, s);
    if (s % POLL_EVERY == 0) tl_poll(context);
  }
}
