/* Rows of the table of configuration keys. */
#if defined PART_CONFIG_ENUM /* CONFIG_SECTION_NAME, */

#elif defined PART_CONFIG_CHECKS /* static int x_check(const char *text, struct error *err) */

#elif defined PART_CONFIG_KEYS /* [CONFIG_SECTION_NAME] = {"section", "name", check}, */

#endif
