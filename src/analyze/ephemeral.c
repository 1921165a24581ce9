/*
 * ephemeral.c
 *	  Inlining ephemeral models.
 *
 * The relation of one is a view, "SELECT NULL::type AS column, ... WHERE incr.ephemeral()".  Once
 * the rewriter has expanded that view, its body becomes "SELECT column, ... FROM (the query)".  So
 * the reader's right to the view is checked as usual, the query reads its sources with its owner's
 * rights as any view does, and the rest of this folder sees only a view.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteDefine.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"

#include "analyze/ephemeral.h"
#include "catalog/state/built_definition.h"
#include "lineage/nodes/column_types.h"
#include "lineage/nodes/query_tree.h"
#include "util/compat.h"
#include "util/strings.h"

/* Models that each read the one before twice double the copies at each step. */
#define MAX_INLINED 2000

typedef struct InlineEphemeralContext
{
	List *path; /* OIDs of the placeholders that are being filled, outermost first */
	List *models;
} InlineEphemeralContext;

static void inline_all(Query *tree, InlineEphemeralContext *inlining);

/* A view that reads the model would fail from now on, unless it is a model that is changing too. */
static void
check_no_view_reads(const Model *model)
{
	const Model *live = model_by_id(model->model_id, VERSION_LIVE);
	const BuiltDefinition *built = live != NULL ? built_definition_read(live) : NULL;
	SqlResult *views;

	if (built == NULL || built->model.strategy->inlined)
		return;
	views = sql_run(
		"SELECT DISTINCT r.ev_class FROM pg_catalog.pg_depend d JOIN pg_catalog.pg_rewrite r"
		" ON d.objid OPERATOR(pg_catalog.=) r.oid"
		" AND d.classid OPERATOR(pg_catalog.=) r.tableoid"
		" WHERE d.refclassid OPERATOR(pg_catalog.=) $1"
		" AND d.refobjid OPERATOR(pg_catalog.=) $2 AND r.ev_class OPERATOR(pg_catalog.<>) $2",
		SQL_ARGS(ARG_OID(RelationRelationId), ARG_OID(live->relid)));
	for (uint64 i = 0; i < views->count; i++)
	{
		Oid view = DatumGetObjectId(sql_datum(views, i, 1));
		const Model *reader = model_by_relation(view);

		if (reader == NULL || strategy_holds_query(reader->strategy))
			ereport(ERROR,
					(errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
					 errmsg("cannot make model \"%s\" ephemeral, because view \"%s\" reads it",
							model->name, get_rel_name(view)),
					 errhint("Drop the view, or give the model another strategy.")));
	}
}

char *
ephemeral_placeholder(const CompiledModel *compiled)
{
	List *columns = NIL;

	check_no_view_reads(compiled->model);
	for (int i = 0; i < compiled->given->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(compiled->given, i);
		ColumnType type = column_type_of(column);

		columns = lappend(columns, psprintf("NULL::%s%s AS %s", column_type_sql(type),
											column_collation_sql(type),
											quote_identifier(NameStr(column->attname))));
	}
	return psprintf("SELECT %s WHERE incr.ephemeral()", text_join(columns, ", "));
}

static bool
is_placeholder(const RangeTblEntry *rte)
{
	const FuncExpr *call;

	if (!OidIsValid(rte_expanded_view(rte)) || rte->subquery->jointree->fromlist != NIL)
		return false;
	call = (FuncExpr *) rte->subquery->jointree->quals;
	return call != NULL && IsA(call, FuncExpr) &&
		   get_func_namespace(call->funcid) == get_namespace_oid("incr", true) &&
		   strcmp(get_func_name(call->funcid), "ephemeral") == 0;
}

static bool
collect_placeholder(Node *node, void *arg)
{
	List **entries = arg;

	if (IsA(node, RangeTblEntry) && is_placeholder((RangeTblEntry *) node))
		*entries = lappend(*entries, node);
	return false;
}

static void
say_which_model(void *name)
{
	errcontext("the query of ephemeral model \"%s\"", (const char *) name);
}

