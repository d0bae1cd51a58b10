/* The configuration file and a node's key file. */
#include "tests/fuzz/fuzz.h"

#include "base/config.h"
#include "wire/keys.h"

bool fuzz(struct reader input)
{
    const char *folder = fuzz_folder();
    AUTO(config_free) struct config config = {0};
    struct error err;
    struct keys keys;
    bool taken = config_load(fuzz_write("n1.key", input), &config, &err) == 0;

    require(taken || strstr(err.text, "n1.key:"));
    return keys_load(folder, "n1", &keys, &err) == 0 || taken;
}
