/*
 * change.h
 *	  What differs between a model's definition and what is built, and what follows from that.
 */
#ifndef INCR_CHANGE_H
#define INCR_CHANGE_H

#include "analyze/recipe.h"
#include "catalog/build.h"
#include "plan/goal.h"

/* From REMEDY_RECOMPUTE on, all that is stored is stale; from REMEDY_REPLACE on, replaced. */
typedef enum Remedy
{
	REMEDY_NONE,
	REMEDY_FORWARD,	  /* only what is written from now on follows the new definition */
	REMEDY_RECOMPUTE, /* in place, by diff */
	REMEDY_REPLACE,	  /* by an empty relation, as there is nothing to lose */
	REMEDY_REBUILD,	  /* beside the old version */
	REMEDY_RELAYOUT,  /* the same, from the stored rows */
	REMEDY_FAIL,
} Remedy;

typedef struct Change
{
	Remedy remedy;
	List *differences; /* phrases */
	List *columns;	   /* of ColumnChange: what to alter, in place or in a relayout */
	List *ignored;	   /* phrases for the columns that on_schema_change ignores */
	bool logic_changed;
	bool reads_again; /* of a history: its query may give other rows, though no source changed */
	char *refusal;	  /* with REMEDY_FAIL: a sentence, and a hint */
	char *hint;
	char *cold_doubt; /* why rows that are due for cold storage may not come out the same */

	const Build *built; /* or NULL */
	char *fingerprint;
} Change;

/* goal may be NULL. */
extern Change *change_assess(const Recipe *recipe, const Goal *goal);

/* Whether it is a history, or its table is still that of one. */
extern bool change_holds_history(const Model *model);

extern char *change_summary(const Change *change);
extern const char *change_remedy_name(Remedy remedy);

/* Raise the error of REMEDY_FAIL, or warn of what is ignored. */
extern void change_announce(const Model *model, const Change *change);

/* Take the recipe for what the model is built from.  untracked is a list of phrases. */
extern void change_record(const Recipe *recipe, const Change *change, const Goal *goal,
						  const List *untracked);

/*
 * Under on_configuration_change "continue", give the model the layout that it was built with.
 * Returns phrases for what that holds back.
 */
extern List *change_keep_layout(Model *model);

#endif
