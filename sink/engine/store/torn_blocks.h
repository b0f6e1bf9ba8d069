/* Mends the blocks of DuckDB's file that a checkpoint was overwriting. The store's own. */
#pragma once

#include "base/log.h"

/*
 * Writes those blocks again, with a checksum that holds, and leaves the sync to the caller. Call it
 * before DuckDB opens the file, and only after an unclean end, since it would also hide damage to
 * them. A file that it cannot follow is left for DuckDB to refuse. A failure is left in errno.
 */
MUST_CHECK bool torn_blocks_mend(int file, const char *path, const Log *messages);
