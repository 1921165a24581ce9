/*
 * import.c
 *	  Defining the models of a dbt project.
 *
 * Only the code that defines models knows whether an option suits a model.  So a definition is
 * tried whole.  If that fails, dry runs add one option at a time, to find those to leave out.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "catalog/options/options.h"
#include "commands/redeploy.h"
#include "dbt/definition.h"
#include "dbt/frozen_sql.h"
#include "dbt/import.h"
#include "util/guc.h"
#include "util/scope.h"
#include "util/sql.h"

typedef struct ImportState
{
	const Import *import;
	DbtDefinition def;
	List *parts;
	ImportResult *result;
	bool is_dry_run; /* of some of its parts */
	bool has_model;	 /* one has its name already */
} ImportState;

static bool
becomes_model(const DbtNode *node)
{
	return node != NULL && (node_is(node, "model") || node_is(node, "snapshot")) &&
		   !node_is_ephemeral(node) && !node_is_disabled(node);
}

/* Raise an error again if it is not about the project, since another import might not meet it. */
static ErrorData *
raise_if_transient(ErrorData *error)
{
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

/* A model that reads a skipped one would get no new rows, and yet seem up to date. */
static void
check_inputs(DbtDefinition *def)
{
	ListCell *cell;

	foreach (cell, node_inputs(def->node))
	{
		const DbtNode *input = lfirst(cell);

		if (input->is_skipped)
			dbt_definition_refuse(psprintf("it reads %s, which is skipped", input->id),
								  "Define that model, and import again.");
	}
}

static void
translate_node(void *arg)
{
	ImportState *state = arg;
	DbtDefinition *def = &state->def;
	const Model *existing = existing_model(def->node);
	ListCell *cell;

	state->has_model = existing != NULL;
	dbt_translate_rows(def, state->import->incremental);
	dbt_translate_hooks(def);
	check_inputs(def);
	frozen_sql_check_inputs(def);
	if (existing != NULL)
		reimport_keep_options(def, existing);
	dbt_translate_config(def);
	dbt_translate_tests(def);
	foreach (cell, node_inputs(def->node))
	{
		const DbtNode *input = lfirst(cell);

		if (becomes_model(input) && !OidIsValid(input->relid) && existing_model(input) == NULL)
			dbt_definition_leave_out(def, input->id,
									 "dbt's relation is read, which no run here refreshes");
	}
}

static void
define(void *arg)
{
	ImportState *state = arg;
	RangeVar *name = node_relation(state->def.node);
	Model model = state->import->settings;
	List *options = dbt_definition_options(state->parts);

	model.query = pstrdup(state->def.query);
	if (name->schemaname != NULL && settings_sandbox() == NULL &&
		!OidIsValid(get_namespace_oid(name->schemaname, true)))
		sql_run(psprintf("CREATE SCHEMA %s", quote_identifier(name->schemaname)), NULL);
	model_set_config(&model, deploy_options(name, model.search_path, options));
	model.strategy = strategy_choose(model.config);
	state->result->outcome =
		state->is_dry_run ? deploy_define(name, &model) : redeploy_define(name, &model, options);
	state->result->relid = RangeVarGetRelid(name, NoLock, false);
}

static void
define_quietly(void *arg)
{
	(void) scope_enter_settings();
	scope_set("client_min_messages", "error");
	define(arg);
}

static ErrorData *
dry_run(const ImportState *state, List *parts)
{
	ImportState copy = {state->import, state->def, parts, &(ImportResult){0}, true};

	return raise_if_transient(dry_run_in_subxact(define_quietly, &copy));
}

/* Keep the parts that work together.  Returns the error if even the required ones do not. */
static ErrorData *
keep_working_parts(ImportState *state)
{
	DbtDefinition *def = &state->def;
	ErrorData *error = dry_run(state, def->required);
	ListCell *cell;

	if (error != NULL)
		return error;
	state->parts = list_copy(def->required);
	foreach (cell, def->optional)
	{
		state->parts = lappend(state->parts, lfirst(cell));
		error = dry_run(state, state->parts);
		if (error == NULL)
			continue;
		state->parts = list_delete_last(state->parts);
		dbt_definition_leave_out(def, ((OptionPart *) lfirst(cell))->label, failure_text(error));
	}
	return NULL;
}

static ErrorData *
define_what_works(ImportState *state)
{
	ErrorData *error;

	state->parts = list_concat_copy(state->def.required, state->def.optional);
	if (raise_if_transient(try_in_subxact(define, state)) == NULL)
		return NULL;
	error = keep_working_parts(state);
	return error != NULL ? error : raise_if_transient(try_in_subxact(define, state));
}

static List *
labels_of(const List *parts)
{
	List *labels = NIL;
	const ListCell *cell;

	foreach (cell, parts)
	{
		const char *label = ((OptionPart *) lfirst(cell))->label;

		if (labels == NIL || strcmp(llast(labels), label) != 0)
			labels = lappend(labels, pstrdup(label));
	}
	return labels;
}

static ImportResult *
skipped(const char *why)
{
	ImportResult *result = palloc0(sizeof(ImportResult));

	result->left_out = list_make1(pstrdup(why));
	return result;
}

static ImportResult *
import_model(const Import *import, DbtNode *node)
{
	ImportState state = {import, {import->manifest, node}, NIL, palloc0(sizeof(ImportResult))};
	ErrorData *error = raise_if_transient(try_in_subxact(translate_node, &state));

	if (error == NULL)
		error = define_what_works(&state);

	/* If only dbt's own relation is in the way, a later import can still define the model. */
	node->is_skipped =
		error != NULL && !state.has_model && error->sqlerrcode != ERRCODE_DUPLICATE_TABLE;
	if (error != NULL)
	{
		ImportResult *result =
			skipped(error->hint != NULL ? psprintf("%s (%s)", failure_text(error), error->hint)
										: failure_text(error));

		if (state.has_model && error->sqlerrcode != ERRCODE_INSUFFICIENT_PRIVILEGE)
			result->left_out =
				lappend(result->left_out, "the model that has its name is left as it is");
		return result;
	}
	node->relid = state.result->relid;
	state.result->strategy = state.def.strategy;
	state.result->carried = labels_of(state.parts);
	state.result->left_out = state.def.left_out;
	return state.result;
}

ImportResult *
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
