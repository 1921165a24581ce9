/*
 * explain.c
 *	  Saying in words what lineage found for each source.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "lineage/nodes/expr.h"
#include "lineage/nodes/query_tree.h"
#include "lineage/pushdown/index_quals.h"
#include "lineage/route.h"
#include "util/strings.h"

static List *
add_phrase(List *phrases, char *phrase)
{
	ListCell *cell;

	foreach (cell, phrases)
	{
		if (strcmp(lfirst(cell), phrase) == 0)
			return phrases;
	}
	return lappend(phrases, phrase);
}

static char *
expr_text(const BaseRelRef *reference, const Expr *expr)
{
	Oid relid = reference->rte->relid;

	expr = expr_strip(expr);
	if (IsA(expr, Var))
		return pstrdup(quote_identifier(get_attname(relid, ((const Var *) expr)->varattno, false)));
	return deparse_expression((Node *) expr_on_first_entry(expr),
							  deparse_context_for(get_rel_name(relid), relid), false, false);
}

static char *
exprs_text(const BaseRelRef *reference, const List *exprs)
{
	List *texts = NIL;
	ListCell *cell;

	foreach (cell, exprs)
		texts = add_phrase(texts, expr_text(reference, lfirst(cell)));
	return text_join(texts, ", ");
}

static const char *
why_unbounded(const BaseRelRef *reference)
{
	const Lineage *lineage = reference->level->lineage;

	if (lineage->outputs == NIL)
		return "the model is not cut into slices";
	if (reference->level->stop_reason != NULL)
		return reference->level->stop_reason;
	if (lineage->time != NULL)
		return "no equality leads from it to the event time";
	return reference->direct ? "it has only part of the key"
							 : "no equality leads from it to the key";
}

static char *path_text(const BaseRelRef *reference);

/* As in "order_id -> orders(id) -> customer_id". */
static char *
semijoin_text(const BaseRelRef *reference)
{
	const List *restrictions = reference->by_semijoin;
	List *onward = NIL;
	ListCell *cell;

	foreach (cell, base_rel_semijoin(reference)->origins)
	{
		const Origin *origin = lfirst(cell);

		onward = add_phrase(
			onward, psprintf("%s(%s) -> %s", get_rel_name(origin->reference->rte->relid),
							 exprs_text(origin->reference, origin_exprs(origin, restrictions)),
							 path_text(origin->reference)));
	}
	return psprintf("%s -> %s", exprs_text(reference, restrictions_exprs(restrictions)),
					text_join(onward, " or "));
}

static char *
by_slice_text(const BaseRelRef *reference, const List *restrictions)
{
	const Restriction *restriction = linitial(restrictions);
	const char *own = exprs_text(reference, restrictions_exprs(restrictions));

	if (restriction->widened & WIDENED_OPEN)
		return psprintf("%s and all %s", own,
						restriction->widened & WIDENED_NO_START ? "later" : "earlier");
	if (restriction->widened != 0)
		return psprintf("%s and a band around it", own);
	return psprintf("%s%s", own, restriction->declared ? ", as vouched" : "");
}

static char *
path_text(const BaseRelRef *reference)
{
	List *paths = NIL;
	ListCell *cell;

	foreach (cell, base_rel_bounds(reference))
		paths = lappend(paths, lfirst(cell) == reference->by_semijoin
								   ? semijoin_text(reference)
								   : by_slice_text(reference, lfirst(cell)));
	return text_join(paths, ", within ");
}

static char *
route_text(const Source *source)
{
	List *paths = NIL;
	bool touches_null_slice = false;
	ListCell *cell;

	foreach (cell, source->references)
	{
		const ChangeRoute *route = lfirst(cell);

		if (!base_rel_is_bounded(route->reference))
			return psprintf("everything: %s", why_unbounded(route->reference));
		paths = add_phrase(paths, psprintf("by %s", path_text(route->reference)));
		touches_null_slice |= route->touches_null_slice;
	}
	return psprintf("%s%s", text_join(paths, "; "),
					touches_null_slice ? "; and the NULL slice" : "");
}

