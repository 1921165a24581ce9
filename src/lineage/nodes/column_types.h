/*
 * column_types.h
 *	  The types of columns, and which can hold the values of which.
 */
#ifndef INCR_LINEAGE_NODES_COLUMN_TYPES_H
#define INCR_LINEAGE_NODES_COLUMN_TYPES_H

#include "access/tupdesc.h"

typedef struct ColumnType
{
	Oid type;
	int32 typmod;
	Oid collation;
} ColumnType;

extern Form_pg_attribute column_find(TupleDesc desc, const char *name); /* NULL if there is none */
extern ColumnType column_type_of(Form_pg_attribute column);
extern bool column_same_type(ColumnType a, ColumnType b);

/* The narrowest type that holds all values of both, with a's collation.  False with none. */
extern bool column_common_type(ColumnType a, ColumnType b, ColumnType *common);

/* Add the OIDs of the users' types that a type is or is made of to a list, without repeats. */
extern List *column_types_collect(List *types, Oid type);

extern char *column_type_name(ColumnType type);		/* for messages */
extern char *column_type_sql(ColumnType type);		/* qualified, and without its collation */
extern char *column_collation_sql(ColumnType type); /* empty, or with a leading space */

#endif
