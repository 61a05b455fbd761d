#include "schemas/envelope/format.h"

#include "schemas/decode/decoder.h"

void reading_begin(struct reading *reading, const struct record *record,
                   const struct json_token *message)
{
    reading->record = record;
    reading->message = message;
    reading->index = 0;
    arena_reset(&reading->arena);
}

void reading_free(struct reading *reading)
{
    arena_free(&reading->arena);
    arena_free(&reading->row_arena);
    buffer_free(&reading->scratch);
    buffer_free(&reading->unescaped);
    json_document_free(&reading->document);
    decoder_free(reading->data_decoder);
    reading->data_decoder = NULL;
}
