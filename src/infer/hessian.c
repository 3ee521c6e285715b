#include "infer/hessian.h"

#include "infer/basis.h"
#include "linalg/cholesky.h"
#include "linalg/eigen.h"
#include "linalg/matrix.h"
#include "sample/locate.h"

#include <math.h>

static const double TRIWEIGHT_PEAK = 35.0 / 32, NORMAL_975 = 1.959963984540054;
/* Bandwidths have settled once none changes by more than this factor. */
static const double SETTLED = 1.3;
/* A kernel that holds only its own row, of leverage l, is scaled in each round by its multiple over
 * TRIWEIGHT_PEAK sqrt(l). That factor is kept above the first of these, so that it cannot close,
 * and below the others in the first round, the second, and from then on, so that it cannot run
 * away. */
static const double LEAST_GROWTH = 2, MOST_GROWTH[] = {3, 2, 1};

static double normal_density(double z) { return 0.3989422804014327 * exp(-0.5 * z * z); }

/* Hall and Sheather's (1988) half-width in probability for n rows, or Bofinger's (1975). */
static double level_bandwidth(double z, double n, bool hall_sheather) {
  const double shape = pow(normal_density(z), 2) / (2 * z * z + 1);
  return hall_sheather ? cbrt(1.5 * NORMAL_975 * NORMAL_975 * shape / n)
                       : pow(4.5 * shape * shape / n, 0.2);
}

/* The root of the mean leverage. */
static double usual_norm(const tl_white_design *design) { return sqrt(design->x.p / design->size); }

typedef struct {
  const tl_equations *equations;
  bool relative; /* to the rows' norms */
  double *distance;
} distance_job;

static void measure_rows(tl_context *worker, const void *data, tl_range rows, double *tied) {
  (void)worker;
  const distance_job *job = data;
  const tl_white_design *design = job->equations->design;
  const double usual = usual_norm(design);
  for (int i = rows.from; i < rows.from + rows.count; i++) {
    double distance = fabs(job->equations->residuals[i]);
    if (job->relative) distance *= usual / fmax(design->norms[i], 1e-3 * usual);
    if (distance == 0) *tied += tl_or_one(design->mass, i);
    job->distance[i] = distance;
  }
}

static double least_positive(const double *values, int n) {
  double least = INFINITY;
  for (int i = 0; i < n; i++)
    if (values[i] > 0 && values[i] < least) least = values[i];
  return least;
}

/* Siddiqui's quotient: the distance within which a share 2 h of the non-zero residuals lie, over h.
 * Under a limit on the bandwidths, residuals are measured against their rows' norms. */
double tl_common_sparsity(tl_context *context, const tl_equations *equations, double widest) {
  const tl_white_design *design = equations->design;
  const int n = design->x.n;
  const double tau = equations->tau;
  const double h = fmin(level_bandwidth(equations->normal_quantile, design->size, true),
                        fmin(0.9 * fmin(tau, 1 - tau), widest * usual_norm(design) / 2));
  const tl_mark mark = tl_mark_now(context);
  const distance_job job = {equations, isfinite(widest), TL_NEW(context, double, n)};
  double tied = 0;
  tl_run_pass(context, &(tl_pass){measure_rows, &job, n, TL_BLOCK_ROWS, 4, 1}, &tied);
  tl_target end = {.mass = tied + 2 * h * (design->size - tied)};
  if (!design->mass) end.mass = fmax(ceil(end.mass), 1);
  tl_locate(context, &(tl_values){n, job.distance, design->mass}, &end, 1);
  const double reach = end.value > 0 ? end.value : least_positive(job.distance, n);
  tl_release(context, mark);
  return isfinite(reach) ? reach / h : (double)NAN;
}

/* Row i's kernel has the half-width `multiple` |H^-1 z_i|. */
typedef struct {
  double multiple, widest; /* for a row of mean leverage, and for any */
  double remote_power;
} kernel_shape;

