/*
 * option_sql.c
 *	  Options whose values are pieces of SQL about the columns of a model.
 *
 * A piece is parsed both bare and in parentheses.  If the trees agree, it cannot reach outside of
 * its place in a statement.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "nodes/nodeFuncs.h"

#include "analyze/macro.h"
#include "analyze/option_sql.h"
#include "analyze/query.h"
#include "util/scope.h"
#include "util/sql.h"
#include "util/strings.h"

typedef struct OptionSqlContext
{
	const char *text;
	TupleDesc columns;
	ClauseScope scope;
} OptionSqlContext;

static SelectStmt *
parse_select(const char *sql)
{
	return castNode(SelectStmt, query_parse(sql)->stmt);
}

/* Only once the bare form has parsed: a piece that closes our parenthesis may leave no output. */
static Node *
first_output(const SelectStmt *enclosed)
{
	return linitial_node(ResTarget, enclosed->targetList)->val;
}

static void
require_same(const void *bare, const void *enclosed)
{
	if (!equal(bare, enclosed))
		ereport(ERROR, (errcode(ERRCODE_SYNTAX_ERROR), errmsg("it has other clauses after it")));
}

static char *
null_row(TupleDesc columns)
{
	List *outputs = NIL;

	for (int i = 0; i < columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(columns, i);

		outputs =
			lappend(outputs, psprintf("NULL::%s AS %s", format_type_be_qualified(column->atttypid),
									  quote_identifier(NameStr(column->attname))));
	}
	return psprintf("(SELECT %s)", text_join(outputs, ", "));
}

static void
check_condition(void *arg)
{
	const OptionSqlContext *piece = arg;
	const char *row = null_row(piece->columns);
	const SelectStmt *enclosed = parse_select(psprintf("SELECT (%s\n)", piece->text));
	const Node *bare = parse_select(psprintf("SELECT WHERE %s", piece->text))->whereClause;
	char *sql = psprintf("SELECT 1 FROM %s %s WHERE (%s\n)", row,
						 piece->scope == ABOUT_NEW_ROW ? NEW_ALIAS : STORED_ALIAS, piece->text);

	require_same(bare, first_output(enclosed));
	if (piece->scope == ABOUT_BOTH_ROWS)
		sql = psprintf("SELECT (%s) FROM %s " NEW_ALIAS, sql, row);
	(void) query_analyze(sql, NULL);
}

static void
check_ordering(void *arg)
{
	const OptionSqlContext *piece = arg;
	List *items = parse_select(psprintf("SELECT ORDER BY %s", piece->text))->sortClause;
	const char *window = psprintf("SELECT pg_catalog.rank() OVER (ORDER BY %s\n)", piece->text);
	ListCell *cell;

	require_same(items, castNode(FuncCall, first_output(parse_select(window)))->over->orderClause);
	foreach (cell, items)
	{
		if (IsA(lfirst_node(SortBy, cell)->node, A_Const))
			ereport(ERROR, (errcode(ERRCODE_SYNTAX_ERROR),
							errmsg("it must name columns, not give their positions")));
	}
	(void) query_analyze(psprintf("%s FROM %s r", window, null_row(piece->columns)), NULL);
}

static void
check(const char *option, void (*checker)(void *arg), OptionSqlContext piece, const char *form)
{
	const ErrorData *error = try_in_subxact(checker, &piece);

	if (error != NULL)
		ereport(ERROR, (errcode(error->sqlerrcode),
						errmsg("invalid value for option \"%s\": %s", option, error->message),
						errdetail("Its value is: %s", piece.text),
						errhint("Write it as after %s, on the columns %s.", form,
								sql_column_names(piece.columns, NIL))));
}

/* The new line ends a comment. */
char *
option_sql_condition(const char *option, const char *text, TupleDesc columns, ClauseScope scope)
{
	check(option, check_condition, (OptionSqlContext){text, columns, scope}, "WHERE");
	return psprintf("(%s\n)", text);
}

char *
option_sql_ordering(const char *option, const char *text, TupleDesc columns)
{
	check(option, check_ordering, (OptionSqlContext){text, columns}, "ORDER BY");
	return psprintf("%s\n", text);
}

static bool
calls_macro(Node *node, void *arg)
{
	if (node == NULL)
		return false;
	if (IsA(node, FuncCall))
	{
		FuncCandidateList function = FuncnameGetCandidates(((FuncCall *) node)->funcname, -1, NIL,
														   false, false, false, true);

		if (function != NULL && macro_of_function(function->oid) != MACRO_NONE)
			return true;
	}
	return raw_expression_tree_walker(node, calls_macro, arg);
}

/* A condition is an ordering too, to the grammar. */
bool
option_sql_calls_macro(const char *piece)
{
	return calls_macro((Node *) parse_select(psprintf("SELECT ORDER BY %s", piece)), NULL);
}
