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

/* A value of a row, as SQL; NULL for a NULL. */
static char *
literal(TupleTableSlot *row, AttrNumber place)
{
	Oid type = TupleDescAttr(row->tts_tupleDescriptor, place - 1)->atttypid;
	Datum value = row->tts_values[place - 1];

	if (row->tts_isnull[place - 1])
		return NULL;
	return psprintf("%s::%s",
					quote_literal_cstr(watermark_to_text(watermark_constant(type, value))),
					column_type_sql((ColumnType){type, -1}));
}

static char *
lies_within(const CompiledModel *compiled, AttrNumber column, const char *least,
			const char *greatest)
{
	const char *name = sql_column_names(compiled->query->columns, list_make1_int(column));
	Oid type = TupleDescAttr(compiled->query->columns, column - 1)->atttypid;
	Oid less = lookup_type_cache(type, TYPECACHE_LT_OPR)->lt_opr;

	return psprintf("NOT (%s) AND NOT (%s)", join_clause_operands(name, less, least, type),
					join_clause_operands(greatest, less, name, type));
}

bool
key_probe_has_stored(const CompiledModel *compiled, Slice slice, AttrNumber column,
					 const Rows *sorted, AttrNumber place)
{
	const char *least = NULL;
	const char *greatest = NULL;
	int64 seen = 0;
	Query *query;
	SavedContext scope;
	bool found;

	/* NULL sorts last. */
	foreach_row (row, sorted)
	{
		if (++seen == 1)
			least = literal(row, place);
		if (seen == rows_count(sorted))
			greatest = literal(row, place);
	}
	if (greatest != NULL)
		slice.stored = psprintf("%s AND %s", slice.stored != NULL ? slice.stored : "true",
								lies_within(compiled, column, least, greatest));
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
