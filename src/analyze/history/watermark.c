/*
 * watermark.c
 *	  The values of a watermark column, and restricting a query to a range of them.
 */
#include "postgres.h"

#include <math.h>

#include "access/stratnum.h"
#include "nodes/makefuncs.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/typcache.h"

#include "analyze/history/watermark.h"
#include "catalog/options/parse.h"
#include "lineage/nodes/quals.h"
#include "lineage/nodes/query_tree.h"
#include "lineage/restrict.h"
#include "util/json.h"

static bool
is_number(Oid type)
{
	return key_is_integer(type) || type == NUMERICOID || type == FLOAT4OID || type == FLOAT8OID;
}

static bool
grace_fits(const JsonbValue *grace, Oid type)
{
	return (grace->type == jbvNumeric) == is_number(type);
}

const JsonbValue *
watermark_grace(const Model *model)
{
	const JsonbValue *grace = model->options.grace;

	return grace == NULL || strcmp(json_scalar(grace), NO_AGE) == 0 ? NULL : grace;
}

Watermark *
watermark_resolve(const Model *model, TupleDesc columns, AttrNumber column)
{
	Form_pg_attribute attribute = TupleDescAttr(columns, column - 1);
	const JsonbValue *grace = watermark_grace(model);
	Watermark *watermark = palloc(sizeof(Watermark));
	Oid type = getBaseType(attribute->atttypid);

	if (!axis_accepts_type(type) && !is_number(type))
		ereport(ERROR, (errcode(ERRCODE_DATATYPE_MISMATCH),
						errmsg("watermark column \"%s\" cannot be of type %s",
							   NameStr(attribute->attname), format_type_be(type)),
						errdetail("It must be a date, a timestamp, a timestamptz or a number."),
						errhint("Convert it in the query.")));
	if (grace != NULL && !grace_fits(grace, type))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("grace \"%s\" does not fit watermark column \"%s\", of type %s",
							   json_scalar(model->options.grace), NameStr(attribute->attname),
							   format_type_be(type)),
						is_number(type) ? errhint("Give a number, such as 1000.")
										: errhint("Give it a unit, as in \"2 days\".")));

	*watermark = (Watermark){
		.name = NameStr(attribute->attname),
		.column = column,
		.type = type,
		.is_time = !is_number(type),
		.compare = &lookup_type_cache(type, TYPECACHE_CMP_PROC_FINFO)->cmp_proc_finfo,
	};
	return watermark;
}

int
watermark_compare(const Watermark *watermark, Datum a, Datum b)
{
	return DatumGetInt32(FunctionCall2(watermark->compare, a, b));
}

static bool
is_finite_number(Oid type, Datum value)
{
	if (type == NUMERICOID)
		return !numeric_is_nan(DatumGetNumeric(value)) && !numeric_is_inf(DatumGetNumeric(value));
	if (type == FLOAT4OID)
		return isfinite(DatumGetFloat4(value));
	return type != FLOAT8OID || isfinite(DatumGetFloat8(value));
}

WatermarkValidity
watermark_validity(const Watermark *watermark, Datum value, ZonedTime now)
{
	TimePoint clock = watermark->type == TIMESTAMPTZOID ? now.instant : now.wall;
	TimePoint point;

	if (!watermark->is_time)
		return is_finite_number(watermark->type, value) ? WATERMARK_VALID : WATERMARK_INVALID;
	point = axis_from_datum(value, false, watermark->type);
	if (point <= clock)
		return WATERMARK_VALID;
	return point <= clock + USECS_PER_DAY ? WATERMARK_AHEAD : WATERMARK_INVALID;
}

Const *
watermark_constant(Oid type, Datum value)
{
	int16 length;
	bool by_value;

	get_typlenbyval(type, &length, &by_value);
	return makeConst(type, -1, InvalidOid, length, datumCopy(value, by_value, length), false,
					 by_value);
}

char *
watermark_to_text(const Const *value)
{
	SavedContext scope = scope_enter_settings();
	Oid output;
	bool is_varlena;
	char *text;

	scope_set("datestyle", "ISO");
	getTypeOutputInfo(value->consttype, &output, &is_varlena);
	text = OidOutputFunctionCall(output, value->constvalue);
	scope_leave(scope);
	return text;
}

Const *
watermark_from_text(Oid type, const char *text)
{
	Datum value;

	return sql_try_input(type, text, &value) ? watermark_constant(type, value) : NULL;
}

static TimePoint
point_of(const Const *value)
{
	return axis_from_datum(value->constvalue, false, value->consttype);
}

static Const *
time_constant(Oid type, TimePoint point)
{
	return watermark_constant(type, axis_to_datum(Min(Max(point, AXIS_START), AXIS_END), type));
}

