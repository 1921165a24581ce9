/*
 * role.h
 *	  Changing the current role between scope_enter and scope_leave.
 */
#ifndef INCR_UTIL_ROLE_H
#define INCR_UTIL_ROLE_H

#include "miscadmin.h"

/* Act as another role, under the same settings and restrictions.  Returns the role that it was. */
static inline Oid
role_switch(Oid role)
{
	Oid user;
	int security_context;

	GetUserIdAndSecContext(&user, &security_context);
	SetUserIdAndSecContext(role, security_context);
	return user;
}

#endif
