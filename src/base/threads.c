#define _POSIX_C_SOURCE 200809L /* clock_gettime */
#include "base/threads.h"

#include <pthread.h>
#include <time.h>

/* Multiply-adds that repay starting one thread. */
static const double WORK_PER_THREAD = 4e5;
enum { MAX_THREADS = 64, POLL_NANOSECONDS = 50000000, SECOND = 1000000000, SPINS = 50000 };

typedef struct {
  tl_context *parent;
  tl_task task;
  void *data;
  int count;
  bool reports_progress;
  tl_chore chore;
  int next, done, running, interrupted; /* atomic */
  pthread_mutex_t lock;
  pthread_cond_t finished;
  int failed_index; /* under the lock, with `failure` */
  tl_status failure;
} team;

typedef struct {
  team *crew;
  int index;
} assignment;

static int peek(const int *shared) { return __atomic_load_n(shared, __ATOMIC_ACQUIRE); }
static int bump(int *shared, int by) { return __atomic_fetch_add(shared, by, __ATOMIC_ACQ_REL); }

static bool helper_should_stop(void *data, double progress) {
  (void)progress;
  return peek(&((const team *)data)->interrupted) != 0;
}

/* Only the calling thread may ask the parent's monitor; it passes the answer on. */
static bool leader_should_stop(void *data, double progress) {
  team *crew = data;
  const tl_monitor *monitor = &crew->parent->monitor;
  if (peek(&crew->interrupted)) return true;
  progress = crew->reports_progress ? (double)peek(&crew->done) / crew->count : -1;
  if (!monitor->should_stop || !monitor->should_stop(monitor->data, progress)) return false;
  bump(&crew->interrupted, 1);
  return true;
}

static tl_status run_assignment(tl_context *worker, void *data) {
  const assignment *job = data;
  tl_poll(worker);
  return job->crew->task(worker, job->crew->data, job->index);
}

static void record_failure(team *crew, int index, tl_status status) {
  __atomic_store_n(&crew->next, crew->count, __ATOMIC_RELEASE);
  pthread_mutex_lock(&crew->lock);
  if (index < crew->failed_index) {
    crew->failed_index = index;
    crew->failure = status;
  }
  pthread_mutex_unlock(&crew->lock);
}

static void take_tasks(team *crew, tl_monitor monitor, int threads) {
  tl_context worker = {.threads = threads, .isa = crew->parent->isa, .monitor = monitor};
  for (int index; (index = bump(&crew->next, 1)) < crew->count; bump(&crew->done, 1)) {
    const tl_status status = tl_run(&worker, run_assignment, &(assignment){crew, index});
    if (status != TL_OK) record_failure(crew, index, status);
  }
}

static void *helper_main(void *data) {
  team *crew = data;
  take_tasks(crew, (tl_monitor){helper_should_stop, crew}, 1);
  pthread_mutex_lock(&crew->lock);
  bump(&crew->running, -1);
  pthread_cond_signal(&crew->finished);
  pthread_mutex_unlock(&crew->lock);
  return NULL;
}

/* Spins briefly, since waking costs more than most waits; then sleeps, still polling. */
static void wait_for_helpers(team *crew) {
  for (int spin = 0; spin < SPINS && peek(&crew->running) > 0; spin++) continue;
  while (peek(&crew->running) > 0) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + POLL_NANOSECONDS) / SECOND;
    until.tv_nsec = (until.tv_nsec + POLL_NANOSECONDS) % SECOND;
    pthread_mutex_lock(&crew->lock);
    if (peek(&crew->running) > 0) pthread_cond_timedwait(&crew->finished, &crew->lock, &until);
    pthread_mutex_unlock(&crew->lock);
    leader_should_stop(crew, -1);
  }
}

static tl_status run_team(team *crew, double work) {
  tl_context *context = crew->parent;
  int wanted =
      tl_min(tl_min(context->threads, crew->count + (crew->chore.run != NULL)), MAX_THREADS);
  if (wanted * WORK_PER_THREAD > work) wanted = (int)(work / WORK_PER_THREAD);
  crew->failed_index = crew->count;
  pthread_mutex_init(&crew->lock, NULL);
  pthread_cond_init(&crew->finished, NULL);

  pthread_t helpers[MAX_THREADS];
  int started = 0;
  for (; started < wanted - 1; started++) {
    if (pthread_create(&helpers[started], NULL, helper_main, crew) != 0) break;
    bump(&crew->running, 1);
  }
  if (crew->chore.run) crew->chore.run(crew->chore.data);
  /* A lone task may use the threads itself. */
  take_tasks(crew, (tl_monitor){leader_should_stop, crew}, started > 0 ? 1 : context->threads);
  wait_for_helpers(crew);
  for (int k = 0; k < started; k++) pthread_join(helpers[k], NULL);

  pthread_cond_destroy(&crew->finished);
  pthread_mutex_destroy(&crew->lock);
  if (crew->interrupted) tl_escape(context, TL_INTERRUPTED);
  if (crew->failure == TL_NO_MEMORY) tl_escape(context, TL_NO_MEMORY);
  return crew->failure;
}

tl_status tl_parallel_for(tl_context *context, int count, double work, tl_task task, void *data) {
  team crew = {.parent = context, .task = task, .data = data, .count = count};
  return run_team(&crew, work);
}

tl_status tl_parallel_steps(tl_context *context, int count, double work, tl_task task, void *data) {
  team crew = {
      .parent = context, .task = task, .data = data, .count = count, .reports_progress = true};
  return run_team(&crew, work);
}

tl_status tl_parallel_beside(tl_context *context, int count, double work, tl_task task, void *data,
                             tl_chore chore) {
  team crew = {.parent = context, .task = task, .data = data, .count = count, .chore = chore};
  return run_team(&crew, work);
}
