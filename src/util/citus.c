/*
 * citus.c
 *	  Reading and writing the tables of Citus, which sends SQL text to its data nodes.
 *
 * So a restricted Query tree must be one that can be deparsed, and two things in it have no text.
 * The filter on a source is a FromExpr within the join tree: it moves up to the nearest WHERE or ON
 * that means the same, or is left out, since it only saves work.  Keys of several columns are
 * constants of type record, which no data node could read back: they become ROW expressions.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "rewrite/rewriteManip.h"
#include "tcop/tcopprot.h"
#include "utils/array.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "util/citus.h"
#include "util/scope.h"
#include "util/sql.h"

/* The last is for the joins with a table that has no statistics. */
static const char *const shared_settings[] = {"timezone",			"datestyle",	"intervalstyle",
											  "extra_float_digits", "bytea_output", "xmlbinary",
											  "enable_nestloop"};

/* Citus has to be preloaded, so the first half of the answer never changes. */
bool
citus_is_installed(void)
{
	static int loaded = -1;

	if (loaded < 0)
		loaded = GetConfigOption("citus.version", true, false) != NULL;
	return loaded && OidIsValid(get_extension_oid("citus", true));
}

/* The row that a query of Citus's catalog has for an object; or NULL. */
static SqlResult *
look_up(const char *constant_sql, Oid object)
{
	SqlResult *found;
	SavedContext scope;

	if (!citus_is_installed())
		return NULL;
	scope = scope_enter(GetUserId());
	found = sql_run_kept(constant_sql, SQL_ARGS(ARG_OID(object)));
	scope_leave(scope);
	return found->count > 0 ? found : NULL;
}

bool
citus_manages(Oid relid)
{
	return look_up("SELECT FROM pg_dist_partition WHERE logicalrelid = $1", relid) != NULL;
}

bool
citus_manages_schema(Oid schema)
{
	return look_up("SELECT FROM pg_dist_object"
				   " WHERE classid = 'pg_namespace'::regclass AND objid = $1",
				   schema) != NULL;
}

char *
citus_distribution_column(Oid relid)
{
	const SqlResult *found = look_up("SELECT column_to_column_name(logicalrelid, partkey)"
									 " FROM pg_dist_partition"
									 " WHERE logicalrelid = $1 AND partmethod = 'h'",
									 relid);

	return found != NULL ? sql_text(found, 0, 1) : NULL;
}

static bool
citus_table_walker(Node *node, void *arg)
{
	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
		return ((RangeTblEntry *) node)->rtekind == RTE_RELATION &&
			   citus_manages(((RangeTblEntry *) node)->relid);
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, citus_table_walker, arg, QTW_EXAMINE_RTES_BEFORE);
	return expression_tree_walker(node, citus_table_walker, arg);
}

bool
citus_manages_any(const Query *tree)
{
	return citus_is_installed() && citus_table_walker((Node *) unconstify(Query *, tree), NULL);
}

/*
 * Citus forwards SET LOCAL only from a block, and only in a transaction that it coordinates.
 * Making an empty intermediate result starts one.  On this node, scope_leave undoes the settings.
 */
static void
set_on_nodes(bool to_default)
{
	SavedContext scope = scope_enter(GetUserId());
	StringInfoData block;

	initStringInfo(&block);
	appendStringInfoString(&block, "BEGIN PERFORM create_intermediate_result('incr_settings',"
								   " 'SELECT 1 WHERE false');");
	for (size_t i = 0; i < lengthof(shared_settings); i++)
		appendStringInfo(
			&block, " SET LOCAL %s TO %s;", shared_settings[i],
			to_default ? "DEFAULT"
					   : quote_literal_cstr(GetConfigOption(shared_settings[i], false, false)));
	appendStringInfoString(&block, " END");

	scope_set("citus.propagate_set_commands", "local");
	sql_run(psprintf("DO %s", quote_literal_cstr(block.data)), NULL);
	scope_leave(scope);
}

void
citus_share_settings(void)
{
	set_on_nodes(false);
}

void
citus_restore_settings(void)
{
	set_on_nodes(true);
}

static List *lift_filters(Node **place);

/* The text of a join with USING has no room for more, and Citus refuses a subquery in an ON. */
static void
add_to_condition(JoinExpr *join, const List *filters)
{
	const ListCell *cell;

	foreach (cell, filters)
	{
		if (join->usingClause == NIL && !join->isNatural && !checkExprHasSubLink(lfirst(cell)))
			join->quals = make_and_qual(join->quals, lfirst(cell));
	}
}

