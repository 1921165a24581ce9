/*
 * inheritance.c
 *	  A table with its partitions or inheritance children.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_partitioned_table.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "capture/catalog_digest.h"
#include "capture/inheritance.h"

/* NULL if it is gone, or is another session's temporary table, which no query here reads. */
static InheritanceMember *
read_member(Oid relid, bool *has_children)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Form_pg_class form;
	InheritanceMember *member = NULL;

	if (!HeapTupleIsValid(row))
		return NULL;
	form = (Form_pg_class) GETSTRUCT(row);
	if (form->relpersistence != RELPERSISTENCE_TEMP || isTempNamespace(form->relnamespace))
	{
		member = palloc0(sizeof(InheritanceMember));
		member->relid = relid;
		member->kind = form->relkind;
		member->persistence = form->relpersistence;
		member->access_method = form->relam;
		member->storage = digest_number(relid, form->relfilenode);
		member->altered_by = HeapTupleHeaderGetXmin(row->t_data);
		*has_children = form->relhassubclass;
	}
	ReleaseSysCache(row);
	return member;
}

/* With multiple inheritance a table is reached twice; only then is the list searched. */
static bool
is_listed(const List *members, Form_pg_inherits link, bool *has_multiple)
{
	ListCell *cell;

	*has_multiple |= link->inhseqno > 1;
	if (!*has_multiple)
		return false;
	foreach (cell, members)
	{
		if (((InheritanceMember *) lfirst(cell))->relid == link->inhrelid)
			return true;
	}
	return false;
}

static List *
add_descendants(List *members, const InheritanceMember *parent, bool *has_multiple)
{
	Relation catalog = table_open(InheritsRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	check_stack_depth();
	ScanKeyInit(&key, Anum_pg_inherits_inhparent, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(parent->relid));
	scan = systable_beginscan(catalog, InheritsParentIndexId, true, NULL, 1, &key);
	while ((row = systable_getnext(scan)) != NULL)
	{
		Form_pg_inherits link = (Form_pg_inherits) GETSTRUCT(row);
		bool has_children = false;
		InheritanceMember *child = read_member(link->inhrelid, &has_children);

		if (child == NULL || is_listed(members, link, has_multiple))
			continue;
		child->parent = parent;
		child->link = digest_version(parent->link, row);
		child->detaching = parent->detaching || link->inhdetachpending;
		child->attached_by = HeapTupleHeaderGetXmin(row->t_data);
		members = lappend(members, child);
		if (has_children)
			members = add_descendants(members, child, has_multiple);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return members;
}

List *
inheritance_members(Oid relid, bool inherit)
{
	bool has_children = false;
	bool has_multiple = false;
	InheritanceMember *root = read_member(relid, &has_children);

	if (root == NULL)
		return NIL;
	if (!inherit || !has_children)
		return list_make1(root);
	return add_descendants(list_make1(root), root, &has_multiple);
}

bool
inheritance_is_leaf(const InheritanceMember *member)
{
	return member->kind != RELKIND_PARTITIONED_TABLE;
}

List *
inheritance_parents(Oid relid)
{
	Relation catalog = table_open(InheritsRelationId, AccessShareLock);
	List *parents = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, Anum_pg_inherits_inhrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, InheritsRelidSeqnoIndexId, true, NULL, 1, &key);
	while ((row = systable_getnext(scan)) != NULL)
		parents = lappend_oid(parents, ((Form_pg_inherits) GETSTRUCT(row))->inhparent);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return parents;
}

bool
inheritance_contains(Oid root, Oid relid)
{
	List *parents;
	ListCell *cell;

	if (relid == root)
		return true;
	check_stack_depth();
	parents = inheritance_parents(relid);
	foreach (cell, parents)
	{
		if (inheritance_contains(root, lfirst_oid(cell)))
			return true;
	}
	return false;
}

static bool
ended_before_snapshot(TransactionId xid)
{
	return !TransactionIdIsCurrentTransactionId(xid) &&
		   !XidInMVCCSnapshot(xid, GetTransactionSnapshot());
}

static bool
was_created_here(const InheritanceMember *member)
{
	Relation table;
	bool result;

	if (!TransactionIdIsCurrentTransactionId(member->altered_by))
		return false;
	table = table_open(member->relid, AccessShareLock);
	result = table->rd_createSubid != InvalidSubTransactionId;
	table_close(table, NoLock);
	return result;
}

/* What this transaction made does not count, since it did so after it took its snapshot. */
bool
inheritance_is_settled(const InheritanceMember *member, TransactionId trigger_writer)
{
	if (!IsolationUsesXactSnapshot() || was_created_here(member))
		return true;
	for (const InheritanceMember *step = member; step->parent != NULL; step = step->parent)
	{
		if (!ended_before_snapshot(step->attached_by))
			return false;
	}
	return ended_before_snapshot(member->altered_by) && ended_before_snapshot(trigger_writer);
}

/* Whether a table is partitioned by range on a column first of all, in that column's own order. */
static bool
is_ranged_on(Oid relid, const char *column, Oid type)
{
	HeapTuple row = SearchSysCache1(PARTRELID, ObjectIdGetDatum(relid));
	Form_pg_partitioned_table key;
	oidvector *classes;
	bool isnull;
	bool result;

	if (!HeapTupleIsValid(row))
		return false;
	key = (Form_pg_partitioned_table) GETSTRUCT(row);
	classes = (oidvector *) DatumGetPointer(
		SysCacheGetAttr(PARTRELID, row, Anum_pg_partitioned_table_partclass, &isnull));
	result = key->partstrat == PARTITION_STRATEGY_RANGE &&
			 key->partattrs.values[0] == get_attnum(relid, column) &&
			 classes->values[0] == GetDefaultOpClass(type, BTREE_AM_OID);
	ReleaseSysCache(row);
	return result;
}

/* NULL if it is no partition any more. */
static PartitionBoundSpec *
read_bound_spec(Oid relid)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	PartitionBoundSpec *spec = NULL;
	Datum stored;
	bool isnull;

	if (!HeapTupleIsValid(row))
		return NULL;
	stored = SysCacheGetAttr(RELOID, row, Anum_pg_class_relpartbound, &isnull);
	if (!isnull)
		spec = stringToNode(TextDatumGetCString(stored));
	ReleaseSysCache(row);
	return spec;
}

