#include "kernel/chunk.h"
#include "kernel/dense.h"

/* A tile's 12 sums fill 16 registers. */
enum { TILE_WIDE = 4, TILE_NARROW = 3, GATHER_AHEAD = 96 };
enum { PANEL = TILE_WIDE * TILE_NARROW, PANEL_ROWS = 200 };

KERNEL double dot(int n, const double *a, const double *b) {
  vec sum[4] = {{0}};
  int i = 0;
  for (; i + 4 * LANES <= n; i += 4 * LANES) {
    UNROLL
    for (int k = 0; k < 4; k++) sum[k] += load(a + i + k * LANES) * load(b + i + k * LANES);
  }
  for (; i + LANES <= n; i += LANES) sum[0] += load(a + i) * load(b + i);
  if (i < n) sum[1] += load_first(a + i, n - i, 0) * load_first(b + i, n - i, 0);
  return lane_sum((sum[0] + sum[1]) + (sum[2] + sum[3]));
}

KERNEL void add_scaled(int n, double alpha, const double *x, double *y) {
  int i = 0;
  for (; i + 4 * LANES <= n; i += 4 * LANES) {
    UNROLL
    for (int k = i; k < i + 4 * LANES; k += LANES) store(y + k, load(y + k) + alpha * load(x + k));
  }
  for (; i + LANES <= n; i += LANES) store(y + i, load(y + i) + alpha * load(x + i));
  for (; i < n; i++) y[i] += alpha * x[i];
}

KERNEL void multiply_each(int n, const double *a, const double *b, double *out) {
  int i = 0;
  for (; i + LANES <= n; i += LANES) store(out + i, load(a + i) * load(b + i));
  for (; i < n; i++) out[i] = a[i] * b[i];
}

INLINE void combine_chunk(const sweep *terms, const double *start, int i, int vectors, int count,
                          double *out) {
  vec sum[CHUNK];
  sum_chunk(terms, terms->width, start, i, vectors, count, sum);
  UNROLL
  for (int k = 0; k < vectors; k++) store_first(out + i + k * LANES, count - k * LANES, sum[k]);
}

KERNEL void combine(const tl_matrix *x, tl_range rows, double alpha, const double *coef,
                    const double *start, double *out) {
  const int n = rows.count;
  int first = 0;
  do {
    sweep terms;
    aim_sweep(x, (tl_range){first, sweep_width(x->p - first)}, rows.from, alpha, coef, &terms);
    int i = 0;
    for (; i + CHUNK_ROWS <= n; i += CHUNK_ROWS)
      combine_chunk(&terms, start, i, CHUNK, CHUNK_ROWS, out);
    for (; i + 2 * LANES <= n; i += 2 * LANES) combine_chunk(&terms, start, i, 2, 2 * LANES, out);
    for (; i < n; i += LANES) combine_chunk(&terms, start, i, 1, n - i, out);
    start = out;
    first += terms.width;
  } while (first < x->p);
}

/* Knuth's two-sum gathers the exact leading products; the small terms go with its errors. */
KERNEL void combine_accurately(const tl_matrix *x, tl_range rows, double alpha, const double *coef,
                               const double *start, double *out) {
  for (int i = 0; i < rows.count; i += LANES) {
    const int left = rows.count - i;
    vec sum = start ? load_first(start + i, left, 0) : splat(0), error = splat(0);
    for (int j = 0; j < x->p; j++) {
      const vec a = load_first(x->column[j] + rows.from + i, left, 0), b = splat(alpha * coef[j]);
      const vec a_high = leading_bits(a), b_high = leading_bits(b);
      const vec term = a_high * b_high, total = sum + term, absorbed = total - sum;
      error += ((sum - (total - absorbed)) + (term - absorbed)) +
               (a_high * (b - b_high) + (a - a_high) * b);
      sum = total;
    }
    store_first(out + i, left, sum + error);
  }
}

