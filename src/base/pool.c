#define _GNU_SOURCE /* clock_gettime, pthread_setaffinity_np */
#include "base/pool.h"

#include <sched.h>
#include <time.h>

/* Waking a thread costs more than most gaps between loops last, so waits spin for a while first. */
enum { SPINS = 1 << 14, NAP_NANOSECONDS = 50000000, SECOND = 1000000000 };

static int peek(const int *shared) { return __atomic_load_n(shared, __ATOMIC_SEQ_CST); }
static void bump(int *shared, int by) { __atomic_fetch_add(shared, by, __ATOMIC_SEQ_CST); }

static void change(tl_pool *pool, int *shared, int by) {
  bump(shared, by);
  if (peek(&pool->sleepers) == 0) return;
  pthread_mutex_lock(&pool->lock);
  pthread_cond_broadcast(&pool->changed);
  pthread_mutex_unlock(&pool->lock);
}

static bool spin_until_changed(const int *shared, int old) {
  for (int spin = 0; spin < SPINS; spin++) {
    if (peek(shared) != old) return true;
#ifdef __SSE2__
    __builtin_ia32_pause(); /* leaves the core to a sibling thread */
#endif
  }
  return false;
}

static void nap_until_changed(tl_pool *pool, const int *shared, int old) {
  struct timespec until;
  clock_gettime(CLOCK_REALTIME, &until);
  until.tv_sec += (until.tv_nsec + NAP_NANOSECONDS) / SECOND;
  until.tv_nsec = (until.tv_nsec + NAP_NANOSECONDS) % SECOND;
  pthread_mutex_lock(&pool->lock);
  bump(&pool->sleepers, 1);
  if (peek(shared) == old) pthread_cond_timedwait(&pool->changed, &pool->lock, &until);
  bump(&pool->sleepers, -1);
  pthread_mutex_unlock(&pool->lock);
}

static void *help(void *data) {
  tl_pool *pool = data;
  for (;;) {
    const int epoch = peek(&pool->epoch);
    if (peek(&pool->ending)) return NULL;
    if (epoch % 2 != 0) {
      /* Sign in first and look again: the offer may just have been withdrawn. */
      bump(&pool->busy, 1);
      if (peek(&pool->epoch) == epoch) pool->offer.run(pool->offer.data);
      change(pool, &pool->busy, -1);
    }
    if (spin_until_changed(&pool->epoch, epoch)) continue;
    while (peek(&pool->epoch) == epoch) nap_until_changed(pool, &pool->epoch, epoch);
  }
}

/* Linux often queues a new thread behind its busy creator, for a time slice of 3 ms. Barring it
 * from this CPU for a moment moves it to another. */
static void send_away(pthread_t thread) {
#ifdef __linux__
  cpu_set_t allowed, others;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  others = allowed;
  CPU_CLR((size_t)sched_getcpu(), &others);
  if (pthread_setaffinity_np(thread, sizeof others, &others) == 0)
    pthread_setaffinity_np(thread, sizeof allowed, &allowed);
#else
  (void)thread;
#endif
}

void tl_pool_grow(tl_pool *pool, int count) {
  if (pool->helpers == 0 && count > 0) {
    pool->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    pool->changed = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
  }
  while (pool->helpers < tl_min(count, TL_MAX_HELPERS) &&
         pthread_create(&pool->thread[pool->helpers], NULL, help, pool) == 0)
    send_away(pool->thread[pool->helpers++]);
}

void tl_pool_offer(tl_pool *pool, tl_chore chore) {
  pool->offer = chore;
  change(pool, &pool->epoch, 1);
}

void tl_pool_withdraw(tl_pool *pool, tl_chore meanwhile) {
  bump(&pool->epoch, 1);
  for (int busy; (busy = peek(&pool->busy)) > 0;) {
    if (spin_until_changed(&pool->busy, busy)) continue;
    nap_until_changed(pool, &pool->busy, busy);
    meanwhile.run(meanwhile.data);
  }
}

void tl_pool_end(tl_pool *pool) {
  if (pool->helpers == 0) return;
  bump(&pool->ending, 1);
  change(pool, &pool->epoch, 2);
  for (int k = 0; k < pool->helpers; k++) pthread_join(pool->thread[k], NULL);
  pthread_cond_destroy(&pool->changed);
  pthread_mutex_destroy(&pool->lock);
  *pool = (tl_pool){0};
}
