/* arithmetic.c: exact arithmetic on tagged values, by GMP.
 *
 * A result is a float if an operand is, else a decimal if one is, and else an integer. Only floats
 * and quotients are rounded. */
#include <gmp.h>
#include <math.h>

#include "connectors/sqlite/functions.h"
#include "connectors/sqlite/tagged.h"

/* A quotient that does not end has at least so many digits. */
#define QUOTIENT_DIGITS 20
#define LONG_DIGITS 18

#define TOO_LONG "a number has too many digits"

/* It is `digits` / 10^scale, or for a float `real`. */
struct sql_number {
    enum tagged_kind kind;
    mpz_t digits;
    int64_t scale;
    double real;
};

static void number_init(struct sql_number *number)
{
    *number = (struct sql_number){.kind = TAGGED_INTEGER};
    mpz_init(number->digits);
}

static bool fail(sqlite3_context *result, const char *why)
{
    sqlite3_result_error(result, why, -1);
    return false;
}

static bool set_exact(struct sql_number *number, struct decimal decimal)
{
    if (!decimal_fits(decimal, DECIMAL_DIGITS_MAX, decimal.scale))
        return false;
    int64_t whole;
    number->scale = decimal.scale;
    decimal.exponent += decimal.scale;
    if (decimal_to_integer(decimal, &whole)) {
        mpz_set_si(number->digits, whole);
        return true;
    }
    struct buffer text = {0};
    decimal_write(&text, decimal, 0);
    mpz_set_str(number->digits, buffer_text(&text), 10);
    buffer_free(&text);
    return true;
}

/* Reads a value that is not null. A finite float has its `digits` too. */
static bool number_read(struct sql_number *number, sqlite3_context *result, sqlite3_value *argument)
{
    struct tagged value = tagged_of(argument);
    struct meaning meaning = tagged_meaning(value);
    if (meaning.kind != MEANS_NUMBER)
        return fail(result, NOT_A_NUMBER);
    number->kind = value.kind == TAGGED_FLOAT || value.kind == TAGGED_DECIMAL
                       ? value.kind
                       : tagged_kind_of_number(value.text);
    number->real = value.kind == TAGGED_FLOAT ? tagged_to_double(value) : 0;
    return set_exact(number, meaning.number) || fail(result, TOO_LONG);
}

static void write_exact(struct buffer *out, const struct sql_number *number)
{
    if (mpz_fits_slong_p(number->digits) &&
        decimal_write_integer(out, mpz_get_si(number->digits), number->scale))
        return;
    struct buffer digits = {0};
    mpz_get_str(buffer_reserve(&digits, mpz_sizeinbase(number->digits, 10) + 2), 10,
                number->digits);
    struct decimal decimal = decimal_read(slice_of(digits.data));
    decimal.exponent -= number->scale;
    decimal_write(out, decimal, number->scale);
    buffer_free(&digits);
}

static double exact_to_double(const struct sql_number *number)
{
    struct buffer text = {0};
    write_exact(&text, number);
    double real = tagged_to_double((struct tagged){.text = buffer_slice(&text)});
    buffer_free(&text);
    return real;
}

static void number_give(sqlite3_context *result, const struct sql_number *number)
{
    if (number->kind == TAGGED_FLOAT) {
        tagged_give_double(result, TAGGED_FLOAT, number->real);
        return;
    }
    struct buffer text = {0};
    write_exact(&text, number);
    if (text.size)
        tagged_give(result, number->kind, buffer_slice(&text));
    else
        fail(result, TOO_LONG);
    buffer_free(&text);
}

static void shift_left(mpz_t digits, int64_t places)
{
    if (places <= 0)
        return;
    mpz_t power;
    mpz_init(power);
    mpz_ui_pow_ui(power, 10, (unsigned long)places);
    mpz_mul(digits, digits, power);
    mpz_clear(power);
}

static void widen(struct sql_number *number, int64_t scale)
{
    shift_left(number->digits, scale - number->scale);
    number->scale = MAX(number->scale, scale);
}

static void align(struct sql_number *a, struct sql_number *b)
{
    widen(a, b->scale);
    widen(b, a->scale);
}