/* As in "range on ts, a or b"; or NULL. */
static char *
own_filter_text(const BaseRelRef *reference)
{
	List *direct = index_quals_direct(reference, false);
	List *texts = direct ? list_make1(exprs_text(reference, restrictions_exprs(direct))) : NIL;
	const char *kind = reference->level->lineage->time ? "range" : "keys";
	ListCell *cell;
	ListCell *expr;

	foreach (cell, implied_filters(reference))
	{
		List *choices = NIL;

		foreach (expr, restrictions_exprs(lfirst(cell)))
		{
			if (expr_has_columns(lfirst(expr)))
				choices = add_phrase(choices, expr_text(reference, lfirst(expr)));
		}
		if (choices != NIL)
			texts = lappend(texts, text_join(choices, " or "));
	}
	if (base_rel_is_widened(reference))
		kind = ((Restriction *) linitial(reference->by_slice))->widened & WIDENED_OPEN
				   ? "open range"
				   : "wider range";
	return texts ? psprintf("%s on %s", kind, text_join(texts, ", ")) : NULL;
}

static char *
filter_text(const BaseRelRef *reference)
{
	char *own = own_filter_text(reference);
	const char *exprs =
		exprs_text(reference, restrictions_exprs(reference->by_semijoin ? reference->by_semijoin
																		: reference->by_slice));

	if (own != NULL)
		return index_quals_use_semijoin(reference, false)
				   ? psprintf("%s, and look-up on %s", own, exprs)
				   : own;
	if (index_quals_use_semijoin(reference, false))
		return psprintf("look-up on %s", exprs);
	if (!base_rel_is_bounded(reference))
		return psprintf("read whole: %s", why_unbounded(reference));
	if (reference->level->correlated ||
		(reference->by_semijoin != NIL &&
		 !((Restriction *) linitial(reference->by_semijoin))->fenced))
		return psprintf("joined on %s", exprs);
	if (reference->by_semijoin != NIL && base_rel_semijoin(reference)->has_null &&
		!tree_can_split_relation(reference->level->query, reference->index))
		return pstrdup("read whole: the query samples it, or reads a whole row or a system column");
	return psprintf("read whole: a filter on %s might fail on rows that the query leaves out",
					exprs);
}

/* Advise an index on the relation unless one starts with any of the expressions. */
static void
advise(const List *sources, const BaseRelRef *reference, const List *exprs)
{
	const RangeTblEntry *rte = reference->rte;
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, exprs)
	{
		const Expr *expr = expr_strip(lfirst(cell));

		if (index_quals_is_indexed(reference, expr))
			return;
		if (IsA(expr, Var))
			columns = add_phrase(columns, expr_text(reference, expr));
		else if (expr_has_columns(expr) && !contain_mutable_functions((Node *) expr))
			columns = add_phrase(columns, psprintf("(%s)", expr_text(reference, expr)));
	}
	foreach (cell, columns == NIL || rte->relkind == RELKIND_FOREIGN_TABLE ? NIL : sources)
	{
		Source *source = lfirst(cell);

		if (source->relid == rte->relid)
			source->advice = add_phrase(source->advice, psprintf("CREATE INDEX ON %s (%s)",
																 sql_relation_name(rte->relid),
																 text_join(columns, ", ")));
	}
}

/* A slice is read by the reference's own columns; a change is followed by those of its origins. */
static void
advise_for(const List *sources, const BaseRelRef *reference)
{
	bool by_time = reference->level->lineage->time != NULL && reference->by_slice != NIL;
	ListCell *cell;

	if (reference->by_semijoin != NIL)
		advise(sources, reference, restrictions_exprs(reference->by_semijoin));
	else if (!by_time || index_quals_time_access(reference) == TIME_ACCESS_WHOLE)
		advise(sources, reference, restrictions_exprs(reference->by_slice));
	foreach (cell, reference->by_semijoin ? base_rel_semijoin(reference)->origins : NIL)
	{
		const Origin *origin = lfirst(cell);

		advise(sources, origin->reference, origin_exprs(origin, reference->by_semijoin));
	}
}

void
describe_sources(const List *sources)
{
	ListCell *cell;
	ListCell *route;

	foreach (cell, sources)
	{
		Source *source = lfirst(cell);
		List *filters = NIL;

		foreach (route, source->references)
		{
			const BaseRelRef *reference = ((ChangeRoute *) lfirst(route))->reference;

			if (!reference->level->in_group_lookup)
				filters = add_phrase(filters, filter_text(reference));
			advise_for(sources, reference);
		}
		source->route = route_text(source);
		source->filter = text_join(filters, "; ");
	}
}