/* Points `tile` at `width` columns from `first`, repeating the last column past the edge. */
INLINE void tile_columns(const tl_matrix *x, int first, int width, int row, const double **tile) {
  UNROLL
  for (int j = 0; j < width; j++) tile[j] = x->column[tl_min(first + j, x->p - 1)] + row;
}

KERNEL void accumulate(const tl_matrix *x, tl_range rows, const double *v, double *sum) {
  const int n = rows.count;
  for (int first = 0; first < x->p; first += TILE_WIDE) {
    const double *column[TILE_WIDE];
    tile_columns(x, first, TILE_WIDE, rows.from, column);
    vec even[TILE_WIDE] = {{0}}, odd[TILE_WIDE] = {{0}};
    int i = 0;
    for (; i + 2 * LANES <= n; i += 2 * LANES) {
      UNROLL
      for (int j = 0; j < TILE_WIDE; j++) {
        even[j] += load(v + i) * load(column[j] + i);
        odd[j] += load(v + i + LANES) * load(column[j] + i + LANES);
      }
    }
    for (; i < n; i += LANES) {
      UNROLL
      for (int j = 0; j < TILE_WIDE; j++)
        even[j] += load_first(v + i, n - i, 0) * load_first(column[j] + i, n - i, 0);
    }
    UNROLL
    for (int j = 0; j < TILE_WIDE; j++) even[j] += odd[j];
    add_lane_sums(even, x->p - first, sum + first);
  }
}

INLINE void cross_step(const double *const *left, const double *const *right, int i, int count,
                       vec sum[TILE_NARROW][TILE_WIDE]) {
  vec held[TILE_NARROW];
  UNROLL
  for (int k = 0; k < TILE_NARROW; k++) held[k] = load_first(right[k] + i, count, 0);
  UNROLL
  for (int j = 0; j < TILE_WIDE; j++) {
    const vec passing = in_register(load_first(left[j] + i, count, 0));
    UNROLL
    for (int k = 0; k < TILE_NARROW; k++) sum[k][j] += passing * held[k];
  }
}

/* out += A' panel, where the panel's rows start at 0. It stays in cache while A passes. Leaves out
 * the tiles below the diagonal, which meets its first column in row `diagonal`. The first tiles
 * each fetch the rows that follow in one column of A from there on. */
INLINE void cross_panel(const tl_matrix *a, tl_range rows, const tl_matrix *panel, int diagonal,
                        int stride, double *out) {
  int unfetched = a->p;
  for (int row = 0; row < a->p; row += TILE_WIDE) {
    const double *right[TILE_NARROW], *left[TILE_WIDE];
    tile_columns(a, row, TILE_WIDE, rows.from, left);
    for (int column = 0; column < panel->p; column += TILE_NARROW) {
      if (row - diagonal >= column + TILE_NARROW) continue;
      tile_columns(panel, column, TILE_NARROW, 0, right);
      vec sum[TILE_NARROW][TILE_WIDE] = {{{0}}};
      int i = 0;
      if (unfetched > diagonal) {
        const double *column_ahead = a->column[--unfetched] + rows.from;
        for (; i + LANES <= rows.count; i += LANES) {
          fetch_ahead(column_ahead + i, rows.count);
          cross_step(left, right, i, LANES, sum);
        }
      }
      for (; i + LANES <= rows.count; i += LANES) cross_step(left, right, i, LANES, sum);
      if (i < rows.count) cross_step(left, right, i, rows.count - i, sum);
      UNROLL
      for (int k = 0; k < TILE_NARROW; k++)
        if (column + k < panel->p)
          add_lane_sums(sum[k], a->p - row, out + tl_offset(stride, column + k) + row);
    }
  }
}

KERNEL void cross(const tl_matrix *a, const tl_matrix *b, tl_range rows, double *out) {
  for (int first = 0; first < b->p; first += PANEL) {
    const double *column[PANEL];
    const tl_matrix panel = {rows.count, tl_min(PANEL, b->p - first), column};
    tile_columns(b, first, PANEL, rows.from, column);
    cross_panel(a, rows, &panel, a->p, a->p, out + tl_offset(a->p, first));
  }
}

