/* What a daemon sends: ingest, sealing, and every route that then reads it. */
#include "tests/fuzz/asking.h"

bool fuzz(struct reader input)
{
    bool sound;
    AUTO(store_close_p) struct store *store = asking_store(input, &sound);

    return asking_all(store) && sound;
}
