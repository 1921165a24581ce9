/*
 * history.h
 *	  Writing new rows to a history's table.
 */
#ifndef INCR_WRITE_METHOD_HISTORY_H
#define INCR_WRITE_METHOD_HISTORY_H

#include "analyze/history/compile.h"
#include "catalog/run_log.h"
#include "util/sort.h"
#include "write/diff.h"

/* What is known of updates in the sources of an append with no key. */
typedef struct SourceUpdates
{
	bool were_seen;
	const Rows *watermarks; /* of those rows, before and after; NULL if it has no watermark */
	bool with_inserts;		/* rows were also inserted under one of those watermarks */
	bool may_be_unseen;
	bool source_has_old_rows; /* then: the query still gives rows from below the high-water mark */
} SourceUpdates;

/* Gives the rows that a partition is to hold, if not just the new ones; otherwise NULL. */
typedef Rows *(*PartitionReview)(const CompiledModel *partition, const Rows *rows, void *arg);

typedef struct WriteRequest
{
	const Rows *rows;
	bool whole;		 /* they are all of the query's result */
	bool has_late;	 /* some lie below where the run began to read */
	bool keeps_rows; /* no stored row may be removed */
	ZonedTime as_of;

	/* With hard_deletes, rows with the key's columns: one for each key of the whole result. */
	const Rows *present;
	int64 table_rows; /* as far as the ledger knows */

	SourceUpdates updates;
	PartitionReview review; /* for insert_overwrite; or NULL */
	void *review_arg;
} WriteRequest;

extern RowCounts history_write(const CompiledModel *compiled, WriteRequest request);

/* Make the table hold just what a first build would, given the query's whole result. */
extern RowCounts history_replace(const CompiledModel *compiled, const Rows *rows);

/* One file each.  Where a key is unique, the rows have it once. */
extern RowCounts merge_write(const CompiledModel *compiled, WriteRequest request);
extern RowCounts append_write(const CompiledModel *compiled, WriteRequest request);
extern RowCounts delete_insert_write(const CompiledModel *compiled, WriteRequest request);
extern RowCounts snapshot_write(const CompiledModel *compiled, WriteRequest request);
extern RowCounts insert_overwrite_write(const CompiledModel *compiled, WriteRequest request);

/*
 * append_updates.c: update the stored rows of an append whose source rows were updated, or raise an
 * error if it cannot tell which they are.  Returns the rows left to append; NULL if all are.
 */
extern Rows *append_follow_updates(const CompiledModel *compiled, WriteRequest request,
								   RowCounts *counts);

/* Add a version for each change that a log has before a key's latest; latest has one row a key. */
extern RowCounts snapshot_write_log(const CompiledModel *compiled, WriteRequest request,
									const Rows *latest);

/* The rows that delete_when holds for, or the others. */
extern Rows *merge_split(const CompiledModel *compiled, const Rows *rows, bool tombstones);

/* The condition that a snapshot's stored row t is open; and also no record of a deletion. */
extern char *snapshot_is_open(const CompiledModel *compiled);
extern char *snapshot_is_current(const CompiledModel *compiled);

/*
 * The winning row of each key; NULL if the rows will do as they are.  Raises an error if the order
 * does not settle some key.
 */
extern Rows *dedup_rows(const CompiledModel *compiled, const Rows *rows);

/* Raise that error, for a key as keys_show gives it. */
extern void dedup_refuse(const CompiledModel *compiled, const char *key);

/* Writes what it wants of one diff, and says what that was. */
typedef RowCounts (*DiffWriter)(const CompiledModel *compiled, const Diff *diff);

/* The values go in sets that one query can take.  With no columns, all stored rows are compared. */
extern RowCounts portion_write(const CompiledModel *compiled, const Rows *rows, const List *columns,
							   DiffWriter writer);

/* The stored rows that meet a condition, if given, and whose columns are one of a pile's keys. */
extern Rows *portion_stored(const CompiledModel *compiled, const List *columns, Sorter *pile,
							const char *condition);

extern RowCounts portion_insert(const CompiledModel *compiled, const Rows *rows);

#endif
