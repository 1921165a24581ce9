/*
 * options.h
 *	  The options of a model.
 */
#ifndef INCR_CATALOG_OPTIONS_OPTIONS_H
#define INCR_CATALOG_OPTIONS_OPTIONS_H

#include "datatype/timestamp.h"

#include "catalog/model.h"
#include "catalog/options/aspect.h"

typedef enum OptionFlag
{
	OPTION_NEEDS_COLUMNS = 1 << 0, /* it names columns that the table cannot do without */
	OPTION_HOLDS_SQL = 1 << 1,	   /* which a history's writer takes as text, unexamined */

	/*
	 * It would run a sandbox model unasked, act on other relations, name production's tables, or
	 * serve only runs that build on earlier ones.
	 */
	OPTION_NOT_IN_SANDBOX = 1 << 2,

	/* It works on rows or files of the coordinator, or by statements that have no text to send. */
	OPTION_NOT_DISTRIBUTED = 1 << 3,
} OptionFlag;

/*
 * Options as typed, over those of base, which is canonical or NULL.  A JSON null resets one.  typed
 * is a list of JsonMember, in which an option may stand twice if its values agree.
 * Returns them canonical; doing so again changes nothing.
 */
extern Jsonb *options_normalize(Jsonb *base, const List *typed);

/* Raise an error if an option of the model does not apply to its strategy. */
extern void options_check_strategy(const Model *model);

/* The one way to set a model's config, which must be canonical.  Fills model->options from it. */
extern void model_set_config(Model *model, Jsonb *config);

/*
 * An option's JSON or its default; NULL if it has neither.  For code that has only a name, from a
 * selector or a list of options.  All other code reads model->options.
 */
extern JsonbValue *options_lookup(const Model *model, const char *name);

/* An option's value or its default; NULL, NIL or zero if it has neither. */
extern JsonbValue *option_value(const Model *model, const char *name);
extern char *option_text(const Model *model, const char *name);
extern bool option_is(const Model *model, const char *name, const char *text);
extern bool option_flag(const Model *model, const char *name);
extern double option_number(const Model *model, const char *name);
extern Interval option_interval(const Model *model, const char *name);
extern Jsonb *option_object(const Model *model, const char *name); /* NULL if it is not set */
extern List *option_names(const Model *model, const char *name);   /* identifiers, unquoted */

/* Names of options, whether or not a model has them. */
extern List *options_of_aspects(Aspects aspects);
extern List *options_with_flag(OptionFlag flag);

#endif
