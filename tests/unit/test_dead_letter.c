#include <stdio.h>

#include "processor/protocol/dead_letter.h"
#include "processor/protocol/inbox.h"
#include "processor/protocol/requests.h"
#include "tests/unit/scratch_folder.h"

/* The second is left from an earlier life as a dead letter. */
static const struct header own_headers[] = {
    {{"trace", 5}, {"\xff\x00", 2}},
    {{"__tideline.serial", 17}, {"99", 2}},
    {{"trace", 5}, {NULL, 0}},
};

static struct dead_letter letter_of(struct slice key, struct slice value, struct arena *arena)
{
    return (struct dead_letter){
        .table = "orders",
        .shard = 2,
        .flow = 1,
        .serial = 7,
        .record = {.key = key,
                   .value = value,
                   .headers = headers_of(arena, own_headers, ARRAY_COUNT(own_headers)),
                   .timestamp_ms = key.data ? -5 : NO_TIMESTAMP,
                   .source = "in/a.jsonl",
                   .from_file = true,
                   .partition = 3,
                   .offset = INT64_MAX},
        .code = "json_malformed",
        .message = "a \"cause\"",
    };
}

/* A redrive's inbox message has all of the record, with null apart from empty. */
static void check_same(const struct dead_letter *got, const struct dead_letter *want)
{
    struct buffer packed[2] = {0};
    for (size_t i = 0; i < 2; i++) {
        const struct dead_letter *letter = i ? want : got;
        inbox_pack(&packed[i], &(struct inbox_message){.kind = INBOX_REDRIVE,
                                                       .flow = letter->flow,
                                                       .serial = letter->serial,
                                                       .record = letter->record});
        buffer_format(&packed[i], "%s %d %s %s", letter->table, letter->shard, letter->code,
                      letter->message);
    }
    check_bytes("letter", buffer_slice(&packed[0]), buffer_slice(&packed[1]));
    buffer_free(&packed[0]);
    buffer_free(&packed[1]);
}

static void test_a_letter_comes_back_exactly(void **state)
{
    (void)state;
    const struct slice payloads[] = {NO_SLICE,        SLICE(""),         SLICE("{\"a\":\"東\n\0"),
                                     SLICE("\xff"),   SLICE("\xc0\x80"), SLICE("\xed\xa0\x80"),
                                     SLICE("abc\xe6")};
    struct arena arena = {0};
    struct buffer line = {0};
    for (size_t i = 0; i < ARRAY_COUNT(payloads); i++) {
        struct dead_letter letter =
            letter_of(payloads[i], payloads[(i + 1) % ARRAY_COUNT(payloads)], &arena);
        struct dead_letter back;
        line.size = 0;
        dead_letter_write_line(&line, &letter);
        assert_null(memchr(line.data, '\n', line.size));
        assert_true(dead_letter_from_line(&back, buffer_slice(&line), &arena));
        check_same(&back, &letter);

        dead_letter_copy(&back, &letter, &arena);
        check_same(&back, &letter);

        struct header *headers;
        size_t count;
        letter.record.from_file = false;
        dead_letter_headers(&letter, "shop", &arena, &headers, &count);
        struct record message = {.key = letter.record.key,
                                 .value = letter.record.value,
                                 .headers = headers_of(&arena, headers, count)};
        check_bytes("partition", record_header(&message, SLICE("__connect.errors.partition")),
                    SLICE("3"));
        assert_true(dead_letter_from_message(&back, &message, &arena));
        check_same(&back, &letter);
    }
    buffer_free(&line);
    arena_free(&arena);
}

static void test_other_lines_are_not_letters(void **state)
{
    (void)state;
    static const char *const edits[][2] = {
        {"\"headers\":{", "\"headers\":1,\"x\":{"},
        {"\"value\":\"v\"", "\"value\":{\"id\":1}"},
        {"\"value\":\"v\"", "\"value\":{\"base64\":\"a\"}"},
        {"\"value\":\"v\"", "\"value\":{\"base64\":\"a*==\"}"},
        {"\"value\":\"v\"", "\"value\":"},
        {"serial\":\"7\"", "serial\":\"0\""},
        {"shard\":\"2\"", "shard\":\"-1\""},
        {"shard\":\"2\"", "shard\":\"2147483648\""},
        {"__tideline.table", "other"},
    };
    struct arena arena = {0};
    struct buffer line = {0};
    struct dead_letter letter = letter_of(SLICE("k"), SLICE("v"), &arena);
    dead_letter_write_line(&line, &letter);
    const char *text = buffer_text(&line);
    for (size_t i = 0; i < ARRAY_COUNT(edits); i++) {
        const char *at = strstr(text, edits[i][0]);
        assert_non_null(at);
        const char *edited = arena_format(&arena, "%.*s%s%s", (int)(at - text), text, edits[i][1],
                                          at + strlen(edits[i][0]));
        if (dead_letter_from_line(&letter, slice_of(edited), &arena))
            fail_msg("took a line with %s", edits[i][1]);
    }
    assert_false(dead_letter_from_line(&letter, SLICE("[]"), &arena));
    assert_false(dead_letter_from_message(&letter, &(struct record){0}, &arena));
    buffer_free(&line);
    arena_free(&arena);
}

static void test_requests_come_in_the_order_made(void **state)
{
    (void)state;
    struct arena arena = {0};
    struct error err;
    const char **paths;
    size_t count;
    assert_true(requests_list("state", &arena, &paths, &count, &err));
    assert_int_equal(count, 0);

    for (size_t i = 0; i < 12; i++) {
        struct request pair[] = {{"", SLICE("\0")},
                                 {"t", slice_of(arena_format(&arena, "%zu", i))}};
        assert_true(requests_add("state", pair, 2, &err));
        /* The first is from a clock that has since stepped back. */
        assert_true(requests_list("state", &arena, &paths, &count, &err));
        if (i == 0)
            assert_int_equal(rename(paths[0], "state/requests/09000000000000000000-1.request"), 0);
    }
    put_file("state/requests/00000000000000000001-1.request.tmp", 0, SLICE("half"));
    assert_true(requests_list("state", &arena, &paths, &count, &err));
    assert_int_equal(count, 12);
    struct request *requests;
    for (size_t i = 0; i < 12; i++) {
        assert_true(requests_read(paths[i], &arena, &requests, &count, &err));
        assert_int_equal(count, 2);
        check_bytes("control", requests[0].message, SLICE("\0"));
        assert_string_equal(requests[1].table, "t");
        check_bytes("mail", requests[1].message, slice_of(arena_format(&arena, "%zu", i)));
    }

    unlink(paths[0]);
    assert_true(requests_read(paths[0], &arena, &requests, &count, &err));
    assert_int_equal(count, 0);
    assert_int_equal(truncate(paths[1], 7), 0);
    assert_false(requests_read(paths[1], &arena, &requests, &count, &err));
    assert_string_equal(err.code, "request_unreadable");
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_letter_comes_back_exactly),
        cmocka_unit_test(test_other_lines_are_not_letters),
        SCRATCH_TEST(test_requests_come_in_the_order_made),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