KERNEL void gram(const tl_matrix *x, tl_range rows, const double *weight, double *out) {
  double scaled[PANEL][PANEL_ROWS + TL_MAX_LANES] __attribute__((aligned(64)));
  const int size =
      tl_padded(tl_block_count(rows.count, tl_block_count(rows.count + 1, PANEL_ROWS)));
  for (int done = 0; done < rows.count; done += size) {
    const tl_range part = {rows.from + done, tl_min(size, rows.count - done)};
    for (int first = 0; first < x->p; first += PANEL) {
      const double *column[PANEL];
      const tl_matrix panel = {part.count, tl_min(PANEL, x->p - first), column};
      tile_columns(x, first, PANEL, part.from, column);
      for (int j = 0; weight && j < panel.p; j++) {
        multiply_each(part.count, weight + done, column[j], scaled[j]);
        column[j] = scaled[j];
      }
      const tl_matrix leading = {x->n, first + panel.p, x->column};
      cross_panel(&leading, part, &panel, first, x->p, out + tl_offset(x->p, first));
    }
  }
}

/* `vectors` vectors of rows, `count` rows in all, times the first `depth` rows of `factor`. */
INLINE void product_tile(const tl_matrix *x, int row, int vectors, int count, int depth,
                         const double *const *factor, vec sum[TILE_WIDE][TILE_NARROW]) {
  for (int d = 0; d < depth; d++) {
    vec held[TILE_NARROW];
    UNROLL
    for (int k = 0; k < vectors; k++)
      held[k] = in_register(load_first(x->column[d] + row + k * LANES, count, 0));
    UNROLL
    for (int j = 0; j < TILE_WIDE; j++) {
      UNROLL
      for (int k = 0; k < vectors; k++) sum[j][k] += factor[j][d] * held[k];
    }
  }
}

/* The rows of a tile of factors above their trailing zeros. */
INLINE int tile_depth(const double *const *factor, int height) {
  int depth = 0;
  for (int j = 0; j < TILE_WIDE; j++) {
    int used = height;
    while (used > depth && factor[j][used - 1] == 0) used--;
    depth = used;
  }
  return depth;
}

KERNEL void product(const tl_matrix *x, tl_range rows, const tl_matrix *by, double *const *out) {
  const int n = rows.count;
  for (int first = 0; first < by->p; first += TILE_WIDE) {
    const double *factor[TILE_WIDE];
    double *to[TILE_WIDE];
    tile_columns(by, first, TILE_WIDE, 0, factor);
    const int depth = tile_depth(factor, by->n);
    for (int j = 0; j < TILE_WIDE; j++) to[j] = out[tl_min(first + j, by->p - 1)];
    int i = 0;
    for (; i + TILE_NARROW * LANES <= n; i += TILE_NARROW * LANES) {
      vec sum[TILE_WIDE][TILE_NARROW] = {{{0}}};
      product_tile(x, rows.from + i, TILE_NARROW, LANES, depth, factor, sum);
      UNROLL
      for (int j = 0; j < TILE_WIDE; j++) {
        UNROLL
        for (int k = 0; k < TILE_NARROW; k++) store(to[j] + i + k * LANES, sum[j][k]);
      }
    }
    for (; i < n; i += LANES) {
      vec sum[TILE_WIDE][TILE_NARROW] = {{{0}}};
      product_tile(x, rows.from + i, 1, n - i, depth, factor, sum);
      UNROLL
      for (int j = 0; j < TILE_WIDE; j++) store_first(to[j] + i, n - i, sum[j][0]);
    }
  }
}

/* Adds the squares of a tile's first `width` columns to `count` rows of `out`. */
INLINE void add_tile_squares(vec sum[TILE_WIDE][TILE_NARROW], int width, int vectors, int count,
                             double *out) {
  UNROLL
  for (int k = 0; k < vectors; k++) {
    vec square = load_first(out + k * LANES, count, 0);
    UNROLL
    for (int j = 0; j < TILE_WIDE; j++)
      if (j < width) square += sum[j][k] * sum[j][k];
    store_first(out + k * LANES, count, square);
  }
}

