/*
 * dispatch.h
 *	  Carrying out a request for some models.
 */
#ifndef INCR_RUN_DISPATCH_H
#define INCR_RUN_DISPATCH_H

#include "run/request.h"

/* How the caller chose the models. */
typedef enum SelectionKind
{
	SELECTION_NAMED,   /* one, which runs even if it is not enabled */
	SELECTION_CASCADE, /* the same, and those below it are run after its backfill */
	SELECTION_BY_NAME, /* by a selector that is only its name */
	SELECTION_BY_SELECTOR,
} SelectionKind;

/* As request_execute, which takes the models as named or, for a schedule, as selected. */
extern List *dispatch(RunRequest *request, const List *models, SelectionKind choice);

/*
 * Whether the caller's statement is a transaction of its own that has written nothing, and was sent
 * by the client.  Only then is a worker that commits by itself what the caller means.
 */
extern bool statement_stands_alone(void);

#endif
