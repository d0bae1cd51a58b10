/* Files and folders. */
#pragma once

#include "base/error.h"

#include <dirent.h>
#include <sys/types.h>

DEFINE_AUTO(DIR *, closedir)

/* As opendir(), for a path below the folder `at`. */
DIR *fs_open_folder(int at, const char *path);

/* Writes all of it, through short writes and signals. */
int fs_write_all(int fd, const void *bytes, size_t size);

/* Makes a folder and its missing parents. Only the last gets `mode`. */
int fs_make_folder(const char *path, mode_t mode, struct error *err);

/* Removes a file, or a folder with all that is in it, following no link. A missing one is fine. */
int fs_remove_tree(const char *path);

/* Gives the file all of its new content, or leaves it as it was. */
int fs_replace_file(const char *path, const void *bytes, size_t size, struct error *err);

/* Where a program keeps data by default: its unit's folder, LOCALSTATEDIR for root, or the home. */
int fs_state_folder(const char *name, char **path, struct error *err);
