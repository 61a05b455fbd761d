#include "base/hash.h"
#include "base/map.h"
#include "base/pack.h"
#include "base/text.h"
#include "tests/unit/checks.h"

static void test_slices_of_every_size_are_copied_and_compared(void **state)
{
    (void)state;
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMN";
    for (size_t size = 1; size < sizeof letters; size++) {
        struct slice original = {exact_copy((struct slice){letters, size}), size};
        char *copy = memory_zeroed(size, 1);
        assert_ptr_equal(slice_put(copy, original), copy + size);
        assert_memory_equal(copy, letters, size);
        assert_true(slice_equal(original, (struct slice){copy, size}));
        assert_false(slice_equal(original, (struct slice){copy, size - 1}));
        for (size_t at = 0; at < size; at++) {
            copy[at] = '!';
            assert_false(slice_equal(original, (struct slice){copy, size}));
            copy[at] = letters[at];
        }
        free(copy);
        free((char *)original.data);
    }
}

static void test_packed_bytes_are_frozen(void **state)
{
    (void)state;
    struct buffer out = {0};
    pack_varint(&out, 300);
    check_hex("varint", &out, "ac 02");
    pack_signed(&out, -2);
    pack_signed(&out, 2);
    check_hex("signed", &out, "03 04");
    pack_ordered(&out, 0);
    pack_ordered(&out, 256);
    check_hex("ordered", &out, "01 03 01 00");
    pack_fixed(&out, 258);
    check_hex("fixed", &out, "00 00 00 00 00 00 01 02");
    pack_bytes(&out, SLICE("ab"));
    check_hex("bytes", &out, "02 61 62");
    buffer_free(&out);
}

/* Returns whether the bytes unpack, and checks what they hold if they do. */
static bool unpacks_to(struct slice bytes, uint64_t number)
{
    char *copy = exact_copy(bytes);
    struct unpacker in = {.rest = {copy, bytes.size}};
    bool same = unpack_varint(&in) == number;
    same &= unpack_signed(&in) == (int64_t)number;
    same &= unpack_ordered(&in) == number;
    same &= unpack_fixed(&in) == number;
    same &= slice_equal(unpack_bytes(&in), SLICE("end"));
    free(copy);
    assert_true(in.failed || (same && in.rest.size == 0));
    return !in.failed;
}

static void test_packing_round_trips_and_any_truncation_fails(void **state)
{
    (void)state;
    struct buffer out = {0};
    for (unsigned bits = 0; bits < 64; bits++) {
        const uint64_t numbers[] = {1ULL << bits, (1ULL << bits) - 1, UINT64_MAX << bits};
        for (size_t i = 0; i < ARRAY_COUNT(numbers); i++) {
            out.size = 0;
            pack_varint(&out, numbers[i]);
            pack_signed(&out, (int64_t)numbers[i]);
            pack_ordered(&out, numbers[i]);
            pack_fixed(&out, numbers[i]);
            pack_bytes(&out, SLICE("end"));
            for (size_t size = 0; size <= out.size; size++)
                assert_int_equal(unpacks_to((struct slice){out.data, size}, numbers[i]),
                                 size == out.size);
        }
    }
    assert_false(unpacks_to(SLICE("\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff"), 0));
    buffer_free(&out);
}

static void test_ordered_integers_rise_with_their_bytes(void **state)
{
    (void)state;
    struct buffer low = {0}, high = {0};
    for (unsigned bits = 0; bits < 64; bits++) {
        low.size = high.size = 0;
        pack_ordered(&low, (1ULL << bits) - 1);
        pack_ordered(&high, 1ULL << bits);
        assert_true(memcmp(low.data, high.data, low.size) < 0);
    }
    buffer_free(&low);
    buffer_free(&high);
}

