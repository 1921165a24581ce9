/*
 * failure.h
 *	  Making sense of an error that was caught.
 */
#ifndef INCR_UTIL_FAILURE_H
#define INCR_UTIL_FAILURE_H

/*
 * Whether it is about the model or the server, and not about some rows: a missing right or object,
 * a full disk, a lock that is held.  Trying other slices would only repeat it.
 */
extern bool failure_is_general(const ErrorData *error);

/* Whether it is a deadlock or a lock timeout, and so may not come again. */
extern bool failure_is_contention(const ErrorData *error);

/* Its message and detail, on one line. */
extern char *failure_text(const ErrorData *error);

#endif
