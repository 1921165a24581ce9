/*
 * implied.c
 *	  Further ranges on a table, which follow from its own and serve an index or a partition key.
 *
 * They only make a slice cheap to read.  No change is routed by them.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "nodes/makefuncs.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "lineage/nodes/expr.h"
#include "lineage/pushdown/index_quals.h"

/* Whether a member of a table's family computes a column as the table does; it need not. */
static bool
generates_alike(Relation table, AttrNumber column, const Node *expr, Oid member_id)
{
	Relation member = table_open(member_id, NoLock);
	AttrNumber own = get_attnum(member_id, get_attname(RelationGetRelid(table), column, false));
	bool alike = member->rd_rel->relkind != RELKIND_FOREIGN_TABLE &&
				 get_attgenerated(member_id, own) == ATTRIBUTE_GENERATED_STORED &&
				 (member == table ||
				  (member->rd_rel->relispartition &&
				   equal(map_partition_varattnos(list_make1((Node *) expr), 1, member, table),
						 list_make1(build_column_default(member, own)))));

	table_close(member, NoLock);
	return alike;
}

static bool
is_generated_throughout(Relation table, AttrNumber column, const Node *expr)
{
	ListCell *cell;

	foreach (cell, find_all_inheritors(RelationGetRelid(table), AccessShareLock, NULL))
	{
		if (!generates_alike(table, column, expr, lfirst_oid(cell)))
			return false;
	}
	return true;
}

/* What the facts say of a function of their time; or NULL. */
static Restriction *
carried_to(const List *restrictions, const Expr *expr)
{
	List *carried = restrictions_carry_forward(list_copy(restrictions), expr);

	return list_length(carried) > list_length(restrictions) ? llast(carried) : NULL;
}

/* From a time to a column that is generated from it, or back. */
static List *
across_generation(const BaseRelRef *reference, Relation table, Form_pg_attribute attribute)
{
	Expr *column = (Expr *) makeVar((int) reference->index, attribute->attnum, attribute->atttypid,
									attribute->atttypmod, attribute->attcollation, 0);
	Node *stored = build_column_default(table, attribute->attnum);
	Expr *expr = copyObjectImpl(stored);
	const Restriction *carried;
	List *restrictions = NIL;
	ListCell *cell;

	ChangeVarNodes((Node *) expr, 1, (int) reference->index, 0);
	carried = carried_to(reference->direct, expr);
	if (carried != NULL)
		restrictions = list_make1(restriction_about(carried, column));
	foreach (cell, reference->direct)
	{
		if (equal(((Restriction *) lfirst(cell))->expr, column))
			restrictions = restrictions_close(
				restriction_add(NIL, restriction_about(lfirst(cell), expr)), NIL);
	}
	return restrictions != NIL && is_generated_throughout(table, attribute->attnum, stored)
			   ? restrictions
			   : NIL;
}

static List *
generated_restrictions(const BaseRelRef *reference)
{
	Relation table = table_open(reference->rte->relid, NoLock);
	List *restrictions = NIL;

	for (int i = 0; i < RelationGetNumberOfAttributes(table); i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(table), i);

		if (attribute->attgenerated == ATTRIBUTE_GENERATED_STORED && !attribute->attisdropped &&
			axis_accepts_type(attribute->atttypid))
			restrictions =
				list_concat(restrictions, across_generation(reference, table, attribute));
	}
	table_close(table, NoLock);
	return restrictions;
}

/* One fact for each column or constant that can supply the time; NIL if anything else can. */
static List *
bare_branches(const Restriction *restriction)
{
	List *branches = restriction_branches(restriction, NULL);
	ListCell *cell;

	foreach (cell, branches)
	{
		const Expr *expr = ((Restriction *) lfirst(cell))->expr;

		if (!IsA(expr, Var) && !IsA(expr, Const))
			return NIL;
	}
	return branches;
}

static bool
is_about_any(const List *restrictions, const Restriction *restriction)
{
	return list_member(restrictions_exprs(restrictions), restriction->expr);
}

static bool
any_is_indexed(const BaseRelRef *reference)
{
	ListCell *cell;

	foreach (cell, reference->direct)
	{
		if (access_is_indexed(reference, ((Restriction *) lfirst(cell))->expr))
			return true;
	}
	return false;
}

/* Each needless filter makes the planner expect too few rows. */
static List *
useful_generated_restrictions(const BaseRelRef *reference, const Expr *partition_key)
{
	List *useful = NIL;
	ListCell *cell;

	foreach (cell, generated_restrictions(reference))
	{
		Restriction *restriction = lfirst(cell);

		if (IsA(restriction->expr, Var) && !is_about_any(reference->direct, restriction) &&
			(list_member(expr_columns(partition_key), restriction->expr) ||
			 (access_is_indexed(reference, restriction->expr) && !any_is_indexed(reference))))
			useful = lappend(useful, restriction);
	}
	return useful;
}

List *
implied_filters(const BaseRelRef *reference)
{
	Expr *key;
	Restriction *on_key;
	List *restrictions;
	List *filters = NIL;
	ListCell *cell;

	if (reference->level->lineage->time == NULL || reference->rte->rtekind != RTE_RELATION ||
		reference->direct == NIL)
		return NIL;
	key = access_partition_key(reference);
	restrictions = useful_generated_restrictions(reference, key);
	on_key = key ? carried_to(list_concat_copy(reference->direct, restrictions), key) : NULL;
	if (on_key == NULL)
		on_key = base_rel_vouched_fact(reference->level, reference->index);
	if (on_key != NULL && equal(on_key->expr, key) && !is_about_any(reference->direct, on_key))
		restrictions = lappend(restrictions, on_key);

	foreach (cell, restrictions)
		filters = lappend(filters, list_make1(lfirst(cell)));
	foreach (cell, reference->direct)
	{
		List *branches = bare_branches(lfirst(cell));

		if (branches != NIL)
			filters = lappend(filters, branches);
	}
	return filters;
}
