/* Looks users up on threads of their own, and remembers the answers. */
#include "collector/users.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/text.h"
#include "base/waiting.h"

#include <grp.h>
#include <pwd.h>
#include <signal.h>

/* A question, and then its answer. `ask` gives the result, and fills in `uid` or `name`. */
struct fact {
    int (*ask)(struct fact *fact, char *room);
    uid_t uid;
    char name[USER_NAME_SIZE];
    int result;
};

struct entry {
    struct fact question;
    struct fact answer;
    int64_t answered; /* 0 for never */
    int64_t asked;    /* 0 unless a thread is asking */
};

/* One for the process, as the name service is: a thread that hangs in it outlives any owner. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct map entries;
    int threads;
    int64_t latest_start;
} names = {.lock = PTHREAD_MUTEX_INITIALIZER};

__attribute__((constructor)) static void prepare_names(void)
{
    condition_init(&names.changed);
}

struct viewer viewer_of(uid_t uid)
{
    return (struct viewer){.known = true, .admin = uid == 0 || uid == geteuid(), .uid = uid};
}

static int ask_name(struct fact *fact, char *room)
{
    struct passwd user, *found = NULL;

    if (getpwuid_r(fact->uid, &user, room, NAME_ENTRY_MAX, &found) != 0 || !found)
        return -ENOENT;
    text_copy(fact->name, sizeof(fact->name), user.pw_name);
    return 0;
}

static int ask_uid(struct fact *fact, char *room)
{
    struct passwd user, *found = NULL;

    if (getpwnam_r(fact->name, &user, room, NAME_ENTRY_MAX, &found) != 0 || !found)
        return -ENOENT;
    fact->uid = user.pw_uid;
    return 0;
}

static int ask_membership(struct fact *fact, char *room)
{
    AUTO_FREE gid_t *groups = calloc(NGROUPS_MAX, sizeof(*groups));
    struct group group, *found_group = NULL;
    struct passwd user, *found_user = NULL;
    int count = NGROUPS_MAX;

    if (getgrnam_r(fact->name, &group, room, NAME_ENTRY_MAX, &found_group) != 0 || !found_group)
        return -ENOENT;
    if (!groups || getpwuid_r(fact->uid, &user, room, NAME_ENTRY_MAX, &found_user) != 0 ||
        !found_user || getgrouplist(user.pw_name, user.pw_gid, groups, &count) < 0)
        return 0;
    while (count > 0 && groups[count - 1] != group.gr_gid)
        count--;
    return count > 0;
}

static void *answer_entry(void *data)
{
    AUTO_FREE char *room = malloc(NAME_ENTRY_MAX);
    struct entry *entry = data;
    struct fact fact = entry->question;

    fact.result = room ? fact.ask(&fact, room) : -ETIMEDOUT;
    HOLD(&names.lock);
    entry->answer = fact;
    entry->answered = clock_now(CLOCK_MONOTONIC);
    entry->asked = 0;
    names.threads--;
    pthread_cond_broadcast(&names.changed);
    return NULL;
}

/* Those that a thread is answering must stay. */
static void forget_answers(void)
{
    struct map kept = {0};

    for (size_t i = 0; i < names.entries.capacity; i++) {
        struct map_slot slot = names.entries.slots[i];

        if (slot.value && ((struct entry *)slot.value)->asked)
            map_put(&kept, slot.key, slot.value);
        else
            free(slot.value);
    }
    map_free(&names.entries);
    names.entries = kept;
}

static struct entry *entry_of(const struct fact *question)
{
    uint64_t key = hash_text(hash_number((uintptr_t)question->ask, question->uid), question->name);
    struct entry *entry = map_get(&names.entries, key);

    if (entry) {
        bool same = entry->question.ask == question->ask && entry->question.uid == question->uid &&
                    text_equal(entry->question.name, question->name);

        return same ? entry : NULL;
    }
    if (names.entries.count >= NAMES_KEPT_MAX)
        forget_answers();
    entry = calloc(1, sizeof(*entry));
    if (!entry || map_put(&names.entries, key, entry) < 0) {
        free(entry);
        return NULL;
    }
    entry->question = *question;
    return entry;
}

static void start_asking(struct entry *entry, int64_t now)
{
    sigset_t all, before;
    pthread_t thread;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, answer_entry, entry) == 0) {
        pthread_detach(thread);
        entry->asked = names.latest_start = now;
        names.threads++;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

/* An old name will do while it is looked up again; an old membership will not. */
static int look_up(struct fact *fact, int64_t patience, bool old_will_do)
{
    int64_t limit = clock_now(CLOCK_MONOTONIC) + patience;
    struct entry *entry;
    HOLD(&names.lock);

    for (bool waiting = true; (entry = entry_of(fact));) {
        int64_t now = clock_now(CLOCK_MONOTONIC);
        bool fresh = entry->answered && now - entry->answered < NAME_LIFETIME;

        if (!fresh && !entry->asked && names.threads < NAME_THREADS_MAX)
            start_asking(entry, now);
        if (fresh || (entry->answered && old_will_do)) {
            *fact = entry->answer;
            return fact->result;
        }
        if (!waiting)
            break;
        waiting =
            wait_until(&names.changed, &names.lock,
                       MIN(limit, (entry->asked ? entry->asked : names.latest_start) + patience));
    }
    return -ETIMEDOUT;
}

static const char *name_within(uid_t uid, char name[USER_NAME_SIZE], int64_t patience)
{
    struct fact fact = {.ask = ask_name, .uid = uid};

    if (look_up(&fact, patience, true) == 0)
        return text_copy(name, USER_NAME_SIZE, fact.name);
    snprintf(name, USER_NAME_SIZE, "%u", uid);
    return name;
}

const char *user_name(uid_t uid, char name[USER_NAME_SIZE])
{
    return name_within(uid, name, NAME_WAIT);
}

const char *user_name_soon(uid_t uid, char name[USER_NAME_SIZE])
{
    return name_within(uid, name, NAME_WAIT_BRIEF);
}

int user_find(const char *name, uid_t *uid)
{
    struct fact fact = {.ask = ask_uid};
    int64_t number;
    int r;

    if (text_to_integer(name, 0, UINT32_MAX - 1, &number) == 0) {
        *uid = (uid_t)number;
        return 0;
    }
    text_copy(fact.name, sizeof(fact.name), name);
    r = look_up(&fact, NAME_WAIT, false);
    if (r == 0)
        *uid = fact.uid;
    return r;
}

int user_in_group(uid_t uid, const char *group)
{
    struct fact fact = {.ask = ask_membership, .uid = uid};

    text_copy(fact.name, sizeof(fact.name), group);
    return look_up(&fact, NAME_WAIT, false);
}
