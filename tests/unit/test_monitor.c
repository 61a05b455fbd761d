/* What no run shows quickly: a worker that has hung, a long backlog, and a slow handler. */
#include <arpa/inet.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "processor/metrics/metrics_registry.h"
#include "processor/monitor/backlog.h"
#include "processor/monitor/metrics.h"
#include "processor/monitor/probes.h"
#include "processor/monitor/recent.h"
#include "tests/unit/checks.h"

static void test_a_record_is_as_old_as_its_first_sighting(void **state)
{
    (void)state;
    struct backlog backlog = {0};
    backlog_add(&backlog, 10, 10, 1000);
    backlog_add(&backlog, 10, 10, 500000);
    assert_int_equal(backlog_age_ms(&backlog, 10, 600000), 0);
    backlog_add(&backlog, 12, 10, 601000);
    backlog_add(&backlog, 15, 11, 602000);
    assert_int_equal(backlog_age_ms(&backlog, 11, 603000), 2000);
    assert_int_equal(backlog_age_ms(&backlog, 12, 603000), 1000);
    assert_int_equal(backlog_age_ms(&backlog, 15, 603000), 0);
    assert_int_equal(backlog.first_end, 10);

    /* The topic was recreated. */
    backlog_add(&backlog, 3, 15, 604000);
    assert_false(backlog.measured);
    backlog_free(&backlog);
}

static void test_a_day_s_backlog_is_small_and_still_gives_ages(void **state)
{
    (void)state;
    const int64_t day = 86400;
    struct backlog backlog = {0};
    for (int64_t second = 1; second <= day; second++)
        backlog_add(&backlog, second, 0, second * 1000);
    assert_true(backlog.samples.count <= BACKLOG_SAMPLES_MAX);
    assert_int_equal(backlog_age_ms(&backlog, 0, day * 1000), (day - 1) * 1000);
    for (int64_t offset = 0; offset < day; offset += 100) {
        int64_t short_by = day - 1 - offset - backlog_age_ms(&backlog, offset, day * 1000) / 1000;
        assert_in_range(short_by, 0, day / 20);
    }
    backlog_free(&backlog);
}

static void test_recent_errors_are_bounded_and_a_repeat_takes_no_place(void **state)
{
    (void)state;
    struct recent *recent = recent_new();
    for (int i = 0; i < 3 * RECENT_MAX; i++) {
        char message[16];
        snprintf(message, sizeof message, "%d", i);
        recent_add(recent, LOG_LEVEL_WARNING, NULL, message, NULL);
        recent_add(recent, LOG_LEVEL_WARNING, NULL, "again", NULL);
    }
    size_t count;
    struct complaint *list = recent_list(recent, &count);
    assert_int_equal(count, RECENT_MAX);
    assert_string_equal(list[0].error.message, "again");
    assert_int_equal(list[0].count, 3 * RECENT_MAX);
    for (size_t i = 1; i < count; i++)
        assert_int_equal(strtol(list[i].error.message, NULL, 10), (size_t)3 * RECENT_MAX - i);
    free(list);
    recent_add(recent, LOG_LEVEL_WARNING, "t", "again", NULL);
    list = recent_list(recent, &count);
    assert_string_equal(list[0].table, "t");
    assert_int_equal(list[0].count, 1);
    assert_string_equal(list[1].table, "");
    free(list);
    recent_free(recent);
}

/* Publishes a metrics report of that age, with one table on files that was caught up then. */
static void publish(struct metrics_registry *metrics_registry, int worker, int64_t age_ms,
                    const char *name)
{
    struct metrics_report *metrics_report = metrics_report_new(1, clock_steady_ms() - age_ms);
    struct table_reading *table = metrics_report_add_table(
        metrics_report, &(struct table){.name = name}, NULL, &(struct counters){0}, 1);
    struct shard_reading *shard = metrics_report_add_shard(metrics_report, table, 0, "in/");
    shard->local = shard->complete = true;
    shard->reads = READS_FILES;
    shard->complete_ms = metrics_report->written_ms;
    metrics_registry_publish(metrics_registry, worker, metrics_report);
}