static void test_a_map_keeps_its_own_keys_as_it_grows(void **state)
{
    (void)state;
    static char values[3000];
    struct map map = {0};
    struct buffer key = {0};
    assert_null(map_get(&map, SLICE("0")));
    map_place(&map, NO_SLICE)->value = &values[0];
    for (size_t i = 1; i < sizeof values; i++) {
        key.size = 0;
        buffer_append_decimal(&key, i);
        struct map_item *item = map_place(&map, buffer_slice(&key));
        assert_null(item->value);
        item->value = &values[i];
    }
    assert_ptr_equal(map_place(&map, SLICE("17"))->value, &values[17]);
    assert_ptr_equal(map_get(&map, SLICE("")), &values[0]);
    assert_null(map_get(&map, SLICE("3000")));

    size_t cursor = 0, walked = 0;
    for (const struct map_item *item; (item = map_next(&map, &cursor)); walked++) {
        uint64_t number = 0;
        text_to_unsigned(item->key, &number);
        assert_ptr_equal(map_get(&map, item->key), &values[number]);
    }
    assert_int_equal(walked, sizeof values);
    assert_int_equal(map.count, sizeof values);
    map_free(&map);
    buffer_free(&key);
}

static void test_arena_blocks_are_aligned_and_apart(void **state)
{
    (void)state;
    struct arena arena = {0};
    struct slice blocks[200];
    uint64_t seed = 6;
    for (size_t i = 0; i < ARRAY_COUNT(blocks); i++) {
        size_t size = i == 100 ? 2 * MIB : draw(&seed, 3000);
        blocks[i] = (struct slice){memset(arena_alloc(&arena, size), (int)i, size), size};
        assert_int_equal((uintptr_t)blocks[i].data % 8, 0);
    }
    for (size_t i = 0; i < ARRAY_COUNT(blocks); i++)
        for (size_t at = 0; at < blocks[i].size; at++)
            assert_int_equal((unsigned char)blocks[i].data[at], i);

    arena_reset(&arena);
    size_t held_bytes = arena.held_bytes;
    assert_in_range(held_bytes, 1, MIB);
    assert_string_equal(arena_format(&arena, "%s-%d", "a", 1), "a-1");
    assert_string_equal(arena_text(&arena, (struct slice){"abc", 2}), "ab");
    assert_memory_equal(arena_zeroed(&arena, 2, 2), "\0\0\0", 4);
    assert_int_equal(arena.held_bytes, held_bytes);
    arena_free(&arena);
    assert_non_null(arena_copy(&arena, NO_SLICE).data);
    arena_free(&arena);
}

static void test_characters_round_trip(void **state)
{
    (void)state;
    static const uint32_t characters[] = {0, 0x7f, 0x80, 0x7ff, 0x800, 0xffff, 0x10000, 0x10ffff};
    struct buffer out = {0};
    for (size_t i = 0; i < ARRAY_COUNT(characters); i++)
        text_append_character(&out, characters[i]);
    struct slice text = buffer_slice(&out);
    for (size_t i = 0; i < ARRAY_COUNT(characters); i++)
        assert_int_equal(text_take_character(&text), characters[i]);
    check_hex("UTF-8", &out, "00 7f c2 80 df bf e0 a0 80 ef bf bf f0 90 80 80 f4 8f bf bf");
    text = SLICE("\xe2");
    assert_int_equal(text_take_character(&text), 0xe2);
    buffer_free(&out);
}

static void test_names_ignore_case_and_near_misses_are_found(void **state)
{
    (void)state;
    static const char *const words[] = {"KEYS", "SEQUENCE", "STORED"};
    struct buffer out = {0};
    text_fold(&out, SLICE("Order_ID@[ÜБ"));
    check_written("fold", &out, "order_id@[üб");
    assert_true(text_equal_folded(SLICE("GRÖẞE"), SLICE("größe")));
    assert_false(text_equal_folded(SLICE("id"), SLICE("ids")));
    assert_string_equal(text_nearest(SLICE("kyes"), words, 3), "KEYS");
    assert_string_equal(text_nearest(SLICE("SEQENCE"), words, 3), "SEQUENCE");
    assert_null(text_nearest(SLICE("partition"), words, 3));
    buffer_free(&out);
}