/* As GMP's own divisions, but a half goes away from zero. */
static void divide_rounding(mpz_ptr quotient, mpz_srcptr dividend, mpz_srcptr divisor)
{
    mpz_mul_2exp(quotient, dividend, 1);
    mpz_tdiv_q(quotient, quotient, divisor);
    if (mpz_sgn(quotient) < 0)
        mpz_sub_ui(quotient, quotient, 1);
    else
        mpz_add_ui(quotient, quotient, 1);
    mpz_tdiv_q_2exp(quotient, quotient, 1);
}

typedef void division(mpz_ptr quotient, mpz_srcptr dividend, mpz_srcptr divisor);

/* A scale below 0 rounds to tens or hundreds. */
static void narrow(struct sql_number *number, int64_t scale, division *divide)
{
    if (scale >= number->scale)
        return;
    mpz_t power;
    mpz_init(power);
    mpz_ui_pow_ui(power, 10, (unsigned long)(number->scale - scale));
    divide(number->digits, number->digits, power);
    mpz_clear(power);
    number->scale = scale;
    widen(number, 0);
}

/* Zeros at the end are dropped, down to the dividend's scale. */
static void divide_exactly(struct sql_number *a, const struct sql_number *b)
{
    int64_t scale = a->scale;
    int64_t places = QUOTIENT_DIGITS + (int64_t)mpz_sizeinbase(b->digits, 10);
    shift_left(a->digits, places + b->scale);
    a->scale += places;
    divide_rounding(a->digits, a->digits, b->digits);
    for (; a->scale > scale && mpz_divisible_ui_p(a->digits, 10); a->scale--)
        mpz_divexact_ui(a->digits, a->digits, 10);
}

static void operate_on_floats(struct sql_number *a, char sign, const struct sql_number *b)
{
    double x = a->kind == TAGGED_FLOAT ? a->real : exact_to_double(a);
    double y = b->kind == TAGGED_FLOAT ? b->real : exact_to_double(b);
    a->kind = TAGGED_FLOAT;
    a->real = sign == '+'   ? x + y
              : sign == '-' ? x - y
              : sign == '*' ? x * y
              : sign == '/' ? x / y
                            : fmod(x, y);
}

/* Leaves the result in `a`. False if it is null. */
static bool operate(struct sql_number *a, char sign, struct sql_number *b)
{
    if ((sign == '/' || sign == '%') && mpz_sgn(b->digits) == 0 && b->real == 0)
        return false;
    if (a->kind == TAGGED_FLOAT || b->kind == TAGGED_FLOAT) {
        operate_on_floats(a, sign, b);
        return true;
    }
    if (b->kind == TAGGED_DECIMAL)
        a->kind = TAGGED_DECIMAL;
    if (sign == '*') {
        mpz_mul(a->digits, a->digits, b->digits);
        a->scale += b->scale;
    } else if (sign == '/' && a->kind == TAGGED_DECIMAL) {
        divide_exactly(a, b);
    } else {
        align(a, b);
        division *apply = sign == '+'   ? mpz_add
                          : sign == '-' ? mpz_sub
                          : sign == '/' ? mpz_tdiv_q
                                        : mpz_tdiv_r;
        apply(a->digits, a->digits, b->digits);
    }
    return true;
}

static bool has_null(int count, sqlite3_value **arguments)
{
    for (int i = 0; i < count; i++)
        if (sqlite3_value_type(arguments[i]) == SQLITE_NULL)
            return true;
    return false;
}

static bool read_small(sqlite3_value *argument, int64_t *number)
{
    struct tagged value = tagged_of(argument);
    if (value.kind != TAGGED_INTEGER || value.text.size > LONG_DIGITS)
        return false;
    bool negative = value.text.data[0] == '-';
    int64_t sum = 0;
    for (size_t i = negative; i < value.text.size; i++)
        sum = sum * 10 + (value.text.data[i] - '0');
    *number = negative ? -sum : sum;
    return true;
}

/* Most arithmetic is on small integers, and needs no allocation. */
static bool calculate_small(int count, sqlite3_value **arguments, int64_t *a)
{
    bool small = read_small(arguments[0], a);
    for (int i = 1; small && i + 1 < count; i += 2) {
        int sign = sqlite3_value_int(arguments[i]);
        int64_t b;
        small =
            read_small(arguments[i + 1], &b) && !(sign == '+'   ? __builtin_add_overflow(*a, b, a)
                                                  : sign == '-' ? __builtin_sub_overflow(*a, b, a)
                                                  : sign == '*' ? __builtin_mul_overflow(*a, b, a)
                                                                : b <= 0);
        if (small && (sign == '/' || sign == '%'))
            *a = sign == '/' ? *a / b : *a % b;
    }
    return small;
}

