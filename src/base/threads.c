#include "base/threads.h"

#include <limits.h>
#include <math.h>

/* Multiply-adds that repay starting a helper, and that repay calling one already started. */
static const double WORK_TO_START = 1e6, WORK_TO_SHARE = 2e4;

enum { STATUSES = 256 };

/* Each thread starts on its own share of the tasks, so that successive loops over the same data
 * find it in that thread's cache. Then it helps with the other shares. */
typedef struct {
  int next, end; /* `next` is atomic */
} __attribute__((aligned(64))) share;

typedef struct {
  tl_context *parent;
  tl_task task;
  void *data;
  int count, seats;
  share *shares;
  bool reports_progress;
  tl_chore chore;
  /* Atomic. `failure` is the task's index times STATUSES plus its status: the least one counts. */
  int seated, done, interrupted;
  int64_t failure;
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
  const int64_t own = (int64_t)index * STATUSES + status;
  int64_t least = __atomic_load_n(&crew->failure, __ATOMIC_ACQUIRE);
  while (own < least && !__atomic_compare_exchange_n(&crew->failure, &least, own, false,
                                                     __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
    continue;
}

/* Tasks before a failed one still run, so that the status does not depend on the threads. */
static bool is_wanted(const team *crew, int index) {
  return !peek(&crew->interrupted) &&
         index < __atomic_load_n(&crew->failure, __ATOMIC_ACQUIRE) / STATUSES;
}

static void take_tasks(team *crew, int seat, tl_context *worker) {
  worker->isa = crew->parent->isa;
  for (int k = 0; k < crew->seats; k++) {
    share *tasks = crew->shares + (seat + k) % crew->seats;
    while (peek(&tasks->next) < tasks->end) {
      const int index = bump(&tasks->next, 1);
      if (index >= tasks->end || !is_wanted(crew, index)) break;
      const tl_status status = tl_run(worker, run_assignment, &(assignment){crew, index});
      if (status != TL_OK) record_failure(crew, index, status);
      if (crew->reports_progress) bump(&crew->done, 1);
    }
  }
}

static void help_team(void *data) {
  team *crew = data;
  take_tasks(crew, bump(&crew->seated, 1) + 1,
             &(tl_context){.threads = 1, .monitor = {helper_should_stop, crew}});
}

static void keep_polling(void *crew) { leader_should_stop(crew, -1); }

void tl_expect_work(const tl_context *context, double work) {
  /* The second helper saves less than the first, and costs as much to start. */
  const double repaid = sqrt(work / WORK_TO_START);
  if (context->pool) tl_pool_grow(context->pool, (int)fmin(repaid, context->threads - 1));
}

static int count_seats(const team *crew, double work) {
  const tl_context *context = crew->parent;
  const int useful = tl_min(context->threads, crew->count + (crew->chore.run != NULL));
  if (useful < 2 || !context->pool || work < WORK_TO_SHARE) return 1;
  tl_expect_work(&(tl_context){.threads = useful, .pool = context->pool}, work);
  return tl_min(useful, context->pool->helpers + 1);
}

static tl_status run_team(team *crew, double work) {
  tl_context *context = crew->parent;
  share shares[TL_MAX_HELPERS + 1];
  crew->shares = shares;
  crew->seats = count_seats(crew, work);
  for (int k = 0; k < crew->seats; k++)
    shares[k] = (share){(int)((int64_t)crew->count * k / crew->seats),
                        (int)((int64_t)crew->count * (k + 1) / crew->seats)};
  const bool shared = crew->seats > 1;
  /* Tasks that run alone may use the threads themselves. */
  tl_context leader = {.threads = shared ? 1 : context->threads,
                       .pool = context->pool,
                       .monitor = {leader_should_stop, crew}};
  crew->failure = (int64_t)INT_MAX * STATUSES + TL_OK;
  if (shared) tl_pool_offer(context->pool, (tl_chore){help_team, crew});
  if (crew->chore.run) crew->chore.run(crew->chore.data);
  take_tasks(crew, 0, &leader);
  if (shared) tl_pool_withdraw(context->pool, (tl_chore){keep_polling, crew});
  crew->shares = NULL;

  const tl_status status = (tl_status)(crew->failure % STATUSES);
  if (crew->interrupted) tl_escape(context, TL_INTERRUPTED);
  if (status == TL_NO_MEMORY) tl_escape(context, status);
  return status;
}

/* Too short to be worth a thread, or a poll. */
static tl_status run_briefly(tl_context *context, int count, tl_task task, void *data) {
  const tl_mark mark = tl_mark_now(context);
  tl_status status = TL_OK;
  for (int index = 0; index < count && status == TL_OK; index++) {
    status = task(context, data, index);
    tl_release(context, mark);
  }
  return status;
}

tl_status tl_parallel_for(tl_context *context, int count, double work, tl_task task, void *data) {
  if (work < WORK_TO_SHARE) return run_briefly(context, count, task, data);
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
