/* Space on a file system, and syncing to it. Any thread may call. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* What an ordinary user may still write on the file system of `path`; negative if it won't say. */
int64_t disk_free_bytes(const char *path);

/* The length of a file; 0 if there is none. */
int64_t disk_file_bytes(const char *path);

/* Makes a file's contents, or a folder's names, durable. */
MUST_CHECK bool disk_sync(const char *path, Error *error);

/* The same for a path as openat takes it, for callers that word the failure: it is left in errno.
 */
MUST_CHECK bool disk_sync_at(int folder, const char *path);

typedef struct {
    char text[24];
} SizeText;

/* "512 B", "1.5 MB", in the units of the config, where a KB is 1,024 bytes. */
SizeText size_text(int64_t bytes);