static kernel_shape shape_kernel(const tl_equations *equations, const tl_bread_settings *settings,
                                 double widest) {
  const tl_white_design *design = equations->design;
  const double z = equations->normal_quantile, usual = usual_norm(design);
  const double rows_per_column = design->size / equations->design_effect / design->x.p;
  const double h = settings->width * level_bandwidth(z, rows_per_column, settings->hall_sheather);
  return (kernel_shape){h / usual, widest, settings->remote_power};
}

/* A row of leverage l has about 1 / l rows to learn from, so one that is more remote than the mean
 * gets the bandwidth of a sample of that size. */
static double row_multiple(const tl_white_design *design, const kernel_shape *shape, int i) {
  const double remoteness = design->norms[i] / usual_norm(design);
  double multiple = shape->multiple;
  if (remoteness > 1) multiple *= pow(remoteness, -shape->remote_power);
  return fmax(fmin(multiple, shape->widest),
              LEAST_GROWTH * TRIWEIGHT_PEAK * tl_root_leverage(design, i));
}

/* The rows that the kernel can reach while no eigenvalue of H^-1 exceeds `sparsity`. */
static void gather_rows(tl_context *context, const tl_equations *equations,
                        const kernel_shape *shape, double sparsity, tl_kernel_hessian *out) {
  const tl_white_design *design = equations->design;
  const double least = LEAST_GROWTH * TRIWEIGHT_PEAK;
  int count = 0;
  for (int i = 0; i < design->x.n; i++) {
    const double floor = least * tl_root_leverage(design, i);
    const double multiple = floor > shape->multiple ? floor : shape->multiple;
    out->rows[count] = i;
    count += fabs(equations->residuals[i]) < sparsity * multiple * design->norms[i];
  }
  double *z = TL_NEW(context, double, tl_offset(count, design->x.p));
  tl_basis_rows(context, &design->x, &design->basis, out->rows, count, z);
  out->count = count;
  out->z = tl_matrix_view(context, z, count, design->x.p);
  out->density = TL_NEW(context, double, count);
}

static double triweight(double residual, double width) {
  if (!(fabs(residual) < width)) return 0;
  const double u = residual / width, gap = 1 - u * u;
  return TRIWEIGHT_PEAK * gap * gap * gap / width;
}

/* Sets `inverse` to (H + ridge I)^-1 for the least ridge that leaves no eigenvalue below `floor`,
 * so that a direction without rows widens its bandwidths. Returns its largest eigenvalue. */
static double invert_with_floor(tl_context *context, int p, const double *hessian, double floor,
                                double *inverse) {
  const tl_mark mark = tl_mark_now(context);
  double *values = TL_NEW(context, double, p);
  tl_symmetric_eigen(context, p, hessian, values, NULL);
  const double least = fmax(values[0], fmax(floor, 1e-12 * values[p - 1]));
  double *factor = TL_CLONE(context, double, hessian, tl_offset(p, p));
  for (int j = 0; j < p; j++) factor[tl_offset(p + 1, j)] += least - values[0];
  tl_cholesky_factor(context, p, 0, factor);
  tl_cholesky_invert(context, p, factor, inverse);
  tl_release(context, mark);
  return 1 / least;
}

static bool has_settled(int count, const double *before, const double *after) {
  for (int k = 0; k < count; k++)
    if (after[k] > SETTLED * before[k] || before[k] > SETTLED * after[k]) return false;
  return true;
}

/* The bandwidths give H and H gives the bandwidths, so the two take turns. Leaves H^-1, as
 * floored, in `inverse`. */
