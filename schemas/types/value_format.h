/* value_format.h: the numbers of the canonical form, which value.c describes. They are stored. */
#pragma once

enum value_tag {
    TAG_END = 0x00,
    TAG_NULL = 0x01,
    TAG_FALSE = 0x02,
    TAG_TRUE = 0x03,
    TAG_HUGE_NEGATIVE = 0x1e,
    TAG_ZERO = 0x50,
    TAG_TINY = 0x51,
    TAG_SCALE_ZERO = 0x59,
    TAG_HUGE = 0x82,
    TAG_INSTANT = 0xb0,
    TAG_STRING = 0xc0,
    TAG_ARRAY = 0xd0,
    TAG_OBJECT = 0xe0,
};

/* The scales that a number's tag holds. */
#define TAG_SCALE_MIN (TAG_TINY + 1 - TAG_SCALE_ZERO)
#define TAG_SCALE_MAX (TAG_HUGE - 1 - TAG_SCALE_ZERO)

#define STRING_ESCAPE 0x01

#define INSTANT_SECONDS_SIZE 5
#define INSTANT_NANOS_SIZE 4
#define INSTANT_SECONDS_BIAS (1LL << 39)