static void test_unsigned_numbers_stop_at_64_bits(void **state)
{
    (void)state;
    static const char *const refused[] = {"", "-1", "+1", "1 ", "1.0", "18446744073709551616"};
    uint64_t number;
    assert_true(text_to_unsigned(SLICE("0018446744073709551615"), &number));
    assert_int_equal(number, UINT64_MAX);
    for (size_t i = 0; i < ARRAY_COUNT(refused); i++)
        assert_false(text_to_unsigned(slice_of(refused[i]), &number));

    for (size_t place = 0; place < 19; place++) {
        for (unsigned byte = 1; byte < 256; byte++) {
            char digits[] = "1234567890987654321";
            digits[place] = (char)byte;
            bool read = text_to_unsigned(slice_of(digits), &number);
            assert_int_equal(read, byte >= '0' && byte <= '9');
            assert_true(!read || number == strtoull(digits, NULL, 10));
        }
    }
}

/* Where librdkafka 2.16's "murmur2" and "consistent" partitioners sent these keys on a broker. */
static void test_partitions_are_those_of_librdkafka(void **state)
{
    (void)state;
    const struct {
        struct slice key;
        int32_t of_12_and_97[PARTITIONER_COUNT][2];
    } cases[] = {
        {SLICE(""), {{9, 35}, {0, 0}}},
        {SLICE("a"), {{4, 49}, {3, 80}}},
        {SLICE("ab"), {{2, 36}, {5, 87}}},
        {SLICE("abc"), {{3, 77}, {6, 62}}},
        {SLICE("abcd"), {{8, 5}, {1, 50}}},
        {SLICE("abcde"), {{1, 67}, {9, 61}}},
        {SLICE("{\"order_id\":1}"), {{3, 92}, {3, 44}}},
        {SLICE("{\"order_id\":1234567}"), {{5, 38}, {3, 54}}},
        {SLICE("{\"city\":\"Zürich\"}"), {{8, 86}, {9, 5}}},
        {SLICE("\xff\xfe\xfd"), {{8, 73}, {1, 5}}},
        {SLICE("\0\0\0\0\x2a\x80\x81"), {{6, 45}, {5, 69}}},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        for (enum partitioner partitioner = 0; partitioner < PARTITIONER_COUNT; partitioner++) {
            const int32_t *want = cases[i].of_12_and_97[partitioner];
            assert_int_equal(hash_partition(partitioner, cases[i].key, 12), want[0]);
            assert_int_equal(hash_partition(partitioner, cases[i].key, 97), want[1]);
        }
    }
}

static void test_the_hash_is_xxh3_whole_or_in_pieces(void **state)
{
    (void)state;
    assert_int_equal(hash_bytes(SLICE("")), 0x2d06800538d394c2);
    assert_int_equal(hash_bytes(SLICE("abc")), 0x78af5f94892f3950);
    struct hash_stream *stream = hash_stream_new();
    struct buffer whole = {0};
    for (int i = 0; i < 300; i++) {
        hash_stream_add(stream, SLICE("a piece"));
        buffer_append(&whole, SLICE("a piece"));
        assert_int_equal(hash_stream_value(stream), hash_bytes(buffer_slice(&whole)));
    }
    hash_stream_free(stream);
    buffer_free(&whole);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_slices_of_every_size_are_copied_and_compared),
        cmocka_unit_test(test_packed_bytes_are_frozen),
        cmocka_unit_test(test_packing_round_trips_and_any_truncation_fails),
        cmocka_unit_test(test_ordered_integers_rise_with_their_bytes),
        cmocka_unit_test(test_a_map_keeps_its_own_keys_as_it_grows),
        cmocka_unit_test(test_arena_blocks_are_aligned_and_apart),
        cmocka_unit_test(test_characters_round_trip),
        cmocka_unit_test(test_names_ignore_case_and_near_misses_are_found),
        cmocka_unit_test(test_unsigned_numbers_stop_at_64_bits),
        cmocka_unit_test(test_partitions_are_those_of_librdkafka),
        cmocka_unit_test(test_the_hash_is_xxh3_whole_or_in_pieces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
