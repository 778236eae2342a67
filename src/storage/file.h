/*
 * A relation's segment file, as one scan reads it: through the page cache or with O_DIRECT.
 * Any thread may use or release a file that it holds a reference to.
 */
#ifndef PENSTOCK_STORAGE_FILE_H
#define PENSTOCK_STORAGE_FILE_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct storage_file;

/* Takes over `fd`, even on failure, when it returns NULL and sets errno. */
struct storage_file *storage_file_open(int fd);
struct storage_file *storage_file_retain(struct storage_file *file);
void storage_file_release(struct storage_file *file);
unsigned storage_open_files(void);

/* Reads through the page cache. Returns the bytes read, fewer at an error or the end. */
size_t storage_file_read(struct storage_file *file, void *buffer, size_t bytes, uint64_t offset);

/* Whether most of a range seems to be in the page cache. */
bool storage_file_is_resident(const struct storage_file *file, uint64_t offset, size_t bytes);

/* Reads whole pages of such a range, and more quickly: see mapping.h. */
size_t storage_file_read_resident(struct storage_file *file, void *buffer, size_t bytes,
                                  uint64_t offset);

int storage_file_fd(const struct storage_file *file);
dev_t storage_file_device(const struct storage_file *file);

/* A descriptor opened with O_DIRECT, or -errno if the file system has no such thing. */
int storage_file_direct_fd(const struct storage_file *file);

/*
 * Whether a range that is not resident is better read around the page cache. It is, unless the
 * previous scan found the file cold too and `fits_in_memory`: a table in repeated use should warm
 * the cache, as it would for stock PostgreSQL.
 */
bool storage_file_should_bypass_cache(struct storage_file *file, bool fits_in_memory);

#endif
