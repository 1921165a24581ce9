/*
 * text_search.h
 *	  The state of the text search configurations that any query may use.
 */
#ifndef INCR_CAPTURE_TEXT_SEARCH_H
#define INCR_CAPTURE_TEXT_SEARCH_H

/* A digest of the built-in configurations and the default one, with their dictionaries. */
extern uint64 text_search_digest(void);

#endif
