/*
 * arrival_times.c
 *	  Reporting to instrument/ the times of a history's new rows, and how late they arrived.
 */
#include "postgres.h"

#include "utils/float.h"

#include "instrument/instrument.h"
#include "plan/history/arrival_times.h"

/* A time is in seconds.  What lies on no scale is not finite. */
static double
position_of(const Watermark *watermark, Datum value)
{
	if (watermark->is_time)
	{
		TimePoint point = axis_from_datum(value, false, watermark->type);

		return point != AXIS_END ? (double) point / USECS_PER_SEC : get_float8_nan();
	}
	switch (watermark->type)
	{
		case INT2OID:
			return DatumGetInt16(value);
		case INT4OID:
			return DatumGetInt32(value);
		case INT8OID:
			return (double) DatumGetInt64(value);
		case FLOAT4OID:
			return DatumGetFloat4(value);
		case FLOAT8OID:
			return DatumGetFloat8(value);
		default:
			return DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value));
	}
}

void
arrivals_note_read(const Watermark *watermark, TupleTableSlot *row)
{
	if (watermark->is_time)
		instrument_note_time(row, watermark->column, watermark->type);
}

void
arrivals_note_all_read(const Watermark *watermark, const Rows *rows)
{
	if (watermark == NULL || !watermark->is_time)
		return;
	foreach_row (row, rows)
		arrivals_note_read(watermark, row);
}

void
arrivals_note_new(const Watermark *watermark, TupleTableSlot *row, AttrNumber column)
{
	bool isnull;
	Datum value = slot_getattr(row, column, &isnull);

	if (!isnull)
		instrument_note_arrival(position_of(watermark, value));
}

void
arrivals_note_mark(const Watermark *watermark, const Const *mark)
{
	if (mark != NULL)
		instrument_note_mark(position_of(watermark, mark->constvalue));
}
