/*
 * statement.c
 *	  Binding the macros and ephemeral models in the statements of tests and hooks.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"

#include "analyze/caller.h"
#include "analyze/ephemeral.h"
#include "analyze/macro.h"
#include "analyze/statement.h"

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
