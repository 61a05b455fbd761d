/* The pattern is rewritten as plain POSIX for regcomp. What other dialects read differently, such
 * as \b or a lazy *?, is refused, since the C library would take it and match something else. */
#include "processor/language/pattern.h"

#include <ctype.h>
#include <regex.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "schemas/record/limits.h"

/* regcomp copies an atom for each repeat, so nested counts could take gigabytes. */
#define ATOMS_MAX 1024

#define MALFORMED "is not a valid regular expression"

struct pattern {
    regex_t regex;
    size_t group; /* Its number in `regex`, where every parenthesis counts. */
};

struct translation {
    const char *next;
    struct buffer out;
    const char *cause;
    size_t group_count, capturing_count, capturing_group;

    size_t atoms;            /* So far, with repeats written out. */
    size_t repeatable_atoms; /* In what a repeat here would apply to. 0 if none may come. */
    size_t depth, atoms_before[NESTING_MAX];
};

static bool refuse(struct translation *translation, const char *cause)
{
    translation->cause = cause;
    return false;
}

static void copy(struct translation *translation, size_t size)
{
    buffer_append(&translation->out, (struct slice){translation->next, size});
    translation->next += size;
}

static bool translate_escape(struct translation *translation, bool in_brackets)
{
    char escaped = translation->next[1];
    if (escaped == '\0')
        return refuse(translation, "ends with a backslash");
    translation->next += 2;
    if (escaped == 'd' || escaped == 'w')
        buffer_format(&translation->out, in_brackets ? "%s" : "[%s]",
                      escaped == 'd' ? "[:digit:]" : "_[:alnum:]");
    else if (!ispunct((unsigned char)escaped))
        return refuse(translation, "has an escape other than \\d, \\w and those of punctuation");
    else
        buffer_format(&translation->out, in_brackets ? "[.%c.]" : "[[.%c.]]", escaped);
    return true;
}

static bool translate_brackets(struct translation *translation)
{
    copy(translation, translation->next[1] == '^' ? 2 : 1);
    do {
        const char *next = translation->next;
        if (next[0] == '\0')
            return refuse(translation, "has a [ without its ]");
        if (next[0] == '\\') {
            if (!translate_escape(translation, true))
                return false;
        } else if (next[0] == '[' && next[1] && strchr(":.=", next[1])) {
            const char *end = strstr(next + 2, (const char[]){next[1], ']', '\0'});
            if (!end)
                return refuse(translation, MALFORMED);
            copy(translation, (size_t)(end + 2 - next));
        } else {
            copy(translation, 1);
        }
    } while (translation->next[0] != ']');
    copy(translation, 1);
    return true;
}

static bool open_group(struct translation *translation)
{
    if (translation->depth == NESTING_MAX)
        return refuse(translation, "is nested too deeply");
    translation->atoms_before[translation->depth++] = translation->atoms++;
    translation->repeatable_atoms = 0;
    translation->group_count++;
    copy(translation, 1);
    if (translation->next[0] != '?') {
        translation->capturing_count++;
        translation->capturing_group = translation->group_count;
        return true;
    }
    if (translation->next[1] != ':')
        return refuse(translation, "has a (? other than (?:");
    translation->next += 2;
    return true;
}

static bool close_group(struct translation *translation)
{
    if (translation->depth == 0)
        return refuse(translation, "has a ) without its (");
    translation->repeatable_atoms =
        translation->atoms - translation->atoms_before[--translation->depth];
    copy(translation, 1);
    return true;
}

static bool translate_repeat(struct translation *translation)
{
    const char *next = translation->next;
    if (translation->repeatable_atoms == 0)
        return refuse(translation, "has a repeat of nothing, or a lazy or possessive one");
    size_t size = 1, copies = next[0] == '+';
    if (next[0] == '{') {
        size = strspn(next + 1, "0123456789,") + 2;
        if (next[size - 1] != '}')
            return refuse(translation, MALFORMED);
        const char *comma = memchr(next, ',', size);
        size_t least = strtoul(next + 1, NULL, 10), most = comma ? strtoul(comma + 1, NULL, 10) : 0;
        copies = MIN(MAX(least, most), ATOMS_MAX);
    }
    translation->atoms += copies * translation->repeatable_atoms;
    translation->repeatable_atoms = 0;
    copy(translation, size);
    return true;
}

static bool translate_part(struct translation *translation)
{
    char first = translation->next[0];
    if (first == '(')
        return open_group(translation);
    if (first == ')')
        return close_group(translation);
    if (strchr("*+?{", first))
        return translate_repeat(translation);

    translation->atoms++;
    translation->repeatable_atoms = !strchr("|^$", first);
    if (first == '\\')
        return translate_escape(translation, false);
    if (first == '[')
        return translate_brackets(translation);
    copy(translation, 1);
    return true;
}

static bool translate(struct translation *translation, enum pattern_use use)
{
    buffer_append(&translation->out, SLICE("^("));
    translation->group_count = 1;
    while (translation->next[0]) {
        if (!translate_part(translation))
            return false;
        if (translation->atoms > ATOMS_MAX)
            return refuse(translation, "is above the limit of 1,024 parts, counting repeats");
    }
    buffer_append(&translation->out, SLICE(")$"));
    if (translation->depth)
        return refuse(translation, "has a ( without its )");
    return use == PATTERN_MATCHES || translation->capturing_count == 1 ||
           refuse(translation, "must have exactly one capturing group");
}

struct pattern *pattern_compile(const char *text, enum pattern_use use, const char **cause)
{
    struct translation translation = {.next = text, .cause = MALFORMED};
    struct pattern *pattern = memory_alloc(sizeof *pattern);
    if (translate(&translation, use) &&
        regcomp(&pattern->regex, buffer_text(&translation.out), REG_EXTENDED) == 0) {
        pattern->group = translation.capturing_group;
    } else {
        *cause = translation.cause;
        free(pattern);
        pattern = NULL;
    }
    buffer_free(&translation.out);
    return pattern;
}

void pattern_free(struct pattern *pattern)
{
    regfree(&pattern->regex);
    free(pattern);
}

bool pattern_match(const struct pattern *pattern, const char *topic, struct slice *group)
{
    regmatch_t *matches = memory_zeroed(pattern->group + 1, sizeof *matches);
    bool matched = regexec(&pattern->regex, topic, pattern->group + 1, matches, 0) == 0;
    regmatch_t match = matches[pattern->group];
    free(matches);
    *group = NO_SLICE;
    if (matched && match.rm_so >= 0)
        *group = (struct slice){topic + match.rm_so, (size_t)(match.rm_eo - match.rm_so)};
    return matched;
}
