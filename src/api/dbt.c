/*
 * dbt.c
 *	  The function that imports a dbt project.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "api/arguments.h"
#include "api/results.h"
#include "dbt/import.h"

PG_FUNCTION_INFO_V1(incr_import_dbt);

static void
report(FunctionCallInfo fcinfo, const DbtNode *node, const ImportResult *imported)
{
	bool defined = OidIsValid(imported->relid);

	results_add(fcinfo,
				SQL_ARGS(ARG_TEXT(node->id),
						 ARG_TEXT(defined ? results_name(imported->relid) : NULL),
						 ARG_TEXT(defined ? results_outcome(imported->outcome) : "skipped"),
						 ARG_TEXT(defined ? imported->strategy->name : NULL),
						 sql_texts_arg(imported->carried), sql_texts_arg(imported->left_out)));
}

Datum
incr_import_dbt(PG_FUNCTION_ARGS)
{
	Import import = {
		.manifest = manifest_read(PG_ARGISNULL(0) ? NULL : PG_GETARG_JSONB_P(0), "manifest"),
		.incremental =
			PG_ARGISNULL(1) ? NULL : manifest_read(PG_GETARG_JSONB_P(1), "incremental_manifest"),
		.settings = {.search_path = argument_search_path(), .date_style = argument_date_style()},
	};
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "incr import", ALLOCSET_DEFAULT_SIZES);
	ListCell *cell;

	PreventCommandIfReadOnly("import_dbt()");
	import_find_skipped(&import);
	results_begin(fcinfo);
	foreach (cell, import.manifest->order)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		const ImportResult *imported = import_node(&import, lfirst(cell));

		if (imported != NULL)
			report(fcinfo, lfirst(cell), imported);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		CHECK_FOR_INTERRUPTS();
	}
	MemoryContextDelete(scratch);
	return (Datum) 0;
}
