/*
 * selector.c
 *	  Which models a selector names.
 *
 * A term matches only models that the user may see, in the sandbox or production.  Its operators
 * may lead through others, which the filter takes out at the end.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"

#include "project/selector.h"
#include "project/selector_methods.h"
#include "util/guc.h"
#include "util/strings.h"

#define MAX_TERMS 2000
#define MAX_NESTING 16
#define MAX_MODELS 10000

typedef struct Selection
{
	Graph *graph;
	ModelFilter filter; /* NULL within an exclusion, which may name any model */
	bool has_candidates;
	Bitmapset *candidates;
	List *nesting; /* names of the saved selectors being read */
	int terms;
} Selection;

static Bitmapset *evaluate(Selection *selection, const char *selector, const char *exclude);

bool
selector_may_see(const Model *model, Oid role)
{
	return model_may_read(model, role) || model_may_run(model, role);
}

static const Bitmapset *
candidates(Selection *selection)
{
	const char *sandbox = settings_sandbox();
	Oid schema = sandbox != NULL ? get_namespace_oid(sandbox, true) : InvalidOid;
	ListCell *cell;

	if (selection->has_candidates)
		return selection->candidates;
	graph_add_all(selection->graph);
	foreach (cell, selection->graph->nodes)
	{
		const GraphNode *node = lfirst(cell);

		if ((node->in_sandbox != NULL) == (sandbox != NULL) && node->sandbox == schema &&
			selector_may_see(node->model, GetUserId()))
			selection->candidates = bms_add_member(selection->candidates, node->index);
	}
	selection->has_candidates = true;
	return selection->candidates;
}

static Bitmapset *
match_named(const Selection *selection, const Term *term)
{
	Model *model = model_by_name(term->value);

	if (selection->filter == model_may_run)
		model_check_runner(model);
	else if (selection->filter != NULL && !selection->filter(model, GetUserId()))
		ereport(ERROR, (errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("permission denied for model \"%s\"", model->name),
						errhint("Its owner can grant you SELECT on it.")));
	return bms_make_singleton(graph_add(selection->graph, model)->index);
}

static char *
saved_name(const char *typed)
{
	RangeVar *name = model_parse_name(typed);

	if (name->schemaname != NULL)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_NAME), errmsg("invalid selector name: \"%s\"", typed),
				 errhint("Leave the dot out, or put double quotes around the name.")));
	return name->relname;
}

static void __attribute__((noreturn)) report_missing(const char *name)
{
	ereport(ERROR, (errcode(ERRCODE_UNDEFINED_OBJECT),
					errmsg("saved selector \"%s\" does not exist", name),
					errdetail("Each role has its own, and this is role \"%s\".",
							  GetUserNameFromId(GetUserId(), false)),
					errhint("The view incr.selectors lists them.")));
}

static void
enter_saved(Selection *selection, char *name)
{
	ListCell *cell;

	foreach (cell, selection->nesting)
	{
		if (strcmp(lfirst(cell), name) == 0)
			ereport(ERROR, (errcode(ERRCODE_INVALID_RECURSION),
							errmsg("saved selector \"%s\" refers to itself", name),
							errdetail("Each of these uses the next: %s, %s.",
									  text_join(selection->nesting, ", "), name)));
	}
	if (list_length(selection->nesting) == MAX_NESTING)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("saved selectors are nested too deeply"),
						errdetail("The limit is %d levels.", MAX_NESTING)));
	selection->nesting = lappend(selection->nesting, name);
}

static Bitmapset *
match_saved(Selection *selection, char *name)
{
	const SavedSelector *saved = saved_selector_find(GetUserId(), name);
	Bitmapset *set;
	SavedContext scope;

	if (saved == NULL)
		report_missing(name);
	enter_saved(selection, name);
	scope = scope_enter_settings();
	scope_set("search_path", saved->search_path);
	set = evaluate(selection, saved->selector, saved->exclude);
	scope_leave(scope);
	selection->nesting = list_delete_last(selection->nesting);
	return set;
}

static bool
method_is(const Term *term, const char *method)
{
	return term->method != NULL && pg_strcasecmp(term->method, method) == 0;
}

static bool
is_plain_name(const Term *term)
{
	return term->method == NULL && !term_has_wildcard(term);
}

static Bitmapset *
apply_operators(Graph *graph, const Term *term, const Bitmapset *set)
{
	if (term->with_all_it_needs)
		return graph_with_ancestors(graph, graph_with_descendants(graph, set, GRAPH_ANY_DEPTH),
									GRAPH_ANY_DEPTH);
	return bms_join(graph_with_ancestors(graph, set, term->above),
					graph_with_descendants(graph, set, term->below));
}

