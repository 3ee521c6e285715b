/* The one door to threads. */
#ifndef TL_BASE_THREADS_H
#define TL_BASE_THREADS_H

#include "base/pool.h"

/* `worker` is private to the thread, and what a task allocates from it is
 * freed when the task ends. Tasks run in any order, so each writes only its own outputs. */
typedef tl_status (*tl_task)(tl_context *worker, void *data, int index);

/* Runs tasks 0 to count - 1 and returns the status of the first that failed; later ones may not
 * run. `work` estimates the multiply-adds of all the tasks; little work stays on the calling
 * thread. Polls between tasks, and escapes if one was interrupted or ran out of memory. */
tl_status tl_parallel_for(tl_context *context, int count, double work, tl_task task, void *data);

/* Starts the helpers for `work` that will come as many loops, each too short to start them. */
void tl_expect_work(const tl_context *context, double work);

/* As tl_parallel_for(), for the outermost loop of a user's call: finished tasks are reported as
 * progress. */
tl_status tl_parallel_steps(tl_context *context, int count, double work, tl_task task, void *data);

/* As tl_parallel_for(), but the calling thread does `chore` while the others start on the tasks.
 * The chore must not escape. */
tl_status tl_parallel_beside(tl_context *context, int count, double work, tl_task task, void *data,
                             tl_chore chore);

#endif
