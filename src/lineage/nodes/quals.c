/*
 * quals.c
 *	  Conditions that pick times or keys.
 *
 * The executor hashes "= ANY" of a constant array if both sides have one hashable type.  Keys of
 * several columns are compared as records, whose equality also makes NULL match NULL.  Not every
 * release hashes those, so they are searched for.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "executor/executor.h"
#include "funcapi.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/paths.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/sortsupport.h"
#include "utils/typcache.h"

#include "lineage/nodes/quals.h"

/* Up to this many values may be searched one by one. */
#define LINEAR_SEARCH_LIMIT 32

KeySet *
keyset_read(const Rows *rows)
{
	KeySet *keys = palloc0(sizeof(KeySet));

	keys->width = rows->desc->natts;
	keys->columns = palloc0(keys->width * sizeof(KeyColumn));
	for (int i = 0; i < keys->width; i++)
	{
		keys->columns[i].type = getBaseType(TupleDescAttr(rows->desc, i)->atttypid);
		keys->columns[i].values = palloc0(rows_count(rows) * sizeof(Datum));
		keys->columns[i].nulls = palloc(rows_count(rows) * sizeof(bool));
	}
	foreach_row (row, rows)
	{
		for (int i = 0; i < keys->width; i++)
		{
			Form_pg_attribute attribute = TupleDescAttr(rows->desc, i);
			KeyColumn *column = &keys->columns[i];

			column->nulls[keys->count] = row->tts_isnull[i];
			column->has_null |= row->tts_isnull[i];
			if (!row->tts_isnull[i])
				column->values[keys->count] =
					datumCopy(row->tts_values[i], attribute->attbyval, attribute->attlen);
		}
		keys->count++;
	}
	return keys;
}

bool
key_is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

bool
key_convert(Datum *value, Oid from, Oid to)
{
	int64 number;

	if (!key_is_integer(from))
		return true;
	if (from == INT8OID)
		number = DatumGetInt64(*value);
	else
		number = from == INT4OID ? DatumGetInt32(*value) : DatumGetInt16(*value);

	switch (to)
	{
		case INT2OID:
			*value = Int16GetDatum((int16) number);
			return number >= PG_INT16_MIN && number <= PG_INT16_MAX;
		case INT4OID:
			*value = Int32GetDatum((int32) number);
			return number >= PG_INT32_MIN && number <= PG_INT32_MAX;
		case INT8OID:
			*value = Int64GetDatum(number);
			return true;
		default:
			return true;
	}
}

ValueComparison
comparison_for(const Expr *expr)
{
	Oid type = getBaseType(exprType((const Node *) expr));
	TypeCacheEntry *entry = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY | TYPECACHE_LT_OPR);

	if (!OidIsValid(entry->lt_opr))
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_FUNCTION),
						errmsg("a column of type %s cannot be part of a key", format_type_be(type)),
						errdetail("The type has no default btree operator class.")));
	return (ValueComparison){entry->btree_opf, entry->btree_opintype,
							 exprCollation((const Node *) expr)};
}

static Oid
find_operator(ValueComparison how, int strategy, Oid right_type)
{
	Oid opno = get_opfamily_member(how.family, how.type, right_type, (int16) strategy);

	if (!OidIsValid(opno))
		elog(ERROR, "missing operator %d(%u,%u) in family %u", strategy, how.type, right_type,
			 how.family);
	return opno;
}

/* A copy of an expression, labelled with the type that an operator takes. */
static Expr *
operand(Expr *expr, Oid type, Oid collation)
{
	return canonicalize_ec_expression(copyObjectImpl(expr), type, collation);
}

Expr *
filter_compare(Expr *left, ValueComparison how, int strategy, Expr *right, Oid right_type)
{
	return make_opclause(find_operator(how, strategy, right_type), BOOLOID, false,
						 operand(left, how.type, how.collation),
						 operand(right, right_type, how.collation), InvalidOid, how.collation);
}

Expr *
filter_null_test(Expr *expr, NullTestType test)
{
	NullTest *condition = makeNode(NullTest);

	condition->arg = copyObjectImpl(expr);
	condition->nulltesttype = test;
	condition->location = -1;
	return (Expr *) condition;
}

