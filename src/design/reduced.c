#include "design/reduced.h"

#include "kernel/dense.h"
#include "linalg/matrix.h"
#include "linalg/whiten.h"

#include <math.h>
#include <string.h>

/* A column with a smaller share than this in a dependence is not part of it. */
static const double NEGLIGIBLE = 1e-9;

static double length_of(const double *weight, const double *v, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += weight[i] * v[i] * v[i];
  return sqrt(sum);
}

/* Weighted rows, and z factored with those weights. */
typedef struct {
  const double *weight;
  double total;
} metric;

static metric metric_of(const double *weight, int n) {
  double total = 0;
  for (int i = 0; i < n; i++) total += weight[i];
  return (metric){weight, total};
}

/* Takes z and the first `count` dense columns out of v, and records that in its recipe. Returns the
 * length that is left. */
static double orthogonalise(tl_context *context, const tl_reduced *reduced, metric rows, int count,
                            double *v, double *recipe) {
  const tl_dense_kernels *dense = tl_dense(context);
  const tl_design *z = &reduced->z->design;
  const tl_matrix earlier = {z->n, count, reduced->dense.column};
  const tl_mark mark = tl_mark_now(context);
  double *weighted = TL_NEW(context, double, z->n), *on_z = TL_ZEROS(context, double, z->p);
  tl_design_project(context, z, rows.weight, v, on_z);
  dense->add_scaled(z->p, -1, on_z, recipe);
  for (int pass = 0; pass < 2 && count > 0; pass++) {
    double *overlap = TL_ZEROS(context, double, count);
    dense->multiply_each(z->n, rows.weight, v, weighted);
    tl_matrix_accumulate(context, &earlier, weighted, overlap);
    tl_matrix_combine(context, &earlier, -1 / rows.total, overlap, v, v);
    for (int k = 0; k < count; k++)
      dense->add_scaled(reduced->p, -overlap[k] / rows.total, reduced->recipe[k], recipe);
  }
  tl_release(context, mark);
  return length_of(rows.weight, v, z->n);
}

static void rescale(const tl_reduced *reduced, double scale, double *v, double *recipe) {
  for (int i = 0; i < reduced->dense.n; i++) v[i] *= scale;
  for (int k = 0; k < reduced->p; k++) recipe[k] *= scale;
}

static void reduce_dense(tl_context *context, const tl_matrix *x, tl_reduced *out) {
  const tl_design *z = &out->z->design;
  const metric rows = metric_of(out->presence, z->n);
  out->columns = tl_columns_new(context, z->n, x->p);
  out->dense = tl_matrix_of(out->columns, z->n, 0);
  for (int j = 0, last = x->p; j < x->p; j++) {
    double *v = memcpy(out->columns[out->kept], x->column[j], (size_t)z->n * sizeof *v);
    double *recipe = TL_ZEROS(context, double, out->p);
    recipe[z->p + j] = 1;
    out->length[z->p + j] = length_of(rows.weight, v, z->n);
    const double left = orthogonalise(context, out, rows, out->kept, v, recipe);
    double magnitude = 0;
    for (int k = z->p; k <= z->p + j; k++) magnitude += fabs(recipe[k]) * out->length[k];
    const bool is_kept = left > tl_alias_remainder(out->length[z->p + j], magnitude);
    if (is_kept) rescale(out, sqrt(rows.total) / left, v, recipe);
    const int place = is_kept ? out->kept++ : --last;
    out->dense_order[place] = j;
    out->recipe[place] = recipe;
  }
  out->dense.p = out->kept;
}

tl_status tl_reduced_reweigh(tl_context *context, tl_reduced *reduced, const double *weight) {
  const tl_design *z = &reduced->z->design;
  const tl_status status = z->factor(context, z, weight);
  const metric rows = metric_of(weight, z->n);
  for (int k = 0; k < reduced->kept && status == TL_OK; k++) {
    double *v = reduced->columns[k], *recipe = reduced->recipe[k];
    const double left = orthogonalise(context, reduced, rows, k, v, recipe);
    if (left > 0) rescale(reduced, sqrt(rows.total) / left, v, recipe);
  }
  return status;
}

