/* A store made from frames, and an admin's requests to it without HTTP. */
#pragma once

#include "collector/store/store.h"
#include "tests/fuzz/fuzz.h"

/* In the emptied fuzz_folder(). `*taken` says whether all frames were sound. */
struct store *asking_store(struct reader frames, bool *taken);

/* Gives whether a GET of that path and query, which it changes, was answered and not refused. */
bool asking_get(struct store *store, char *target);
/* Likewise for each route that reads samples, of the node n1 and the job 7. */
bool asking_all(struct store *store);
