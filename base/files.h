/* Whole files and folders. Errors name the path. Any thread may call. */
#pragma once

#include "base/buffer.h"

#include <sys/types.h>

/* Appends the file to `contents`, or fails if it is longer than `limit` bytes. */
MUST_CHECK bool file_read(const char *path, size_t limit, Buffer *contents, Error *error);

/* Readers and crashes see the old contents or the new, never a mix. The mode is 0600. */
MUST_CHECK bool file_replace(const char *path, Text contents, Error *error);

/* To a descriptor, through short writes and signals. A failure is left in errno. */
MUST_CHECK bool file_write_all(int file, Text contents);

bool file_exists(const char *path);

/* As mkdirat, but the name is durable, and may exist already. A failure is left in errno. */
MUST_CHECK bool folder_make_at(int at, const char *path, mode_t mode);

/* With its parents. Only the owner may enter the last one, if it is new. */
MUST_CHECK bool folder_create(const char *path, Error *error);

/* With everything in it. Links are removed, not followed. */
MUST_CHECK bool folder_remove(const char *path, Error *error);
