/* Trace writers fill in templates, so the bytes between two values, such as `, "pid": `, hardly vary. The parser
 * remembers what followed each key's value. One comparison then checks that the value has ended, finds the next key and
 * looks it up. Many values repeat too, and then the same comparison also replaces parsing them. */
#include "read/chrome/events.h"

#include "read/chrome/guess.h"

#define RARELY __attribute__((noinline))

enum {
    MAX_KEYS = 256,
    GUESSES = 4,
    PATIENCE = 16, /* how many new values a key may have before they are no longer expected to repeat */
    PERIOD = 4096, /* of events, after which values are learnt afresh */
    UNWANTED = SS_CHROME_ARGS + SS_CHROME_MAX_ARGS
};

/* What to do with a member. To take a value of an ss_chrome_type, the action is TAKE plus that type. */
enum { SKIP, TAKE, TAKE_PHASE = TAKE + SS_CHROME_ID + 1, ENTER_ARGS, LEAVE };

typedef struct key key;

/* The bytes between a value and the next value. */
typedef struct sequel {
    ss_guess guess;
    key *next;
} sequel;

/* A value that repeats, together with the bytes that follow it. */
typedef struct repeat {
    sequel whole;
    ss_chrome_value value;
} repeat;

struct key {
    uint8_t action, field;
    uint8_t patience, repeat_count;
    ss_chrome_value *value;  /* in the event */
    uint64_t bit;            /* of the field in `present`; 0 for none */
    sequel sequels[GUESSES]; /* latest first */
    repeat repeats[GUESSES];
};

/* The keys met in events, or those met in their args. */
typedef struct vocabulary {
    ss_names names;
    key opening, closing;
    key keys[MAX_KEYS]; /* by name; 0 stands for all that found no room */
} vocabulary;

struct ss_chrome_parser {
    ss_lexer *lexer;
    bool passes_over_flows;
    ss_span bare_category; /* whose args nobody wants */
    unsigned events_left;  /* of this period */
    void (*take_event)(ss_chrome_parser *parser);
    ss_chrome_event event;
    ss_buffer texts[UNWANTED];
    vocabulary of_events, of_args;
};

static uint64_t repair_count(const ss_lexer *lexer)
{
    uint64_t count = 0;
    for (size_t i = 0; i < SS_REPAIR_COUNT; i++)
        count += lexer->repairs[i];
    return count;
}

static key *look_up(vocabulary *words, ss_span text, ss_chrome_event *event)
{
    enum { MAX_KEY_LENGTH = 256 };
    bool has_room = words->names.entries.count + 1 < MAX_KEYS && text.length < MAX_KEY_LENGTH;
    key *found = &words->keys[has_room ? ss_names_intern(&words->names, text.text, text.length)
                                       : ss_names_find(&words->names, text.text, text.length)];
    found->value = &event->values[found->bit ? found->field : UNWANTED];
    return found;
}

/* Finds the next key with the lexer. If the text needed no repair, it becomes a guess for next time. */
RARELY static key *learn_key(ss_chrome_parser *parser, vocabulary *words, key *previous)
{
    ss_lexer *lexer = parser->lexer;
    const char *start = lexer->at;
    const char *end = lexer->end;
    uint64_t offset = lexer->window_offset;
    uint64_t repairs = repair_count(lexer);
    lexer->first = previous == &words->opening;
    ss_span text;
    key *next = ss_lex_member(lexer, &text) ? look_up(words, text, &parser->event) : &words->closing;
    if (lexer->end != end || lexer->window_offset != offset || repair_count(lexer) != repairs || lexer->stop)
        return next;
    size_t length = (size_t)(lexer->at - start);
    length += next != &words->closing && *lexer->at == ' ';
    if (length <= SS_GUESS_SIZE && lexer->at < lexer->safe) {
        sequel *sequels = previous->sequels;
        memmove(sequels + 1, sequels, (GUESSES - 1) * sizeof *sequels);
        ss_guess_set(&sequels->guess, start, length);
        sequels->next = next;
    }
    return next;
}