static void settle_bandwidths(tl_context *context, const tl_equations *equations,
                              const kernel_shape *shape, int rounds, double *inverse,
                              tl_kernel_hessian *out) {
  const tl_white_design *design = equations->design;
  const int p = design->x.p;
  const tl_matrix by = tl_matrix_view(context, inverse, p, p);
  double largest = inverse[0], gathered = 0, *multiple = NULL, *spread = NULL, *next = NULL;
  for (int round = 0; round < rounds; round++) {
    if (largest > gathered) {
      gathered = 1.5 * largest;
      gather_rows(context, equations, shape, gathered, out);
      multiple = TL_NEW(context, double, out->count);
      for (int k = 0; k < out->count; k++) multiple[k] = row_multiple(design, shape, out->rows[k]);
      spread = TL_NEW(context, double, out->count);
      next = TL_NEW(context, double, out->count);
      tl_matrix_product_lengths(context, &out->z, &by, next);
    }
    const double growth = MOST_GROWTH[tl_min(round, 2)] * TRIWEIGHT_PEAK;
    for (int k = 0; k < out->count; k++) {
      const int i = out->rows[k];
      const double most = growth / tl_root_leverage(design, i);
      const double width = next[k] * (multiple[k] < most ? multiple[k] : most);
      spread[k] = next[k];
      out->density[k] = tl_or_one(design->mass, i) * triweight(equations->residuals[i], width);
    }
    tl_matrix_gram(context, &out->z, out->density, out->hessian);
    largest = invert_with_floor(context, p, out->hessian, 1e-3 / largest, inverse);
    tl_matrix_product_lengths(context, &out->z, &by, next);
    if (out->count > 0 && has_settled(out->count, spread, next)) return;
  }
}

/* A row with a large share l of H is near the plane because it drew the plane to itself, so its
 * density is multiplied by (1 - l)^power. A row that the plane must pass through says nothing. */
static void discount_leverage(tl_context *context, const tl_equations *equations,
                              const tl_bread_settings *settings, double *inverse,
                              const tl_kernel_hessian *out) {
  const tl_white_design *design = equations->design;
  const int p = design->x.p;
  const double power = settings->discount + settings->tail_discount * fabs(2 * equations->tau - 1);
  tl_cholesky_factor(context, p, 0, inverse);
  double **root = tl_columns_new(context, p, p), *length = TL_NEW(context, double, out->count);
  for (int j = 0; j < p; j++)
    for (int i = 0; i < p; i++) root[j][i] = inverse[tl_offset(p, i) + (size_t)j];
  const tl_matrix by = tl_matrix_of(root, p, p);
  tl_matrix_product_lengths(context, &out->z, &by, length);
  for (int k = 0; k < out->count; k++) {
    if (out->density[k] == 0) continue;
    const int i = out->rows[k];
    const double share = out->density[k] * length[k] * length[k] / tl_or_one(design->counts, i);
    const double discount = fmax(pow(fmax(1 - share, 0), power), settings->least_discount);
    out->density[k] *= tl_root_leverage(design, i) < 1 - 1e-12 ? discount : 0;
  }
  tl_matrix_gram(context, &out->z, out->density, out->hessian);
}

/* H = (1 - share) H + share f I, where f is the mean density. */
static void borrow_density(const tl_white_design *design, double share,
                           const tl_kernel_hessian *out) {
  const int p = design->x.p;
  double total = 0;
  for (int k = 0; k < out->count; k++) total += out->density[k];
  for (size_t k = 0; k < tl_offset(p, p); k++) out->hessian[k] *= 1 - share;
  for (int j = 0; j < p; j++) out->hessian[tl_offset(p + 1, j)] += share * total / design->size;
}

tl_kernel_hessian tl_estimate_hessian(tl_context *context, const tl_equations *equations,
                                      const tl_bread_settings *settings, double widest) {
  const int p = equations->design->x.p;
  tl_kernel_hessian out = {.rows = TL_NEW(context, int, equations->design->x.n),
                           .hessian = TL_ZEROS(context, double, tl_offset(p, p))};
  const double sparsity = tl_common_sparsity(context, equations, widest);
  if (isnan(sparsity)) return out;
  const kernel_shape shape = shape_kernel(equations, settings, widest);
  double *inverse = TL_ZEROS(context, double, tl_offset(p, p));
  for (int j = 0; j < p; j++) inverse[tl_offset(p + 1, j)] = sparsity;
  settle_bandwidths(context, equations, &shape, settings->rounds, inverse, &out);
  discount_leverage(context, equations, settings, inverse, &out);
  borrow_density(equations->design, settings->borrow, &out);
  return out;
}
