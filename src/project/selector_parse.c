/*
 * selector_parse.c
 *	  Reading the text of a selector.
 *
 * The grammar is dbt's.  Double quotes make any character part of a name, as in SQL.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "lib/stringinfo.h"
#include "regex/regex.h"
#include "utils/builtins.h"

#include "project/graph.h"
#include "project/selector_parse.h"
#include "util/strings.h"

#define SPACES " \t\n\r\f"
#define DIGITS "0123456789"
#define DEPTH_DIGITS 9
#define PATTERN_MAX_BYTES 256
#define SHOWN_BYTES 200

static void __attribute__((noreturn))
reject(int code, const char *text, const char *detail, const char *hint)
{
	ereport(ERROR, (errcode(code), errmsg("invalid selector \"%s\"", text_clip(text, SHOWN_BYTES)),
					errdetail_internal("%s", detail), errhint("%s", hint)));
}

void
term_reject(const Term *term, const char *detail, const char *hint)
{
	reject(ERRCODE_INVALID_PARAMETER_VALUE, term->text, detail, hint);
}

/* The first of some characters that is outside double quotes, or else the end of the text. */
static const char *
find_unquoted(const char *text, const char *wanted)
{
	bool quoted = false;

	for (; *text != '\0' && (quoted || strchr(wanted, *text) == NULL); text++)
		quoted ^= *text == '"';
	return text;
}

/* The number beside a plus; without one there is no limit. */
static int
read_depth(const char *digits, size_t count)
{
	return count == 0 || count > DEPTH_DIGITS ? GRAPH_ANY_DEPTH
											  : pg_strtoint32(pnstrdup(digits, count));
}

/* Returns what lies between the operators. */
static char *
read_operators(Term *term, const char *selector)
{
	const char *start = term->text;
	const char *end;
	size_t digits;

	term->with_all_it_needs = *start == '@';
	start += term->with_all_it_needs;
	digits = strspn(start, DIGITS);
	if (start[digits] == '+')
	{
		term->above = read_depth(start, digits);
		start += digits + 1;
	}

	end = find_unquoted(start, "+");
	if (*end == '+')
	{
		digits = strspn(end + 1, DIGITS);
		if (end[1 + digits] != '\0')
			reject(ERRCODE_SYNTAX_ERROR, selector, "A plus stands in the middle of a term.",
				   "Put a space between two terms to take both.");
		if (term->with_all_it_needs)
			reject(ERRCODE_SYNTAX_ERROR, selector, "A term has both \"@\" and a closing plus.",
				   "Leave the plus out: \"@\" takes all descendants.");
		term->below = read_depth(end + 1, digits);
	}
	return pnstrdup(start, end - start);
}

static Term *
read_term(char *text, const char *selector)
{
	Term *term = palloc0(sizeof(Term));
	const char *colon;

	if (text[0] == '\0')
		reject(ERRCODE_SYNTAX_ERROR, selector, "A comma needs a term on each side, with no space.",
			   "Write \"a b\" for what is in either, and \"a,b\" for what is in both.");
	term->text = text;
	term->value = read_operators(term, selector);
	colon = find_unquoted(term->value, ":");
	if (*colon == ':')
	{
		term->method = pnstrdup(term->value, colon - term->value);
		term->value = pstrdup(colon + 1);
	}
	if (term->value[0] == '\0')
		reject(ERRCODE_SYNTAX_ERROR, selector,
			   psprintf("The term \"%s\" names nothing.", text_clip(text, SHOWN_BYTES)),
			   "Leave no space inside a term, as in +orders or tag:nightly.");
	if (term->method == NULL && *find_unquoted(term->value, "@()") != '\0')
		reject(ERRCODE_SYNTAX_ERROR, selector, "A name has a parenthesis or an \"@\" in it.",
			   "To group terms, save them with incr.save_selector.");
	return term;
}