/* tl_calculate(a, sign, b, sign, c...) works from left to right. A sign is its character's code. */
static void calculate(sqlite3_context *result, int count, sqlite3_value **arguments)
{
    int64_t small;
    if (count == 0)
        return;
    if (calculate_small(count, arguments, &small)) {
        tagged_give_integer(result, small);
        return;
    }
    struct sql_number a, b;
    number_init(&a);
    number_init(&b);
    bool known = !has_null(count, arguments) && number_read(&a, result, arguments[0]);
    for (int i = 1; known && i + 1 < count; i += 2)
        known = number_read(&b, result, arguments[i + 1]) &&
                operate(&a, (char)sqlite3_value_int(arguments[i]), &b) &&
                (a.scale <= DECIMAL_DIGITS_MAX || fail(result, TOO_LONG));
    if (known)
        number_give(result, &a);
    mpz_clears(a.digits, b.digits, NULL);
}

enum adjustment {
    AS_IT_IS,
    IF_NUMBER,
    ABSOLUTE,
    ROUND,
    TO_INTEGER,
    TO_DECIMAL,
    TO_FLOAT
};

/* The second argument of those that have one is a native scale. */
static const struct adjuster {
    const char *name;
    enum adjustment adjustment;
    division *divide;
} adjusters[] = {
    {"tl_number", AS_IT_IS, NULL},          {"try_number", IF_NUMBER, NULL},
    {"tl_float", TO_FLOAT, NULL},           {"tl_abs", ABSOLUTE, NULL},
    {"tl_round", ROUND, divide_rounding},   {"tl_floor", ROUND, mpz_fdiv_q},
    {"tl_ceil", ROUND, mpz_cdiv_q},         {"tl_trunc", ROUND, mpz_tdiv_q},
    {"tl_integer", TO_INTEGER, mpz_tdiv_q}, {"tl_decimal", TO_DECIMAL, divide_rounding},
};

/* False if it cannot be done. */
static bool adjust_number(struct sql_number *number, const struct adjuster *adjuster, int64_t scale,
                          bool has_scale)
{
    enum adjustment adjustment = adjuster->adjustment;
    if (adjustment == TO_FLOAT && number->kind != TAGGED_FLOAT) {
        number->kind = TAGGED_FLOAT;
        number->real = exact_to_double(number);
    } else if (adjustment == ABSOLUTE) {
        mpz_abs(number->digits, number->digits);
        number->real = fabs(number->real);
    }
    if (!adjuster->divide || !isfinite(number->real))
        return !adjuster->divide || adjustment == ROUND;
    if (has_scale || adjustment != TO_DECIMAL)
        narrow(number, scale, adjuster->divide);
    if (adjustment == TO_DECIMAL)
        widen(number, scale);
    if (adjustment != ROUND)
        number->kind = adjustment == TO_INTEGER ? TAGGED_INTEGER : TAGGED_DECIMAL;
    else if (number->kind == TAGGED_FLOAT)
        number->real = exact_to_double(number);
    /* SQLite's round(7) is 7.0, so round(7) / 2 is 3.5. */
    else if (adjuster->divide == divide_rounding)
        number->kind = TAGGED_DECIMAL;
    return true;
}

static void adjust(sqlite3_context *result, int count, sqlite3_value **arguments)
{
    const struct adjuster *adjuster = sqlite3_user_data(result);
    if (count == 0 || has_null(count, arguments) ||
        (adjuster->adjustment == IF_NUMBER &&
         tagged_meaning(tagged_of(arguments[0])).kind != MEANS_NUMBER))
        return;
    int64_t scale = count > 1 ? sqlite3_value_int64(arguments[1]) : 0;
    scale = MAX(MIN(scale, DECIMAL_DIGITS_MAX), -DECIMAL_DIGITS_MAX);
    struct sql_number number;
    number_init(&number);
    if (number_read(&number, result, arguments[0]) &&
        (adjust_number(&number, adjuster, scale, count > 1) || fail(result, NOT_A_NUMBER)))
        number_give(result, &number);
    mpz_clear(number.digits);
}

