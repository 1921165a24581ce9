/*
 * protect.h
 *	  Closing the extension's own schema and tables to users.
 */
#ifndef INCR_CATALOG_PROTECT_H
#define INCR_CATALOG_PROTECT_H

/* For the end of an install or update script.  It covers whatever the schema holds by then. */
extern void protect_catalog(void);

#endif
