/*
 * format.h
 *	  Whether the catalog has the format that this library knows.
 *
 * It has not between the installation of a newer library and ALTER EXTENSION UPDATE.  Writers of
 * sources and other people's DDL must go on meanwhile; all else is refused.
 */
#ifndef INCR_CATALOG_FORMAT_H
#define INCR_CATALOG_FORMAT_H

extern bool format_is_current(void);
extern void format_require_current(void);

/* For a catalog table that is not there: say whether the extension is gone, or older. */
extern void format_refuse(void) __attribute__((noreturn));

#endif