Expr *
filter_any_of(List *conditions)
{
	if (conditions == NIL)
		return (Expr *) makeBoolConst(false, false);
	return list_length(conditions) == 1 ? linitial(conditions) : make_orclause(conditions);
}

static Expr *
constant(Oid type, Oid collation, Datum value)
{
	int16 length;
	bool by_value;

	get_typlenbyval(type, &length, &by_value);
	return (Expr *) makeConst(type, -1, collation, length, value, false, by_value);
}

static Expr *
range_bound(Expr *expr, ValueComparison how, int strategy, int64 point)
{
	if (key_is_integer(how.type))
		return filter_compare(expr, how, strategy,
							  constant(INT8OID, InvalidOid, Int64GetDatum(point)), INT8OID);
	return filter_compare(expr, how, strategy,
						  constant(how.type, InvalidOid, axis_to_datum(point, how.type)), how.type);
}

Expr *
filter_ranges(Expr *expr, ValueComparison how, Span span)
{
	List *choices = NIL;

	for (int i = 0; i < span.ranges->count; i++)
	{
		TimeRange range = span.ranges->ranges[i];
		List *bounds = NIL;

		if (range.start != DT_NOBEGIN)
			bounds =
				lappend(bounds, range_bound(expr, how, BTGreaterEqualStrategyNumber, range.start));
		if (range.end != DT_NOEND)
			bounds = lappend(bounds, range_bound(expr, how, BTLessStrategyNumber, range.end));
		if (bounds == NIL && !span.has_null)
			return filter_null_test(expr, IS_NOT_NULL);
		choices = lappend(choices, make_ands_explicit(bounds));
	}
	if (span.has_null)
		choices = lappend(choices, filter_null_test(expr, IS_NULL));
	return filter_any_of(choices);
}

static Expr *
equals_any(Expr *expr, ValueComparison how, Oid type, Datum *values, int count)
{
	ScalarArrayOpExpr *condition = makeNode(ScalarArrayOpExpr);
	int16 length;
	bool by_value;
	char alignment;
	ArrayType *array;

	get_typlenbyvalalign(type, &length, &by_value, &alignment);
	array = construct_array(values, count, type, length, by_value, alignment);

	condition->opno = find_operator(how, BTEqualStrategyNumber, how.type);
	condition->opfuncid = get_opcode(condition->opno);
	condition->useOr = true;
	condition->inputcollid = how.collation;
	condition->args =
		list_make2(operand(expr, how.type, how.collation),
				   constant(get_array_type(type), how.collation, PointerGetDatum(array)));
	condition->location = -1;
	return (Expr *) condition;
}

static int
compare_values(const void *a, const void *b, void *order)
{
	return ApplySortComparator(*(const Datum *) a, false, *(const Datum *) b, false, order);
}

/* Sort values and drop repeats; returns how many are left. */
static int
sort_distinct(Datum *values, int count, ValueComparison how)
{
	SortSupportData order = {.ssup_cxt = CurrentMemoryContext, .ssup_collation = how.collation};
	int kept = 0;

	PrepareSortSupportFromOrderingOp(find_operator(how, BTLessStrategyNumber, how.type), &order);
	qsort_arg(values, count, sizeof(Datum), compare_values, &order);
	for (int i = 0; i < count; i++)
	{
		if (kept == 0 || compare_values(&values[kept - 1], &values[i], &order) != 0)
			values[kept++] = values[i];
	}
	return kept;
}

Expr *
filter_choose(Expr *condition, Expr *then, Expr *otherwise)
{
	CaseExpr *choice = makeNode(CaseExpr);
	CaseWhen *when = makeNode(CaseWhen);

	when->expr = condition;
	when->result = then;
	when->location = -1;
	choice->casetype = exprType((Node *) then);
	choice->casecollid = exprCollation((Node *) then);
	choice->args = list_make1(when);
	choice->defresult = otherwise;
	choice->location = -1;
	return (Expr *) choice;
}

/*
 * A binary search among sorted values, spelled out as nested CASEs.  Unless they are hashable, it
 * ends in single comparisons, since the planner might hash an array of records or arrays all the
 * same.
 */
