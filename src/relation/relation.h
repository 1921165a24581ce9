/*
 * relation.h
 *	  The kind and the columns of a model's relation.
 */
#ifndef INCR_RELATION_RELATION_H
#define INCR_RELATION_RELATION_H

#include "analyze/compile.h"
#include "lineage/nodes/column_types.h"

typedef enum ColumnChangeKind
{
	COLUMN_NEW,
	COLUMN_GONE,
	COLUMN_WIDER,	/* the table's type has to widen */
	COLUMN_RETYPED, /* neither type holds the other, or the relation needs just the query's */
} ColumnChangeKind;

typedef struct ColumnChange
{
	ColumnChangeKind kind;
	char *name;
	ColumnType stored;
	ColumnType wanted;
	bool needed; /* a new one that the run cannot do without */
} ColumnChange;

/* How a relation differs from its compiled model. */
typedef struct SchemaDiff
{
	bool frame;	   /* its kind or its partitioning */
	bool order;	   /* of its columns, where that has to be the query's */
	List *columns; /* of ColumnChange */
} SchemaDiff;

extern SchemaDiff model_relation_compare(const CompiledModel *compiled);
extern bool
model_relation_fits(const CompiledModel *compiled); /* a run could write to it as it is */
extern char *model_relation_describe(const ColumnChange *change);

/* Whether the relation serves no rows that a reader could miss. */
extern bool model_relation_is_blank(const Model *model);
extern bool model_relation_is_table(Oid relid);

/* Create the empty relation, with a list of ColumnDef or else the query's columns; no indexes. */
extern Oid model_relation_create(RangeVar *name, const CompiledModel *compiled,
								 const List *columns);

/* The columns, as CREATE TABLE lists them. */
extern char *model_relation_column_list(TupleDesc desc);

/* A view with no columns that refuses to be read, for a model whose query cannot be analyzed. */
extern Oid model_relation_create_placeholder(RangeVar *name);

/* Give a view the model's query, which may only add columns after those that it has. */
extern void model_relation_redefine_view(const CompiledModel *compiled);

/* ALTER TABLE ... OWNER TO leaves the partitions with the old owner. */
extern void model_relation_follow_owner(const Model *model);

extern void model_relation_drop(Oid relid, bool cascade);

#endif