/* `text` runs from the start of the member's value to the start of `next`'s. */
RARELY static void learn_value(key *member, ss_span text, key *next, ss_chrome_value value)
{
    if (text.length > SS_GUESS_SIZE || member->repeat_count == GUESSES)
        return;
    repeat *added = &member->repeats[member->repeat_count++];
    ss_guess_set(&added->whole.guess, text.text, text.length);
    added->whole.next = next;
    added->value = value;
    if (member->bit && value.text.text)
        added->value.text.text = added->whole.guess.text + (value.text.text - text.text);
}

static void forget_values(vocabulary *words)
{
    for (size_t i = 0; i <= words->names.entries.count; i++) {
        words->keys[i].repeat_count = 0;
        words->keys[i].patience = words->keys[i].action < ENTER_ARGS ? PATIENCE : 0;
    }
}

static bool keep_text(ss_chrome_parser *parser, unsigned field, ss_span text)
{
    ss_buffer *copy = &parser->texts[field];
    if (!ss_buffer_reserve(copy, text.length + 1))
        return ss_lex_run_out(parser->lexer);
    parser->event.values[field].text = (ss_span){memcpy(copy->bytes, text.text, text.length), text.length};
    return true;
}

/* Call it before a careful path. The event's texts point into the lexer's window, which that path may move, so this
 * copies them. */
RARELY static void hand_over(ss_chrome_parser *parser, const char *at, uint64_t present)
{
    ss_lexer *lexer = parser->lexer;
    if (!lexer->stop)
        lexer->at = at;
    for (; present; present &= present - 1) {
        unsigned field = (unsigned)__builtin_ctzll(present);
        ss_span text = parser->event.values[field].text;
        if ((uintptr_t)text.text - (uintptr_t)lexer->window.bytes < lexer->window.length)
            keep_text(parser, field, text);
    }
}

RARELY static bool take_value_carefully(ss_chrome_parser *parser, const key *member)
{
    ss_lexer *lexer = parser->lexer;
    ss_chrome_value *value = member->value;
    ss_span text;
    switch (member->action) {
    case TAKE + SS_CHROME_INTEGER:
        return ss_lex_integer(lexer, &value->number);
    case TAKE + SS_CHROME_MICROS:
        return ss_lex_fixed(lexer, 3, &value->number);
    case TAKE + SS_CHROME_RAW:
        return ss_lex_raw(lexer, &text) && keep_text(parser, member->field, text);
    case TAKE + SS_CHROME_ID:
        if (!ss_lex_text(lexer, &text))
            return false;
        *value = (ss_chrome_value){0};
        return ss_parse_fixed(text, 0, &value->number) || keep_text(parser, member->field, text);
    case SKIP:
        ss_lex_skip(lexer);
        return false;
    default:
        return ss_lex_pasted_text(lexer, member->field == SS_CHROME_NAME ? "\", \"pid\"" : NULL, &text) &&
               keep_text(parser, member->field, text);
    }
}

/* Old versions quote their thread ids, and torch_npu its times. */
SS_INLINE const char *take_number(const char *at, int decimals, int64_t *number)
{
    if (SS_LIKELY(*at != '"'))
        return ss_after_fixed(at, decimals, number);
    at = ss_after_fixed(at + 1, decimals, number);
    return at && *at == '"' ? at + 1 : NULL;
}

SS_INLINE const char *take_text(const ss_lexer *lexer, const char *at, ss_span *text)
{
    const char *after = ss_after_string(lexer, at);
    if (after)
        *text = (ss_span){at + 1, (size_t)(after - at - 2)};
    return after;
}

/* Text that may yet be a number, such as " 7" or "1e3", is left to the careful path. */
SS_INLINE const char *take_id(const ss_lexer *lexer, const char *at, ss_chrome_value *value)
{
    *value = (ss_chrome_value){0};
    return SS_UNLIKELY(at[0] == '"' && at[1] >= 'A') ? take_text(lexer, at, &value->text)
                                                     : take_number(at, 0, &value->number);
}

