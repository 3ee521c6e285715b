#include "infer/clusters.h"

#include "infer/basis.h"
#include "kernel/dense.h"
#include "linalg/eigen.h"
#include "linalg/matrix.h"

#include <math.h>

/* Clusters whose leverage is below this add at most as much, together, to any eigenvalue. */
static const double SLIGHT = 0.01;

/* The matrices L_g of the clusters that are not slight. One with fewer rows than columns is held as
 * its weighted rows Z_g instead, so that none takes more room than its rows do. */
typedef struct {
  int count;
  tl_matrix *parts;
  bool *as_rows;
} leverages;

static tl_matrix cluster_part(tl_context *context, const tl_clustering *clustering, const int *rows,
                              int count) {
  const int p = clustering->basis.p, height = tl_min(count, p);
  double *part = TL_NEW(context, double, tl_offset(height, p));
  const tl_mark mark = tl_mark_now(context);
  const double *weight = tl_vector_rows(context, clustering->weight, rows, count);
  if (count >= p) {
    tl_basis_gram(context, &clustering->x, &clustering->basis, rows, count, weight, part);
  } else {
    tl_basis_rows(context, &clustering->x, &clustering->basis, rows, count, part);
    for (int k = 0; weight && k < count; k++)
      for (int j = 0; j < p; j++) part[tl_offset(count, j) + (size_t)k] *= sqrt(weight[k]);
  }
  tl_release(context, mark);
  return tl_matrix_view(context, part, height, p);
}

static leverages gather_leverages(tl_context *context, const tl_clustering *clustering) {
  const int n = clustering->x.n, count = clustering->count;
  double *norms = TL_NEW(context, double, n), *trace = TL_ZEROS(context, double, count);
  int *start = TL_ZEROS(context, int, count + 2), *rows = TL_NEW(context, int, n);
  tl_matrix_product_lengths(context, &clustering->x, &clustering->basis, norms);
  for (int i = 0; i < n; i++) {
    const double weight = clustering->weight ? clustering->weight[i] : 1;
    trace[clustering->cluster[i]] += weight * norms[i] * norms[i];
    start[clustering->cluster[i] + 2]++;
  }
  for (int g = 0; g < count; g++) start[g + 2] += start[g + 1];
  for (int i = 0; i < n; i++) rows[start[clustering->cluster[i] + 1]++] = i;
  leverages out = {0, TL_NEW(context, tl_matrix, count), TL_NEW(context, bool, count)};
  for (int g = 0; g < count; g++) {
    if (trace[g] < SLIGHT) continue;
    const int size = start[g + 1] - start[g];
    out.as_rows[out.count] = size < clustering->basis.p;
    out.parts[out.count++] = cluster_part(context, clustering, rows + start[g], size);
    tl_poll(context);
  }
  return out;
}

/* sum += L_g^2, which for rows is Z'(Z (Z'Z)). */
static void add_square(tl_context *context, const tl_matrix *part, bool as_rows, double *sum) {
  const tl_dense_kernels *dense = tl_dense(context);
  const tl_range all = {0, part->n};
  const tl_mark mark = tl_mark_now(context);
  tl_matrix right = *part;
  if (as_rows) {
    double *gram = TL_NEW(context, double, tl_offset(part->p, part->p));
    double **product = tl_columns_new(context, part->n, part->p);
    tl_matrix_gram(context, part, NULL, gram);
    const tl_matrix leverage = tl_matrix_view(context, gram, part->p, part->p);
    dense->product(part, all, &leverage, product);
    right = tl_matrix_of(product, part->n, part->p);
  }
  dense->cross(part, &right, all, sum);
  tl_release(context, mark);
}

/* With shares s_g of the leverage and t_g = s_g^2 / (1 - s_g), the degrees of freedom are
 * 1 / (sum s_g^2 + (sum t_g)^2 - sum t_g^2): G - 1 for G equal clusters. */
static void count_degrees(tl_context *context, const leverages *all, const tl_matrix *axes,
                          double *df) {
  const int p = axes->p;
  double *t_sum = TL_ZEROS(context, double, p), *inverse_df = TL_ZEROS(context, double, p);
  double **turned = tl_columns_new(context, p, p);
  for (int g = 0; g < all->count; g++) {
    const tl_matrix *part = &all->parts[g];
    tl_dense(context)->product(part, (tl_range){0, part->n}, axes, turned);
    for (int j = 0; j < p; j++) {
      const double *other = all->as_rows[g] ? turned[j] : axes->column[j];
      const double share = fmin(tl_dense(context)->dot(part->n, turned[j], other), 1 - 1e-9);
      const double t = share * share / (1 - share);
      inverse_df[j] += share * share + 2 * t * t_sum[j];
      t_sum[j] += t;
    }
  }
  /* Where one cluster has all the leverage, nothing shows how it varies. */
  for (int j = 0; j < p; j++) df[j] = t_sum[j] > 1e6 ? 0 : 1 / inverse_df[j];
}

bool tl_cluster_degrees(tl_context *context, const tl_clustering *clustering, double *axes,
                        double *df) {
  const int p = clustering->basis.p;
  const tl_mark mark = tl_mark_now(context);
  const leverages all = gather_leverages(context, clustering);
  if (all.count > 0) {
    double *sum = TL_ZEROS(context, double, tl_offset(p, p));
    for (int g = 0; g < all.count; g++) add_square(context, &all.parts[g], all.as_rows[g], sum);
    tl_mirror_upper(p, sum);
    double *values = TL_NEW(context, double, p);
    tl_symmetric_eigen(context, p, sum, values, axes);
    const tl_matrix vectors = tl_matrix_view(context, axes, p, p);
    count_degrees(context, &all, &vectors, df);
    /* Directions that each belong to one cluster share the eigenvalue 1, so the axes mix them. */
    for (int j = 0; j < p; j++)
      if (values[j] > 1 - 1e-6) df[j] = 0;
  }
  tl_release(context, mark);
  return all.count > 0;
}