Const *
watermark_parse_bound(const Watermark *watermark, const Model *model, const char *text,
					  const char *what)
{
	Const *number;

	if (text[0] == '\0')
		return NULL;
	if (watermark->is_time)
	{
		ZonedTime time = zoned_time_parse(text, model->options.timezone, what);

		return time_constant(watermark->type,
							 watermark->type == TIMESTAMPTZOID ? time.instant : time.wall);
	}
	number = watermark_from_text(watermark->type, text);
	if (number == NULL)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("%s is not a valid %s: \"%s\"", what,
							   format_type_be(watermark->type), text),
						errdetail("The range of model \"%s\" is one of its watermark, \"%s\".",
								  model->name, watermark->name)));
	return number;
}

static Const *
earlier_time(const Const *mark, Interval grace)
{
	PGFunction subtract =
		mark->consttype == TIMESTAMPTZOID ? timestamptz_mi_interval : timestamp_mi_interval;
	TimePoint point = DatumGetTimestamp(DirectFunctionCall2(
		subtract, TimestampGetDatum(point_of(mark)), IntervalPGetDatum(&grace)));

	/* The day that the grace reaches into counts whole. */
	return time_constant(mark->consttype,
						 mark->consttype == DATEOID ? point - (USECS_PER_DAY - 1) : point);
}

/* NULL if the type has no number that small. */
static Const *
smaller_number(const Const *mark, Numeric grace)
{
	Datum number = DirectFunctionCall2(
		numeric_sub, watermark_from_text(NUMERICOID, watermark_to_text(mark))->constvalue,
		NumericGetDatum(grace));

	if (key_is_integer(mark->consttype))
		number = DirectFunctionCall1(numeric_floor, number);
	return watermark_from_text(mark->consttype,
							   DatumGetCString(DirectFunctionCall1(numeric_out, number)));
}

Const *
watermark_less_grace(const Model *model, const Const *mark)
{
	const JsonbValue *grace = watermark_grace(model);

	if (mark == NULL || grace == NULL)
		return copyObjectImpl(mark);
	if (!grace_fits(grace, mark->consttype))
		return NULL;
	return is_number(mark->consttype) ? smaller_number(mark, grace->val.numeric)
									  : earlier_time(mark, value_interval(model->options.grace));
}

static Query *
restrict_times(const Watermark *watermark, const Query *tree, TimeRange range)
{
	return restrict_to_ranges(tree, &(TimeColumn){watermark->column, NIL}, rangeset_of(range));
}

static int64
integer_of(const Const *value)
{
	Datum number = value->constvalue;

	(void) key_convert(&number, value->consttype, INT8OID);
	return DatumGetInt64(number);
}

static Expr *
bound_condition(Expr *column, int strategy, const Const *bound)
{
	return filter_compare(column, comparison_for(column), strategy,
						  (Expr *) unconstify(Const *, bound), bound->consttype);
}

/* Lineage takes a range of integers down to the sources.  The extreme ones stand for no bound. */
static Query *
narrow_to_integers(const Watermark *watermark, const Query *tree, const Const *start,
				   const Const *end, bool with_null)
{
	TimeRange range = {start != NULL ? Min(integer_of(start), DT_NOEND - 1) : DT_NOBEGIN,
					   end != NULL ? integer_of(end) : DT_NOEND};

	return restrict_to_numbers(tree, watermark->column, rangeset_of(range), with_null);
}

/* For other numbers, the planner takes the filter down as far as it can. */
static Query *
restrict_numbers(const Watermark *watermark, const Query *tree, const Const *start,
				 const Const *end, bool with_null)
{
	Query *query = tree_select_all(key_is_integer(watermark->type)
									   ? narrow_to_integers(watermark, tree, start, end, with_null)
									   : copyObjectImpl(tree));
	List *choices = NIL;
	List *bounds = NIL;
	Expr *column = list_nth_node(TargetEntry, query->targetList, watermark->column - 1)->expr;

	if (start != NULL)
		bounds = lappend(bounds, bound_condition(column, BTGreaterEqualStrategyNumber, start));
	if (end != NULL)
		bounds = lappend(bounds, bound_condition(column, BTLessStrategyNumber, end));
	choices = lappend(choices, make_ands_explicit(bounds));
	if (with_null)
		choices = lappend(choices, filter_null_test(column, IS_NULL));
	tree_add_condition(query, filter_any_of(choices));
	return query;
}

Query *
watermark_restrict_range(const Watermark *watermark, const Query *tree, const Const *start,
						 const Const *end)
{
	if (!watermark->is_time)
		return restrict_numbers(watermark, tree, start, end, false);
	return restrict_times(watermark, tree,
						  (TimeRange){start != NULL ? point_of(start) : AXIS_START,
									  end != NULL ? point_of(end) : AXIS_END});
}

Query *
watermark_restrict_from(const Watermark *watermark, const Query *tree, const Const *start)
{
	if (!watermark->is_time)
		return restrict_numbers(watermark, tree, start, NULL, true);
	return restrict_times(watermark, tree, (TimeRange){point_of(start), DT_NOEND});
}

bool
watermark_is_before(const Watermark *watermark, Datum value, const Const *start)
{
	if (watermark->is_time)
		return axis_from_datum(value, false, watermark->type) < point_of(start);
	return watermark_compare(watermark, value, start->constvalue) < 0;
}