/* Returns what follows the value, or NULL when it needs a careful path. */
SS_INLINE const char *take_value(const ss_lexer *lexer, unsigned action, const char *at, ss_chrome_value *value)
{
    const char *after;
    switch (action) {
    case SKIP:
        return ss_after_value(lexer, at);
    case TAKE + SS_CHROME_INTEGER:
        return take_number(at, 0, &value->number);
    case TAKE + SS_CHROME_MICROS:
        return take_number(at, 3, &value->number);
    case TAKE + SS_CHROME_ID:
        return take_id(lexer, at, value);
    case TAKE + SS_CHROME_RAW:
        after = ss_after_value(lexer, at);
        value->text = (ss_span){at, after ? (size_t)(after - at) : 0};
        return after;
    case TAKE_PHASE:
        value->text = (ss_span){at + 1, 1};
        return at[0] == '"' && at[1] >= 'A' && at[1] != '\\' && at[2] == '"' ? at + 3 : NULL;
    default:
        return take_text(lexer, at, &value->text);
    }
}

/* A closing brace alone could match by chance, so the byte after it must fit too. */
SS_INLINE bool comes(const sequel *expected, const char *at, ss_guess_test matches)
{
    return matches(&expected->guess, at) &&
           (expected->next->action != LEAVE || ss_ends_number(at[expected->guess.length]));
}

SS_INLINE const sequel *find_sequel(const key *member, const char *at, ss_guess_test matches)
{
#pragma GCC unroll GUESSES
    for (size_t i = 0; i < GUESSES; i++)
        if (comes(&member->sequels[i], at, matches))
            return &member->sequels[i];
    return NULL;
}

/* Takes the member's value and what follows it by guessing, and moves *at on. NULL when that fails. */
SS_INLINE key *guess_member(ss_chrome_parser *parser, key *member, const char **at, ss_guess_test matches)
{
    ss_chrome_value *value = member->value;
    const char *start = *at;
    if (member->patience) {
        for (const repeat *known = member->repeats; known < member->repeats + member->repeat_count; known++) {
            if (comes(&known->whole, start, matches)) {
                *value = known->value;
                *at += known->whole.guess.length;
                return known->whole.next;
            }
        }
    }
    const char *after = take_value(parser->lexer, member->action, start, value);
    const sequel *found = SS_LIKELY(after) ? find_sequel(member, after, matches) : NULL;
    if (SS_UNLIKELY(!found))
        return NULL;
    *at = after + found->guess.length;
    if (SS_UNLIKELY(member->patience)) {
        member->patience--;
        learn_value(member, (ss_span){start, (size_t)(*at - start)}, found->next, *value);
    }
    return found->next;
}

/* The key after the lexer's position, which is at the end of `previous`'s value. */
SS_INLINE key *find_key(ss_chrome_parser *parser, vocabulary *words, key *previous, ss_guess_test matches)
{
    ss_lexer *lexer = parser->lexer;
    const sequel *found = find_sequel(previous, lexer->at, matches);
    if (SS_UNLIKELY(!found)) {
        hand_over(parser, lexer->at, parser->event.present);
        return learn_key(parser, words, previous);
    }
    lexer->at += found->guess.length;
    if (found->next->action == LEAVE)
        ss_lex_leave(lexer, lexer->at - 1);
    return found->next;
}

/* Skips an unwanted flow event. Returns what follows its closing brace, or NULL when it must be parsed. */
SS_INLINE const char *after_unwanted_flow(const ss_chrome_parser *parser, const char *at)
{
    if (SS_LIKELY(at[1] != 's' && at[1] != 'f') || !parser->passes_over_flows || at[0] != '"' || at[2] != '"')
        return NULL;
    const char *brace = parser->lexer->scans->brace(at);
    return brace[0] == '}' && brace[1] == ',' ? brace + 1 : NULL;
}

