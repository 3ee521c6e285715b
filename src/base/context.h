/* What one thread needs to compute: memory, a way to be stopped, and the machine's resources.
 *
 * All memory belongs to a context. Running out of it, or being told to stop, unwinds to the
 * enclosing tl_run(), so the code in between has no clean-up and no checks for either. */
#ifndef TL_BASE_CONTEXT_H
#define TL_BASE_CONTEXT_H

#include "base/types.h"

#include <setjmp.h>

typedef enum { TL_ISA_BASE, TL_ISA_AVX2, TL_ISA_AVX512 } tl_isa;

/* `should_stop` gets the share of the work done, or a negative number if that is unknown. */
typedef struct {
  bool (*should_stop)(void *data, double progress);
  void *data;
} tl_monitor;

typedef struct tl_allocation tl_allocation;
typedef struct tl_pool tl_pool;

typedef struct {
  int threads;
  tl_pool *pool; /* needed for more than one thread; its owner ends it */
  tl_isa isa;
  tl_monitor monitor; /* optional */
  tl_allocation *newest;
  char *spare, *spare_end; /* what is left of the newest chunk */
  jmp_buf *exit;
  tl_status exit_status;
} tl_context;

typedef tl_status (*tl_job)(tl_context *context, void *data);

/* Runs `job` and frees what it allocated. Gives its status, TL_NO_MEMORY or TL_INTERRUPTED. */
tl_status tl_run(tl_context *context, tl_job job, void *data);

/* Abandons the enclosing tl_run(), which returns `status`. */
void tl_escape(tl_context *context, tl_status status) __attribute__((noreturn));

/* Escapes if the user has asked to stop. Call it every few milliseconds of work. */
void tl_poll(tl_context *context);

/* The same, and reports the share of the user's call that is done. */
void tl_progress(tl_context *context, double share);

/* Memory aligned to a cache line. Never NULL. */
void *tl_allocate(tl_context *context, size_t count, size_t size) __attribute__((returns_nonnull));
void *tl_allocate_zeros(tl_context *context, size_t count, size_t size)
    __attribute__((returns_nonnull));
void *tl_allocate_copy(tl_context *context, const void *source, size_t count, size_t size)
    __attribute__((returns_nonnull));

/* Room for `count` elements, starting with the `used` ones of `old`, which stays allocated. */
void *tl_grow(tl_context *context, const void *old, size_t used, size_t count, size_t size)
    __attribute__((returns_nonnull));

#define TL_NEW(context, type, count) ((type *)tl_allocate(context, (size_t)(count), sizeof(type)))
#define TL_ZEROS(context, type, count)                                                             \
  ((type *)tl_allocate_zeros(context, (size_t)(count), sizeof(type)))
#define TL_CLONE(context, type, source, count)                                                     \
  ((type *)tl_allocate_copy(context, source, (size_t)(count), sizeof(type)))

/* tl_release() frees everything allocated since the mark; a NULL mark frees all. */
typedef const tl_allocation *tl_mark;
static inline tl_mark tl_mark_now(const tl_context *context) { return context->newest; }
void tl_release(tl_context *context, tl_mark mark);

/* Asks the system to back a large, untouched array with huge pages, where it can. */
void tl_advise_large(void *memory, size_t bytes);

#endif
