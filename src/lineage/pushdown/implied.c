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
static Fact *
carried_to(const List *facts, const Expr *expr)
{
	List *carried = facts_carry_forward(list_copy(facts), expr);

	return list_length(carried) > list_length(facts) ? llast(carried) : NULL;
}

/* From a time to a column that is generated from it, or back. */
static List *
across_generation(const Reference *reference, Relation table, Form_pg_attribute attribute)
{
	Expr *column = (Expr *) makeVar((int) reference->index, attribute->attnum, attribute->atttypid,
									attribute->atttypmod, attribute->attcollation, 0);
	Node *stored = build_column_default(table, attribute->attnum);
	Expr *expr = copyObjectImpl(stored);
	const Fact *carried;
	List *facts = NIL;
	ListCell *cell;

	ChangeVarNodes((Node *) expr, 1, (int) reference->index, 0);
	carried = carried_to(reference->direct, expr);
	if (carried != NULL)
		facts = list_make1(fact_about(carried, column));
	foreach (cell, reference->direct)
	{
		if (equal(((Fact *) lfirst(cell))->expr, column))
			facts = facts_close(fact_add(NIL, fact_about(lfirst(cell), expr)), NIL);
	}
	return facts != NIL && is_generated_throughout(table, attribute->attnum, stored) ? facts : NIL;
}

static List *
generated_facts(const Reference *reference)
{
	Relation table = table_open(reference->rte->relid, NoLock);
	List *facts = NIL;

	for (int i = 0; i < RelationGetNumberOfAttributes(table); i++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(table), i);

		if (attribute->attgenerated == ATTRIBUTE_GENERATED_STORED && !attribute->attisdropped &&
			axis_accepts_type(attribute->atttypid))
			facts = list_concat(facts, across_generation(reference, table, attribute));
	}
	table_close(table, NoLock);
	return facts;
}

/* One fact for each column or constant that can supply the time; NIL if anything else can. */
static List *
bare_branches(const Fact *fact)
{
	List *branches = fact_branches(fact, NULL);
	ListCell *cell;

	foreach (cell, branches)
	{
		const Expr *expr = ((Fact *) lfirst(cell))->expr;

		if (!IsA(expr, Var) && !IsA(expr, Const))
			return NIL;
	}
	return branches;
}

static bool
is_about_any(const List *facts, const Fact *fact)
{
	return list_member(facts_exprs(facts), fact->expr);
}

static bool
any_is_indexed(const Reference *reference)
{
	ListCell *cell;

	foreach (cell, reference->direct)
	{
		if (access_is_indexed(reference, ((Fact *) lfirst(cell))->expr))
			return true;
	}
	return false;
}

/* Each needless filter makes the planner expect too few rows. */
static List *
useful_generated_facts(const Reference *reference, const Expr *partition_key)
{
	List *useful = NIL;
	ListCell *cell;

	foreach (cell, generated_facts(reference))
	{
		Fact *fact = lfirst(cell);

		if (IsA(fact->expr, Var) && !is_about_any(reference->direct, fact) &&
			(list_member(expr_columns(partition_key), fact->expr) ||
			 (access_is_indexed(reference, fact->expr) && !any_is_indexed(reference))))
			useful = lappend(useful, fact);
	}
	return useful;
}

List *
implied_filters(const Reference *reference)
{
	Expr *key;
	Fact *on_key;
	List *facts;
	List *filters = NIL;
	ListCell *cell;

	if (reference->level->lineage->time == NULL || reference->rte->rtekind != RTE_RELATION ||
		reference->direct == NIL)
		return NIL;
	key = access_partition_key(reference);
	facts = useful_generated_facts(reference, key);
	on_key = key ? carried_to(list_concat_copy(reference->direct, facts), key) : NULL;
	if (on_key == NULL)
		on_key = reference_vouched_fact(reference->level, reference->index);
	if (on_key != NULL && equal(on_key->expr, key) && !is_about_any(reference->direct, on_key))
		facts = lappend(facts, on_key);

	foreach (cell, facts)
		filters = lappend(filters, list_make1(lfirst(cell)));
	foreach (cell, reference->direct)
	{
		List *branches = bare_branches(lfirst(cell));

		if (branches != NIL)
			filters = lappend(filters, branches);
	}
	return filters;
}