tl_status tl_reduce(tl_context *context, const tl_entries *z, const tl_matrix *x,
                    const double *presence, const tl_sparse_library *library, tl_reduced *out) {
  const tl_twins twins = tl_separate_twins(context, z, presence);
  *out = (tl_reduced){.z = tl_sparse_design_new(context, &twins.z, library),
                      .twins = twins,
                      .p = z->p + x->p,
                      .presence = presence,
                      .dense_order = TL_NEW(context, int, x->p),
                      .recipe = TL_NEW(context, double *, x->p),
                      .length = TL_ZEROS(context, double, z->p + x->p)};
  const tl_status status = tl_sparse_design_reduce(context, out->z, presence);
  if (status != TL_OK) return status;
  for (int e = 0; e < z->count; e++) {
    const double value = z->value ? z->value[e] : 1;
    out->length[z->column[e]] += presence[z->row[e]] * value * value;
  }
  for (int j = 0; j < z->p; j++) out->length[j] = sqrt(out->length[j]);
  reduce_dense(context, x, out);
  out->design = tl_bordered_design(context, out->z, &out->dense);
  return TL_OK;
}

/* The original column at place j of a recipe. */
static int original_of(const tl_reduced *reduced, int j) {
  return j < reduced->z->design.p ? reduced->z->gram.order[j] : j;
}

void tl_reduced_expand(const tl_reduced *reduced, const double *coef, double *original) {
  const int sparse = reduced->z->design.p;
  for (int j = 0; j < reduced->p; j++) {
    double sum = j < sparse ? coef[j] : 0;
    for (int k = 0; k < reduced->kept; k++) sum += coef[sparse + k] * reduced->recipe[k][j];
    original[original_of(reduced, j)] = sum;
  }
  tl_twins_expand(&reduced->twins, original);
  for (int j = 0; j < sparse; j++)
    if (reduced->z->left_out[j] && original[original_of(reduced, j)] == 0)
      original[original_of(reduced, j)] = NAN;
  for (int k = reduced->kept; k < reduced->p - sparse; k++)
    original[sparse + reduced->dense_order[k]] = NAN;
}

void tl_reduced_pull(const tl_reduced *reduced, double *original, double *pull) {
  tl_twins_pull(&reduced->twins, original);
  const int sparse = reduced->z->design.p;
  for (int j = 0; j < sparse; j++) pull[j] = original[original_of(reduced, j)];
  for (int k = 0; k < reduced->kept; k++) {
    pull[sparse + k] = 0;
    for (int j = 0; j < reduced->p; j++)
      pull[sparse + k] += reduced->recipe[k][j] * original[original_of(reduced, j)];
  }
}

/* Aliasing in a given order ------------------------------------------------------------------- */

/* Coefficients whose columns cancel; the last column is that of the highest rank. */
typedef struct {
  int count, *column;
  double *coef;
} dependence;

typedef struct {
  const tl_reduced *reduced;
  int *by_rank;
  dependence *ending_at; /* for each column; `count` is 0 if none ends there */
  double *current;       /* the dependence in hand, on the original columns */
} echelon;

/* The recipe by which the kept sparse columns cancel column j; false if they do not. */
static bool cancel_column(tl_context *context, const tl_reduced *reduced, int j, double *recipe) {
  const tl_design *z = &reduced->z->design;
  const tl_mark mark = tl_mark_now(context);
  double *v = TL_NEW(context, double, z->n);
  memset(recipe, 0, (size_t)reduced->p * sizeof *recipe);
  recipe[j] = -1;
  z->multiply(context, z, (tl_range){0, z->n}, recipe, v);
  tl_design_project(context, z, reduced->presence, v, recipe);
  recipe[j] = 1;
  const bool cancels = length_of(reduced->presence, v, z->n) <=
                       TL_ALIAS_TOLERANCE * reduced->length[original_of(reduced, j)];
  tl_release(context, mark);
  return cancels;
}

static void subtract(const dependence *known, double *v) {
  const int last = known->count - 1;
  const double times = v[known->column[last]] / known->coef[last];
  for (int k = 0; k < last; k++) v[known->column[k]] -= times * known->coef[k];
  v[known->column[last]] = 0;
}