/* Takes `member` and those after it, until "args", the object's end or a member that cannot be guessed. Returns that.
 * The position stays in a register here. */
SS_INLINE key *guess_members(ss_chrome_parser *parser, key *member, ss_guess_test matches)
{
    ss_lexer *lexer = parser->lexer;
    const char *at = lexer->at;
    uint64_t present = parser->event.present;
    for (key *next; (next = guess_member(parser, member, &at, matches));) {
        present |= member->bit;
        member = next;
        if (member->action >= ENTER_ARGS)
            break;
    }
    lexer->at = at;
    parser->event.present = present;
    if (member->action == LEAVE)
        ss_lex_leave(lexer, at - 1);
    return member;
}

/* Takes members until "args" or the object's end, and returns which. */
SS_INLINE key *take_members(ss_chrome_parser *parser, vocabulary *words, key *member, ss_guess_test matches)
{
    ss_lexer *lexer = parser->lexer;
    while (member->action < ENTER_ARGS && (member = guess_members(parser, member, matches))->action < ENTER_ARGS) {
        parser->event.present &= ~member->bit;
        hand_over(parser, lexer->at, parser->event.present);
        parser->event.present |= take_value_carefully(parser, member) ? member->bit : 0;
        member = find_key(parser, words, member, matches);
    }
    return member;
}

/* Skips unwanted args that clearly end at their first closing brace. Returns what follows, or NULL. */
SS_INLINE const char *after_unwanted_args(const ss_chrome_parser *parser, const char *at)
{
    ss_span category = ss_chrome_text(&parser->event, SS_CHROME_CATEGORY);
    if (!category.length || !ss_span_equals(category, parser->bare_category) || *at != '{')
        return NULL;
    const char *brace = parser->lexer->scans->brace(at + 1);
    const char *last = brace - 1;
    while (ss_is_blank(*last))
        last--;
    return ss_is_digit(*last) && brace[0] == '}' && (brace[1] == '}' || brace[1] == '\n') ? brace + 1 : NULL;
}

SS_INLINE bool enter_args(ss_chrome_parser *parser)
{
    ss_lexer *lexer = parser->lexer;
    const char *after = after_unwanted_args(parser, lexer->at);
    if (after) {
        lexer->at = after;
        return false;
    }
    if (SS_UNLIKELY(*lexer->at != '{' || lexer->at >= lexer->safe))
        hand_over(parser, lexer->at, parser->event.present);
    return ss_lex_enter(lexer, '{');
}

SS_INLINE void take_event(ss_chrome_parser *parser, ss_guess_test matches)
{
    ss_lexer *lexer = parser->lexer;
    vocabulary *outer = &parser->of_events;
    vocabulary *inner = &parser->of_args;
    parser->event.present = 0;
    key *member = find_key(parser, outer, &outer->opening, matches);
    const char *after = member->action == TAKE_PHASE ? after_unwanted_flow(parser, lexer->at) : NULL;
    if (after) {
        parser->event.values[SS_CHROME_PHASE].text = (ss_span){lexer->at + 1, 1};
        parser->event.present = member->bit;
        ss_lex_leave(lexer, after - 1);
        return;
    }
    while ((member = take_members(parser, outer, member, matches))->action == ENTER_ARGS) {
        if (enter_args(parser))
            take_members(parser, inner, find_key(parser, inner, &inner->opening, matches), matches);
        member = find_key(parser, outer, member, matches);
    }
}

static void take_event_portably(ss_chrome_parser *parser)
{
    take_event(parser, ss_guess_matches);
}

#ifdef __x86_64__
SS_AVX2 __attribute__((flatten)) static void take_event_avx2(ss_chrome_parser *parser)
{
    take_event(parser, ss_guess_matches_avx2);
}
#endif

