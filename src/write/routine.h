/*
 * routine.h
 *	  The ways of writing a unit's rows, and what each is given.
 */
#ifndef INCR_WRITE_ROUTINE_H
#define INCR_WRITE_ROUTINE_H

#include "utils/hsearch.h"

#include "slice/timestamp.h"
#include "write/diff.h"
#include "write/max_delete.h"

/* What is known of updates in the sources of an append with no key. */
typedef struct SourceUpdates
{
	bool were_seen;
	const Rows *watermarks; /* of those rows, before and after; NULL if it has no watermark */
	bool with_inserts;		/* rows were also inserted under one of those watermarks */
	bool may_be_unseen;
	bool source_has_old_rows; /* then: the query still gives rows from below the high-water mark */
} SourceUpdates;

/* What to write.  Start from zeroes. */
typedef struct WriteContext
{
	Slice slice;			   /* of a mirror: the part of the table that the rows replace */
	const Rows *rows;		   /* NULL if the routine runs the query itself */
	bool is_empty;			   /* the slice is known to have no rows */
	bool renews_audit_columns; /* rewrite a row that differs only in those */
	bool may_create_temp;	   /* the run was not started from a security-restricted operation */
	DeleteLimit limit;

	/* The data tests, or NULL; see write_test_rows. */
	void (*test)(Slice slice, const Rows *rows, void *arg);
	void *test_arg;

	/* Only of a history. */
	struct StagedRows *stage; /* has the rows, if the model is distributed */
	bool full_refresh;		  /* make the table hold just what a first build would */
	bool whole;				  /* the rows are all of the query's result */
	bool has_late;			  /* some lie below where the run began to read */
	bool keeps_rows;		  /* no stored row may be removed */
	ZonedTime as_of;
	const Rows *present; /* with hard_deletes: each key of the whole result; or NULL */
	SourceUpdates updates;

	/* If set, it gives the rows that a partition is to hold, or NULL for just the new ones. */
	Rows *(*review)(Oid partition, const Rows *rows, void *arg);
	void *review_arg;

	/* Set by the routine, for the caller to record. */
	int64 slice_rows;	/* how many rows a mirror's slice now has */
	HTAB *batch_counts; /* BatchRowCount, of batches that were written only in part; or NULL */
} WriteContext;

typedef struct BatchRowCount
{
	TimeRange batch;
	int64 change;
} BatchRowCount;

/* A routine writes the model's relation.  Its caller records that in the batch state. */
typedef struct WriteRoutine
{
	/* Raises an error, at the latest when it has written, if context->limit is exceeded. */
	RowCounts (*write)(const CompiledModel *compiled, WriteContext *context);

	/* It computes a mirror's slice itself, so that the rows never pass through this process. */
	bool runs_query;

	/* If write is history_write: write rows in which each unique key occurs once. */
	RowCounts (*write_latest)(const CompiledModel *compiled, WriteContext context);

	/* Optional.  Before that, write what it wants of the rows that are not their key's latest. */
	RowCounts (*write_earlier)(const CompiledModel *compiled, WriteContext context,
							   const Rows *latest);

	/* Optional.  The condition that a stored row t is not an old version. */
	char *(*is_current)(const CompiledModel *compiled);
} WriteRoutine;

/* Each is in its own file in method/. */
extern const WriteRoutine replace_routine;
extern const WriteRoutine matview_routine;
extern const WriteRoutine merge_routine;
extern const WriteRoutine append_routine;
extern const WriteRoutine delete_insert_routine;
extern const WriteRoutine insert_overwrite_routine;
extern const WriteRoutine snapshot_routine;
extern const WriteRoutine citus_routine;

extern const WriteRoutine *write_routine(const Model *model);

/* The condition of is_current; NULL if all stored rows are current. */
extern char *write_is_current(const CompiledModel *compiled);

/*
 * For routines, which may store other rows than they were given: they drop duplicates, or compute
 * more.  Call it before rows replace a slice or are added to a history.  It may raise an error.
 */
extern void write_test_rows(const WriteContext *context, Slice slice, const Rows *rows);

/* For routines: add to the change in the number of rows of the batch that a time lies in. */
extern void write_count_in_batch(const CompiledModel *compiled, WriteContext *context,
								 TimePoint time, int64 change);

extern CompareSpec write_compare_spec(const CompiledModel *compiled, const WriteContext *context);

#endif
