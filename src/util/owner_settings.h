/*
 * owner_settings.h
 *	  The settings that a new session of a model's owner would have.
 */
#ifndef INCR_UTIL_OWNER_SETTINGS_H
#define INCR_UTIL_OWNER_SETTINGS_H

/*
 * Until the scope ends, give each setting that can change a result the value that it would have in
 * a new session of the current user.
 */
extern void owner_settings_apply(bool (*is_set_later)(const char *name));

/*
 * Whether a custom variable is empty here, and would not exist in such a session.  The server can
 * empty one, but not remove it.
 */
extern bool owner_settings_lack(const char *name);

#endif
