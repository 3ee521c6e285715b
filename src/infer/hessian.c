#include "infer/hessian.h"

#include "kernel/dense.h"
#include "linalg/cholesky.h"
#include "linalg/eigen.h"
#include "linalg/matrix.h"
#include "sample/locate.h"

#include <math.h>
#include <string.h>

enum { NEAR_BLOCK = 192 }; /* rows */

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

typedef struct {
  const tl_equations *equations;
  bool relative; /* to the rows' norms */
  double *distance;
} distance_job;

static void measure_rows(tl_context *worker, const void *data, tl_range rows, double *tied) {
  const distance_job *job = data;
  const tl_white_design *design = job->equations->design;
  const double usual = tl_usual_norm(design);
  double norms[TL_BLOCK_ROWS];
  if (job->relative) tl_dense(worker)->product_lengths(&design->x, rows, &design->basis, norms);
  for (int i = rows.from; i < rows.from + rows.count; i++) {
    double distance = fabs(job->equations->residuals[i]);
    if (job->relative) distance *= usual / fmax(norms[i - rows.from], 1e-3 * usual);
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
                        fmin(0.9 * fmin(tau, 1 - tau), widest * tl_usual_norm(design) / 2));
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
  const double z = equations->normal_quantile, usual = tl_usual_norm(design);
  const double rows_per_column = design->size / equations->design_effect / design->x.p;
  const double h = settings->width * level_bandwidth(z, rows_per_column, settings->hall_sheather);
  return (kernel_shape){h / usual, widest, settings->remote_power};
}

/* The kernel while it is being fitted. The vectors have an entry for each near row. */
typedef struct {
  const tl_equations *equations;
  kernel_shape shape;
  tl_kernel_hessian out;
  double gathered;     /* the largest eigenvalue of H^-1 under which no other row can be reached */
  double *multiple;    /* its own */
  double *spread;      /* |H^-1 z_i| */
  double *factor;      /* Cholesky's, of H as floored */
  double *inverse;     /* H^-1, likewise */
  double growth;       /* MOST_GROWTH in this round */
  double power, least; /* of the discount */
  tl_matrix root;      /* of H^-1, upper triangular */
} kernel_fit;

static void pass_over_near(tl_context *context, const kernel_fit *fit, tl_pass_step step,
                           size_t sum_length, double *sum) {
  const int p = fit->out.scan.z.p;
  const tl_pass pass = {step,      fit, fit->out.scan.count, NEAR_BLOCK, 20 + p * (1 + 0.2 * p),
                        sum_length};
  for (size_t k = 0; k < sum_length; k++) sum[k] = 0;
  tl_run_pass(context, &pass, sum);
}

/* `step` sets the densities of a block, and adds its share of the Hessian. */
static void sum_hessian(tl_context *context, const kernel_fit *fit, tl_pass_step step) {
  const int p = fit->out.scan.z.p;
  pass_over_near(context, fit, step, tl_offset(p, p), fit->out.hessian);
  tl_mirror_upper(p, fit->out.hessian);
}

/* A row of leverage l has about 1 / l rows to learn from, so one that is more remote than the mean
 * gets the bandwidth of a sample of that size. */
static void set_multiples(tl_context *worker, const void *data, tl_range near, double *sum) {
  (void)worker, (void)sum;
  const kernel_fit *fit = data;
  const tl_white_design *design = fit->equations->design;
  const tl_scan *scan = &fit->out.scan;
  const double usual = tl_usual_norm(design);
  for (int k = near.from; k < near.from + near.count; k++) {
    const double remoteness = scan->norms[k] / usual;
    double multiple = fit->shape.multiple;
    if (remoteness > 1) multiple *= pow(remoteness, -fit->shape.remote_power);
    if (multiple > fit->shape.widest) multiple = fit->shape.widest;
    const double least = LEAST_GROWTH * TRIWEIGHT_PEAK * tl_root_leverage(design, scan, k);
    fit->multiple[k] = multiple > least ? multiple : least;
  }
}