/* Cancels the dependence's columns from the highest rank down, until it ends at a new one. The
 * column that it `left_out` is part of it, however short beside the others. */
static const dependence *add_dependence(tl_context *context, echelon *form, int left_out,
                                        const double *recipe) {
  const tl_reduced *reduced = form->reduced;
  double *v = form->current, largest = 0;
  for (int j = 0; j < reduced->p; j++) v[original_of(reduced, j)] = recipe[j];
  tl_twins_expand(&reduced->twins, v);
  for (int j = 0; j < reduced->p; j++) largest = fmax(largest, fabs(v[j]) * reduced->length[j]);
  int count = 0;
  for (int rank = reduced->p - 1; rank >= 0; rank--) {
    const int j = form->by_rank[rank];
    if (j != left_out && fabs(v[j]) * reduced->length[j] <= NEGLIGIBLE * largest) v[j] = 0;
    if (v[j] != 0 && count == 0 && form->ending_at[j].count > 0) subtract(&form->ending_at[j], v);
    count += v[j] != 0;
  }
  if (count == 0) return NULL;
  dependence found = {0, TL_NEW(context, int, count), TL_NEW(context, double, count)};
  for (int rank = 0; found.count < count; rank++) {
    found.column[found.count] = form->by_rank[rank];
    found.coef[found.count] = v[form->by_rank[rank]];
    found.count += found.coef[found.count] != 0;
  }
  dependence *place = &form->ending_at[found.column[count - 1]];
  *place = found;
  return place;
}

static bool is_neutral(const dependence *found, const double *pull) {
  double sum = 0, size = 0;
  for (int k = 0; pull && k < found->count; k++) {
    sum += found->coef[k] * pull[found->column[k]];
    size += fabs(found->coef[k] * pull[found->column[k]]);
  }
  return fabs(sum) <= NEGLIGIBLE * size;
}

static tl_status find_dependences(tl_context *context, echelon *form, const double *pull) {
  const tl_reduced *reduced = form->reduced;
  const int sparse = reduced->z->design.p;
  double *scratch = TL_NEW(context, double, reduced->p);
  for (int j = 0; j < reduced->p; j++) {
    if (j < sparse ? !reduced->z->left_out[j] : j < sparse + reduced->kept) continue;
    const int column =
        j < sparse ? original_of(reduced, j) : sparse + reduced->dense_order[j - sparse];
    if (reduced->length[column] == 0) continue;
    if (j < sparse && !cancel_column(context, reduced, j, scratch)) return TL_NUMERICAL_FAILURE;
    const dependence *found =
        add_dependence(context, form, column, j < sparse ? scratch : reduced->recipe[j - sparse]);
    if (!found) return TL_NUMERICAL_FAILURE;
    if (!is_neutral(found, pull)) return TL_UNBOUNDED;
  }
  return TL_OK;
}

tl_status tl_reduced_alias(tl_context *context, const tl_reduced *reduced, const int *rank,
                           const double *pull, int count, double *coef) {
  const int p = reduced->p;
  echelon form = {reduced, TL_NEW(context, int, p), TL_ZEROS(context, dependence, p),
                  TL_NEW(context, double, p)};
  for (int j = 0; j < p; j++) {
    form.by_rank[rank[j]] = j;
    if (pull && pull[j] != 0 && reduced->length[j] == 0) return TL_UNBOUNDED;
  }
  /* The solver has since factored with other weights. */
  const tl_design *z = &reduced->z->design;
  tl_status status = z->factor(context, z, reduced->presence);
  if (status == TL_OK) status = find_dependences(context, &form, pull);
  for (int level = 0; level < count && status == TL_OK; level++) {
    double *b = coef + tl_offset(p, level);
    for (int j = 0; j < p; j++) b[j] = isnan(b[j]) ? 0 : b[j];
    for (int k = p - 1; k >= 0; k--) {
      const int j = form.by_rank[k];
      if (form.ending_at[j].count > 0) subtract(&form.ending_at[j], b);
      if (form.ending_at[j].count > 0 || reduced->length[j] == 0) b[j] = NAN;
    }
  }
  return status;
}
