/* file_sink.h: a folder of JSON Lines files that appear exactly once, one for each commit.
 *
 *   append ... prepare(n)        the lines are durable, under a temporary name that says n
 *   (the caller commits n to its store)
 *   publish                      the file has its name: n in 20 digits, then ".jsonl"
 *
 * After a crash, open publishes what the store has committed and removes the rest. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/error.h"
#include "base/slice.h"

struct file_sink;

/* `committed` is the last commit in the caller's store. The folder is made by the first line. A
 * published file above `committed` fails with an ERROR_FATAL: the store is not this folder's. */
struct file_sink *file_sink_open(const char *folder, uint64_t committed, struct error *err);

/* Removes what was appended and not prepared. */
void file_sink_close(struct file_sink *sink);

/* Adds a line, which has no terminator yet. A failure is remembered, and fails the prepare. */
void file_sink_append(struct file_sink *sink, struct slice line);

/* To leave the writing to another thread: set aside the lines so far, and let that thread write
 * them while this one appends. */
void file_sink_set_aside(struct file_sink *sink);
void file_sink_write_aside(struct file_sink *sink);

/* Neither does anything if no line was appended. */
bool file_sink_prepare(struct file_sink *sink, uint64_t commit, struct error *err);
bool file_sink_publish(struct file_sink *sink, struct error *err);

/* For a reader beside the writer: the commit of a file that is published, or only prepared. */
bool file_sink_read_name(const char *name, uint64_t *commit);

/* Opens the file of a commit that the store has, under either name. NULL with errno set. */
FILE *file_sink_open_committed(const char *folder, uint64_t commit);
