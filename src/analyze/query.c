/*
 * query.c
 *	  Turning the text of a model's query into a tree, and refusing what cannot be a model.
 */
#include "postgres.h"

#include "catalog/heap.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "parser/analyze.h"
#include "parser/parser.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"

#include "analyze/caller.h"
#include "analyze/ephemeral.h"
#include "analyze/macro.h"
#include "analyze/query.h"
#include "lineage/nodes/query_tree.h"
#include "util/compat.h"
#include "util/role.h"

/* Make an error's position point into the model's query, not into the statement that holds it. */
static void
point_into_query(void *text)
{
	int position = geterrposition();

	if (position <= 0)
		return;
	errposition(0);
	internalerrposition(position);
	internalerrquery(text);
}

static void
refuse_statement(const char *detail, const char *hint)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
					errmsg("the query of a model must be one read-only SELECT"),
					errdetail_internal("%s", detail), hint ? errhint("%s", hint) : 0));
}

static void
check_raw_select(const SelectStmt *select)
{
	const SelectStmt *leftmost = select;
	ListCell *cell;

	while (leftmost->op != SETOP_NONE)
		leftmost = leftmost->larg;
	if (leftmost->intoClause != NULL)
		refuse_statement("It has an INTO clause.", "Leave that out: the model makes the table.");

	foreach (cell, select->withClause ? select->withClause->ctes : NIL)
	{
		CommonTableExpr *cte = lfirst(cell);

		if (!IsA(cte->ctequery, SelectStmt))
			refuse_statement(psprintf("Its WITH query \"%s\" changes data.", cte->ctename), NULL);
	}
}

RawStmt *
query_parse(const char *text)
{
	ErrorContextCallback context = {error_context_stack, point_into_query, (void *) text};
	List *statements;
	RawStmt *statement;

	error_context_stack = &context;
	statements = raw_parser(text, RAW_PARSE_DEFAULT);
	error_context_stack = context.previous;

	if (statements == NIL)
		refuse_statement("It is empty.", NULL);
	if (list_length(statements) > 1)
		refuse_statement(psprintf("It has %d statements.", list_length(statements)), NULL);
	statement = linitial(statements);
	if (!IsA(statement->stmt, SelectStmt))
		refuse_statement(psprintf("It is a statement of the kind %s.",
								  GetCommandTagName(CreateCommandTag(statement->stmt))),
						 NULL);
	check_raw_select((SelectStmt *) statement->stmt);
	return statement;
}

char *
query_enclose(const char *text)
{
	const RawStmt *statement = query_parse(text);

	/* The length leaves out a semicolon, and the new line ends a comment. */
	text += statement->stmt_location;
	return psprintf("(%s\n)", statement->stmt_len > 0 ? pnstrdup(text, statement->stmt_len) : text);
}

static Node *
refuse_parameter(ParseState *state, ParamRef *parameter)
{
	ereport(ERROR, (errcode(ERRCODE_UNDEFINED_PARAMETER),
					errmsg("the query of a model cannot have the parameter $%d", parameter->number),
					errhint("Use incr.var('name', fallback) for a value that a run supplies."),
					parser_errposition(state, parameter->location)));
}

static void
set_up_parser(ParseState *state, void *arg)
{
	state->p_paramref_hook = refuse_parameter;
}

Query *
query_analyze_names(const char *text)
{
	ErrorContextCallback context = {error_context_stack, point_into_query, (void *) text};
	RawStmt *statement = query_parse(text);
	Query *tree;

	error_context_stack = &context;
	tree = parse_analyze_withcb(statement, text, set_up_parser, NULL, NULL);
	error_context_stack = context.previous;

	if (tree->hasModifyingCTE)
		refuse_statement("One of its WITH queries changes data.", NULL);
	return tree;
}

/* The rewriter chooses row policies by the current user. */
static Query *
rewrite(ModelQuery *query, Query *tree, Oid reader)
{
	Oid owner = role_switch(OidIsValid(reader) ? reader : GetUserId());

	tree = linitial_node(Query, QueryRewrite(tree));
	query->inlined = ephemeral_inline(tree);
	(void) role_switch(owner);
	return tree;
}

