/*
 * request.h
 *	  What a caller asks of a run.
 */
#ifndef INCR_RUN_REQUEST_H
#define INCR_RUN_REQUEST_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"
#include "utils/timestamp.h"

#include "catalog/model.h"
#include "catalog/run_log.h"
#include "plan/run_spec.h"

#define MAX_THREADS 64
#define REQUEST_TIME_SIZE 128
#define REQUEST_SHARE_SIZE 32

typedef enum Command
{
	COMMAND_RUN,
	COMMAND_BACKFILL, /* also run_model with a range */
	COMMAND_RETRY,
} Command;

/* Start from zeroes.  Flat but for vars, so that it can be handed to a worker. */
typedef struct RunRequest
{
	Command command;
	bool full_refresh;
	bool scheduled;		/* skip a model that is running already, and do not wait */
	bool return_errors; /* give failures as results, and raise no error */
	bool stay_inline;
	bool repair; /* a backfill that removes no row from a history, or from cold storage */
	int threads;

	/* As typed, since each model reads them in its own zone; empty if not given. */
	char start[REQUEST_TIME_SIZE];
	char end[REQUEST_TIME_SIZE];
	char as_of[REQUEST_TIME_SIZE];

	char max_delete[REQUEST_SHARE_SIZE]; /* in place of the option; empty if not given */

	Jsonb *vars; /* or NULL */

	/* Set by request_execute. */
	TimestampTz now;
	TimestampTz clock; /* the caller's now(); 0 for that of the present transaction */
	NameData called_by;
} RunRequest;

/* Set start, end or as_of from text, which may be NULL. */
extern void request_set_time(char *field, const char *text, const char *what);

/* Set max_delete from a value as typed, which may be NULL. */
extern void request_set_max_delete(RunRequest *request, JsonbValue *value);

/* Raise an error if the current user may not ask this of the model, or it makes no sense. */
extern void request_check(const RunRequest *request, const Model *model);

/* What it asks of one model. */
extern RunSpec request_spec(const RunRequest *request, const Model *model);
extern MacroValues request_macro_values(const RunRequest *request, const Model *model);

/*
 * Check it for each of a list of Model, and run them in dependency order: in a worker if the
 * caller's statement stands alone, and otherwise inline.  Returns a RunResult for each.
 */
extern List *request_execute(RunRequest *request, const List *models);

/* Copy one into request_size bytes of shared memory, and out again. */
extern Size request_size(const RunRequest *request);
extern void request_store(const RunRequest *request, void *place);
extern RunRequest *request_load(const void *place);

#endif