static List *
lift_from_join(JoinExpr *join)
{
	List *left = lift_filters(&join->larg);
	List *right = lift_filters(&join->rarg);

	if (join->jointype == JOIN_FULL)
		return NIL;
	if (join->jointype != JOIN_INNER)
		add_to_condition(join, join->jointype == JOIN_LEFT ? right : left);

	/* A join's alias hides the names within it. */
	if (join->alias != NULL)
		return NIL;
	return list_concat(join->jointype != JOIN_RIGHT ? left : NIL,
					   join->jointype != JOIN_LEFT ? right : NIL);
}

/* Take the filters out of a part of a join tree, and return those that may be tested above it. */
static List *
lift_filters(Node **place)
{
	const FromExpr *wrapper = (FromExpr *) *place;

	check_stack_depth();
	if (IsA(*place, JoinExpr))
		return lift_from_join((JoinExpr *) *place);
	if (!IsA(*place, FromExpr))
		return NIL;
	*place = linitial(wrapper->fromlist);
	return list_concat(lift_filters(place), make_ands_implicit((Expr *) wrapper->quals));
}

static void
flatten_join_tree(FromExpr *top)
{
	List *filters = NIL;
	ListCell *cell;

	foreach (cell, top->fromlist)
		filters = list_concat(filters, lift_filters((Node **) &lfirst(cell)));
	if (filters != NIL)
		top->quals = make_and_qual(top->quals, (Node *) make_ands_explicit(filters));
}

static Node *
record_to_row_expr(Datum value)
{
	HeapTupleHeader header = DatumGetHeapTupleHeader(value);
	TupleDesc desc =
		lookup_rowtype_tupdesc(HeapTupleHeaderGetTypeId(header), HeapTupleHeaderGetTypMod(header));
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	RowExpr *row = makeNode(RowExpr);

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);
		bool isnull;
		Datum field = heap_getattr(&tuple, i + 1, desc, &isnull);

		row->args =
			lappend(row->args, makeConst(column->atttypid, column->atttypmod, column->attcollation,
										 column->attlen, field, isnull, column->attbyval));
		row->colnames = lappend(row->colnames, makeString(psprintf("f%d", i + 1)));
	}
	ReleaseTupleDesc(desc);
	row->row_typeid = RECORDOID;
	row->row_format = COERCE_EXPLICIT_CALL;
	row->location = -1;
	return (Node *) row;
}

static Node *
records_to_array_expr(Datum value)
{
	ArrayExpr *array = makeNode(ArrayExpr);
	Datum *records;
	int count;

	deconstruct_array(DatumGetArrayTypeP(value), RECORDOID, -1, false, TYPALIGN_DOUBLE, &records,
					  NULL, &count);
	for (int i = 0; i < count; i++)
		array->elements = lappend(array->elements, record_to_row_expr(records[i]));
	array->array_typeid = RECORDARRAYOID;
	array->element_typeid = RECORDOID;
	array->location = -1;
	return (Node *) array;
}

static bool
is_constant_of(const Node *node, Oid type)
{
	return IsA(node, Const) && ((const Const *) node)->consttype == type &&
		   !((const Const *) node)->constisnull;
}

/*
 * Citus sends a simple query as the planner has left it, with records folded into constants again.
 * One that holds a VALUES, it sends as it was written.
 */
static void
keep_as_written(Query *query)
{
	const char *sql = "SELECT WHERE EXISTS (VALUES (1))";
	const Query *holder =
		parse_analyze_fixedparams(linitial(pg_parse_query(sql)), sql, NULL, 0, NULL);

	query->jointree->quals = make_and_qual(query->jointree->quals, holder->jointree->quals);
	query->hasSubLinks = true;
}

/* arg is a flag, which is set if the query that the node is in has a constant of type record. */
static Node *
expand_records_mutator(Node *node, void *arg)
{
	bool *has_records = arg;

	if (node == NULL)
		return NULL;
	if (IsA(node, Query))
	{
		citus_make_shippable((Query *) node);
		return node;
	}
	if (is_constant_of(node, RECORDARRAYOID))
	{
		*has_records = true;
		return records_to_array_expr(((Const *) node)->constvalue);
	}

	/* An operator between two ROWs would be read back as a comparison of each column. */
	if (IsA(node, OpExpr) && is_constant_of(llast(((OpExpr *) node)->args), RECORDOID))
	{
		const OpExpr *test = (OpExpr *) node;
		const Const *record = llast(test->args);

		*has_records = true;
		return (Node *) makeFuncExpr(
			get_opcode(test->opno), test->opresulttype,
			list_make2(linitial(test->args), record_to_row_expr(record->constvalue)), InvalidOid,
			InvalidOid, COERCE_EXPLICIT_CALL);
	}
	return expression_tree_mutator(node, expand_records_mutator, arg);
}

void
citus_make_shippable(Query *tree)
{
	bool has_records = false;

	flatten_join_tree(tree->jointree);
	(void) query_tree_mutator(tree, expand_records_mutator, &has_records, QTW_DONT_COPY_QUERY);
	if (has_records)
		keep_as_written(tree);
}