static void declare(vocabulary *self, const char *text, unsigned action, size_t field)
{
    ss_name name = ss_names_intern_string(&self->names, text);
    if (!name)
        return;
    self->keys[name].action = (uint8_t)action;
    self->keys[name].field = (uint8_t)field;
    self->keys[name].bit = (uint64_t)1 << field;
}

ss_chrome_parser *ss_chrome_parser_create(ss_lexer *lexer, const ss_chrome_arg *args, size_t arg_count)
{
    static const struct {
        const char *key;
        unsigned action;
    } fields[] = {
        [SS_CHROME_PHASE] = {"ph", TAKE_PHASE},
        [SS_CHROME_CATEGORY] = {"cat", TAKE + SS_CHROME_TEXT},
        [SS_CHROME_NAME] = {"name", TAKE + SS_CHROME_TEXT},
        [SS_CHROME_PID] = {"pid", TAKE + SS_CHROME_ID},
        [SS_CHROME_TID] = {"tid", TAKE + SS_CHROME_ID},
        [SS_CHROME_TIME] = {"ts", TAKE + SS_CHROME_MICROS},
        [SS_CHROME_DURATION] = {"dur", TAKE + SS_CHROME_MICROS},
        [SS_CHROME_FLOW_ID] = {"id", TAKE + SS_CHROME_ID},
        [SS_CHROME_ARGS] = {"args", ENTER_ARGS},
    };
    ss_chrome_parser *parser = arg_count <= SS_CHROME_MAX_ARGS ? calloc(1, sizeof *parser) : NULL;
    if (!parser)
        return NULL;
    parser->lexer = lexer;
    parser->take_event = take_event_portably;
#ifdef __x86_64__
    if (lexer->scans != &ss_portable_scans)
        parser->take_event = take_event_avx2;
#endif
    parser->of_events.closing.action = parser->of_args.closing.action = LEAVE;
    for (size_t i = 0; i < SS_COUNT(fields); i++)
        declare(&parser->of_events, fields[i].key, fields[i].action, i);
    for (size_t i = 0; i < arg_count; i++) {
        declare(&parser->of_args, args[i].key, TAKE + args[i].type, SS_CHROME_ARGS + i);
        declare(&parser->of_args, args[i].other_key, TAKE + args[i].type, SS_CHROME_ARGS + i);
    }
    if (!parser->of_events.names.out_of_memory && !parser->of_args.names.out_of_memory)
        return parser;
    ss_chrome_parser_destroy(parser);
    return NULL;
}

void ss_chrome_parser_destroy(ss_chrome_parser *parser)
{
    if (!parser)
        return;
    ss_names_release(&parser->of_events.names);
    ss_names_release(&parser->of_args.names);
    for (size_t i = 0; i < UNWANTED; i++)
        ss_buffer_release(&parser->texts[i]);
    free(parser);
}

void ss_chrome_pass_over_flows(ss_chrome_parser *parser)
{
    parser->passes_over_flows = true;
}

void ss_chrome_pass_over_args(ss_chrome_parser *parser, const char *category)
{
    parser->bare_category = (ss_span){category, strlen(category)};
}

const ss_chrome_event *ss_chrome_next(ss_chrome_parser *parser)
{
    static const char *const first_keys[] = {"ph", "name", "cat", "args", NULL};
    ss_lexer *lexer = parser->lexer;
    int depth = lexer->depth;
    if (SS_UNLIKELY(!parser->events_left--)) {
        parser->events_left = PERIOD;
        forget_values(&parser->of_events);
        forget_values(&parser->of_args);
    }
    for (;;) {
        bool has_item = ss_lex_item(lexer);
        if (has_item && ss_lex_enter(lexer, '{')) {
            parser->take_event(parser);
            if (SS_LIKELY(!lexer->stop))
                return &parser->event;
        } else if (has_item) {
            ss_lex_halt(lexer, SS_LEX_DAMAGED); /* only an earlier mistake can have led to a bare value here */
        }
        if (!ss_lex_recover(lexer, depth, first_keys))
            return NULL;
    }
}
