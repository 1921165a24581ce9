/*
 * fingerprint.c
 *	  A digest of what a query means.
 *
 * The deparser gives one spelling of a tree, with names where the tree has OIDs and attribute
 * numbers, so a source that is dropped and made again leaves the digest as it was.  Row
 * policies and the definitions of functions, which it does not show, are added.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_proc.h"
#include "common/md5.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"

#include "analyze/fingerprint.h"
#include "analyze/fingerprint_objects.h"
#include "analyze/macro.h"
#include "lineage/nodes/query_tree.h"
#include "lineage/pushdown/pushdown.h"
#include "util/scope.h"
#include "util/strings.h"

#define MD5_HEX_SIZE 33

typedef struct FingerprintState
{
	StringInfoData text;
	List *functions; /* OIDs of those already described */
} FingerprintState;

/* All that changes how a name or a constant is printed. */
static const char *const printing_settings[][2] = {
	{"search_path", "pg_catalog, pg_temp"},
	{"quote_all_identifiers", "off"},
	{"standard_conforming_strings", "on"},
	{"datestyle", "ISO, YMD"},
	{"intervalstyle", "postgres"},
	{"timezone", "UTC"},
	{"extra_float_digits", "3"},
	{"bytea_output", "hex"},
	{"lc_monetary", "C"},
};

static bool describe_node(Node *node, void *arg);
static bool describe_function(Oid function, void *arg);

static void
describe_query(FingerprintState *state, const Query *query)
{
	appendStringInfo(&state->text, "%s;", pg_get_querydef(copyObjectImpl(query), false));
}

static void
describe_policies(FingerprintState *state, const Query *query)
{
	ListCell *cell;

	foreach (cell, query->rtable)
	{
		Query *select;

		if (lfirst_node(RangeTblEntry, cell)->securityQuals == NIL)
			continue;
		select = tree_select_from_relation(query, foreach_current_index(cell) + 1);
		tree_add_condition(
			select,
			make_ands_explicit(linitial_node(RangeTblEntry, select->rtable)->securityQuals));
		describe_query(state, select);
	}
}

static void
describe_aggregate(FingerprintState *state, Oid function)
{
	char *initial = referenced_objects_text(AGGFNOID, function, Anum_pg_aggregate_agginitval);
	ListCell *cell;

	appendStringInfo(&state->text, "%s;", initial ? initial : "");
	foreach (cell, tree_aggregate_parts(function))
	{
		appendStringInfo(&state->text, "%s;", get_func_name(lfirst_oid(cell)));
		describe_function(lfirst_oid(cell), state);
	}
}

static bool
describe_function(Oid function, void *arg)
{
	FingerprintState *state = arg;
	char *body;

	if (function < FirstNormalObjectId || list_member_oid(state->functions, function) ||
		macro_of_function(function) != MACRO_NONE)
		return false;
	state->functions = lappend_oid(state->functions, function);

	if (get_func_prokind(function) == PROKIND_AGGREGATE)
	{
		describe_aggregate(state, function);
		return false;
	}
	appendStringInfoString(&state->text, TextDatumGetCString(DirectFunctionCall1(
											 pg_get_functiondef, ObjectIdGetDatum(function))));

	/* Only a body in standard SQL is stored parsed, so that what it calls can be followed. */
	body = referenced_objects_text(PROCOID, function, Anum_pg_proc_prosqlbody);
	if (body != NULL)
		tree_visit(stringToNode(body), describe_node, state);
	return false;
}

static bool
describe_node(Node *node, void *arg)
{
	FingerprintState *state = arg;

	if (IsA(node, Query))
	{
		/* An aggregate makes one row of many, even if its own column was left out. */
		appendStringInfoChar(
			&state->text,
			((Query *) node)->hasAggs && ((Query *) node)->groupClause == NIL ? 'a' : 'q');
		describe_policies(state, (Query *) node);
	}
	if (tree_is_current_user(node))
		appendStringInfo(&state->text, "%s;", GetUserNameFromId(GetUserId(), false));
	return check_functions_in_node(node, describe_function, arg);
}

static char *
numbered_name(List **names, char *name)
{
	ListCell *cell;

	*names = list_append_unique(*names, makeString(name));
	foreach (cell, *names)
	{
		if (strcmp(strVal(lfirst(cell)), name) == 0)
			return psprintf("w%d", foreach_current_index(cell));
	}
	pg_unreachable();
}

/* The deparser makes equal aliases unique by numbering them. */
static bool
forget_names(Node *node, void *cte_names)
{
	RangeTblEntry *rte = (RangeTblEntry *) node;

	if (IsA(node, CommonTableExpr))
		((CommonTableExpr *) node)->ctename =
			numbered_name(cte_names, ((CommonTableExpr *) node)->ctename);
	if (!IsA(node, RangeTblEntry))
		return false;
	if (rte->rtekind == RTE_CTE)
		rte->ctename = numbered_name(cte_names, rte->ctename);
	if (rte->alias != NULL || rte->rtekind != RTE_JOIN)
		rte->alias = makeAlias("t", rte->alias ? rte->alias->colnames : NIL);
	return false;
}

char *
query_fingerprint(const ModelQuery *query, uint64 *objects_hash)
{
	FingerprintState state = {.functions = NIL};
	Query *tree = used_columns_prune(query->definition);
	List *cte_names = NIL;
	List *path = referenced_objects_path();
	SavedContext scope = scope_enter_settings();
	char *digest = palloc(MD5_HEX_SIZE);
	const char *failure;

	for (size_t i = 0; i < lengthof(printing_settings); i++)
		scope_set(printing_settings[i][0], printing_settings[i][1]);
	tree_visit(tree, forget_names, &cte_names);
	initStringInfo(&state.text);
	describe_query(&state, tree);
	tree_visit(tree, describe_node, &state);
	if (objects_hash != NULL)
		*objects_hash = referenced_objects_digest(tree, path, state.functions);
	scope_leave(scope);

	if (!pg_md5_hash(state.text.data, state.text.len, digest, &failure))
		elog(ERROR, "could not compute a digest: %s", failure);
	return digest;
}

/* Only the outermost select list is taken apart. */
char *
fingerprint_of_column(const ModelQuery *query, const char *name)
{
	ModelQuery part = *query;
	Query tree = *query->definition;
	ListCell *cell;

	tree.targetList = NIL;
	foreach (cell, query->definition->targetList)
	{
		TargetEntry *entry = lfirst(cell);

		if ((name != NULL && !entry->resjunk && strcmp(entry->resname, name) == 0) ||
			entry->ressortgroupref != 0 || tree.setOperations != NULL ||
			expression_returns_set((Node *) entry->expr))
			tree.targetList = lappend(tree.targetList, entry);
	}
	part.definition = &tree;
	return query_fingerprint(&part, NULL);
}

uint64
fingerprint_as_stored(const ModelQuery *query)
{
	const char *tree =
		psprintf("%s %s", nodeToString(query->definition), pg_get_timezone_name(session_timezone));

	return text_hash(tree, GetUserId()) + referenced_objects_as_stored(query->definition);
}
