/*
 * key_probe.c
 *	  Whether any stored value lies among some new ones.
 */
#include "postgres.h"

#include "utils/typcache.h"

#include "analyze/history/watermark.h"
#include "lineage/nodes/column_types.h"
#include "relation/target.h"
#include "write/key_probe.h"
#include "write/method/join_clause.h"

typedef struct ValueRangeState
{
	MemoryContext context;
	AttrNumber place;
	int64 seen;
	int64 count;
	const char *least; /* as SQL; NULL for a NULL */
	const char *greatest;
} ValueRangeState;

static char *
literal(Oid type, Datum value)
{
	return psprintf("%s::%s",
					quote_literal_cstr(watermark_to_text(watermark_constant(type, value))),
					column_type_sql((ColumnType){type, -1}));
}

static void
keep_first_or_last(TupleTableSlot *row, void *arg)
{
	ValueRangeState *state = arg;
	Oid type = TupleDescAttr(row->tts_tupleDescriptor, state->place - 1)->atttypid;
	bool isnull;
	Datum value;

	if (++state->seen > 1 && state->seen < state->count)
		return;
	value = slot_getattr(row, state->place, &isnull);
	state->greatest = isnull ? NULL : MemoryContextStrdup(state->context, literal(type, value));
	if (state->seen == 1)
		state->least = state->greatest;
}

static char *
lies_within(const CompiledModel *compiled, AttrNumber column, const ValueRangeState *state)
{
	const char *name = sql_column_names(compiled->query->columns, list_make1_int(column));
	Oid type = TupleDescAttr(compiled->query->columns, column - 1)->atttypid;
	Oid less = lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr;

	return psprintf("NOT (%s) AND NOT (%s)", join_clause_operands(name, less, state->least, type),
					join_clause_operands(state->greatest, less, name, type));
}

bool
key_probe_has_stored(const CompiledModel *compiled, Slice slice, AttrNumber column,
					 const Rows *sorted, AttrNumber place)
{
	ValueRangeState state = {CurrentMemoryContext, place, .count = rows_count(sorted)};
	Query *query;
	SavedContext scope;
	bool found;

	/* NULL sorts last. */
	rows_scan(sorted, keep_first_or_last, &state);
	if (state.greatest != NULL)
		slice.stored = psprintf("%s AND %s", slice.stored != NULL ? slice.stored : "true",
								lies_within(compiled, column, &state));
	query = target_restrict(compiled, slice);
	if (query == NULL)
		return false;
	query->limitCount = (Node *) watermark_constant(INT8OID, Int64GetDatum(1));
	query->limitOption = LIMIT_OPTION_COUNT;

	/* Small partitions would each be read whole, and so the table. */
	scope = scope_enter_settings();
	scope_set("enable_seqscan", "off");
	scope_set("jit", "off");
	found = sql_scan_tree(query, NULL, NULL, NULL) > 0;
	scope_leave(scope);
	return found;
}
