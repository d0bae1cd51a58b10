/* Files and texts for the fuzz targets. */
#include "tests/fuzz/fuzz.h"

#include "base/fs.h"
#include "base/text.h"
#include "wire/frame.h"

#include <ctype.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <zlib.h>

#define HEADING "==> "

static char folder[PATH_MAX / 2];

void fuzz_fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: %s does not hold\n", file, line, condition);
    abort();
}

char *fuzz_text(struct reader bytes)
{
    char *text = calloc(1, reader_left(&bytes) + 1);

    require(text);
    return reader_left(&bytes) ? memcpy(text, bytes.at, reader_left(&bytes)) : text;
}

static void remove_folder(void)
{
    fs_remove_tree(folder);
}

const char *fuzz_folder(void)
{
    if (!folder[0]) {
        snprintf(folder, sizeof(folder), "%s/rankmon-fuzz-XXXXXX", getenv("TMPDIR") ?: P_tmpdir);
        require(mkdtemp(folder) && atexit(remove_folder) == 0);
    } else {
        require(fs_remove_tree(folder) == 0 && fs_make_folder(folder, 0700, NULL) == 0);
    }
    return folder;
}

const char *fuzz_path(const char *name)
{
    static char path[PATH_MAX];

    require(folder[0]);
    snprintf(path, sizeof(path), "%s/%s", folder, name);
    return path;
}

/* An input may use one name for a file and a folder, so a failure is none of ours. */
static const char *write_file(const char *name, struct reader bytes, int mode)
{
    const char *path = fuzz_path(name);
    AUTO_FREE char *parent = text_format("%s", path);
    AUTO_CLOSE int fd = -1;

    if (parent && fs_make_folder(dirname(parent), 0700, NULL) == 0)
        fd = open(path, O_WRONLY | O_CREAT | mode | O_CLOEXEC, 0600);
    if (fd >= 0)
        require(fs_write_all(fd, bytes.at, reader_left(&bytes)) == 0);
    return path;
}

const char *fuzz_write(const char *name, struct reader bytes)
{
    return write_file(name, bytes, O_TRUNC);
}

FILE *fuzz_stream(struct reader bytes)
{
    FILE *stream = fmemopen((void *)bytes.at, reader_left(&bytes), "r");

    require(stream);
    return stream;
}

bool fuzz_next_file(struct reader *input, struct fuzz_file *file)
{
    const uint8_t *next;
    size_t length = 0;

    if (reader_left(input) < strlen(HEADING) || memcmp(input->at, HEADING, strlen(HEADING)) != 0)
        return false;
    for (input->at += strlen(HEADING); input->at < input->end && *input->at != '\n'; input->at++) {
        char letter = (char)*input->at;
        bool climbs = letter == '.' && (length == 0 || strchr("./", file->name[length - 1]));

        if (length + 1 < sizeof(file->name) && !climbs && isgraph(*input->at))
            file->name[length++] = letter;
    }
    file->name[length] = '\0';
    input->at += input->at < input->end;
    next = memmem(input->at, reader_left(input), "\n" HEADING, strlen(HEADING) + 1);
    file->bytes = reader_part(input, next ? (size_t)(next - input->at) : reader_left(input));
    input->at += next != NULL;
    return true;
}

const char *fuzz_unpack(struct reader input, const char *name)
{
    struct fuzz_file file;

    fuzz_folder();
    require(fs_make_folder(fuzz_path(name), 0700, NULL) == 0);
    while (fuzz_next_file(&input, &file)) {
        char *size = file.name;
        AUTO_FREE char *within = text_format("%s/%s", name, strsep(&size, "="));
        const char *path = write_file(within, file.bytes, O_APPEND);
        int64_t whole;

        if (size && text_to_integer(size, 0, MIB, &whole) == 0)
            require(truncate(path, whole) == 0 || errno != ENOSPC);
    }
    return fuzz_path(name);
}

void fuzz_set_u32(uint8_t *at, uint32_t value)
{
    for (size_t i = 0; i < sizeof(value); i++)
        at[i] = (uint8_t)(value >> 8 * i);
}

struct buf fuzz_mend_frames(struct reader input)
{
    enum {
        LENGTH_AT = 8,
        CHECKSUM_AT = 12
    };
    struct buf copy = {0};

    require(buf_reserve(&copy, reader_left(&input) + 1));
    buf_put(&copy, input.at, reader_left(&input));
    for (size_t at = 0; copy.size - at >= FRAME_HEADER_SIZE;) {
        uint8_t *frame = copy.data + at;
        struct reader field = reader_of(frame + LENGTH_AT, sizeof(uint32_t));
        uint32_t length = reader_u32(&field);

        at += FRAME_HEADER_SIZE;
        if (length > copy.size - at)
            break;
        fuzz_set_u32(frame + CHECKSUM_AT,
                     (uint32_t)crc32(crc32(0, frame, CHECKSUM_AT), copy.data + at, length));
        at += length;
    }
    return copy;
}

struct buf fuzz_corpus_file(const char *name)
{
    AUTO_FREE char *path = text_format("%s/%s", FUZZ_CORPUS, name);
    AUTO(fclose_p) FILE *file = path ? fopen(path, "re") : NULL;
    struct buf content = {0};

    require(file);
    for (int byte; (byte = getc(file)) != EOF;)
        buf_put_u8(&content, (uint8_t)byte);
    return content;
}