static Query *
analyze_model(const Model *model)
{
	ErrorContextCallback context = {error_context_stack, say_which_model, model->name};
	SavedContext scope = model_enter(model);
	Query *tree;

	error_context_stack = &context;
	tree = query_analyze_names(model->query);
	scope_leave(scope);
	setRuleCheckAsUser((Node *) tree, model->owner);
	tree = linitial_node(Query, QueryRewrite(tree));
	error_context_stack = context.previous;
	return tree;
}

/* The output that fills a column of the placeholder. */
static TargetEntry *
find_output(const Model *model, const Query *query, const TargetEntry *column)
{
	const char *name = get_attname(model->relid, column->resno, false);
	const Node *wanted = (Node *) column->expr;
	ListCell *cell;

	foreach (cell, tree_outputs(query))
	{
		TargetEntry *output = lfirst(cell);
		const Node *given = (Node *) output->expr;

		if (strcmp(output->resname, name) == 0 && exprType(given) == exprType(wanted) &&
			exprTypmod(given) == exprTypmod(wanted) &&
			exprCollation(given) == exprCollation(wanted))
			return output;
	}
	ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("ephemeral model \"%s\" has changed its columns", model->name),
					errdetail("Column \"%s\" is gone, or has another type.", name),
					errhint("Run \"%s\" first, to apply that.", model->name)));
}

/* The body keeps its range table, which before 16 says which view it is. */
static void
fill_placeholder(Query *body, const Model *model, Query *query)
{
	Query *select = tree_select_from_query(query);
	RangeTblRef *reference = linitial_node(RangeTblRef, select->jointree->fromlist);
	ListCell *cell;

	body->rtable = list_concat(body->rtable, select->rtable);
	reference->rtindex = list_length(body->rtable);
	body->jointree = select->jointree;
	body->hasRowSecurity = select->hasRowSecurity;
	foreach (cell, body->targetList)
	{
		TargetEntry *column = lfirst(cell);

		column->expr =
			(Expr *) makeVarFromTargetEntry(reference->rtindex, find_output(model, query, column));
	}
}

static void
refuse_cycle(const Model *model)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_RECURSION),
					errmsg("ephemeral model \"%s\" depends on itself", model->name),
					errhint("Change its query, or that of a model that it reads.")));
}

static void
inline_one(RangeTblEntry *rte, InlineEphemeralContext *inlining)
{
	Model *model = model_by_relation(rte_expanded_view(rte));
	Query *query;

	if (model == NULL)
		return;
	if (list_member_oid(inlining->path, model->relid))
		refuse_cycle(model);
	if (list_length(inlining->models) + list_length(inlining->path) >= MAX_INLINED)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("the query inlines ephemeral models too often"),
						errdetail("The limit is %d copies, those inside other copies included.",
								  MAX_INLINED),
						errhint("Give one of them a strategy that fills a table.")));

	query = analyze_model(model);
	inlining->path = lappend_oid(inlining->path, model->relid);
	inline_all(query, inlining);
	inlining->path = list_delete_last(inlining->path);
	inlining->models = lappend(inlining->models, model);
	fill_placeholder(rte->subquery, model, query);
}

static void
inline_all(Query *tree, InlineEphemeralContext *inlining)
{
	List *entries = NIL;
	ListCell *cell;

	check_stack_depth();
	tree_visit(tree, collect_placeholder, &entries);
	foreach (cell, entries)
		inline_one(lfirst(cell), inlining);
}

List *
ephemeral_inline(Query *tree)
{
	InlineEphemeralContext inlining = {NIL, NIL};

	inline_all(tree, &inlining);
	return inlining.models;
}

void
ephemeral_check_reader(const CompiledModel *compiled)
{
	const Model *model = compiled->model;
	const Model *parent = compiled->query->inlined != NIL ? llast(compiled->query->inlined) : NULL;

	if (model->strategy->inlined && list_member_oid(compiled->query->relations, model->relid))
		refuse_cycle(model);
	if (parent != NULL && strategy_holds_query(model->strategy))
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("%s model \"%s\" cannot read ephemeral model \"%s\"", model->strategy->name,
						model->name, parent->name),
				 errdetail("The server itself runs the query of a view, and does not inline."),
				 errhint("Give \"%s\" the strategy view, or \"%s\" one that fills a table.",
						 parent->name, model->name)));
}
