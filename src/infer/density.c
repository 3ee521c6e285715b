#include "infer/density.h"

#include "base/threads.h"

#include <math.h>

static const double TRIWEIGHT_PEAK = 35.0 / 32;
static const double NORMAL_PEAK = 0.39894228040143267794, CAUCHY_PEAK = 0.31830988618379067154;
/* Beyond this many standard deviations the normal density underflows. */
static const double NORMAL_REACH = 38;

enum { TERMS_PER_TASK = 1 << 16 };

int tl_density_band(int n, const double *residuals, const double *size, double reach, int *rows) {
  int count = 0;
  for (int i = 0; i < n; i++) {
    rows[count] = i;
    count += fabs(residuals[i]) < reach * size[i];
  }
  return count;
}

void tl_density_triweight(int n, const double *residuals, const double *width, const double *mass,
                          double *out) {
  for (int i = 0; i < n; i++) {
    const double inverse = width[i] > 0 ? 1 / width[i] : 0, u = residuals[i] * inverse;
    const double gap = 1 - u * u, inside = 0.5 * (gap + fabs(gap));
    out[i] = TRIWEIGHT_PEAK * inside * inside * inside * inverse * (mass ? mass[i] : 1);
  }
}

typedef struct {
  double value, slope, curvature;
} jet;

static jet normal_jet(double u) {
  const double k = fabs(u) < NORMAL_REACH ? NORMAL_PEAK * exp(-0.5 * u * u) : 0;
  return (jet){k, -u * k, (u * u - 1) * k};
}

static jet cauchy_jet(double u) {
  const double q = 1 / (1 + u * u), k = CAUCHY_PEAK * q;
  return (jet){k, -2 * u * q * k, (6 * u * u - 2) * q * q * k};
}

typedef struct {
  const tl_mixture *mixture;
  const double *precision, *points;
  double reach; /* components with centres farther than this from a point add nothing */
  int count, per_task;
  double *out;
} evaluation;

static int centres_below(const tl_mixture *mixture, double value) {
  int low = 0, high = mixture->n;
  while (low < high) {
    const int middle = low + (high - low) / 2;
    if (mixture->centre[middle] < value)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

static tl_status evaluate_points(tl_context *worker, void *data, int index) {
  (void)worker;
  const evaluation *job = data;
  const tl_mixture *mixture = job->mixture;
  const tl_range range = tl_block(job->count, job->per_task, index);
  for (int k = range.from; k < range.from + range.count; k++) {
    jet sum = {0};
    const double last = job->points[k] + job->reach;
    for (int i = centres_below(mixture, job->points[k] - job->reach);
         i < mixture->n && mixture->centre[i] <= last; i++) {
      const double precision = job->precision[i], height = mixture->mass[i] * precision;
      const double u = (job->points[k] - mixture->centre[i]) * precision;
      const jet term = mixture->cauchy ? cauchy_jet(u) : normal_jet(u);
      sum.value += height * term.value;
      sum.slope += height * precision * term.slope;
      sum.curvature += height * precision * precision * term.curvature;
    }
    double *out = job->out + k;
    out[0] = sum.value;
    out[job->count] = sum.slope;
    out[tl_offset(job->count, 2)] = sum.curvature;
  }
  return TL_OK;
}

void tl_density_mixture(tl_context *context, const tl_mixture *mixture, const double *points,
                        int count, double *out) {
  double *precision = TL_NEW(context, double, mixture->n);
  double reach = mixture->cauchy ? (double)INFINITY : 0;
  for (int i = 0; i < mixture->n; i++) {
    precision[i] = 1 / mixture->scale[i];
    reach = fmax(reach, NORMAL_REACH * mixture->scale[i]);
  }
  const int per_task = TERMS_PER_TASK / tl_max(mixture->n, 1) + 1;
  evaluation job = {mixture, precision, points, reach, count, per_task, out};
  tl_parallel_steps(context, tl_block_count(count, per_task), 30.0 * count * mixture->n,
                    evaluate_points, &job);
}
