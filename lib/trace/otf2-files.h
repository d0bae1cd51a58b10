/* The files of an OTF2 archive: finding them, checking them and carrying them over unread. */
#pragma once

#include "base/error.h"

#include <stdbool.h>

/* All zeros is none. */
struct otf2_files {
    char *folder;
    char *name;   /* "traces" */
    char *anchor; /* FOLDER/NAME.otf2 */
    char *events; /* FOLDER/NAME, with each location's files */
};

/* `path` is an anchor file, or a folder that holds exactly one. Checks the definitions' file. */
int otf2_files_find(const char *path, struct otf2_files *files, struct error *err);
void otf2_files_free(struct otf2_files *files);

/* Checks that a location's files are whole. It needs no event file if it has no events. */
int otf2_files_check_location(const struct otf2_files *files, uint64_t location, bool has_events,
                              struct error *err);

/*
 * More records than the file can hold. Where a damaged length leads past the end mark, the library
 * reads the last chunk again for ever, so no reading may ask for all there are.
 */
uint64_t otf2_records_bound(const char *path);

/*
 * Gives the archive in `folder` the locations' files, markers, thumbnails and the tracer's side
 * files. With `may_link` they may be hard links.
 */
int otf2_files_carry(const struct otf2_files *files, const char *folder, bool may_link,
                     struct error *err);

/* Whether a file of that name, beside an anchor file, is one that a tracer leaves with it. */
bool otf2_is_side_file(const char *name);