static Expr *
search_sorted(Expr *expr, ValueComparison how, Oid type, Datum *values, int count, bool hashable)
{
	int half = count / 2;
	List *choices = NIL;

	if (count > LINEAR_SEARCH_LIMIT)
		return filter_choose(filter_compare(expr, how, BTLessStrategyNumber,
											constant(type, how.collation, values[half]), how.type),
							 search_sorted(expr, how, type, values, half, hashable),
							 search_sorted(expr, how, type, values + half, count - half, hashable));
	if (hashable && count > 0)
		return equals_any(expr, how, type, values, count);
	for (int i = 0; i < count; i++)
		choices =
			lappend(choices, filter_compare(expr, how, BTEqualStrategyNumber,
											constant(type, how.collation, values[i]), how.type));
	return filter_any_of(choices);
}

static bool
is_hashable(Oid type)
{
	return OidIsValid(lookup_type_cache(type, TYPECACHE_HASH_PROC)->hash_proc);
}

static Expr *
match_records(List *exprs, const KeyColumn *columns, int count)
{
	RowExpr *row = makeNode(RowExpr);
	TupleDesc desc = BlessTupleDesc(ExecTypeFromExprList(exprs));
	ValueComparison how = {lookup_type_cache(RECORDOID, TYPECACHE_BTREE_OPFAMILY)->btree_opf,
						   RECORDOID, InvalidOid};
	Datum *records = palloc(count * sizeof(Datum));
	Datum *values = palloc(desc->natts * sizeof(Datum));
	bool *nulls = palloc(desc->natts * sizeof(bool));
	bool hashable = true;

	row->args = exprs;
	row->row_typeid = RECORDOID;
	row->row_format = COERCE_EXPLICIT_CALL;
	row->location = -1;
	for (int i = 0; i < desc->natts; i++)
	{
		row->colnames = lappend(row->colnames, makeString(psprintf("f%d", i + 1)));
		hashable &= is_hashable(columns[i].type);
	}

	for (int key = 0; key < count; key++)
	{
		for (int i = 0; i < desc->natts; i++)
		{
			values[i] = columns[i].values[key];
			nulls[i] = columns[i].nulls[key];
		}
		records[key] = HeapTupleGetDatum(heap_form_tuple(desc, values, nulls));
	}
	return search_sorted((Expr *) row, how, RECORDOID, records, sort_distinct(records, count, how),
						 hashable);
}

/* An array type has no array type of its own, so its values are searched for, not hashed. */
static Expr *
match_values(Expr *expr, ValueComparison how, Oid type, Datum *values, int count)
{
	if (is_hashable(type) && OidIsValid(get_array_type(type)))
		return equals_any(expr, how, type, values, count);
	return search_sorted(expr, how, type, values, count, false);
}

Expr *
filter_key_column(Expr *expr, ValueComparison how, const KeySet *keys, int position, bool with_null)
{
	const KeyColumn *column = &keys->columns[position];
	Oid type = get_typtype(how.type) == TYPTYPE_PSEUDO ? column->type : how.type;
	Datum *values = palloc(keys->count * sizeof(Datum));
	List *choices = NIL;
	int count = 0;

	for (int i = 0; i < keys->count; i++)
	{
		values[count] = column->values[i];
		if (!column->nulls[i] && key_convert(&values[count], column->type, type))
			count++;
	}
	count = sort_distinct(values, count, how);

	if (count > 0)
		choices = list_make1(match_values(expr, how, type, values, count));
	if (with_null && column->has_null)
		choices = lappend(choices, filter_null_test(expr, IS_NULL));
	return filter_any_of(choices);
}

Expr *
filter_keys(List *exprs, const KeySet *keys)
{
	if (keys->width == 1)
		return filter_key_column(linitial(exprs), comparison_for(linitial(exprs)), keys, 0, true);
	return match_records(exprs, keys->columns, keys->count);
}

Expr *
filter_unestimated(Expr *condition)
{
	return filter_null_test(filter_choose(condition, (Expr *) makeBoolConst(true, false),
										  (Expr *) makeBoolConst(false, true)),
							IS_NOT_NULL);
}
