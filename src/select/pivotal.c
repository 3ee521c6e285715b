#include "select/pivotal.h"

#include "base/random.h"
#include "base/threads.h"
#include "linalg/matrix.h"

#include <math.h>

/* Draws that share a pass over X: many, unless their scores would take much memory. */
enum { MOST_DRAWS = 48, LEAST_DRAWS = 6, BATCH_ENTRIES = 1 << 21, SEED = 2011 };

typedef struct {
  const tl_features *x;
  const tl_score_law *law;
  int draws, batch;
  double *largest;
} simulation;

/* Returns their sum. */
static double draw_scores(const tl_score_law *law, int n, int draw, double *scores) {
  tl_random random = tl_random_stream(SEED, (uint64_t)draw);
  const double score[] = {law->tau, law->tau - 1}; /* looked up, since a branch would mispredict */
  double sum = 0;
  for (int i = 0; i < n; i++) {
    scores[i] = (law->size ? law->size[i] : 1) * score[tl_random_uniform(&random) <= law->tau];
    sum += scores[i];
  }
  return sum;
}

static tl_status run_batch(tl_context *worker, void *data, int index) {
  const simulation *job = data;
  const tl_score_law *law = job->law;
  const tl_range draws = tl_block(job->draws, job->batch, index);
  const int n = job->x->n, p = job->x->p;
  double **scores = tl_columns_new(worker, n, draws.count), sums[MOST_DRAWS];
  double **gradients = tl_columns_new(worker, p, draws.count);
  for (int k = 0; k < draws.count; k++) sums[k] = draw_scores(law, n, draws.from + k, scores[k]);
  const tl_matrix v = tl_matrix_of(scores, n, draws.count);
  tl_features_cross(worker, job->x, &v, gradients);
  for (int k = 0; k < draws.count; k++) {
    double largest = 0;
    for (int j = 0; j < p; j++) {
      const double size = law->loading[j] * fabs(gradients[k][j] - law->center[j] * sums[k]);
      largest = size > largest ? size : largest;
    }
    job->largest[draws.from + k] = largest;
  }
  return TL_OK;
}

void tl_pivotal_draws(tl_context *context, const tl_features *x, const tl_score_law *law, int draws,
                      double *largest) {
  const int batch = tl_max(LEAST_DRAWS, tl_min(MOST_DRAWS, BATCH_ENTRIES / tl_max(x->n, x->p)));
  tl_parallel_steps(context, tl_block_count(draws, batch), (double)draws * x->n * (x->p + 10.0),
                    run_batch, &(simulation){x, law, draws, batch, largest});
}