/* Sets the spreads, and counts those that have not settled. */
static void set_spreads(tl_context *worker, const void *data, tl_range near, double *unsettled) {
  const kernel_fit *fit = data;
  const tl_matrix *z = &fit->out.scan.z, by = tl_matrix_view(worker, fit->inverse, z->p, z->p);
  double next[NEAR_BLOCK], *spread = fit->spread + near.from;
  tl_dense(worker)->product_lengths(z, near, &by, next);
  int count = 0;
  for (int k = 0; k < near.count; k++) {
    count += next[k] > SETTLED * spread[k] || spread[k] > SETTLED * next[k];
    spread[k] = next[k];
  }
  *unsettled += count;
}

/* Takes the rows that the kernel can reach while H^-1 stays near `largest` or below. */
static void gather_rows(tl_context *context, kernel_fit *fit, double largest, double *tail) {
  fit->gathered = 1.5 * largest;
  const tl_nearness nearness = {fit->gathered * fit->shape.multiple,
                                fit->gathered * LEAST_GROWTH * TRIWEIGHT_PEAK};
  fit->out.scan = tl_scan_rows(context, fit->equations, nearness, tail);
  const int count = fit->out.scan.count;
  fit->out.density = TL_ZEROS(context, double, count);
  fit->multiple = TL_NEW(context, double, count);
  fit->spread = TL_ZEROS(context, double, count);
  pass_over_near(context, fit, set_multiples, 0, NULL);
}

static double triweight(double residual, double width) {
  if (!(fabs(residual) < width)) return 0;
  const double u = residual / width, gap = 1 - u * u;
  return TRIWEIGHT_PEAK * gap * gap * gap / width;
}

typedef struct {
  double least, largest;
} eigenvalues;

/* Sets `inverse` to (H + ridge I)^-1 for the least ridge that leaves no eigenvalue below `floor`,
 * so that a direction without rows widens its bandwidths. Returns its eigenvalues. */
static eigenvalues invert_with_floor(tl_context *context, const kernel_fit *fit, double floor) {
  const int p = fit->out.scan.z.p;
  const tl_mark mark = tl_mark_now(context);
  double *values = TL_NEW(context, double, p);
  tl_symmetric_eigen(context, p, fit->out.hessian, values, NULL);
  const double least = fmax(values[0], fmax(floor, 1e-12 * values[p - 1]));
  const double ridge = least - values[0], largest = values[p - 1] + ridge;
  tl_release(context, mark);
  memcpy(fit->factor, fit->out.hessian, tl_offset(p, p) * sizeof *fit->factor);
  for (int j = 0; j < p; j++) fit->factor[tl_offset(p + 1, j)] += ridge;
  tl_cholesky_factor(context, p, 0, fit->factor);
  tl_cholesky_invert(context, p, fit->factor, fit->inverse);
  return (eigenvalues){1 / largest, 1 / least};
}

static void set_densities(tl_context *worker, const void *data, tl_range near, double *hessian) {
  const kernel_fit *fit = data;
  const tl_white_design *design = fit->equations->design;
  const tl_scan *scan = &fit->out.scan;
  for (int k = near.from; k < near.from + near.count; k++) {
    const int i = scan->rows[k];
    const double most = fit->growth * TRIWEIGHT_PEAK / tl_root_leverage(design, scan, k);
    const double width = fit->spread[k] * (fit->multiple[k] < most ? fit->multiple[k] : most);
    fit->out.density[k] = tl_or_one(design->mass, i) * triweight(scan->residuals[k], width);
  }
  tl_dense(worker)->gram(&scan->z, near, fit->out.density + near.from, hessian);
}

/* The bandwidths give H and H gives the bandwidths, so the two take turns, from H^-1 = sparsity I.
 */
