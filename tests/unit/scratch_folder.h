/* scratch_folder.h: a test that runs in an empty folder of its own, and files in it. */
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include "base/disk.h"
#include "tests/unit/checks.h"
#include "tests/unit/temporary_folder.h"

static inline int enter_scratch_folder(void **state)
{
    struct error err;
    *state = temporary_folder_new(&err);
    return *state ? chdir(*state) : -1;
}

static inline int leave_scratch_folder(void **state)
{
    int left = chdir("/");
    disk_remove(*state);
    free(*state);
    return left;
}

#define SCRATCH_TEST(test)                                                                         \
    cmocka_unit_test_setup_teardown(test, enter_scratch_folder, leave_scratch_folder)

/* `flags` is O_TRUNC, O_APPEND, or 0 to write over the start. */
static inline void put_file(const char *path, int flags, struct slice bytes)
{
    struct error err;
    int file = open(path, O_WRONLY | O_CREAT | flags, 0666);
    assert_true(disk_write(file, bytes, path, &err));
    assert_int_equal(close(file), 0);
}
