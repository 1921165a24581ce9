/*
 * watermark.h
 *	  The values of a watermark column, and restricting a query to a range of them.
 *
 * A value is a Const of the column's base type.  A NULL pointer stands for no value, or no bound.
 */
#ifndef INCR_ANALYZE_HISTORY_WATERMARK_H
#define INCR_ANALYZE_HISTORY_WATERMARK_H

#include "analyze/query.h"
#include "catalog/model.h"
#include "slice/timestamp.h"

typedef struct Watermark
{
	const char *name;
	AttrNumber column;
	Oid type;
	bool is_time; /* otherwise a number */
	FmgrInfo *compare;
} Watermark;

typedef enum WatermarkValidity
{
	WATERMARK_VALID,
	WATERMARK_AHEAD,   /* of the clock, as it may be in another zone */
	WATERMARK_INVALID, /* far in the future, infinite, or not a number */
} WatermarkValidity;

/* The option grace; NULL also if it is zero, which fits any type. */
extern const JsonbValue *watermark_grace(const Model *model);

/* Raises an error if the column's type, or the model's grace, will not do. */
extern Watermark *watermark_resolve(const Model *model, TupleDesc columns, AttrNumber column);

extern int watermark_compare(const Watermark *watermark, Datum a, Datum b);
extern WatermarkValidity watermark_validity(const Watermark *watermark, Datum value, ZonedTime now);

/* Text that reads the same under any settings, and back; NULL if it is no value of the type. */
extern Const *watermark_constant(Oid type, Datum value);
extern char *watermark_to_text(const Const *value);
extern Const *watermark_from_text(Oid type, const char *text);

/* An end of a range as a user typed it.  Raises an error if it is none. */
extern Const *watermark_parse_bound(const Watermark *watermark, const Model *model,
									const char *text, const char *what);

extern Const *watermark_less_grace(const Model *model, const Const *mark);

/* The rows from start up to end. */
extern Query *watermark_restrict_range(const Watermark *watermark, const Query *tree,
									   const Const *start, const Const *end);

/* The rows from start on, with those that cannot be placed before it, such as NULL. */
extern Query *watermark_restrict_from(const Watermark *watermark, const Query *tree,
									  const Const *start);
extern bool watermark_is_before(const Watermark *watermark, Datum value, const Const *start);

#endif
