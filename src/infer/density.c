#include "infer/density.h"

#include "base/threads.h"
#include "kernel/convolution.h"

#include <math.h>

/* Beyond this many standard deviations the normal density underflows. */
static const double NORMAL_REACH = 38;

enum { TERMS_PER_TASK = 1 << 16 };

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
  const evaluation *job = data;
  const tl_mixture *mixture = job->mixture;
  const tl_convolution_kernels *kernels = tl_convolution(worker);
  const tl_mixer mix = mixture->cauchy ? kernels->cauchy_mixture : kernels->normal_mixture;
  const tl_range range = tl_block(job->count, job->per_task, index);
  for (int k = range.from; k < range.from + range.count; k++) {
    const double point = job->points[k];
    const int first = centres_below(mixture, point - job->reach);
    const int end = centres_below(mixture, nextafter(point + job->reach, INFINITY));
    const tl_jet sum = mix(end - first, mixture->centre + first, job->precision + first,
                           mixture->mass + first, point);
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
  tl_parallel_steps(context, tl_block_count(count, per_task), 10.0 * count * mixture->n,
                    evaluate_points, &job);
}
