/* Helper threads that live for one call into the core. They start when work first repays them and
 * are joined before the call returns, so a forked child inherits none and can start its own. */
#ifndef TL_BASE_POOL_H
#define TL_BASE_POOL_H

#include "base/context.h"

#include <pthread.h>

enum { TL_MAX_HELPERS = 63 };

typedef struct {
  void (*run)(void *data);
  void *data;
} tl_chore;

struct tl_pool {
  int helpers;
  pthread_t thread[TL_MAX_HELPERS];
  pthread_mutex_t lock;
  pthread_cond_t changed;
  tl_chore offer;
  /* Atomic. `epoch` is odd while an offer is open; `busy` counts the helpers that took it. */
  int epoch, busy, sleepers, ending;
};

/* An empty pool is all zeros. Starts helpers until there are `count`, or the system refuses. */
void tl_pool_grow(tl_pool *pool, int count);

/* Has each helper that comes by run `chore`, once. */
void tl_pool_offer(tl_pool *pool, tl_chore chore);

/* Withdraws the offer and waits for those who took it, doing `meanwhile` every few hundredths of
 * a second. A helper that came too late is not waited for. */
void tl_pool_withdraw(tl_pool *pool, tl_chore meanwhile);

void tl_pool_end(tl_pool *pool);

#endif
