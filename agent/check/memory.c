/* Finds overlaps by interval trees, which are treaps in the order of the claims' starts. */
#include "agent/check/memory.h"

#include "base/hash.h"

static struct {
    struct claim *readers;
    struct claim *writers;
} self;

void memory_free(struct memory *memory)
{
    region_free(&memory->reads);
    region_free(&memory->writes);
}

bool memory_matters(const struct checked *call, bool reads_and_writes)
{
    if (HAS(call, REQUEST) && journal_wants(CHECK_MODIFICATION))
        return true;
    return journal_wants(CHECK_OVERLAP) &&
           (HAS(call, REQUEST) || reads_and_writes || self.readers || self.writers);
}

static struct span bounds_of(const struct region *region)
{
    return (struct span){region->spans.items[0].start,
                         region->spans.items[region->spans.count - 1].end};
}

static bool comes_after(const struct claim *a, const struct claim *b)
{
    return a->bounds.start != b->bounds.start ? a->bounds.start > b->bounds.start
                                              : (uintptr_t)a > (uintptr_t)b;
}

static bool outranks(const struct claim *a, const struct claim *b)
{
    return hash_number(0, (uintptr_t)a) > hash_number(0, (uintptr_t)b);
}

static struct claim *refresh(struct claim *claim)
{
    claim->reach = claim->bounds.end;
    for (size_t i = 0; i < COUNT_OF(claim->children); i++) {
        if (claim->children[i])
            claim->reach = MAX(claim->reach, claim->children[i]->reach);
    }
    return claim;
}

/* NOLINTBEGIN(misc-no-recursion): as deep as the logarithm of the number of claims */
static struct claim *insert(struct claim *tree, struct claim *claim)
{
    struct claim *child;
    bool side;

    if (!tree)
        return refresh(claim);
    side = comes_after(claim, tree);
    child = tree->children[side] = insert(tree->children[side], claim);
    if (!outranks(child, tree))
        return refresh(tree);
    tree->children[side] = child->children[!side];
    child->children[!side] = refresh(tree);
    return refresh(child);
}

static struct claim *join(struct claim *left, struct claim *right)
{
    if (!left || !right)
        return left ? left : right;
    if (outranks(left, right)) {
        left->children[1] = join(left->children[1], right);
        return refresh(left);
    }
    right->children[0] = join(left, right->children[0]);
    return refresh(right);
}

static struct claim *without(struct claim *tree, const struct claim *claim)
{
    bool side = comes_after(claim, tree);

    if (tree == claim)
        return join(tree->children[0], tree->children[1]);
    tree->children[side] = without(tree->children[side], claim);
    return refresh(tree);
}

static const struct claim *find(const struct claim *tree, const struct region *region)
{
    const struct claim *found;

    if (!tree || region->spans.count == 0 || tree->reach <= bounds_of(region).start)
        return NULL;
    found = find(tree->children[0], region);
    if (found || tree->bounds.start >= bounds_of(region).end)
        return found;
    if (tree->bounds.end > bounds_of(region).start && region_common(tree->region, region))
        return tree;
    return find(tree->children[1], region);
}
/* NOLINTEND(misc-no-recursion) */

static void check_against(const struct claim *tree, const char *pending_verb,
                          const struct region *region, const char *verb, const struct note *note)
{
    const struct claim *claim = find(tree, region);

    if (claim)
        check_error(CHECK_OVERLAP, false, note, claim->note,
                    "%s %s memory at 0x%" PRIxPTR " that a pending %s %s", note->function->name,
                    verb, (uintptr_t)region_common(claim->region, region),
                    claim->note->function->name, pending_verb);
}

void memory_check(struct memory *memory, const struct note *note)
{
    intptr_t common;

    region_settle(&memory->reads);
    if (region_settle(&memory->writes))
        check_error(CHECK_OVERLAP, false, note, NULL,
                    "the parts of the receive buffer of %s overlap each other",
                    note->function->name);
    common = region_common(&memory->reads, &memory->writes);
    if (common)
        check_error(CHECK_OVERLAP, false, note, NULL,
                    "the send and receive buffers of %s share memory at 0x%" PRIxPTR,
                    note->function->name, (uintptr_t)common);
    check_against(self.writers, "writes", &memory->reads, "reads", note);
    check_against(self.writers, "writes", &memory->writes, "writes", note);
    check_against(self.readers, "reads", &memory->writes, "writes", note);
}

static void stake(struct claim **tree, struct claim *claim, const struct region *region,
                  const struct note *note)
{
    if (region->spans.count == 0)
        return;
    *claim = (struct claim){.region = region, .note = note, .bounds = bounds_of(region)};
    *tree = insert(*tree, claim);
}

void memory_hold(struct hold *hold, const struct memory *memory, const struct note *note)
{
    stake(&self.readers, &hold->reading, &memory->reads, note);
    stake(&self.writers, &hold->writing, &memory->writes, note);
    hold->checksum = journal_wants(CHECK_MODIFICATION) ? region_checksum(&memory->reads) : 0;
}

void memory_release(struct hold *hold, struct checked *completing)
{
    const struct claim *reading = &hold->reading;

    if (completing && hold->checksum && region_checksum(reading->region) != hold->checksum)
        check_error(CHECK_MODIFICATION, false, call_note(completing), reading->note,
                    "the send buffer of %s was changed or freed before %s completed it",
                    reading->note->function->name, completing->function->name);
    if (reading->region)
        self.readers = without(self.readers, reading);
    if (hold->writing.region)
        self.writers = without(self.writers, &hold->writing);
    hold->reading.region = hold->writing.region = NULL;
    hold->checksum = 0;
}
