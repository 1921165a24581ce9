/*
 * import.c
 *	  Defining the models of a dbt project.
 *
 * Whether an option suits a model is for the code that defines models to say.  So a definition is
 * tried whole and, if that is refused, rehearsed piece by piece to find what must be left out.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "catalog/options/options.h"
#include "commands/redeploy.h"
#include "dbt/definition.h"
#include "dbt/frozen_sql.h"
#include "dbt/import.h"
#include "util/guc.h"
#include "util/scope.h"
#include "util/sql.h"

/* Ends a rehearsal that went well, to undo it. */
#define ERRCODE_REHEARSED MAKE_SQLSTATE('I', 'M', '0', '0', '1')

typedef struct Attempt
{
	const Import *import;
	DbtDefinition draft;
	List *pieces;
	Imported *result;
	bool is_dry_run; /* of some of its pieces */
	bool has_model;	 /* one has its name already */
} Attempt;

static bool
becomes_model(const DbtNode *node)
{
	return node != NULL && (node_is(node, "model") || node_is(node, "snapshot")) &&
		   !node_is_ephemeral(node) && !node_is_disabled(node);
}

/* An error that says nothing about the project would give another import another result. */
static ErrorData *
attempt_step(void (*step)(void *arg), Attempt *attempt)
{
	ErrorData *error = try_in_subxact(step, attempt);
	int category = error != NULL ? ERRCODE_TO_CATEGORY(error->sqlerrcode) : 0;

	if (category == ERRCODE_INSUFFICIENT_RESOURCES || category == ERRCODE_TRANSACTION_ROLLBACK ||
		category == ERRCODE_SYSTEM_ERROR ||
		(error != NULL && error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE))
		ReThrowError(error);
	return error;
}

/* NULL if no model has the node's name. */
static Model *
existing_model(const DbtNode *node)
{
	Oid relid = RangeVarGetRelid(node_relation(node), NoLock, true);

	return OidIsValid(relid) ? model_by_relation(relid) : NULL;
}

/* A model that reads a skipped one would stand still with it, and seem up to date. */
static void
check_inputs(DbtDefinition *draft)
{
	ListCell *cell;

	foreach (cell, node_inputs(draft->node))
	{
		const DbtNode *input = lfirst(cell);

		if (input->is_skipped)
			dbt_definition_refuse(psprintf("it reads %s, which is skipped", input->id),
								  "Define that model, and import again.");
	}
}

static void
make_draft(void *arg)
{
	Attempt *attempt = arg;
	DbtDefinition *draft = &attempt->draft;
	const Model *existing = existing_model(draft->node);
	ListCell *cell;

	attempt->has_model = existing != NULL;
	translate_rows(draft, attempt->import->incremental);
	translate_hooks(draft);
	check_inputs(draft);
	frozen_sql_check_inputs(draft);
	if (existing != NULL)
		reimport_keep_options(draft, existing);
	translate_config(draft);
	translate_tests(draft);
	foreach (cell, node_inputs(draft->node))
	{
		const DbtNode *input = lfirst(cell);

		if (becomes_model(input) && !OidIsValid(input->relid) && existing_model(input) == NULL)
			dbt_definition_leave_out(draft, input->id,
									 "dbt's relation is read, which no run here refreshes");
	}
}

static void
define(void *arg)
{
	Attempt *attempt = arg;
	RangeVar *name = node_relation(attempt->draft.node);
	Model model = attempt->import->settings;
	List *options = dbt_definition_options(attempt->pieces);

	model.query = pstrdup(attempt->draft.query);
	if (name->schemaname != NULL && settings_sandbox() == NULL &&
		!OidIsValid(get_namespace_oid(name->schemaname, true)))
		sql_run(psprintf("CREATE SCHEMA %s", quote_identifier(name->schemaname)), NULL);
	model_set_config(&model, deploy_options(name, model.search_path, options));
	model.strategy = strategy_choose(model.config);
	attempt->result->outcome =
		attempt->is_dry_run ? deploy_define(name, &model) : redeploy_define(name, &model, options);
	attempt->result->relid = RangeVarGetRelid(name, NoLock, false);
}

static void
define_and_undo(void *arg)
{
	(void) scope_enter_settings();
	scope_set("client_min_messages", "error");
	define(arg);
	ereport(ERROR, (errcode(ERRCODE_REHEARSED), errmsg_internal("rehearsed")));
}

static ErrorData *
rehearse(const Attempt *attempt, List *pieces)
{
	Attempt rehearsal = {attempt->import, attempt->draft, pieces, &(Imported){0}, true};
	ErrorData *error = attempt_step(define_and_undo, &rehearsal);

	return error->sqlerrcode == ERRCODE_REHEARSED ? NULL : error;
}

