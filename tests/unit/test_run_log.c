/* How long the run log keeps its entries, and how shards' shares become one run. */
#include "processor/shard/shard.h"
#include "tests/unit/store_support.h"

#define DAY_MS ((int64_t)24 * 60 * 60 * 1000)

static const struct table table = {.name = "t"};

static void add(struct shard *shard, struct shard_cache *cache, int64_t day, uint64_t rows,
                enum run_status status)
{
    struct error err;
    struct run_entry entry = {RUN_ONCE, status, day * DAY_MS, day * DAY_MS, .rows = rows};
    check_done(run_log_add(shard, &entry, &err), &err);
    shard_state_put_note(shard->setup.state, COMMIT, SLICE("1"));
    shard_state_log(shard->setup.state, COMMIT, NULL, NULL);
    checkpoint(cache);
}

static struct run_list load(const struct shard *shards, size_t count)
{
    struct error err;
    struct run_list list = {0};
    for (size_t i = 0; i < count; i++)
        check_done(run_list_load(&list, shards[i].setup.store,
                                 shard_state_space(shards[i].setup.state), &err),
                   &err);
    return list;
}

static void test_a_run_stays_whole_until_one_is_thirty_days_later(void **folder)
{
    struct store *store = open_store(*folder);
    struct shard_cache *cache = shard_cache_new(store, MIB);
    struct shard shards[2];
    for (int32_t i = 0; i < 2; i++)
        shards[i] = (struct shard){
            .setup = {.table = &table, .store = store, .state = open_shard(cache, "t", i, 1)}};
    add(&shards[0], cache, 100, 1, RUN_OK);
    add(&shards[0], cache, 100, 2, RUN_OK);
    add(&shards[1], cache, 100, 4, RUN_FAILED);
    add(&shards[0], cache, 130, 8, RUN_OK);
    struct run_list list = load(shards, 2);
    run_list_merge(&list);
    assert_int_equal(list.count, 2);
    assert_int_equal(list.items[0].rows, 7);
    assert_int_equal(list.items[0].status, RUN_FAILED);
    run_list_free(&list);

    add(&shards[0], cache, 900, 16, RUN_OK);
    list = load(shards, 2);
    assert_int_equal(list.count, 2); /* The idle shard's share is still stored, but not shown. */
    run_list_merge(&list);
    assert_int_equal(list.count, 1);
    assert_int_equal(list.items[0].rows, 16);
    run_list_free(&list);

    for (size_t i = 0; i < 2; i++) {
        shard_state_close(shards[i].setup.state);
        buffer_free(&shards[i].name);
        buffer_free(&shards[i].value);
    }
    shard_cache_free(cache);
    store_close(store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(test_a_run_stays_whole_until_one_is_thirty_days_later),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
