/*
 * reconcile.h
 *	  Keeping the configuration of a model's relation as its options declare it.
 *
 * That is its indexes, constraints, storage, grants and comments.  Call these as the model's owner,
 * on a relation of any kind whose columns fit the compiled model.
 */
#ifndef INCR_RELATION_CONFIG_RECONCILE_H
#define INCR_RELATION_CONFIG_RECONCILE_H

#include "analyze/compile.h"

/* Raise an error if an option is malformed, or names what does not exist.  Needs no relation. */
extern void configuration_check(const CompiledModel *compiled);

/* How the relation differs from the options, as phrases.  Changes nothing. */
extern List *configuration_differences(const CompiledModel *compiled);

/*
 * Change what differs, and return whether anything did.  If postponed is given, an index or
 * constraint that the stored rows violate sets it, and is left out: the run may be about to fix
 * those rows.
 */
extern bool configuration_apply(const CompiledModel *compiled, bool *postponed);

/* The same, as far as on_configuration_change allows; what the strategy needs is always applied. */
extern bool configuration_reconcile(const CompiledModel *compiled, bool *postponed);

/* Whether an index (RelationRelationId) or constraint of the relation is ours, not the user's. */
extern bool configuration_owns(const CompiledModel *compiled, Oid classid, Oid objid);

/*
 * Call this once the grants and comments of an old version are copied to the new one.  It takes
 * away those that only the old one declared, and applies the rest of the configuration.
 */
extern void configuration_carry_over(const Model *old, const CompiledModel *compiled);

/* Of an item of the option constraints. */
extern bool constraints_is_foreign_key(const char *text);

/* What follows the columns in a new partition's CREATE TABLE: empty, or with a leading space. */
extern char *storage_clause_for_partition(const CompiledModel *compiled);

#endif