static void
add_relation(ModelQuery *query, Oid relid)
{
	if (get_rel_persistence(relid) == RELPERSISTENCE_TEMP)
		ereport(ERROR,
				(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				 errmsg("a model cannot read the temporary relation \"%s\"", get_rel_name(relid)),
				 errdetail("Other sessions, which may run the model, cannot see it.")));
	query->relations = list_append_unique_oid(query->relations, relid);
}

static bool
check_reads(Node *node, void *arg)
{
	if (IsA(node, Query) && ((Query *) node)->rowMarks != NIL)
		refuse_statement("It locks rows, with FOR UPDATE or FOR SHARE.", NULL);
	if (IsA(node, RangeTblEntry))
	{
		const RangeTblEntry *rte = (RangeTblEntry *) node;
		Oid relid = rte->rtekind == RTE_RELATION ? rte->relid : rte_expanded_view(rte);

		if (OidIsValid(relid))
			add_relation(arg, relid);
	}
	return false;
}

static void
check_column(TupleDesc columns, int index)
{
	Form_pg_attribute column = TupleDescAttr(columns, index);
	const char *name = NameStr(column->attname);

	for (int i = 0; i < index; i++)
	{
		if (strcmp(name, NameStr(TupleDescAttr(columns, i)->attname)) == 0)
			ereport(ERROR, (errcode(ERRCODE_DUPLICATE_COLUMN),
							errmsg("the query has more than one column named \"%s\"", name),
							errhint("Give each a name of its own, with AS.")));
	}
	if (SystemAttributeByName(name) != NULL)
		ereport(ERROR, (errcode(ERRCODE_DUPLICATE_COLUMN),
						errmsg("column name \"%s\" conflicts with a system column name", name),
						errhint("Give it another name, with AS.")));
	CheckAttributeType(name, column->atttypid, column->attcollation, NIL, 0);
}

static TupleDesc
result_columns(const Query *tree)
{
	TupleDesc columns = ExecCleanTypeFromTL(tree->targetList);

	if (columns->natts == 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
						errmsg("the query of a model must have at least one column")));
	for (int i = 0; i < columns->natts; i++)
		check_column(columns, i);
	return columns;
}

ModelQuery *
query_analyze(const char *text, const MacroValues *macro_values)
{
	ModelQuery *query = palloc0(sizeof(ModelQuery));
	Query *rewritten = rewrite(query, query_analyze_names(text),
							   macro_values != NULL ? macro_values->reader : InvalidOid);

	tree_visit(rewritten, check_reads, query);
	query->columns = result_columns(rewritten);
	macro_bind(query, rewritten, macro_values);
	query->tree = caller_bind(query->tree);
	return query;
}

static bool
check_rights(Node *node, void *arg)
{
	if (IsA(node, Query))
		query_check_rights((Query *) node);
	return false;
}

void
query_check_privileges(const ModelQuery *query)
{
	tree_visit(query->tree, check_rights, NULL);
}

static Query *
bind_macros(Query *tree, const MacroValues *macro_values, TimeRange window)
{
	ModelQuery query = {0};

	macro_bind(&query, tree, macro_values);
	query.tree = caller_bind(query.tree);
	return query.uses_window ? query_bind_window(query.tree, window.start, window.end) : query.tree;
}

static void
bind_call(CallStmt *call, const MacroValues *macro_values, TimeRange window)
{
	Query *holder = makeNode(Query);

	holder->targetList = list_make1(makeTargetEntry((Expr *) call->funcexpr, 1, NULL, false));
	holder = bind_macros(holder, macro_values, window);
	call->funcexpr = castNode(FuncExpr, linitial_node(TargetEntry, holder->targetList)->expr);
}

Query *
statement_bind(Query *statement, const MacroValues *macro_values, TimeRange window)
{
	Node *utility = statement->utilityStmt;

	if (utility == NULL)
	{
		(void) ephemeral_inline(statement);
		return bind_macros(statement, macro_values, window);
	}
	if (IsA(utility, CallStmt))
		bind_call((CallStmt *) utility, macro_values, window);
	else if (IsA(utility, CreateTableAsStmt))
	{
		CreateTableAsStmt *create = (CreateTableAsStmt *) utility;

		create->query = (Node *) bind_macros(castNode(Query, create->query), macro_values, window);
	}
	return statement;
}
