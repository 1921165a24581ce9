/*
 * relation.h
 *	  The kind and the columns of a model's relation.
 */
#ifndef INCR_RELATION_RELATION_H
#define INCR_RELATION_RELATION_H

#include "analyze/compile.h"
#include "lineage/nodes/column_types.h"

typedef enum ColumnFate
{
	COLUMN_NEW,
	COLUMN_GONE,
	COLUMN_WIDER,	/* the table's type has to widen */
	COLUMN_RETYPED, /* neither type holds the other, or the relation needs just the query's */
} ColumnFate;

typedef struct ColumnChange
{
	ColumnFate fate;
	char *name;
	ColumnType stored;
	ColumnType wanted;
	bool needed; /* a new one that the run cannot do without */
} ColumnChange;

/* How a relation differs from a recipe. */
typedef struct Misfit
{
	bool frame;	   /* its kind or its partitioning */
	bool order;	   /* of its columns, where that has to be the query's */
	List *columns; /* of ColumnChange */
} Misfit;

extern Misfit shape_compare(const Recipe *recipe);
extern bool shape_fits(const Recipe *recipe); /* a run could write to it as it is */
extern char *shape_describe(const ColumnChange *change);

/* Whether the relation serves no rows that a reader could miss. */
extern bool shape_is_blank(const Model *model);
extern bool shape_is_table(Oid relid);

/* Create the empty relation, with a list of ColumnDef or else the query's columns; no indexes. */
extern Oid shape_create(RangeVar *name, const Recipe *recipe, const List *columns);

/* The columns, as CREATE TABLE lists them. */
extern char *shape_column_list(TupleDesc desc);

/* A view with no columns that refuses to be read, for a model whose query cannot be analyzed. */
extern Oid shape_create_placeholder(RangeVar *name);

/* Give a view the model's query, which may only add columns after those that it has. */
extern void shape_redefine_view(const Recipe *recipe);

/* ALTER TABLE ... OWNER TO leaves the partitions with the old owner. */
extern void shape_follow_owner(const Model *model);

extern void shape_drop(Oid relid, bool cascade);

#endif
