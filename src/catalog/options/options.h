/*
 * options.h
 *	  The options of a model.
 */
#ifndef INCR_CATALOG_OPTIONS_OPTIONS_H
#define INCR_CATALOG_OPTIONS_OPTIONS_H

#include "catalog/model.h"
#include "catalog/options/aspect.h"

typedef enum OptionFlag
{
	OPTION_NEEDS_COLUMNS = 1 << 0, /* it names columns that the table cannot do without */
	OPTION_HOLDS_SQL = 1 << 1,	   /* a history's write method runs its text as SQL */

	/*
	 * A sandbox model goes without it, because it would start runs, act on other relations, name
	 * production's tables, or matter only to a run that builds on earlier ones.
	 */
	OPTION_NOT_IN_SANDBOX = 1 << 2,

	/* Citus cannot have it: it needs the coordinator's own rows, or a statement with no text. */
	OPTION_NOT_DISTRIBUTED = 1 << 3,
} OptionFlag;

/*
 * Apply options as the user typed them to base, which is a canonical config or NULL, and return the
 * canonical result.  typed is a list of JsonMember.  A JSON null there resets its option, and an
 * option may be there twice if its values agree.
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

/* Names of options, whether or not a model has them. */
extern List *options_of_aspects(Aspects aspects);
extern List *options_with_flag(OptionFlag flag);

#endif
