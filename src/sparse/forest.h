/* Disjoint sets of vertices, joined by size. Paths are not compressed, so they keep the order in
 * which the sets met. */
#ifndef TL_SPARSE_FOREST_H
#define TL_SPARSE_FOREST_H

#include "base/context.h"

#include <string.h>

/* Each vertex's parent; a root has minus the size of its set. */
static inline int *tl_forest_new(tl_context *context, int vertices) {
  return memset(TL_NEW(context, int, vertices), -1, (size_t)vertices * sizeof(int));
}

static inline int tl_forest_root(const int *parent, int v) {
  while (parent[v] >= 0) v = parent[v];
  return v;
}

static inline bool tl_forest_connects(const int *parent, int u, int v) {
  return tl_forest_root(parent, u) == tl_forest_root(parent, v);
}

/* Returns the root that got a parent, or -1 if u and v were in one set. */
static inline int tl_forest_join(int *parent, int u, int v) {
  const int a = tl_forest_root(parent, u), b = tl_forest_root(parent, v);
  if (a == b) return -1;
  const int larger = parent[a] <= parent[b] ? a : b, smaller = a + b - larger;
  parent[larger] += parent[smaller];
  parent[smaller] = larger;
  return smaller;
}

#endif