/* As in dbt, the term stands for the source itself, so its readers are one step below it. */
static Bitmapset *
evaluate_source(Selection *selection, const Term *term)
{
	Bitmapset *readers = method_readers(selection->graph, term, candidates(selection));
	Term rest = {.below = term->below - 1, .with_all_it_needs = term->with_all_it_needs};

	if (term->below > 0 || term->with_all_it_needs)
		return apply_operators(selection->graph, &rest, readers);
	ereport(NOTICE, (errmsg("selector \"%s\" names a source, and no model", term->text),
					 errhint("source:%s+ selects the models below it.", term->value)));
	return NULL;
}

static Bitmapset *
evaluate_term(Selection *selection, const Term *term)
{
	Bitmapset *set;

	if (method_is(term, "source"))
		return evaluate_source(selection, term);
	if (method_is(term, "selector"))
		set = match_saved(selection, saved_name(term->value));
	else if (is_plain_name(term))
		set = match_named(selection, term);
	else
		set = method_match(selection->graph, term, candidates(selection));
	return apply_operators(selection->graph, term, set);
}

static List *
parse_within_limit(Selection *selection, const char *selector)
{
	List *alternatives = selector_parse(selector);
	ListCell *cell;

	foreach (cell, alternatives)
		selection->terms += list_length(lfirst(cell));
	if (selection->terms > MAX_TERMS)
		ereport(ERROR,
				(errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("selector has too many terms"),
				 errdetail("The limit is %d, with those of saved selectors.", MAX_TERMS),
				 errhint("Select by a tag or a wildcard.")));
	return alternatives;
}

static Bitmapset *
evaluate_union(Selection *selection, const char *selector)
{
	Bitmapset *any = NULL;
	ListCell *alternative;

	foreach (alternative, parse_within_limit(selection, selector))
	{
		Bitmapset *all = NULL;
		ListCell *cell;

		foreach (cell, (List *) lfirst(alternative))
		{
			Bitmapset *set = evaluate_term(selection, lfirst(cell));

			all = foreach_current_index(cell) == 0 ? set : bms_int_members(all, set);
		}
		any = bms_join(any, all);
	}
	return any;
}

static Bitmapset *
evaluate(Selection *selection, const char *selector, const char *exclude)
{
	Bitmapset *set = evaluate_union(selection, selector);
	ModelFilter filter = selection->filter;

	if (exclude == NULL || text_trim(exclude)[0] == '\0')
		return set;
	selection->filter = NULL;
	set = bms_del_members(set, evaluate_union(selection, exclude));
	selection->filter = filter;
	return set;
}

static int
compare_age(const ListCell *a, const ListCell *b)
{
	return ((Model *) lfirst(a))->model_id - ((Model *) lfirst(b))->model_id;
}

List *
selector_resolve(const char *selector, const char *exclude, ModelFilter filter)
{
	Selection selection = {.graph = graph_create(), .filter = filter};
	Bitmapset *set = evaluate(&selection, selector, exclude);
	List *models = NIL;

	for (int i = -1; (i = bms_next_member(set, i)) >= 0;)
	{
		const GraphNode *node = list_nth(selection.graph->nodes, i);

		if (filter(node->model, GetUserId()))
			models = lappend(models, node->model);
	}
	if (list_length(models) > MAX_MODELS)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("selector names %d models", list_length(models)),
						errdetail("The limit is %d.", MAX_MODELS),
						errhint("Take them in parts, by schema or by tag.")));
	list_sort(models, compare_age);
	return models;
}

bool
selector_is_name(const char *selector)
{
	List *alternatives = selector_parse(selector);
	const List *terms = linitial(alternatives);
	const Term *term = linitial(terms);

	return list_length(alternatives) == 1 && list_length(terms) == 1 && is_plain_name(term) &&
		   strcmp(term->text, term->value) == 0;
}

void
selector_save(const char *name, const SavedSelector *saved)
{
	char *key = saved_name(name);
	Selection selection = {.graph = graph_create(), .filter = selector_may_see};

	if (saved->selector == NULL)
	{
		if (!saved_selector_remove(GetUserId(), key))
			report_missing(key);
		return;
	}
	saved_selector_store(GetUserId(), key, saved);
	/* Whatever would fail each use fails now. */
	(void) match_saved(&selection, key);
}
