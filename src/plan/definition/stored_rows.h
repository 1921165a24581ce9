/*
 * stored_rows.h
 *	  What a decision about a changed definition has to know of the rows that are stored.
 *
 * Everything here runs as the model's owner, and writes nothing.
 */
#ifndef INCR_PLAN_DEFINITION_STORED_ROWS_H
#define INCR_PLAN_DEFINITION_STORED_ROWS_H

#include "plan/definition/compare.h"

typedef struct StoredRows
{
	bool are_history; /* they may be the only copy */
	bool is_blank;	  /* the relation serves no row */
	bool is_partitioned;
	bool needs_row_changes;	  /* a foreign key or a publication has to see each change */
	bool view_can_take_query; /* by CREATE OR REPLACE */
	bool lack_watermark;	  /* some were stored before the table had that column */

	/* Of a model that was built with batches. */
	bool has_cold_times;
	bool has_cold_rows; /* or it had, and they were detached or dropped */
	bool has_same_batches;
	bool lacks_time_column;

	/* The rest takes reading rows, and is zero until stored_rows_read. */
	char *due_rows_lost;  /* why the sources may not give those due for cold storage, a sentence */
	char *repeated_key;	  /* a value of a new unique_key that several have */
	char *unfilled_key;	  /* a column of it that some lack a value in */
	bool watermark_falls; /* the query gives a key a lower one than it is stored with */

	/* Columns for which the query gives other values than some rows were stored with. */
	List *recomputed;
	bool known_without_them; /* the other columns tell the rows apart */
} StoredRows;

/* From the catalogs, and at most one row. */
extern StoredRows *stored_rows_describe(const DefinitionDiff *diff);

/* Compare the rows with the old query and the new, where the difference may put them at risk. */
extern void stored_rows_read(const DefinitionDiff *diff, StoredRows *stored);

/* Of a model that was never built: whether its table was adopted, or filled by hand. */
extern bool stored_rows_are_users(const Model *model);

/* Private to the files stored_*.c. */
extern void stored_cold_describe(const DefinitionDiff *diff, StoredRows *stored);
extern void stored_cold_read(const DefinitionDiff *diff, StoredRows *stored);
extern void stored_history_read(const DefinitionDiff *diff, StoredRows *stored);

/* The built definition, for the same run.  Call it inside model_enter(&diff->built->model). */
extern CompiledModel *stored_rows_old_model(const DefinitionDiff *diff);

#endif