/* The first of a list of bounds, as a point.  One off the axis gives the fallback. */
static TimePoint
bound_point(const List *bounds, Oid type, TimePoint fallback)
{
	const PartitionRangeDatum *bound = linitial(bounds);
	const Const *value = (const Const *) bound->value;
	TimePoint point;

	if (bound->kind != PARTITION_RANGE_DATUM_VALUE || getBaseType(value->consttype) != type)
		return fallback;
	point = axis_from_datum(value->constvalue, value->constisnull, type);
	return point == AXIS_END ? fallback : point;
}

TimeRange
inheritance_bounds(const InheritanceMember *member, AttrNumber column)
{
	TimeRange bounds = BOUNDS_UNKNOWN;
	const InheritanceMember *root = member;
	char *name;
	Oid type;

	while (root->parent != NULL)
		root = root->parent;
	name = get_attname(root->relid, column, false);
	type = getBaseType(get_atttype(root->relid, column));
	if (!axis_accepts_type(type))
		return bounds;

	for (; member->parent != NULL; member = member->parent)
	{
		PartitionBoundSpec *spec;
		TimePoint start;
		TimePoint end;

		if (!is_ranged_on(member->parent->relid, name, type))
			continue;
		spec = read_bound_spec(member->relid);
		if (spec == NULL || spec->lowerdatums == NIL)
			continue;
		start = bound_point(spec->lowerdatums, type, DT_NOBEGIN);
		end = bound_point(spec->upperdatums, type, DT_NOEND);

		/* With more columns in the key, the first may reach its upper bound. */
		if (end != DT_NOEND && list_length(spec->upperdatums) > 1)
			end++;
		bounds = (TimeRange){Max(bounds.start, start), Min(bounds.end, end)};
	}
	return bounds;
}
