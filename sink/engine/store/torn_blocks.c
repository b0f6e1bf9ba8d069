/*
 * DuckDB keeps its metadata in blocks of 64 pieces, under one checksum. A checkpoint puts new
 * pieces into the free ones of a block that is in use, and overwrites the whole block. If only some
 * of its sectors arrive, the checksum fails and the file cannot be opened, although nothing is
 * lost: the pieces in use have the same bytes before and after. So such a block only needs a new
 * checksum.
 *
 * The layout here is that of the storage version which directory.c pins.
 */
#include "sink/engine/store/torn_blocks.h"

#include "base/buffer.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

enum {
    WORD = sizeof(uint64_t),
    HEADER_SIZE = 4096,
    FIRST_BLOCK_AT = 3 * HEADER_SIZE,
    BLOCK_SIZE = 256 * 1024,
    PIECES = 64,
    PIECE_SIZE = (BLOCK_SIZE - WORD) / PIECES / WORD * WORD,
    PIECE_SHIFT = 56, /* a pointer has its piece there, and its block below */
};

#define NO_PIECE UINT64_MAX

/* The file's second and third 4 KB each start with one. The later checkpoint's counts. */
typedef struct {
    uint64_t checksum;
    uint64_t checkpoint;
    uint64_t catalog;
    uint64_t free_lists;
    uint64_t block_count;
    uint64_t block_size;
} Header;

static off_t place_of(uint64_t block) {
    return FIRST_BLOCK_AT + (off_t)block * BLOCK_SIZE;
}

/* A file that ends too soon leaves errno as it was. */
static bool read_at(int file, void *bytes, size_t size, off_t at) {
    return TEMP_FAILURE_RETRY(pread(file, bytes, size, at)) == (ssize_t)size;
}

static bool read_header(int file, Header *header) {
    Header first;
    if (!read_at(file, &first, sizeof first, HEADER_SIZE) ||
        !read_at(file, header, sizeof *header, (off_t)2 * HEADER_SIZE))
        return false;
    if (first.checkpoint > header->checkpoint)
        *header = first;
    return header->block_size == BLOCK_SIZE && header->block_count < UINT32_MAX;
}

/* Each piece starts with a pointer to the next. */
static bool read_chain(int file, const Header *header, Buffer *contents) {
    /* No block takes over 36 bytes in the lists, so a longer chain runs in a circle. */
    size_t most = (header->block_count + PIECE_SIZE) * 36;
    for (uint64_t pointer = header->free_lists; pointer != NO_PIECE;) {
        uint64_t block = pointer & ((UINT64_C(1) << PIECE_SHIFT) - 1);
        uint64_t index = pointer >> PIECE_SHIFT;
        char piece[PIECE_SIZE];
        if (block >= header->block_count || index >= PIECES || contents->size > most ||
            !read_at(file, piece, sizeof piece, place_of(block) + WORD + (off_t)index * PIECE_SIZE))
            return false;
        memcpy(&pointer, piece, WORD);
        buffer_append(contents, (Text){piece + WORD, PIECE_SIZE - WORD});
    }
    return true;
}

/* A count, and that many entries. False if they are not all there. */
static bool take_list(Text *rest, size_t entry_size, Text *entries) {
    uint64_t count;
    if (rest->size < WORD)
        return false;
    memcpy(&count, rest->data, WORD);
    if (count > (rest->size - WORD) / entry_size)
        return false;
    *entries = (Text){rest->data + WORD, count * entry_size};
    *rest = text_from(*rest, WORD + entries->size);
    return true;
}

typedef struct {
    uint64_t block;
    uint64_t free_pieces; /* a bit each */
} MetadataBlock;

/* They follow the free blocks, and the blocks that have several users. */
static bool find_metadata_blocks(Text lists, Text *entries) {
    return take_list(&lists, WORD, entries) &&
           take_list(&lists, WORD + sizeof(uint32_t), entries) &&
           take_list(&lists, sizeof(MetadataBlock), entries);
}

static uint64_t checksum_of(const uint64_t *block) {
    uint64_t checksum = 5381;
    for (size_t i = 1; i < BLOCK_SIZE / WORD; i++)
        checksum ^= block[i] * UINT64_C(0xbf58476d1ce4e5b9);
    return checksum;
}

/* Even a sound one is written: after a failed sync, only the cache may have it whole. */
static bool mend_block(int file, uint64_t block, const char *path, const Log *messages) {
    uint64_t *words = memory_resize(NULL, BLOCK_SIZE);
    bool ok = read_at(file, words, BLOCK_SIZE, place_of(block));
    uint64_t checksum = ok ? checksum_of(words) : 0;
    bool is_torn = ok && words[0] != checksum;
    words[0] = checksum;
    for (size_t done = 0; ok && done < BLOCK_SIZE;) {
        ssize_t size = TEMP_FAILURE_RETRY(
            pwrite(file, (char *)words + done, BLOCK_SIZE - done, place_of(block) + (off_t)done));
        ok = size > 0;
        done += (size_t)size;
    }
    if (ok && is_torn)
        log_warning(messages,
                    "block %" PRIu64 " of %s was only partly overwritten, as in a power cut "
                    "during a checkpoint: it is mended",
                    block, path);
    free(words);
    return ok;
}

bool torn_blocks_mend(int file, const char *path, const Log *messages) {
    Header header;
    Buffer lists = {0};
    Text entries = {0};
    errno = 0;
    bool ok = read_header(file, &header) && read_chain(file, &header, &lists) &&
              find_metadata_blocks(buffer_text(&lists), &entries);
    for (size_t at = 0; ok && at < entries.size; at += sizeof(MetadataBlock)) {
        MetadataBlock entry;
        memcpy(&entry, entries.data + at, sizeof entry);
        if (entry.free_pieces && entry.block < header.block_count)
            ok = mend_block(file, entry.block, path, messages);
    }
    int cause = errno;
    buffer_free(&lists);
    errno = cause;
    return ok || cause == 0;
}
