/*
 * accumulate.h
 *	  Writing new rows to a history's table.
 */
#ifndef INCR_ACCUMULATE_H
#define INCR_ACCUMULATE_H

#include "analyze/history_recipe.h"
#include "catalog/history.h"

typedef struct Delivery
{
	const Rows *rows;
	bool whole;		 /* they are all of the query's result */
	bool keeps_rows; /* no stored row may be removed */
	Moment as_of;

	/* With hard_deletes, rows with the key's columns: one for each key of the whole result. */
	const Rows *present;
	int64 table_rows; /* as far as the ledger knows */
} Delivery;

extern RowCounts accumulate_write(const Recipe *recipe, Delivery delivery);

/* Make the table hold just what a first build would, given the query's whole result. */
extern RowCounts accumulate_replace(const Recipe *recipe, const Rows *rows);

/* One file each.  Where a key is unique, the rows have it once. */
extern RowCounts merge_write(const Recipe *recipe, Delivery delivery);
extern RowCounts append_write(const Recipe *recipe, Delivery delivery);
extern RowCounts delete_insert_write(const Recipe *recipe, Delivery delivery);
extern RowCounts snapshot_write(const Recipe *recipe, Delivery delivery);

/* The rows that delete_when holds for, or the others. */
extern Rows *merge_split(const Recipe *recipe, const Rows *rows, bool tombstones);

/* The condition that a snapshot's stored row t is open; and also no record of a deletion. */
extern char *snapshot_is_open(const Recipe *recipe);
extern char *snapshot_is_current(const Recipe *recipe);

#endif