/* Floats too are added exactly, so neither the order of rows nor a moving window changes a sum. */
struct sum {
    bool started;
    struct sql_number total, term;
    int64_t count, decimals, floats;
    int64_t infinities[2]; /* Below and above. NaN counts as both. */
};

static void count_term(sqlite3_context *result, sqlite3_value *argument, int step)
{
    struct sum *sum = sqlite3_aggregate_context(result, sizeof *sum);
    if (!sum) {
        sqlite3_result_error_nomem(result);
        return;
    }
    if (!sum->started) {
        number_init(&sum->total);
        number_init(&sum->term);
        sum->started = true;
    }
    struct sql_number *term = &sum->term;
    if (sqlite3_value_type(argument) == SQLITE_NULL || !number_read(term, result, argument))
        return;
    sum->count += step;
    sum->decimals += term->kind == TAGGED_DECIMAL ? step : 0;
    sum->floats += term->kind == TAGGED_FLOAT ? step : 0;
    sum->infinities[0] += isnan(term->real) || term->real == -INFINITY ? step : 0;
    sum->infinities[1] += isnan(term->real) || term->real == INFINITY ? step : 0;
    align(&sum->total, term);
    (step > 0 ? mpz_add : mpz_sub)(sum->total.digits, sum->total.digits, term->digits);
}

static void add_term(sqlite3_context *result, int count, sqlite3_value **arguments)
{
    (void)count;
    count_term(result, arguments[0], 1);
}

static void remove_term(sqlite3_context *result, int count, sqlite3_value **arguments)
{
    (void)count;
    count_term(result, arguments[0], -1);
}

static const struct aggregate_state {
    const char *name;
    bool is_decimal, is_mean, is_never_null;
} summaries[] = {
    {"tl_sum", .is_decimal = false},
    {"tl_avg", .is_decimal = true, .is_mean = true},
    {"tl_total", .is_decimal = true, .is_never_null = true},
};

static void give_sum(sqlite3_context *result)
{
    const struct aggregate_state *summary = sqlite3_user_data(result);
    struct sum *sum = sqlite3_aggregate_context(result, 0);
    if (!sum || sum->count == 0) {
        if (summary->is_never_null)
            tagged_give(result, TAGGED_DECIMAL, SLICE("0.0"));
        return;
    }
    struct sql_number value;
    number_init(&value);
    mpz_set(value.digits, sum->total.digits);
    value.scale = sum->total.scale;
    if (summary->is_decimal)
        widen(&value, 1);
    if (summary->is_mean) {
        mpz_set_si(sum->term.digits, sum->count);
        sum->term.scale = 0;
        divide_exactly(&value, &sum->term);
    }
    if (sum->floats) {
        value.kind = TAGGED_FLOAT;
        value.real = exact_to_double(&value) - (sum->infinities[0] ? INFINITY : 0) +
                     (sum->infinities[1] ? INFINITY : 0);
    } else if (sum->decimals || summary->is_decimal) {
        value.kind = TAGGED_DECIMAL;
    } else {
        narrow(&value, 0, mpz_tdiv_q);
    }
    number_give(result, &value);
    mpz_clear(value.digits);
}

static void finish_sum(sqlite3_context *result)
{
    give_sum(result);
    struct sum *sum = sqlite3_aggregate_context(result, 0);
    if (sum && sum->started)
        mpz_clears(sum->total.digits, sum->term.digits, NULL);
}

int arithmetic_install(sqlite3 *database)
{
    int code = sqlite3_create_function(database, "tl_calculate", -1, FUNCTION_FLAGS, NULL,
                                       calculate, NULL, NULL);
    for (size_t i = 0; code == SQLITE_OK && i < ARRAY_COUNT(adjusters); i++)
        code = sqlite3_create_function(database, adjusters[i].name, adjusters[i].divide ? -1 : 1,
                                       FUNCTION_FLAGS, (void *)&adjusters[i], adjust, NULL, NULL);
    for (size_t i = 0; code == SQLITE_OK && i < ARRAY_COUNT(summaries); i++)
        code = sqlite3_create_window_function(database, summaries[i].name, 1, FUNCTION_FLAGS,
                                              (void *)&summaries[i], add_term, finish_sum, give_sum,
                                              remove_term, NULL);
    return code;
}
