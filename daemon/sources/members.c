/* Keeps members by name with their open files, and lists the folders in which they are found. */
#include "daemon/sources/members.h"

#include "base/text.h"
#include "daemon/sources/procfile.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <stdarg.h>
#include <sys/syscall.h>

struct member *members_list(struct members *members, const char *format, ...)
{
    char path[MEMBER_PATH_SIZE];
    struct member *member;
    va_list args;

    va_start(args, format);
    vsnprintf(path, sizeof(path), format, args);
    va_end(args);
    for (size_t tried = 0; tried < members->list.count; tried++) {
        member = &members->list.items[members->next++ % members->list.count];
        if (text_equal(member->path, path)) {
            member->listings++;
            return member;
        }
    }
    member = array_add(&members->list);
    if (!member)
        return NULL;
    text_copy(member->path, sizeof(member->path), path);
    for (size_t slot = 0; slot < MEMBER_SLOTS; slot++)
        member->files[slot] = -1;
    member->listings++;
    return member;
}

static void close_file(struct members *members, int *file)
{
    members->open_files -= *file >= 0;
    close_p(file);
    *file = -1;
}

void members_prune(struct members *members)
{
    size_t kept = 0;

    MEMBERS_EACH (member, members) {
        if (member->listings) {
            member->listings = 0;
            memmove(&members->list.items[kept++], member, sizeof(*member));
            continue;
        }
        for (size_t slot = 0; slot < MEMBER_SLOTS; slot++)
            close_file(members, &member->files[slot]);
    }
    members->list.count = kept;
}

void members_free(struct members *members)
{
    MEMBERS_EACH (member, members)
        member->listings = 0;
    members_prune(members);
    free(members->list.items);
}

int members_read(struct members *members, int root, struct member *member, size_t slot,
                 const char *name, struct buf *text)
{
    int *file = &member->files[slot];
    int r;

    if (*file < 0) {
        char path[PATH_MAX];

        snprintf(path, sizeof(path), "%s%s%s", member->path, name ? "/" : "", name ? name : "");
        *file = openat(root, path, O_RDONLY | O_CLOEXEC);
        if (*file < 0)
            return error_code(errno);
        members->open_files++;
    }
    r = procfile_read_short(*file, text);
    if (r < 0 || members->open_files > MEMBER_FILES_MAX)
        close_file(members, file);
    return r;
}

int listing_open(struct listing *listing, int root, const char *format, ...)
{
    char path[PATH_MAX];
    va_list args;

    va_start(args, format);
    vsnprintf(path, sizeof(path), format, args);
    va_end(args);
    listing->at = listing->size = 0;
    listing->fd = openat(root, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return listing->fd < 0 ? error_code(errno) : 0;
}

void listing_close(struct listing *listing)
{
    close_p(&listing->fd);
}

const char *listing_next(struct listing *listing)
{
    while (listing->fd >= 0) {
        const char *entry = listing->entries + listing->at;
        unsigned short length;

        if (listing->at == listing->size) {
            long size =
                syscall(SYS_getdents64, listing->fd, listing->entries, sizeof(listing->entries));

            if (size <= 0)
                break;
            listing->size = (size_t)size;
            listing->at = 0;
            continue;
        }
        memcpy(&length, entry + offsetof(struct dirent64, d_reclen), sizeof(length));
        listing->at += length;
        entry += offsetof(struct dirent64, d_name);
        if (*entry != '.')
            return entry;
    }
    return NULL;
}

const char *listing_next_numbered(struct listing *listing, const char *prefix, uint32_t *number)
{
    const char *name;

    while ((name = listing_next(listing))) {
        const char *at = text_after(name, prefix);
        uint64_t value;

        if (at && scan_number(&at, &value) && !*at && value < CPU_NUMBER_MAX) {
            *number = (uint32_t)value;
            break;
        }
    }
    return name;
}
