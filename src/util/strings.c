/*
 * strings.c
 *	  Small jobs on C strings.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "parser/scansup.h"
#include "utils/formatting.h"
#include "utils/varlena.h"

#include "util/strings.h"

char *
text_join(const List *strings, const char *separator)
{
	StringInfoData text;
	const ListCell *cell;

	initStringInfo(&text);
	foreach (cell, strings)
		appendStringInfo(&text, "%s%s", foreach_current_index(cell) > 0 ? separator : "",
						 (const char *) lfirst(cell));
	return text.data;
}

uint64
text_hash(const char *text, uint64 seed)
{
	return hash_bytes_extended((const unsigned char *) text, (int) strlen(text), seed);
}

char *
text_trim(const char *text)
{
	size_t length;

	while (scanner_isspace(*text))
		text++;
	for (length = strlen(text); length > 0 && scanner_isspace(text[length - 1]);)
		length--;
	return pnstrdup(text, length);
}

char *
text_fold(const char *text)
{
	char *trimmed = text_trim(text);

	return asc_tolower(trimmed, strlen(trimmed));
}

char *
text_clip(const char *text, int bytes)
{
	return pnstrdup(text, pg_mbcliplen(text, (int) strlen(text), bytes));
}

const char *
text_nearest(const char *word, const List *candidates)
{
	const char *folded = text_fold(text_clip(word, NAMEDATALEN));
	int length = (int) strlen(folded);
	int best = Max(2, length / 2) + 1;
	const char *nearest = NULL;
	const ListCell *cell;

	foreach (cell, candidates)
	{
		const char *candidate = text_fold(lfirst(cell));
		int distance =
			varstr_levenshtein(folded, length, candidate, (int) strlen(candidate), 1, 1, 1, true);

		if (distance < best)
		{
			best = distance;
			nearest = lfirst(cell);
		}
	}
	return nearest;
}
