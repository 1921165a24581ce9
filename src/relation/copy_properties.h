/*
 * copy_properties.h
 *	  Giving a relation what its user added to the one that it replaces.
 *
 * The caller acts as the owner of both.  Each raises an error that names what cannot be carried.
 */
#ifndef INCR_RELATION_COPY_PROPERTIES_H
#define INCR_RELATION_COPY_PROPERTIES_H

#include "analyze/compile.h"

/* Indexes and constraints, which are slow to make, and so come before the switch. */
extern void copy_indexes_and_constraints(const CompiledModel *old, Oid next);

/* Grants, comments, defaults, sequences, triggers and policies, in place of the new one's own. */
extern void copy_properties_from(Oid old, Oid next);

/* Raise an error if anything but a view still needs the old one or its partitions. */
extern void copy_properties_check_nothing_left(Oid old);

/* Whether a subscriber or a foreign key needs to see each change of the table's rows. */
extern bool copy_properties_needs_row_changes(Oid relid);

#endif