static void expect(struct metrics_registry *metrics_registry, monitor_handler *handler,
                   unsigned status, const char *text)
{
    struct run_options run = {.metrics_registry = metrics_registry};
    struct http_response response = {.status = 200};
    handler(&(struct monitor_context){.setup = {.version = "1", .run = &run}}, NULL, &response);
    if (response.status != status || !strstr(buffer_text(&response.body), text))
        fail_msg("got %u, want %u and \"%s\" in:\n%s", response.status, status, text,
                 buffer_text(&response.body));
    buffer_free(&response.body);
}

static void test_one_silent_worker_is_a_hang_and_its_tables_fall_behind(void **state)
{
    (void)state;
    struct metrics_registry *metrics_registry = metrics_registry_new();
    metrics_registry_begin(metrics_registry, "here", 2);
    publish(metrics_registry, 0, 0, "a");
    expect(metrics_registry, probes_serve_readiness, 503, "starting");
    publish(metrics_registry, 1, HUNG_MS / 2, "b");
    expect(metrics_registry, probes_serve_readiness, 200, "ready");
    expect(metrics_registry, probes_serve_health, 200, "alive");
    expect(metrics_registry, metrics_serve, 200, "tideline_lag_seconds{table=\"b\"} 3");
    publish(metrics_registry, 1, HUNG_MS + 1000, "b");
    expect(metrics_registry, probes_serve_health, 503, "hung");
    metrics_registry_end(metrics_registry);
    expect(metrics_registry, probes_serve_readiness, 503, "stopping");
    metrics_registry_free(metrics_registry);
}

static void test_a_label_stays_text(void **state)
{
    (void)state;
    struct metrics_registry *metrics_registry = metrics_registry_new();
    metrics_registry_begin(metrics_registry, "here", 1);
    publish(metrics_registry, 0, 0, "a\"} 1\n<b>\\{");
    expect(metrics_registry, metrics_serve, 200,
           "\ntideline_feed_records_total{table=\"a\\\"} 1\\n<b>\\\\{\",kind=\"insert\"} 0\n");
    metrics_registry_free(metrics_registry);
}

struct gate {
    sem_t entered, opened;
};

static void answer(void *context, const struct http_request *request,
                   struct http_response *response)
{
    struct gate *gate = context;
    if (strcmp(request->path, "/slow") == 0) {
        sem_post(&gate->entered);
        sem_wait(&gate->opened);
    }
    response->status = 204;
}

static FILE *ask(const struct http_listener *listener, const char *path)
{
    struct sockaddr_in address;
    socklen_t size = sizeof address;
    int client = socket(AF_INET, SOCK_STREAM, 0);
    struct timeval patience = {.tv_sec = 60};
    setsockopt(client, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    assert_int_equal(getsockname(listener->socket, (struct sockaddr *)&address, &size), 0);
    assert_int_equal(connect(client, (struct sockaddr *)&address, size), 0);
    dprintf(client, "GET %s HTTP/1.0\r\n\r\n", path);
    return fdopen(client, "r");
}

static void expect_answer(FILE *client)
{
    char line[64];
    assert_non_null(fgets(line, sizeof line, client));
    assert_non_null(strstr(line, " 204 "));
    fclose(client);
}

static void test_a_slow_answer_holds_up_no_other(void **state)
{
    (void)state;
    struct error err;
    struct gate gate;
    struct http_listener listener;
    sem_init(&gate.entered, 0, 0);
    sem_init(&gate.opened, 0, 0);
    assert_true(http_listen("0", &listener, &err));
    struct http_server *server = http_server_start(&listener, answer, &gate, &err);
    assert_non_null(server);
    FILE *slow = ask(&listener, "/slow");
    sem_wait(&gate.entered);
    expect_answer(ask(&listener, "/quick"));
    sem_post(&gate.opened);
    expect_answer(slow);
    http_server_stop(server);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_record_is_as_old_as_its_first_sighting),
        cmocka_unit_test(test_a_day_s_backlog_is_small_and_still_gives_ages),
        cmocka_unit_test(test_recent_errors_are_bounded_and_a_repeat_takes_no_place),
        cmocka_unit_test(test_one_silent_worker_is_a_hang_and_its_tables_fall_behind),
        cmocka_unit_test(test_a_label_stays_text),
        cmocka_unit_test(test_a_slow_answer_holds_up_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