static void
check_text(const char *text)
{
	bool quoted = false;

	if (strlen(text) > SELECTOR_MAX_BYTES)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED), errmsg("selector is too long"),
						errdetail("The limit is %d bytes.", SELECTOR_MAX_BYTES),
						errhint("Select by a tag or a wildcard.")));
	for (const char *c = text; *c != '\0'; c++)
		quoted ^= *c == '"';
	if (quoted)
		reject(ERRCODE_SYNTAX_ERROR, text, "A double quote is not closed.",
			   "Write a quote inside a name twice.");
	if (text[strspn(text, SPACES)] == '\0')
		reject(ERRCODE_SYNTAX_ERROR, text, "It is empty.", "\"*\" selects all models.");
}

List *
selector_parse(const char *text)
{
	const char *at = text + strspn(text, SPACES);
	List *alternatives = NIL;
	List *terms = NIL;

	check_text(text);
	while (*at != '\0' || terms != NIL)
	{
		const char *end = find_unquoted(at, SPACES ",");

		terms = lappend(terms, read_term(pnstrdup(at, end - at), text));
		if (*end == ',')
			at = end + 1;
		else
		{
			alternatives = lappend(alternatives, terms);
			terms = NIL;
			at = end + strspn(end, SPACES);
		}
	}
	return alternatives;
}

bool
term_has_wildcard(const Term *term)
{
	return *find_unquoted(term->value, "*?[") != '\0';
}

static void
append_literal(StringInfo regex, char c)
{
	if (!IS_HIGHBIT_SET(c) && ispunct((unsigned char) c))
		appendStringInfoChar(regex, '\\');
	appendStringInfoChar(regex, c);
}

/* Returns the place of the closing bracket. */
static const char *
append_class(StringInfo regex, const Term *term, const char *open)
{
	const char *first = open + 1 + (open[1] == '!');
	const char *close = strchr(first, ']');

	if (close == NULL || close == first)
		term_reject(term, "A bracket is empty, or not closed.", "Write it as [abc] or [a-c].");
	appendStringInfoString(regex, open[1] == '!' ? "[^" : "[");
	for (const char *c = first; c < close; c++)
	{
		if (*c == '-')
			appendStringInfoChar(regex, '-');
		else
			append_literal(regex, (char) pg_ascii_tolower(*c));
	}
	appendStringInfoChar(regex, ']');
	return close;
}

static text *
to_regex(const Term *term, const char *part)
{
	StringInfo regex = makeStringInfo();
	bool quoted = false;

	if (part[0] == '\0')
		term_reject(term, "A part of its name is empty.", "Write name or schema.name.");
	appendStringInfoChar(regex, '^');
	for (const char *c = part; *c != '\0'; c++)
	{
		if (quoted && c[0] == '"' && c[1] == '"')
			append_literal(regex, *c++);
		else if (*c == '"')
			quoted = !quoted;
		else if (quoted)
			append_literal(regex, *c);
		else if (*c == '*' || *c == '?')
			appendStringInfoString(regex, *c == '*' ? ".*" : ".");
		else if (*c == '[')
			c = append_class(regex, term, c);
		else
			append_literal(regex, (char) pg_ascii_tolower(*c));
	}
	appendStringInfoChar(regex, '$');
	return cstring_to_text(regex->data);
}

Pattern
term_pattern(const Term *term, bool qualified)
{
	const char *dot = find_unquoted(term->value, qualified ? "." : "");

	if (strlen(term->value) > PATTERN_MAX_BYTES)
		term_reject(term, psprintf("A pattern has at most %d bytes.", PATTERN_MAX_BYTES),
					"Shorten it with a wildcard.");
	if (*dot == '\0')
		return (Pattern){NULL, to_regex(term, term->value)};
	if (*find_unquoted(dot + 1, ".") != '\0')
		term_reject(term, "Its name has more than two parts.", "Write name or schema.name.");
	return (Pattern){to_regex(term, pnstrdup(term->value, dot - term->value)),
					 to_regex(term, dot + 1)};
}

bool
pattern_part_matches(text *part, const char *name)
{
	return name != NULL &&
		   RE_compile_and_execute(part, unconstify(char *, name), (int) strlen(name), REG_ADVANCED,
								  C_COLLATION_OID, 0, NULL);
}
