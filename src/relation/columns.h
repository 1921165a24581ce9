/*
 * columns.h
 *	  Changing the columns of a model's table in place.
 */
#ifndef INCR_RELATION_COLUMNS_H
#define INCR_RELATION_COLUMNS_H

#include "relation/relation.h"

/* Raise an error if the transaction's snapshot may be older than some stored row. */
extern void columns_require_all_rows(const Model *model);

/* Raise an error unless every stored value of a COLUMN_RETYPED survives its new type. */
extern void columns_check_values(const Model *model, const List *changes);

/* Apply a list of ColumnChange. Views on the table are defined again. */
extern void columns_alter(const Model *model, const List *changes);

/*
 * A late column of a history is one that some stored rows have no value for.  The first records the
 * new columns in a list of ColumnChange as late; the second gives those of the query that are.
 */
extern void columns_record_late(const Model *model, const List *changes);
extern Bitmapset *columns_added_late(const CompiledModel *compiled);

/* A column that has left the query is NULL in new rows, so it is late if it comes back. */
extern void columns_record_unfilled(const CompiledModel *compiled);

/* The columns that the table would have after the changes, as ColumnDef. */
extern List *columns_after(const Model *model, const List *changes);
extern const ColumnChange *columns_find_change(const List *changes, const char *name);

/* A select list on the table as it is, for the named columns as they would be. */
extern char *columns_select_list(const List *names, const List *changes);

#endif
