/*
 * shippable.c
 *	  Making a restricted tree one that can be deparsed, as Citus does with all that it sends.
 *
 * Two things in it have no text.  The filter on a source is a FromExpr within the join tree: that
 * moves up to the nearest WHERE or ON that means the same, or is left out, since it only saves
 * work.  Keys of several columns are constants of type record, which no node could read back: they
 * are spelled out.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/analyze.h"
#include "rewrite/rewriteManip.h"
#include "tcop/tcopprot.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "util/citus.h"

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
spell_record(Datum value)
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
spell_records(Datum value)
{
	ArrayExpr *array = makeNode(ArrayExpr);
	Datum *records;
	int count;

	deconstruct_array(DatumGetArrayTypeP(value), RECORDOID, -1, false, TYPALIGN_DOUBLE, &records,
					  NULL, &count);
	for (int i = 0; i < count; i++)
		array->elements = lappend(array->elements, spell_record(records[i]));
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
respell(Node *node, void *arg)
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
		return spell_records(((Const *) node)->constvalue);
	}

	/* An operator between two ROWs would be read back as a comparison of each column. */
	if (IsA(node, OpExpr) && is_constant_of(llast(((OpExpr *) node)->args), RECORDOID))
	{
		const OpExpr *test = (OpExpr *) node;
		const Const *record = llast(test->args);

		*has_records = true;
		return (Node *) makeFuncExpr(
			get_opcode(test->opno), test->opresulttype,
			list_make2(linitial(test->args), spell_record(record->constvalue)), InvalidOid,
			InvalidOid, COERCE_EXPLICIT_CALL);
	}
	return expression_tree_mutator(node, respell, arg);
}

void
citus_make_shippable(Query *tree)
{
	bool has_records = false;

	flatten_join_tree(tree->jointree);
	(void) query_tree_mutator(tree, respell, &has_records, QTW_DONT_COPY_QUERY);
	if (has_records)
		keep_as_written(tree);
}
