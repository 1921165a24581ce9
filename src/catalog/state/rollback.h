/*
 * rollback.h
 *	  Which versions of a model a rollback has left, with no permission to discard their rows.
 */
#ifndef INCR_CATALOG_STATE_ROLLBACK_H
#define INCR_CATALOG_STATE_ROLLBACK_H

extern void rollback_mark(int32 version_id, bool is_left);
extern bool rollback_has_left(int32 version_id);

#endif
