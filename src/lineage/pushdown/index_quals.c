/*
 * index_quals.c
 *	  Which filters are worth putting on a reference, and what can serve them.
 *
 * A rule that only helps to use an index or to prune partitions goes in implied_filters.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"

#include "lineage/nodes/expr.h"
#include "lineage/nodes/query_tree.h"
#include "lineage/pushdown/index_quals.h"

static bool
index_starts_with(Oid index_id, const Expr *expr)
{
	Relation index = index_open(index_id, AccessShareLock);
	AttrNumber first = index->rd_index->indkey.values[0];
	bool matches = first != 0
					   ? IsA(expr, Var) && ((const Var *) expr)->varattno == first
					   : equal(expr_strip(linitial(RelationGetIndexExpressions(index))), expr);

	matches &= index->rd_index->indisvalid && RelationGetIndexPredicate(index) == NIL &&
			   (index->rd_rel->relam == BTREE_AM_OID || index->rd_rel->relam == BRIN_AM_OID);
	index_close(index, AccessShareLock);
	return matches;
}

static bool
has_own_index(Oid relid, const Expr *expr)
{
	Relation relation = table_open(relid, AccessShareLock);
	List *indexes = RelationGetIndexList(relation);
	ListCell *cell;

	table_close(relation, NoLock);
	foreach (cell, indexes)
	{
		if (index_starts_with(lfirst_oid(cell), expr))
			return true;
	}
	return false;
}

/* A column may have another number in a partition. */
static bool
partitions_have_index(Oid relid, const Var *column)
{
	const char *name = get_attname(relid, column->varattno, false);
	Var *renumbered = copyObjectImpl(column);
	int count = 0;
	ListCell *cell;

	foreach (cell, find_all_inheritors(relid, AccessShareLock, NULL))
	{
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_PARTITIONED_TABLE)
			continue;
		renumbered->varattno = get_attnum(lfirst_oid(cell), name);
		if (!has_own_index(lfirst_oid(cell), (Expr *) renumbered))
			return false;
		count++;
	}
	return count > 0;
}

bool
index_quals_is_indexed(const BaseRelRef *reference, const Expr *expr)
{
	const RangeTblEntry *rte = reference->rte;

	if (rte->rtekind != RTE_RELATION)
		return false;
	expr = expr_on_first_entry(expr_strip(expr));
	return has_own_index(rte->relid, expr) ||
		   (rte->relkind == RELKIND_PARTITIONED_TABLE && IsA(expr, Var) &&
			partitions_have_index(rte->relid, (const Var *) expr));
}

static bool
child_has_index(Oid child_id, Oid parent_id, const Expr *expr)
{
	Relation parent = table_open(parent_id, AccessShareLock);
	Relation child = table_open(child_id, AccessShareLock);
	const Expr *own =
		linitial(map_partition_varattnos(list_make1((Expr *) expr), 1, child, parent));

	table_close(child, NoLock);
	table_close(parent, NoLock);
	return has_own_index(child_id, own);
}

/* An index reaches all partitions but foreign ones, and no table that merely inherits. */
static bool
index_covers_children(const RangeTblEntry *rte, const Expr *expr)
{
	bool is_partitioned = rte->relkind == RELKIND_PARTITIONED_TABLE;
	List *members;
	ListCell *cell;

	if (!rte->inh)
		return true;
	expr = expr_on_first_entry(expr_strip(expr));
	members = find_all_inheritors(rte->relid, is_partitioned ? NoLock : AccessShareLock, NULL);
	for_each_from (cell, members, 1)
	{
		if (is_partitioned ? get_rel_relkind(lfirst_oid(cell)) == RELKIND_FOREIGN_TABLE
						   : !child_has_index(lfirst_oid(cell), rte->relid, expr))
			return false;
	}
	return true;
}

/*
 * Whether an expression is safe as a filter.  It may raise an error on rows that the query's own
 * conditions leave out, and a filter could run before those.  An index on it proves that it does
 * not.
 */
static bool
can_compute_early(const BaseRelRef *reference, const Expr *expr)
{
	return !reference->level->lineage->has_conditions || expr_cannot_fail(expr) ||
		   (index_quals_is_indexed(reference, expr) && index_covers_children(reference->rte, expr));
}

/* A correlated subquery finds its rows by the outer key, and a list would be searched each time. */
List *
index_quals_direct(const BaseRelRef *reference, bool alone)
{
	List *restrictions = NIL;
	ListCell *cell;

	foreach (cell, reference->direct)
	{
		Restriction *restriction = lfirst(cell);

		if ((alone || restriction->is_time || !reference->level->correlated) &&
			can_compute_early(reference, restriction->expr))
			restrictions = lappend(restrictions, restriction);
	}
	return restrictions;
}

