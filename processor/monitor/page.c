#include "processor/monitor/page.h"

#define HTML "text/html; charset=utf-8"
#define CSS "text/css; charset=utf-8"
#define SCRIPT "text/javascript; charset=utf-8"

/* Each file's path when served, its name and extension, and its type. */
#define PAGE_FILES(EACH)                                                                           \
    EACH("/", index, html, HTML)                                                                   \
    EACH("/page.css", page, css, CSS)                                                              \
    EACH("/page.js", page, js, SCRIPT)                                                             \
    EACH("/api.js", api, js, SCRIPT)                                                               \
    EACH("/chart.js", chart, js, SCRIPT)                                                           \
    EACH("/detail.js", detail, js, SCRIPT)                                                         \
    EACH("/dom.js", dom, js, SCRIPT)                                                               \
    EACH("/format.js", format, js, SCRIPT)                                                         \
    EACH("/lookup.js", lookup, js, SCRIPT)                                                         \
    EACH("/samples.js", samples, js, SCRIPT)                                                       \
    EACH("/tables.js", tables, js, SCRIPT)                                                         \
    EACH("/timeline.js", timeline, js, SCRIPT)                                                     \
    EACH("/versions.js", versions, js, SCRIPT)

#define BUILD_IN(path, name, extension, type)                                                      \
    __asm__(".pushsection .rodata\n"                                                               \
            ".globl page_" #name "_" #extension "\n"                                               \
            "page_" #name "_" #extension ":\n"                                                     \
            ".incbin \"processor/monitor/page/" #name "." #extension "\"\n"                        \
            ".byte 0\n"                                                                            \
            ".popsection\n");                                                                      \
    extern const char page_##name##_##extension[];
PAGE_FILES(BUILD_IN)

#define DESCRIBE(path, name, extension, type) {path, type, page_##name##_##extension},
static const struct page_file {
    const char *path, *type, *text;
} files[] = {PAGE_FILES(DESCRIBE)};

static const struct page_file *find_file(const char *path)
{
    for (size_t i = 0; i < ARRAY_COUNT(files); i++)
        if (strcmp(files[i].path, path) == 0)
            return &files[i];
    return NULL;
}

bool page_has(const char *path)
{
    return find_file(path) != NULL;
}

void page_serve(const struct monitor_context *context, const struct http_request *request,
                struct http_response *response)
{
    (void)context;
    const struct page_file *file = find_file(request->path);
    response->content_type = file->type;
    buffer_append(&response->body, slice_of(file->text));
}
