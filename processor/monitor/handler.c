#include "processor/monitor/handler.h"

#include <inttypes.h>

#include "processor/monitor/lag_poller.h"
#include "processor/monitor/overview.h"
#include "schemas/json/json_write.h"

void monitor_take_overview(const struct monitor_context *context, struct overview *overview)
{
    overview_take(overview, context->setup.run->metrics_registry);
    if (context->poller)
        lag_poller_fill(context->poller, overview);
}

void monitor_write_seconds(struct buffer *out, int64_t ms)
{
    buffer_append_decimal(out, (uint64_t)ms / 1000);
    if (ms % 1000 == 0)
        return;
    buffer_format(out, ".%03d", (int)(ms % 1000));
    while (out->data[out->size - 1] == '0')
        out->size--;
}

void monitor_write_error(struct buffer *out, const char *code, const char *message,
                         const char *hint)
{
    const char *const members[][2] = {{"code", code}, {"message", message}, {"hint", hint}};
    for (size_t i = 0; i < ARRAY_COUNT(members); i++) {
        buffer_format(out, "%s\"%s\":", i ? "," : "", members[i][0]);
        if (members[i][1][0])
            json_write_string(out, slice_of(members[i][1]));
        else
            buffer_format(out, "null");
    }
}

void monitor_refuse(struct http_response *response, unsigned status, const struct error *why)
{
    response->status = status;
    response->content_type = CONTENT_TYPE_JSON;
    buffer_set(&response->body, SLICE("{\"error\":{"));
    monitor_write_error(&response->body, why->code, why->message, why->hint);
    buffer_format(&response->body, "}}\n");
}
