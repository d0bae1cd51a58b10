/*
 * Runs a target: under libFuzzer, or else once on each file of its folder in the corpus. A file
 * whose name starts with "good" must be taken as sound, so that the target still reaches deep.
 */
#include "tests/fuzz/fuzz.h"

#include "base/fs.h"
#include "base/text.h"

#ifdef WITH_LIBFUZZER

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    fuzz(reader_of(bytes, size));
    return 0;
}

#else

int main(void)
{
    const char *target = program_invocation_short_name;
    AUTO_FREE char *path = text_format("%s/%s", FUZZ_CORPUS, target);
    AUTO(closedir_p) DIR *folder = path ? opendir(path) : NULL;
    size_t good = 0;

    require(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        AUTO_FREE char *name = text_format("%s/%s", target, entry->d_name);
        AUTO(buf_free) struct buf input = {0};
        bool sound;

        if (entry->d_name[0] == '.')
            continue;
        fprintf(stderr, "%s\n", name);
        input = fuzz_corpus_file(name);
        sound = fuzz(reader_of(input.data, input.size));
        if (text_after(entry->d_name, "good")) {
            require(sound);
            good++;
        }
    }
    require(good > 0);
    return EXIT_SUCCESS;
}

#endif