/* Leaves the pieces that work together.  Gives the error if even the essential ones do not. */
static ErrorData *
sift_pieces(Attempt *attempt)
{
	DbtDefinition *draft = &attempt->draft;
	ErrorData *error = rehearse(attempt, draft->essentials);
	ListCell *cell;

	if (error != NULL)
		return error;
	attempt->pieces = list_copy(draft->essentials);
	foreach (cell, draft->extras)
	{
		attempt->pieces = lappend(attempt->pieces, lfirst(cell));
		error = rehearse(attempt, attempt->pieces);
		if (error == NULL)
			continue;
		attempt->pieces = list_delete_last(attempt->pieces);
		dbt_definition_leave_out(draft, ((Piece *) lfirst(cell))->label, failure_text(error));
	}
	return NULL;
}

static ErrorData *
define_what_works(Attempt *attempt)
{
	ErrorData *error;

	attempt->pieces = list_concat_copy(attempt->draft.essentials, attempt->draft.extras);
	if (attempt_step(define, attempt) == NULL)
		return NULL;
	error = sift_pieces(attempt);
	return error != NULL ? error : attempt_step(define, attempt);
}

static List *
labels_of(const List *pieces)
{
	List *labels = NIL;
	const ListCell *cell;

	foreach (cell, pieces)
	{
		const char *label = ((Piece *) lfirst(cell))->label;

		if (labels == NIL || strcmp(llast(labels), label) != 0)
			labels = lappend(labels, pstrdup(label));
	}
	return labels;
}

static Imported *
skipped(const char *why)
{
	Imported *result = palloc0(sizeof(Imported));

	result->left_out = list_make1(pstrdup(why));
	return result;
}

static Imported *
import_model(const Import *import, DbtNode *node)
{
	Attempt attempt = {import, {import->manifest, node}, NIL, palloc0(sizeof(Imported))};
	ErrorData *error = attempt_step(make_draft, &attempt);

	if (error == NULL)
		error = define_what_works(&attempt);

	/* A relation that is only in the way is dbt's, and the next import replaces it. */
	node->is_skipped =
		error != NULL && !attempt.has_model && error->sqlerrcode != ERRCODE_DUPLICATE_TABLE;
	if (error != NULL)
	{
		Imported *result =
			skipped(error->hint != NULL ? psprintf("%s (%s)", failure_text(error), error->hint)
										: failure_text(error));

		if (attempt.has_model && error->sqlerrcode != ERRCODE_INSUFFICIENT_PRIVILEGE)
			result->left_out =
				lappend(result->left_out, "the model that has its name is left as it is");
		return result;
	}
	node->relid = attempt.result->relid;
	attempt.result->strategy = attempt.draft.strategy;
	attempt.result->carried = labels_of(attempt.pieces);
	attempt.result->left_out = attempt.draft.left_out;
	return attempt.result;
}

Imported *
import_node(const Import *import, DbtNode *node)
{
	if (node_is_disabled(node) && !node_is(node, "source"))
		return skipped("it is disabled");
	if (becomes_model(node))
		return import_model(import, node);
	if (node_is_ephemeral(node))
		return skipped("it is ephemeral, and dbt has written it into the queries that read it");
	if (node_is(node, "seed"))
		return skipped("a seed's rows are not in the manifest; its table is read as a source");
	if (node_is(node, "operation"))
		return skipped("only a model has hooks");
	if (node_is(node, "function"))
		return skipped("a function is not a model");
	if (node_is(node, "test") && !becomes_model(node->subject))
		return skipped("it is not the test of one model");
	return NULL;
}

static void
import_quietly(void *arg)
{
	const Import *import = arg;
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "incr import", ALLOCSET_DEFAULT_SIZES);
	ListCell *cell;

	(void) scope_enter_settings();
	scope_set("client_min_messages", "error");
	foreach (cell, import->manifest->order)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		(void) import_node(import, lfirst(cell));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		CHECK_FOR_INTERRUPTS();
	}
	MemoryContextDelete(scratch);
}

void
import_find_skipped(const Import *import)
{
	const Manifest *manifest = import->manifest;
	bool is_needed = false;
	ErrorData *error;

	for (int i = 0; i < manifest->count; i++)
		is_needed |=
			manifest->nodes[i].subject != NULL && list_length(manifest->nodes[i].parents) > 1;
	error = is_needed ? dry_run_in_subxact(import_quietly, unconstify(Import *, import)) : NULL;
	if (error != NULL)
		ReThrowError(error);
	for (int i = 0; i < manifest->count; i++)
		manifest->nodes[i].relid = InvalidOid;
}
