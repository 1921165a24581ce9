/*
 * compat.h
 *	  The differences between server versions.  No other file tests the version.
 */
#ifndef INCR_UTIL_COMPAT_H
#define INCR_UTIL_COMPAT_H

#include "catalog/pg_class.h"
#include "nodes/parsenodes.h"

#if PG_VERSION_NUM < 150000
#error "incrmodel needs PostgreSQL 15 or later"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif

#if PG_VERSION_NUM >= 180000
#define executor_run_to_end(desc) ExecutorRun(desc, ForwardScanDirection, 0)
#else
#define executor_run_to_end(desc) ExecutorRun(desc, ForwardScanDirection, 0, true)
#endif

/* From 16 on, the rights that a query needs are listed beside its range table, not in it. */
#if PG_VERSION_NUM >= 160000
#define query_check_rights(query) ExecCheckPermissions((query)->rtable, (query)->rteperminfos, true)
#define query_copy_rights(to, to_rte, from, from_rte)                                              \
	((to)->rteperminfos =                                                                          \
		 lappend((to)->rteperminfos,                                                               \
				 copyObjectImpl(getRTEPermissionInfo((from)->rteperminfos, from_rte))),            \
	 (to_rte)->perminfoindex = list_length((to)->rteperminfos))
#else
#define query_check_rights(query) ExecCheckRTPerms((query)->rtable, true)
#define query_copy_rights(to, to_rte, from, from_rte) ((void) 0)
#endif

/* The view that a subquery stands for, or InvalidOid.  Before 16 it heads the subquery's table. */
static inline Oid
rte_expanded_view(const RangeTblEntry *rte)
{
	if (rte->rtekind != RTE_SUBQUERY)
		return InvalidOid;
#if PG_VERSION_NUM < 160000
	if (rte->subquery->rtable == NIL)
		return InvalidOid;
	rte = linitial(rte->subquery->rtable);
	if (rte->rtekind != RTE_RELATION)
		return InvalidOid;
#endif
	return rte->relkind == RELKIND_VIEW ? rte->relid : InvalidOid;
}

/* What the columns of a join, or from 18 on of the grouping step, stand for; otherwise NIL. */
static inline List *
rte_column_aliases(const RangeTblEntry *rte)
{
#if PG_VERSION_NUM >= 180000
	if (rte->rtekind == RTE_GROUP)
		return rte->groupexprs;
#endif
	return rte->rtekind == RTE_JOIN ? rte->joinaliasvars : NIL;
}

#if PG_VERSION_NUM >= 160000
#define var_forget_outer_joins(var) ((var)->varnullingrels = NULL)
#else
#define var_forget_outer_joins(var) ((void) 0)
#endif

#if PG_VERSION_NUM >= 160000
#define relation_locator(relation) ((relation)->rd_locator)
#else
#define relation_locator(relation) ((relation)->rd_node)
#endif

#if PG_VERSION_NUM >= 160000
#define guc_list_variables(count) get_guc_variables(count)
#else
#define guc_list_variables(count) (*(count) = GetNumConfigOptions(), get_guc_variables())
#endif

#if PG_VERSION_NUM >= 160000
#define is_json_constructor(node) IsA(node, JsonConstructorExpr)
#else
#define is_json_constructor(node) false
#endif

#if PG_VERSION_NUM >= 170000
#define lock_held_by_me(tag, mode) LockHeldByMe(tag, mode, false)
#else
#define lock_held_by_me(tag, mode) LockHeldByMe(tag, mode)
#endif

/* On that table alone, and not on its partitions. */
#if PG_VERSION_NUM >= 160000
#define trigger_set_firing(table, name, when, lock)                                                \
	EnableDisableTrigger(table, name, InvalidOid, when, false, false, lock)
#else
#define trigger_set_firing(table, name, when, lock)                                                \
	EnableDisableTriggerNew(table, name, when, false, false, lock)
#endif

#if PG_VERSION_NUM < 180000
#define expand_generated_columns_in_expr(node, relation, index) (node)
#endif

#if PG_VERSION_NUM >= 160000
#define zone_decode_abbreviation(name, kind, offset, zone)                                         \
	((void) DecodeTimezoneAbbrev(0, name, kind, offset, zone, &(DateTimeErrorExtra){0}))
#else
#define zone_decode_abbreviation(name, kind, offset, zone)                                         \
	((void) (*(kind) = DecodeTimezoneAbbrev(0, name, offset, zone)))
#endif

#endif