static bool
origin_can_be_read(const Origin *origin, const List *restrictions)
{
	ListCell *cell;

	foreach (cell, origin_exprs(origin, restrictions))
	{
		if (!can_compute_early(origin->reference, lfirst(cell)))
			return false;
	}
	return index_quals_direct(origin->reference, true) != NIL ||
		   implied_filters(origin->reference) != NIL ||
		   index_quals_use_semijoin(origin->reference, true);
}

/* In a plain join the planner can look rows up by itself, without reading the other side twice. */
bool
index_quals_use_semijoin(const BaseRelRef *reference, bool alone)
{
	const List *restrictions = reference->by_semijoin;
	const Expr *first;
	ListCell *cell;

	check_stack_depth();
	if (restrictions == NIL || (!alone && (reference->level->correlated ||
										   !((Restriction *) linitial(restrictions))->fenced)))
		return false;
	foreach (cell, restrictions)
	{
		const Restriction *restriction = lfirst(cell);

		if (!can_compute_early(reference, restriction->expr) ||
			(!alone && restriction->semijoin->has_null && restriction->accepts_null &&
			 !tree_can_split_relation(reference->level->query, reference->index)))
			return false;
	}

	/* Several origins are read as one UNION ALL. */
	first = linitial(((Origin *) linitial(base_rel_semijoin(reference)->origins))->exprs);
	foreach (cell, base_rel_semijoin(reference)->origins)
	{
		const Origin *origin = lfirst(cell);

		if (!origin_can_be_read(origin, restrictions) ||
			exprType(linitial(origin->exprs)) != exprType((const Node *) first))
			return false;
	}
	return true;
}

/* What the relation is first partitioned by, unless that is by hash; or NULL. */
static Expr *
first_partition_key(const BaseRelRef *reference)
{
	Relation relation;
	PartitionKey key;
	Expr *expr;

	if (reference->rte->relkind != RELKIND_PARTITIONED_TABLE)
		return NULL;
	relation = table_open(reference->rte->relid, NoLock);
	key = RelationGetPartitionKey(relation);
	if (key->strategy == PARTITION_STRATEGY_HASH)
		expr = NULL;
	else if (key->partattrs[0] == 0)
		expr = copyObjectImpl(linitial(key->partexprs));
	else
		expr = (Expr *) makeVar(1, key->partattrs[0], key->parttypid[0], key->parttypmod[0],
								key->parttypcoll[0], 0);
	table_close(relation, NoLock);
	ChangeVarNodes((Node *) expr, 1, (int) reference->index, 0);
	return expr;
}

/* How well the rows can be found for which any of the restrictions holds. */
static TimeAccess
access_by_any(const BaseRelRef *reference, const List *restrictions)
{
	TimeAccess worst = TIME_ACCESS_INDEXED;
	ListCell *cell;

	foreach (cell, restrictions)
	{
		const Expr *expr = ((Restriction *) lfirst(cell))->expr;

		if (IsA(expr, Const) || index_quals_is_indexed(reference, expr))
			continue;
		if (reference->rte->relkind != RELKIND_FOREIGN_TABLE &&
			!equal(expr, first_partition_key(reference)))
			return TIME_ACCESS_WHOLE;
		worst = TIME_ACCESS_PRUNED;
	}
	return worst;
}

TimeAccess
index_quals_time_access(const BaseRelRef *reference)
{
	List *filters = implied_filters(reference);
	TimeAccess best = TIME_ACCESS_WHOLE;
	ListCell *cell;

	foreach (cell, index_quals_direct(reference, false))
		filters = lappend(filters, list_make1(lfirst(cell)));
	foreach (cell, filters)
	{
		TimeAccess access = access_by_any(reference, lfirst(cell));

		best = Max(best, access);
	}
	return best;
}

/* Whether a member of a table's inheritance tree computes a column as the table does. */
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

/* What the restrictions say of a function of their time; or NULL. */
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

/* A restriction for each column or constant that can supply the time; NIL if anything else can. */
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
		if (index_quals_is_indexed(reference, ((Restriction *) lfirst(cell))->expr))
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
			 (index_quals_is_indexed(reference, restriction->expr) && !any_is_indexed(reference))))
			useful = lappend(useful, restriction);
	}
	return useful;
}

/*
 * Further ranges on a table, which follow from its own and serve an index or a partition key.  They
 * only make a slice cheap to read.  No change is routed by them.
 */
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
	key = first_partition_key(reference);
	restrictions = useful_generated_restrictions(reference, key);
	on_key = key ? carried_to(list_concat_copy(reference->direct, restrictions), key) : NULL;
	if (on_key == NULL)
		on_key = base_rel_declared_restriction(reference->level, reference->index);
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
