/*
 * compare.h
 *	  In which aspects a model's definition differs from what is built.
 */
#ifndef INCR_PLAN_DEFINITION_COMPARE_H
#define INCR_PLAN_DEFINITION_COMPARE_H

#include "catalog/options/aspect.h"
#include "catalog/state/built_definition.h"
#include "relation/relation.h"

#define OBJECTS_CHANGED                                                                            \
	"a view's column, or a type, function or other object that the query uses, changed"

typedef struct DefinitionDiff
{
	const CompiledModel *compiled;
	const BuiltDefinition *built; /* NULL before the first run, when only the relation can differ */
	Jsonb *hashes;				  /* of the compiled model */
	Aspects aspects;
	List *differences; /* phrases, for the aspects that can be put more exactly than by name */

	SchemaDiff schema_diff;
	List *columns; /* those of its ColumnChange that on_schema_change does not leave as they are */
	List *ignored; /* phrases for those that it ignores */
} DefinitionDiff;

/* As the model's owner.  It reads no row of the model or of a source. */
extern DefinitionDiff *definition_diff(const BuiltDefinition *built, const CompiledModel *compiled);

/* Phrases for the options of some aspects that differ. */
extern List *compare_options(const Model *old, const Model *new, Aspects aspects);

/* What differs, as one phrase. */
extern char *compare_summary(const List *differences, Aspects aspects);

#endif