static void settle_bandwidths(tl_context *context, kernel_fit *fit, double sparsity, int rounds) {
  for (int k = 0; k < fit->out.scan.count; k++) fit->spread[k] = sparsity * fit->out.scan.norms[k];
  double largest = sparsity, unsettled = 1;
  for (int round = 0; round < rounds && (unsettled > 0 || fit->out.scan.count == 0); round++) {
    if (largest > fit->gathered) {
      gather_rows(context, fit, largest, NULL);
      pass_over_near(context, fit, set_spreads, 1, &unsettled);
    }
    fit->growth = MOST_GROWTH[tl_min(round, 2)];
    sum_hessian(context, fit, set_densities);
    const eigenvalues range = invert_with_floor(context, fit, 1e-3 / largest);
    largest = range.largest;
    /* Every spread lies between these eigenvalues times the row's norm. */
    if (round == 0 && largest <= SETTLED * sparsity && sparsity <= SETTLED * range.least) return;
    pass_over_near(context, fit, set_spreads, 1, &unsettled);
  }
}

/* (1 - share)^power. In a large sample nearly all shares are tiny, and the series errs by 1e-9. */
static inline double discount(const kernel_fit *fit, double share) {
  if (share < 1e-3) return 1 - fit->power * share * (1 + (1 - fit->power) * share / 2);
  return fmax(pow(fmax(1 - share, 0), fit->power), fit->least);
}

static void discount_densities(tl_context *worker, const void *data, tl_range near,
                               double *hessian) {
  const kernel_fit *fit = data;
  const tl_white_design *design = fit->equations->design;
  const tl_scan *scan = &fit->out.scan;
  double length[NEAR_BLOCK], *density = fit->out.density + near.from;
  tl_dense(worker)->product_lengths(&scan->z, near, &fit->root, length);
  for (int k = 0; k < near.count; k++) {
    const int i = scan->rows[near.from + k];
    const double share = density[k] * length[k] * length[k] / tl_or_one(design->counts, i);
    const bool is_forced = !(tl_root_leverage(design, scan, near.from + k) < 1 - 1e-12);
    density[k] *= is_forced ? 0 : discount(fit, share);
  }
  tl_dense(worker)->gram(&scan->z, near, density, hessian);
}

/* A row with a large share l of H is near the plane because it drew the plane to itself, so its
 * density is multiplied by (1 - l)^power. A row that the plane must pass through says nothing. */
static void discount_leverage(tl_context *context, kernel_fit *fit,
                              const tl_bread_settings *settings) {
  const int p = fit->out.scan.z.p;
  double *root = TL_ZEROS(context, double, tl_offset(p, p));
  for (int j = 0; j < p; j++) {
    root[tl_offset(p + 1, j)] = 1;
    tl_cholesky_backward(context, p, fit->factor, root + tl_offset(p, j));
  }
  fit->root = tl_matrix_view(context, root, p, p);
  fit->power = settings->discount + settings->tail_discount * fabs(2 * fit->equations->tau - 1);
  fit->least = settings->least_discount;
  sum_hessian(context, fit, discount_densities);
}

/* H = (1 - share) H + share f I, where f is the mean density. */
static void borrow_density(const tl_white_design *design, double share,
                           const tl_kernel_hessian *out) {
  const int p = design->x.p;
  double total = 0;
  for (int k = 0; k < out->scan.count; k++) total += out->density[k];
  for (size_t k = 0; k < tl_offset(p, p); k++) out->hessian[k] *= 1 - share;
  for (int j = 0; j < p; j++) out->hessian[tl_offset(p + 1, j)] += share * total / design->size;
}

tl_kernel_hessian tl_estimate_hessian(tl_context *context, const tl_equations *equations,
                                      const tl_bread_settings *settings, double widest,
                                      double *tail) {
  const int p = equations->design->x.p;
  kernel_fit fit = {equations, shape_kernel(equations, settings, widest),
                    .out.hessian = TL_ZEROS(context, double, tl_offset(p, p)),
                    .factor = TL_ZEROS(context, double, tl_offset(p, p)),
                    .inverse = TL_ZEROS(context, double, tl_offset(p, p))};
  const double sparsity = tl_common_sparsity(context, equations, widest);
  gather_rows(context, &fit, isnan(sparsity) ? 0 : sparsity, tail);
  if (isnan(sparsity)) return fit.out;
  settle_bandwidths(context, &fit, sparsity, settings->rounds);
  discount_leverage(context, &fit, settings);
  borrow_density(equations->design, settings->borrow, &fit.out);
  return fit.out;
}
