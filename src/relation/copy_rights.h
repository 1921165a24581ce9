/*
 * copy_rights.h
 *	  Keeping the other relations that hold a model's rows as closed as the model's own.
 *
 * Those are called its followers: partitions, detached partitions, next and previous versions, and
 * copies in sandboxes.  The relation that one follows is its leader.  A follower gets no privilege
 * that its model lacks.  If the model confines its readers (by row-level security, security_invoker
 * or security_barrier), the follower gets none at all, and has row-level security with no policy.
 */
#ifndef INCR_RELATION_COPY_RIGHTS_H
#define INCR_RELATION_COPY_RIGHTS_H

#include "access/htup.h"
#include "nodes/parsenodes.h"

#include "catalog/model.h"

/* Restrict a relation that has just become a follower of another, and its partitions. */
extern void copy_rights_add(Oid leader, Oid follower);

/* The same for a version that is not live. It also loses its policies and its schema's grants. */
extern void copy_rights_add_version(Oid live, Oid version);

/* The same for all that a model has. */
extern void copy_rights_add_all(const Model *model);

/* The same for the old version and the new one's partitions, once the catalog shows the switch. */
extern void copy_rights_after_switch(const Model *live, Oid old);

/* Restrict them again after a statement that may have changed who reads a model or a follower. */
extern void copy_rights_after_grant(const GrantStmt *statement);
extern void copy_rights_after_confining(const Model *model);
extern void copy_rights_after_disabling(const Model *model);

/* Whether the option grants may give a role a privilege, which in a sandbox it may not always. */
extern bool copy_rights_may_grant(const Model *model, Oid role, AclMode mode);

/* Give a view the security options of a dropped one, from its pg_class row, and no more grants. */
extern void copy_rights_replace_view(HeapTuple dropped, Oid view);

#endif
