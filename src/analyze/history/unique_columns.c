/*
 * unique_columns.c
 *	  Finding the columns that tell the rows of a result apart.
 *
 * A table's rows differ in its primary key, and grouped rows in what they are grouped by.  Joined
 * rows differ in the keys of all their tables together, but a table whose whole key is joined by
 * equality adds no rows, so its key is not needed.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/sysattr.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/rel.h"

#include "analyze/history/tracked_sources.h"
#include "lineage/nodes/expr.h"
#include "lineage/nodes/query_tree.h"
#include "lineage/pushdown/pushdown.h"

static List *unique_outputs(QueryLevel *level);

/* A parent's primary key says nothing of the rows of its inheritance children. */
static List *
primary_key(const RangeTblEntry *rte)
{
	Relation table = relation_open(rte->relid, AccessShareLock);
	Bitmapset *key = RelationGetIndexAttrBitmap(table, INDEX_ATTR_BITMAP_PRIMARY_KEY);
	List *columns = NIL;

	if (rte->inh && table->rd_rel->relkind == RELKIND_RELATION &&
		find_inheritance_children(rte->relid, NoLock) != NIL)
		key = NULL;
	relation_close(table, NoLock);
	for (int member = -1; (member = bms_next_member(key, member)) >= 0;)
		columns = lappend_int(columns, member + FirstLowInvalidHeapAttributeNumber);
	return columns;
}

/* The key of a FROM item, as its attribute numbers; or NIL. */
static List *
key_of_entry(QueryLevel *level, int index)
{
	if (level->references[index] != NULL)
		return primary_key(level->references[index]->rte);
	return level->subqueries[index] != NULL ? unique_outputs(level->subqueries[index]) : NIL;
}

static bool
is_column(const Expr *expr, int index, int attnum)
{
	const Var *column = (const Var *) expr_strip(expr);

	return IsA(column, Var) && column->varlevelsup == 0 && column->varno == index &&
		   column->varattno == attnum;
}

/* Whether each column of an item's key is joined to the other items. */
static bool
adds_no_rows(const List *equalities, int index, const List *key, const Bitmapset *others)
{
	const ListCell *column;
	const ListCell *cell;

	foreach (column, key)
	{
		bool is_joined = false;

		foreach (cell, equalities)
		{
			const Equality *equality = lfirst(cell);

			is_joined |= is_column(equality->from, index, lfirst_int(column)) &&
						 expr_is_traceable(equality->to) && expr_is_within(equality->to, others);
		}
		if (!is_joined)
			return false;
	}
	return key != NIL;
}

/* The output that shows a column of a FROM item; or 0. */
static int
output_of_column(QueryLevel *level, int index, int attnum)
{
	ListCell *cell;

	foreach (cell, level_outputs(level))
	{
		if (is_column(lfirst(cell), index, attnum))
			return foreach_current_index(cell) + 1;
	}
	return 0;
}

static List *
outputs_of_join(QueryLevel *level)
{
	Bitmapset *entries = join_relations((Node *) level->query->jointree);
	Bitmapset *needed = bms_copy(entries);
	const Bitmapset *nullable = level_nullable_entries(level);
	const List *equalities = join_equalities(level);
	List **keys = palloc((list_length(level->query->rtable) + 1) * sizeof(List *));
	List *outputs = NIL;
	ListCell *cell;

	/* From the last item on, since a query mostly starts with the table whose rows it gives. */
	for (int index = -1; (index = bms_prev_member(entries, index)) >= 0;)
	{
		Bitmapset *others = bms_del_member(bms_copy(needed), index);

		keys[index] = key_of_entry(level, index);
		if (adds_no_rows(equalities, index, keys[index], bms_difference(others, nullable)))
			needed = others;
	}
	for (int index = -1; (index = bms_next_member(needed, index)) >= 0;)
	{
		const List *key = keys[index];

		if (key == NIL || bms_is_member(index, nullable))
			return NIL;
		foreach (cell, key)
			outputs =
				list_append_unique_int(outputs, output_of_column(level, index, lfirst_int(cell)));
	}
	return list_member_int(outputs, 0) ? NIL : outputs;
}

static List *
outputs_of_clauses(const Query *query, const List *clauses)
{
	List *outputs = NIL;
	const ListCell *cell;

	foreach (cell, clauses)
	{
		const TargetEntry *entry = get_sortgroupclause_tle(lfirst(cell), query->targetList);

		if (entry->resjunk)
			return NIL;
		outputs = list_append_unique_int(outputs, entry->resno);
	}
	return outputs;
}

static List *
unique_outputs(QueryLevel *level)
{
	const Query *query = level->query;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (query->setOperations != NULL || query->groupingSets != NIL || query->hasTargetSRFs)
		return NIL;
	if (query->hasAggs || query->groupClause != NIL)
		return outputs_of_clauses(query, query->groupClause);
	return outputs_of_join(level);
}

List *
query_unique_columns(const Query *tree)
{
	return unique_outputs(lineage_of_keys(tree, NIL, NULL)->top);
}

static bool
gives_each_row(const QueryLevel *level)
{
	const Query *query = level->query;
	int index;

	check_stack_depth();
	if (!tree_is_plain(query) || query->jointree->quals != NULL ||
		!bms_get_singleton_member(join_relations((Node *) query->jointree), &index))
		return false;
	if (level->references[index] != NULL)
		return level->references[index]->rte->securityQuals == NIL;
	return level->subqueries[index] != NULL && gives_each_row(level->subqueries[index]);
}

bool
query_gives_each_row(const Query *tree)
{
	return gives_each_row(lineage_of_keys(tree, NIL, NULL)->top);
}

static bool
gives_aggregates(const QueryLevel *level)
{
	bool has_table = false;
	bool has_groups = false;

	check_stack_depth();
	for (int index = 1; index <= list_length(level->query->rtable); index++)
	{
		const QueryLevel *inner = level->subqueries[index];

		if (inner != NULL && gives_aggregates(inner))
			has_groups = true;
		else if (inner != NULL || level->references[index] != NULL)
			has_table = true;
	}
	return level->query->hasAggs ||
		   (has_groups && (!has_table || level->query->setOperations != NULL));
}

bool
query_gives_aggregates(const Query *tree)
{
	return gives_aggregates(lineage_of_keys(tree, NIL, NULL)->top);
}
