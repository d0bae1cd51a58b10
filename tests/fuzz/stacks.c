/* What stacks are made from. The name of each file of the input says which reader gets it. */
#include "tests/fuzz/fuzz.h"

#include "base/text.h"
#include "cli/stacks.h"
#include "sampler/kernel.h"
/* NOLINTNEXTLINE(bugprone-suspicious-include): an ELF file would fuzz libdw, and not its rules */
#include "sampler/unwind.c"

static bool has_mappings(FILE *text)
{
    AUTO(binaries_free) struct map binaries = {0};
    struct space space = {.binaries = &binaries};

    space_take_maps(&space, text);
    free(space.mappings.items);
    return binaries.count > 0;
}

static bool has_symbols(FILE *text)
{
    AUTO(kernel_free) struct kernel kernel = {0};
    bool named = false;

    kernel_read(&kernel, text);
    for (size_t i = 0; i < kernel.symbols.count; i++)
        named |= !text_equal(kernel_name(&kernel, kernel.symbols.items[i].address), "[kernel]");
    return named;
}

static bool has_threads(FILE *text)
{
    static const struct stacks_rank ranks[] = {{0, 0, 1, "n1"}, {0, 1, 2, "n1"}};
    struct stacks stacks = {.merged = json_array(), .unreached = json_array()};
    int r = stacks_merge(&stacks, &(struct stacks_node){ranks, COUNT_OF(ranks)}, text);
    bool found = json_array_size(stacks.merged) > 0;

    require(r >= 0 && stacks_sort(&stacks) == 0);
    json_decref(stacks.merged);
    json_decref(stacks.unreached);
    map_free(&stacks.alike);
    return found;
}

/* Each operation is a byte and two varints. The bytes are also the stack. */
static bool has_value(struct reader bytes)
{
    const struct walk walk = {.snapshot = &(struct snapshot){NULL, bytes.at, reader_left(&bytes)}};
    Dwarf_Op ops[4 * OPERANDS_MAX];
    size_t count = 0;
    uint64_t value;

    for (; count < COUNT_OF(ops) && reader_left(&bytes) > 0; count++) {
        ops[count].atom = reader_u8(&bytes);
        ops[count].number = reader_varint(&bytes);
        ops[count].number2 = reader_varint(&bytes);
    }
    return evaluate(&walk, ops, count, &value);
}

bool fuzz(struct reader input)
{
    struct fuzz_file file;
    bool sound = false;

    while (fuzz_next_file(&input, &file)) {
        AUTO(fclose_p) FILE *text = fuzz_stream(file.bytes);

        if (text_equal(file.name, "maps"))
            sound |= has_mappings(text);
        else if (text_equal(file.name, "kallsyms"))
            sound |= has_symbols(text);
        else if (text_equal(file.name, "threads"))
            sound |= has_threads(text);
        else
            sound |= has_value(file.bytes);
    }
    return sound;
}