KERNEL void product_lengths(const tl_matrix *x, tl_range rows, const tl_matrix *by, double *out) {
  const int n = rows.count;
  memset(out, 0, (size_t)n * sizeof *out);
  for (int first = 0; first < by->p && x->p > 0; first += TILE_WIDE) {
    const double *factor[TILE_WIDE], *own[TILE_WIDE];
    tile_columns(by, first, TILE_WIDE, 0, factor);
    tile_columns(x, first, TILE_WIDE, rows.from, own);
    const int depth = tile_depth(factor, by->n);
    int i = 0;
    for (; i + TILE_NARROW * LANES <= n; i += TILE_NARROW * LANES) {
      vec sum[TILE_WIDE][TILE_NARROW] = {{{0}}};
      UNROLL
      for (int j = 0; j < TILE_WIDE; j++) {
        UNROLL
        for (int k = 0; k < TILE_NARROW * LANES; k += TL_MAX_LANES) fetch_ahead(own[j] + i + k, n);
      }
      product_tile(x, rows.from + i, TILE_NARROW, LANES, depth, factor, sum);
      add_tile_squares(sum, by->p - first, TILE_NARROW, LANES, out + i);
    }
    for (; i < n; i += LANES) {
      vec sum[TILE_WIDE][TILE_NARROW] = {{{0}}};
      product_tile(x, rows.from + i, 1, n - i, depth, factor, sum);
      add_tile_squares(sum, by->p - first, 1, n - i, out + i);
    }
  }
  int i = 0;
  for (; i + LANES <= n; i += LANES) store(out + i, vec_sqrt(load(out + i)));
  if (i < n) store_first(out + i, n - i, vec_sqrt(load_first(out + i, n - i, 0)));
}

/* Two columns at a time share the indices, and keep more cache misses in flight. */
KERNEL void gather(const tl_matrix *x, const int *rows, int count, double *const *to, int at) {
  for (int j = 0; j < x->p; j += 2) {
    const int partner = tl_min(j + 1, x->p - 1);
    const double *first = x->column[j], *second = x->column[partner];
    double *first_to = to[j] + at, *second_to = to[partner] + at;
    int k = 0;
    for (; k + LANES <= count; k += LANES) {
      vec a = {0}, b = {0};
      UNROLL
      for (int m = 0; m < LANES; m++) {
        a[m] = first[rows[k + m]];
        b[m] = second[rows[k + m]];
      }
      store(first_to + k, a);
      store(second_to + k, b);
      if (k + GATHER_AHEAD >= count) continue;
      __builtin_prefetch(first + rows[k + GATHER_AHEAD]);
      __builtin_prefetch(second + rows[k + GATHER_AHEAD]);
    }
    for (; k < count; k++) {
      first_to[k] = first[rows[k]];
      second_to[k] = second[rows[k]];
    }
  }
}

KERNEL int list_nonzeros(int n, const double *v, int *list) {
  int i = 0, count = 0;
  for (; i + 64 <= n; i += 64) {
    uint64_t bits = 0;
    UNROLL
    for (int k = 0; k < 64; k += LANES)
      bits |= (uint64_t)lane_bits(load(v + i + k) != splat(0)) << k;
    count = append_lanes(bits, i, list, count);
  }
  for (; i < n; i++)
    if (v[i] != 0) list[count++] = i;
  return count;
}

const tl_dense_kernels KERNELS(dense) = {.dot = dot,
                                         .add_scaled = add_scaled,
                                         .multiply_each = multiply_each,
                                         .combine = combine,
                                         .combine_accurately = combine_accurately,
                                         .accumulate = accumulate,
                                         .cross = cross,
                                         .gram = gram,
                                         .product = product,
                                         .product_lengths = product_lengths,
                                         .gather = gather,
                                         .list_nonzeros = list_nonzeros};
